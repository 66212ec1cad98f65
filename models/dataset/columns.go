package dataset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	nameTheTarget = "name the target with --target (data.target in a training config)"
	// unnamedPrefix starts the recorded name of a target that was chosen by number, so that the
	// same column is chosen when the model is linted.
	unnamedPrefix = "column "
)

// chooser decides which columns are inputs and which are targets.
type chooser struct {
	Options
	assumptions []string
}

func (c *chooser) assume(format string, args ...any) {
	c.assumptions = append(c.assumptions, fmt.Sprintf(format, args...))
}

// inputsAndTargets divides the columns of one table.
func (c *chooser) inputsAndTargets(t *table) (in, out []int, err error) {
	out, err = c.namedTargets(t)
	if err != nil {
		return nil, nil, err
	}
	in, err = c.namedInputs(t, out)
	if err != nil {
		return nil, nil, err
	}
	if in != nil {
		if out == nil {
			out = c.leftOverTargets(t, in)
		}
		return in, out, nil
	}
	spare := t.Cols - len(out) - c.Inputs
	if c.Inputs == 0 { // training needs an input and a target
		spare = t.Cols - max(len(out), 1) - 1
	}
	var id []int
	if !slices.Contains(out, 0) {
		id = c.identifier(t, spare)
	}
	if out == nil {
		out, err = c.lastColumns(t, len(id))
		if err != nil {
			return nil, nil, err
		}
	}
	in = others(t.Cols, slices.Concat(id, out))
	return in, out, c.checkWidth(t, in, out)
}

func (c *chooser) fromTwoTables(data, targets *table) (in, out []int, err error) {
	if data.Rows != targets.Rows {
		return nil, nil, fmt.Errorf("%s has %s, but %s has %d; give one label or target for each row",
			data.name, plural(data.Rows, "row"), targets.name, targets.Rows)
	}
	out, err = c.namedTargets(targets)
	if err != nil {
		return nil, nil, err
	}
	if out == nil {
		out = others(targets.Cols, c.identifier(targets, targets.Cols-1))
	}
	in, err = c.namedInputs(data, nil)
	if in != nil || err != nil {
		return in, out, err
	}
	in = others(data.Cols, c.identifier(data, data.Cols-max(c.Inputs, 1)))
	return in, out, c.checkWidth(data, in, nil)
}

// identifier returns the first column if it only names the rows and the table has a column to spare.
func (c *chooser) identifier(t *table, spare int) []int {
	if spare < 1 || t.names == nil {
		return nil
	}
	if name := t.names[0]; !strings.HasSuffix(" "+fold(name), " id") && !strings.HasSuffix(name, "Id") || !t.isIndex(0) {
		return nil
	}
	seen := map[string]bool{}
	for row := range t.Rows {
		seen[t.text(row, 0)] = true
		if len(seen) <= row {
			return nil
		}
	}
	c.assume("column %s of %s differs in every row, and is skipped as an identifier", quote(t.names[0]), t.name)
	return []int{0}
}

// namedTargets returns the columns that the user names, else those that the model records if the
// table has them all, else nil.
func (c *chooser) namedTargets(t *table) ([]int, error) {
	if len(c.Targets) > 0 {
		return findColumns(t, c.Targets, true)
	}
	columns, err := findColumns(t, c.TargetNames, false)
	if err != nil || t.names == nil && t.Cols == c.Inputs {
		return nil, nil
	}
	return columns, nil
}

// namedInputs returns nil where the inputs have to be taken by position.
func (c *chooser) namedInputs(t *table, targets []int) ([]int, error) {
	if len(c.InputNames) == 0 {
		return nil, nil
	}
	if t.names == nil {
		if len(c.InputNames) > 1 {
			c.assume("%s names no columns, so they are taken in the model's order: %s", t.name, quoteAll(c.InputNames))
		}
		return nil, nil
	}
	columns, err := findColumns(t, c.InputNames, false)
	if err != nil && len(c.InputNames) == 1 && t.Cols <= 1+c.Outputs {
		c.assume("%s has no column %s, so the model's one input is taken by position", t.name, quote(c.InputNames[0]))
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w; the model's inputs are %s: rename the columns to match, or remove the header to go by position",
			err, quoteAll(c.InputNames))
	}
	for _, column := range targets {
		if slices.Contains(columns, column) {
			return nil, fmt.Errorf("%s: column %s is an input of the model, so it cannot be a target", t.name, quote(t.names[column]))
		}
	}
	return columns, nil
}

// leftOverTargets takes the columns after the named inputs, if they are as many as the targets.
func (c *chooser) leftOverTargets(t *table, inputs []int) []int {
	rest := others(t.Cols, inputs)
	if len(rest) == 0 {
		return nil
	}
	names := make([]string, len(rest))
	for i, column := range rest {
		names[i] = t.names[column]
	}
	fit := len(rest) == c.Outputs || len(c.TargetNames) == 0 || len(c.ClassNames) > 0 && len(rest) == 1
	if fit && rest[0] == len(inputs) {
		c.assume("the targets in %s are taken to be its last columns: %s", t.name, quoteAll(names))
		return rest
	}
	c.assume("%s is read without targets, and %s ignored: to use them, %s", t.name, quoteAll(names), nameTheTarget)
	return nil
}

// lastColumns is the default: all that come after the model's inputs, or in training the last.
func (c *chooser) lastColumns(t *table, skipped int) ([]int, error) {
	first := skipped + c.Inputs
	if c.Inputs == 0 {
		first = t.Cols - 1
	}
	if first >= t.Cols {
		return nil, nil
	}
	if t.names != nil && !soundsLikeTarget(t.names[t.Cols-1]) {
		if column := slices.IndexFunc(t.names[:first], soundsLikeTarget); column >= 0 {
			return nil, fmt.Errorf("%s: column %d is called %s, but by default the target is the last column, %s; %s",
				t.name, column+1, quote(t.names[column]), quote(t.names[t.Cols-1]), nameTheTarget)
		}
	}
	if extra := t.Cols - first; c.Outputs > 0 && extra != 1 && extra != c.Outputs && extra != len(c.ClassNames) {
		return nil, fmt.Errorf("%s has %s, but the model has %s and %s; remove the other columns, or check that this is the model's data",
			t.name, plural(t.Cols, "column"), plural(c.Inputs, "input"), plural(c.Outputs, "output"))
	}
	return others(t.Cols, nil)[first:], nil
}

func soundsLikeTarget(name string) bool {
	return slices.Contains([]string{"label", "labels", "target", "class", "outcome"}, fold(name))
}

func (c *chooser) checkWidth(t *table, in, out []int) error {
	besides := ""
	if len(out) > 0 {
		besides = " besides the targets"
	}
	if c.Inputs > 0 && len(in) != c.Inputs {
		return fmt.Errorf("%s has %s%s, but the model takes %s; give one column for each input",
			t.name, plural(len(in), "column"), besides, plural(c.Inputs, "input"))
	}
	if len(in) == 0 {
		return fmt.Errorf("%s has no column%s; it needs inputs too, separated by commas, semicolons or tabs", t.name, besides)
	}
	return nil
}

// findColumns looks names up in the header. byNumber lets "3" stand for the third column.
func findColumns(t *table, names []string, byNumber bool) ([]int, error) {
	index := newNameIndex(t.names)
	var columns []int
	taken := make([]bool, t.Cols)
	for _, name := range names {
		column, ok := index.find(name)
		if column == repeated {
			return nil, fmt.Errorf("%s has more than one column called %s", t.name, quote(name))
		}
		if digits, unnamed := strings.CutPrefix(name, unnamedPrefix); !ok && (unnamed || byNumber) {
			number, err := strconv.Atoi(digits)
			column, ok = number-1, err == nil && 1 <= number && number <= t.Cols
		}
		switch {
		case !ok && t.names == nil:
			return nil, fmt.Errorf("%s has no header, so no column %s; give the column's number, from 1 to %d", t.name, quote(name), t.Cols)
		case !ok:
			return nil, fmt.Errorf("%s has no column %s, only %s", t.name, quote(name), quoteAll(t.names))
		case taken[column]:
			return nil, fmt.Errorf("%s: column %s is named twice", t.name, quote(name))
		}
		taken[column] = true
		columns = append(columns, column)
	}
	return columns, nil
}

func targetNames(t *table, columns []int, chosen bool) []string {
	names := t.namesOf(columns)
	if names == nil && chosen {
		for _, column := range columns {
			names = append(names, unnamedPrefix+strconv.Itoa(column+1))
		}
	}
	return names
}

// others lists, in order, the columns that are not taken.
func others(columns int, taken []int) []int {
	isTaken := make([]bool, columns)
	for _, column := range taken {
		isTaken[column] = true
	}
	var rest []int
	for column := range columns {
		if !isTaken[column] {
			rest = append(rest, column)
		}
	}
	return rest
}
