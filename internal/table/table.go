// Package table draws every table that goes to a terminal.
package table

import (
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

// Table is text in columns, with no borders.
type Table struct {
	Header []string // if given, it stands above a rule
	Rows   [][]string
	Left   []int // the columns that are aligned left; the others are aligned right
	Roomy  bool  // two spaces stand between columns, in place of one
}

// Draw gives the table's lines, each of which starts with a space.
func (t Table) Draw() (string, error) {
	columns := len(t.Header)
	for _, row := range t.Rows {
		columns = max(columns, len(row))
	}
	aligns := tw.CellAlignment{PerColumn: slices.Repeat([]tw.Align{tw.AlignRight}, columns)}
	for _, column := range t.Left {
		aligns.PerColumn[column] = tw.AlignLeft
	}
	padding := tw.Padding{Left: " ", Overwrite: true}
	if t.Roomy {
		padding.Right = " "
	}
	var drawn, text strings.Builder
	writer := tablewriter.NewTable(&drawn,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders: tw.BorderNone, Settings: tw.Settings{Separators: tw.Separators{BetweenColumns: tw.Off}},
		})),
		tablewriter.WithPadding(padding), tablewriter.WithHeaderAutoFormat(tw.Off), tablewriter.WithTrimSpace(tw.Off), tablewriter.WithEastAsian(tw.Off),
		tablewriter.WithHeaderAlignmentConfig(aligns), tablewriter.WithRowAlignmentConfig(aligns),
	)
	if t.Header != nil {
		writer.Header(t.Header)
	}
	if err := writer.Bulk(t.Rows); err != nil {
		return "", err
	}
	err := writer.Render()
	for line := range strings.Lines(drawn.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String(), err
}
