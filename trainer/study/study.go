// Package study runs series of trainings and reports them as tables and charts: sweeps over
// settings, and the experiments of Sum's paper on multiple-node faults in RBF networks.
package study

import (
	"encoding/csv"
	"io"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"ftnet/internal/atomicfile"
	"ftnet/internal/chart"
	"ftnet/internal/plain"
	"ftnet/internal/table"
)

// sheet is a header and rows. A cell is a string or a float64, where NaN is "does not apply".
type sheet struct {
	header []string
	rows   [][]any
}

func (t *sheet) add(cells ...any) { t.rows = append(t.rows, cells) }

// lines formats the header and the rows, with so many significant digits, or −1 for all.
func (t *sheet) lines(digits int) [][]string {
	lines := [][]string{t.header}
	for _, row := range t.rows {
		line := make([]string, len(row))
		for i, cell := range row {
			switch cell := cell.(type) {
			case string:
				line[i] = plain.Line(cell)
			case float64:
				if cell == math.Trunc(cell) && math.Abs(cell) < 1e9 {
					line[i] = strconv.Itoa(int(cell))
				} else if !math.IsNaN(cell) {
					line[i] = strconv.FormatFloat(cell, 'g', digits, 64)
				}
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func (t *sheet) print(w io.Writer) error {
	lines := t.lines(3)
	text, err := table.Table{Header: lines[0], Rows: lines[1:], Roomy: true}.Draw()
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text)
	return err
}

func (t *sheet) save(folder, name string) error {
	lines := t.lines(-1)
	for _, line := range lines {
		for i, cell := range line {
			// A spreadsheet would run such text as a formula.
			if _, err := strconv.ParseFloat(cell, 64); err != nil && strings.IndexAny(cell, "=+-@") == 0 {
				line[i] = "'" + cell
			}
		}
	}
	return atomicfile.Write(filepath.Join(folder, name), func(w io.Writer) error { return csv.NewWriter(w).WriteAll(lines) })
}

func saveChart(folder, name string, c chart.Chart) error {
	return atomicfile.WriteBytes(filepath.Join(folder, name), c.SVG())
}
