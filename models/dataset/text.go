package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"ftnet/internal/bounded"
	"ftnet/models"
)

// A cell that is no number is stored as a quiet NaN, whose 51 spare bits say where its text is.
const (
	quietNaN   = 0x7ff8 << 48
	lengthBits = 18 // longer text is cut; the rest holds any offset
	longest    = 1<<lengthBits - 1
)

// pack takes a part of the sheet's text.
func (s *sheet) pack(content []byte) float64 {
	if len(content) == 0 {
		return math.Float64frombits(quietNaN)
	}
	offset := cap(s.text) - cap(content)
	return math.Float64frombits(quietNaN | uint64(offset)<<lengthBits | uint64(min(len(content), longest)))
}

func (s *sheet) unpack(cell float64) []byte {
	bits := math.Float64bits(cell) &^ quietNaN
	return s.text[bits>>lengthBits:][:bits&longest]
}

// readText reads CSV, TSV and their like.
func readText(content []byte, role role) (*table, error) {
	s, err := newSheet(content)
	if err != nil {
		return nil, err
	}
	l, err := s.findLayout(s.findSeparator())
	if err != nil {
		return nil, err
	}
	records := s.dataRecords(l.firstData)
	if l.width == 1 && l.names != nil && role.labelsFor == len(records)+1 && !s.isComment(l.widthFrom) &&
		(len(records) == 0 || !s.startsWithNumber(records[0])) {
		// In a column of class names, only the count tells a header from the first label.
		l.names, records = nil, slices.Insert(records, 0, l.widthFrom)
	}
	if l.width == 1 && l.names == nil && role.labelsFor > 0 && role.labelsFor == len(records)-1 {
		if first, _, _ := s.cell(records[0]); string(first) == "0" { // the name that pandas gives a Series
			l.assumptions = append(l.assumptions, fmt.Sprintf("line %d holds a 0 too many, which is read as pandas' header", s.line(records[0])))
			l.names, records = []string{"0"}, records[1:]
		}
	}
	if err := checkSize(len(records), l.width); err != nil {
		return nil, err
	}
	t := &table{names: l.names, assumptions: l.assumptions}
	t.Matrix, err = s.parse(records, l)
	if err != nil {
		return nil, err
	}
	t.word = func(row, column int) []byte { return s.unpack(t.Values[row*t.Cols+column]) }
	kept := dataColumns(t)
	t.place = func(row, column int) string {
		return fmt.Sprintf("line %d, column %d", s.line(records[row]), kept[column]+1)
	}
	t.Matrix = t.keepOnly(kept)
	if t.names != nil {
		t.names = make([]string, len(kept))
		for i, column := range kept {
			t.names[i] = l.names[column]
		}
	}
	return t, checkSize(t.Rows, t.Cols)
}

func newSheet(content []byte) (*sheet, error) {
	content, err := bounded.Text(content)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(content[:min(len(content), 4096)], 0) >= 0 {
		return nil, errors.New(`this is not CSV, TSV, .npy, .npz or IDX; if it is text, save it as "CSV UTF-8"`)
	}
	return &sheet{text: content, hasQuotes: bytes.IndexByte(content, '"') >= 0}, nil
}

func (s *sheet) startsWithNumber(record int) bool {
	content, _, _ := s.cell(record)
	return isNumber(string(content))
}

func (s *sheet) dataRecords(from int) []int {
	records := make([]int, 0, min(bytes.Count(s.text, []byte("\n"))+1, len(s.text)/8)) // empty lines claim no room
	for offset := range s.records(from) {
		if !s.isComment(offset) {
			records = append(records, offset)
		}
	}
	return records
}

func (s *sheet) parse(records []int, l *layout) (models.Matrix, error) {
	mark, err := s.decimalMark(records)
	if err != nil {
		return models.Matrix{}, err
	}
	if len(records)*l.width > len(s.text)+1 {
		// Some row must be short. Find it without making room for them all.
		scratch := make([]float64, l.width)
		ragged := slices.IndexFunc(records, func(record int) bool { return !s.parseRow(record, mark, scratch) })
		return models.Matrix{}, s.raggedError(records[ragged], l)
	}
	m := models.NewMatrix(len(records), l.width)
	if ragged := eachRow(m, func(row int, values []float64) bool { return s.parseRow(records[row], mark, values) }); ragged >= 0 {
		return m, s.raggedError(records[ragged], l)
	}
	return m, nil
}

// parseRow fails if the record has too few cells, or more that are not empty.
func (s *sheet) parseRow(at int, mark byte, values []float64) bool {
	text, last := s.text, false
	plain := mark != s.separator && s.separator != ' '
	for column := range values {
		if last {
			return false
		}
		if plain {
			// Nearly every cell is a bare or quoted number, and then needs one pass.
			start := at
			quoted := at < len(text) && text[at] == '"'
			if quoted {
				start++
			}
			value, length := scanNumber(text[start:], mark)
			end := start + length
			if quoted && end < len(text) && text[end] == '"' {
				end, quoted = end+1, false
			}
			if length > 0 && !quoted && end < len(text) && (text[end] == s.separator || text[end] == '\n') {
				values[column], at, last = value, end+1, text[end] == '\n'
				continue
			}
		}
		content, next, isLast := s.cell(at)
		value, ok := parseCell(content, mark)
		if !ok {
			value = s.pack(content)
		}
		values[column], at, last = value, next, isLast
	}
	return last || at == len(text) || s.isEmpty(at)
}

func (s *sheet) raggedError(record int, l *layout) error {
	cells := 0
	for range s.cells(record) {
		cells++
	}
	cure := "fill in the missing cells or remove the row"
	if cells > l.width {
		cure = "remove the extra cells, or put quotes around a cell that contains the separator"
	}
	model := "the other rows have"
	if l.names != nil {
		model = fmt.Sprintf("the header on line %d has", s.line(l.widthFrom))
	}
	return fmt.Errorf("line %d has %s, but %s %d; %s", s.line(record), plural(cells, "column"), model, l.width, cure)
}

// dataColumns leaves out empty columns with no name, and the index that pandas and R write first.
func dataColumns(t *table) []int {
	var kept []int
	for column := range t.Cols {
		name := ""
		if t.names != nil {
			name = t.names[column]
		}
		unnamed := name == "" || strings.HasPrefix(name, "Unnamed: ")
		if unnamed && t.isEmpty(column) {
			continue
		}
		if unnamed && t.names != nil && len(kept) == 0 && t.isIndex(column) {
			t.assumptions = append(t.assumptions, fmt.Sprintf("column %d has no name and is skipped as a row index", column+1))
			continue
		}
		kept = append(kept, column)
	}
	return kept
}

func (t *table) isEmpty(column int) bool {
	for row := range t.Rows {
		if t.text(row, column) != "" {
			return false
		}
	}
	return true
}

// isIndex is false for a column with a fraction in it, which is data that lacks a name.
func (t *table) isIndex(column int) bool {
	for row := range t.Rows {
		if value := t.Values[row*t.Cols+column]; models.Finite(value) && value != math.Trunc(value) {
			return false
		}
	}
	return true
}
