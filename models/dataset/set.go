// Package dataset reads the rows that a network is trained or judged on.
//
// A file is recognised by its content: delimited text, .npy, .npz or IDX, gzipped or not. Each
// format gives a table, and one set of rules then picks the table's inputs and targets and turns
// labels into classes. What a file leaves open is an error, or is listed in [Set.Assumptions].
package dataset

import (
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/models"
)

// Set is rows of finite inputs, with or without targets.
type Set struct {
	Inputs models.Matrix
	// RowShape is that of one row before it was flattened. It is empty unless the file is an array.
	RowShape []int
	// Task is the one asked for, else the only one that the targets allow. It is empty if there
	// are no targets, or if they allow both: then Targets and Labels hold one reading each.
	Task    models.Task
	Targets models.Matrix // for regression; no columns otherwise
	Labels  []int         // for classification, as indexes into ClassNames; nil otherwise

	// A model records these, to be given back in [Options]. The first two may be nil.
	InputNames, TargetNames []string
	ClassNames              []string // in the order of the outputs

	SHA256, LabelsSHA256 string   // of the files as stored
	Assumptions          []string // conventions followed where the files were silent

	array    string // the NAME of FILE.npz:NAME
	fileRows []int  // nil if the set has all the file's rows
}

// FileRow is the number that a row has in its file, from 0.
func (s *Set) FileRow(row int) int {
	if s.fileRows == nil {
		return row
	}
	return s.fileRows[row]
}

// Pick copies the listed rows, in that order.
func (s *Set) Pick(rows []int) *Set {
	picked := *s
	picked.Inputs = s.Inputs.Pick(rows)
	picked.fileRows = make([]int, len(rows))
	for i, row := range rows {
		picked.fileRows[i] = s.FileRow(row)
	}
	if s.Targets.Cols > 0 {
		picked.Targets = s.Targets.Pick(rows)
	}
	if s.Labels != nil {
		picked.Labels = make([]int, len(rows))
		for i, row := range rows {
			picked.Labels[i] = s.Labels[row]
		}
	}
	return &picked
}

// Split holds out a share of the rows, chosen by the seed and the number of rows alone. Each part
// keeps the file's order and has at least one row. With no share, or a single row, held is nil.
func (s *Set) Split(holdout float64, seed uint64) (train, held *Set) {
	trainRows, heldRows := splitRows(s.Inputs.Rows, holdout, seed)
	if heldRows == nil {
		return s, nil
	}
	return s.Pick(trainRows), s.Pick(heldRows)
}

func splitRows(rows int, holdout float64, seed uint64) (train, held []int) {
	order := rand.New(rand.NewPCG(seed, splitStream)).Perm(rows)
	if holdout <= 0 || rows < 2 {
		return order, nil
	}
	count := min(max(int(math.Round(holdout*float64(rows))), 1), rows-1)
	slices.Sort(order[:count])
	slices.Sort(order[count:])
	return order[count:], order[:count]
}

// Each use of a seed has a stream of its own. Models record their split by seed, so these are fixed.
const (
	splitStream   = 0x73706c6974
	hermiteStream = 0x6865726d697465
)
