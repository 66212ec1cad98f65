package dataset

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"ftnet/internal/parallel"
	"ftnet/models"
)

// table is what every format is read into. A cell that holds text is NaN in the matrix.
type table struct {
	models.Matrix
	name        string   // the file, for messages
	names       []string // the header, or nil
	rowShape    []int    // an array's axes after the first, or nil
	assumptions []string

	word  func(row, column int) []byte // the text of a NaN cell; nil if the format has none
	place func(row, column int) string // such as "line 3, column 2"; nil to count rows
}

// text is a cell as a label or a message shows it. Equal numbers give equal text.
func (t *table) text(row, column int) string {
	value := t.Values[row*t.Cols+column]
	if math.IsNaN(value) && t.word != nil {
		return cellText(t.word(row, column))
	}
	return formatNumber(value)
}

func formatNumber(value float64) string {
	if value == math.Trunc(value) && math.Abs(value) < 1e18 {
		return strconv.FormatInt(int64(value), 10)
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

func (t *table) errorAt(row, column int, format string, args ...any) error {
	place := fmt.Sprintf("row %d, column %d", row+1, column+1)
	if t.place != nil {
		place = t.place(row, column)
	}
	if t.names != nil && t.names[column] != "" {
		place += " (" + quote(t.names[column]) + ")"
	}
	return fmt.Errorf("%s: %s: %s", t.name, place, fmt.Sprintf(format, args...))
}

// eachRow shares the rows among the cores, and returns the first for which job fails, or −1.
func eachRow(m models.Matrix, job func(row int, values []float64) bool) int {
	size := max(1, 1<<15/m.Cols)
	failed := make([]int, (m.Rows+size-1)/size)
	parallel.For(len(failed), func(_, block int) {
		row, end := block*size, min((block+1)*size, m.Rows)
		for row < end && job(row, m.Row(row)) {
			row++
		}
		failed[block] = row
		if row == end {
			failed[block] = m.Rows
		}
	})
	if first := slices.Min(failed); first < m.Rows {
		return first
	}
	return -1
}

// checkNumbers reports the first cell of the columns that is not a finite number.
func (t *table) checkNumbers(columns []int) error {
	firstBad := func(values []float64) int {
		for _, column := range columns {
			if !models.Finite(values[column]) {
				return column
			}
		}
		return -1
	}
	if row := eachRow(t.Matrix, func(_ int, values []float64) bool { return firstBad(values) < 0 }); row >= 0 {
		return t.notANumber(row, firstBad(t.Row(row)))
	}
	return nil
}

func (t *table) notANumber(row, column int) error {
	text := t.text(row, column)
	switch {
	case text == "":
		return t.errorAt(row, column, "the cell is empty; fill it in or remove the row")
	case isMissing(text):
		return t.errorAt(row, column, "%s is a missing or infinite value; put a number there or remove the row", quote(text))
	case t.mostlyText(column):
		return t.errorAt(row, column, "%s is not a number; encode this column as numbers or remove it. "+
			"If it holds the classes, %s", quote(text), nameTheTarget)
	}
	return t.errorAt(row, column, "%s is not a number; write it as the other numbers are written, or remove the row", quote(text))
}

// isMissing knows how NumPy, pandas, R, databases and spreadsheets write a value that they lack.
// "None" is left out, since it is a likely class name.
func isMissing(text string) bool {
	if len(text) > len("-infinity") {
		return false
	}
	switch strings.TrimLeft(strings.ToLower(text), "+-") {
	case "nan", "inf", "infinity", "na", "n/a", "<na>", "null", "?", `\n`,
		"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!":
		return true
	}
	return text == ""
}

func (t *table) mostlyText(column int) bool {
	words := 0
	for row := range t.Rows {
		if math.IsNaN(t.Values[row*t.Cols+column]) {
			words++
		}
	}
	return 2*words > t.Rows
}

// keepOnly returns the listed columns in the table's own memory, which ends the table's use.
func (t *table) keepOnly(columns []int) models.Matrix {
	adjacent := len(columns) > 0 && slices.IsSorted(columns) && columns[len(columns)-1]-columns[0] == len(columns)-1
	if adjacent && len(columns) == t.Cols {
		return t.Matrix
	}
	kept := models.Matrix{Rows: t.Rows, Cols: len(columns), Values: t.Values[:t.Rows*len(columns)]}
	picked := make([]float64, len(columns))
	for row := range t.Rows {
		if adjacent {
			picked = t.Values[row*t.Cols+columns[0]:][:len(columns)]
		} else {
			gather(picked, t.Row(row), columns)
		}
		copy(kept.Values[row*len(columns):], picked)
	}
	return kept
}

func gather(to, from []float64, columns []int) {
	for i, column := range columns {
		to[i] = from[column]
	}
}

// namesOf is nil unless each of the columns has a name of its own.
func (t *table) namesOf(columns []int) []string {
	if t.names == nil {
		return nil
	}
	index := newNameIndex(t.names)
	var names []string
	for _, column := range columns {
		if found, ok := index.find(t.names[column]); !ok || found != column {
			return nil
		}
		names = append(names, t.names[column])
	}
	return names
}
