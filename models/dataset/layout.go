package dataset

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The layout of a sheet is judged from its first records.
const (
	sampleRecords = 64
	sampleCells   = 1 << 16
)

const notUTF8 = `is not UTF-8 text; save the file as "CSV UTF-8"`

// record is one of the first rows of a sheet, which may be a title, the header or data.
type record struct {
	offset          int
	cells           []string // without the empty ones at the end
	filled, numbers int
	comment         bool
}

func (s *sheet) sample(from int) []record {
	var sample []record
	total := 0
	for offset := range s.records(from) {
		r := record{offset: offset, comment: s.isComment(offset)}
		if r.comment {
			offset++
		}
		empties := 0
		for content := range s.cells(offset) {
			empties++
			if len(content) > 0 {
				r.cells = append(r.cells, make([]string, min(empties, MaxColumns))...)
				r.cells[len(r.cells)-1], empties = cellText(content), 0
				r.filled++
				if isNumber(r.cells[len(r.cells)-1]) {
					r.numbers++
				}
			}
			if len(r.cells) > MaxColumns {
				break
			}
		}
		if r.comment && len(sample) > 0 && sample[len(sample)-1].comment {
			sample = sample[:len(sample)-1] // only the last of a run can be the header
		}
		sample, total = append(sample, r), total+len(r.cells)
		if len(sample) == sampleRecords || total > sampleCells && len(sample) > 8 {
			break
		}
	}
	return sample
}

// findSeparator sets the separator, and returns the offset after a "sep=" line if there is one. It
// takes the first that divides most rows, trying the comma late as it may be a decimal mark.
func (s *sheet) findSeparator() (start int) {
	first, _, _ := bytes.Cut(s.text, []byte("\n"))
	if stated, ok := bytes.CutPrefix(bytes.Trim(first, "\"\r"), []byte("sep=")); ok && len(stated) > 0 {
		s.separator = stated[0]
		return len(first) + 1
	}
	for _, separator := range []byte("\t;|, ") {
		s.separator = separator
		if s.dividesMostRows() {
			return 0
		}
	}
	s.separator = ',' // a single column, or ragged rows
	return 0
}

func (s *sheet) dividesMostRows() bool {
	rows, divided, lastDivided := 0, 0, false
	for offset := range s.records(0) {
		if s.isComment(offset) {
			continue
		}
		first, next, last := s.cell(offset)
		second, _, _ := s.cell(next)
		// Spaces also occur inside labels such as "ankle boot", and a lone tab may trail a line.
		lastDivided = !last && (s.separator != ' ' || isNumber(string(first)) || bytes.ContainsAny(second, ".")) &&
			(s.separator != '\t' || len(second) > 0 || !bytes.ContainsAny(first, ",;"))
		rows++
		if lastDivided {
			divided++
		}
		if rows == sampleRecords {
			break
		}
	}
	return 2*divided > rows || lastDivided && 3*divided >= rows
}

// layout says where a sheet's table is.
type layout struct {
	names       []string // the header's cells, or nil
	firstData   int      // offset
	width       int      // the cells of a row, without empty ones at the end
	widthFrom   int      // the offset of the record that sets the width
	assumptions []string
}

func (s *sheet) findLayout(start int) (*layout, error) {
	sample := s.sample(start)
	if len(sample) == 0 {
		return nil, checkSize(0, 0)
	}
	top := s.skipTitles(sample)
	first, below := sample[top], sample[top+1:]
	l := &layout{firstData: first.offset, width: len(first.cells), widthFrom: first.offset}
	header := isHeader(first, below)
	if header && first.numbers > 0 {
		l.assumptions = []string{fmt.Sprintf("line %d holds numbers, but is read as the names of the columns", s.line(first.offset))}
	} else if len(first.cells) > 1 && isCounting(first.cells) {
		l.assumptions = []string{fmt.Sprintf("line %d is read as data, not as the numbers of the columns", s.line(first.offset))}
	}
	if !header {
		l.width = usualWidth(sample[top:])
		return l, s.checkLoneTitle(sample[:top], sample[top:])
	}
	l.names, l.firstData = first.cells, s.nextRecord(first.offset)
	for _, name := range l.names {
		if !utf8.ValidString(name) {
			return nil, fmt.Errorf("line %d: the column name %s %s", s.line(first.offset), quote(name), notUTF8)
		}
	}
	if len(below) > 0 && len(below[0].cells) == l.width+1 && s.text[below[0].offset] == '"' && s.text[first.offset] == '"' {
		l.names, l.width = append([]string{""}, l.names...), l.width+1 // R gives its row names no header
	}
	return l, nil
}

// usualWidth is the commonest among rows with a number in them, and the larger of a tie.
func usualWidth(sample []record) int {
	votes := map[int]int{}
	best := 0
	for _, r := range sample {
		if r.comment {
			continue
		}
		width := len(r.cells)
		votes[width]++
		if r.numbers == r.filled || r.numbers > 1 {
			votes[width] += len(sample)
		}
		if cmp.Or(cmp.Compare(votes[width], votes[best]), cmp.Compare(width, best)) > 0 {
			best = width
		}
	}
	return best
}

// skipTitles returns the first record that is the header or data.
func (s *sheet) skipTitles(sample []record) int {
	width := usualWidth(sample)
	for top, r := range sample[:len(sample)-1] {
		next := sample[top+1]
		headerBelow := slices.ContainsFunc(sample[top+1:], func(r record) bool { return r.numbers == 0 && len(r.cells) >= width })
		var title bool
		switch {
		case r.comment: // numpy.savetxt writes its header as a comment
			title = len(r.cells) != width || r.numbers > 0 || next.numbers == 0 || width == 1
		case r.numbers == r.filled:
		case len(r.cells) < width:
			title = r.filled == 1 || headerBelow
		default: // as wide as the table, but set apart from a header
			title = r.numbers == 0 && next.numbers == 0 && next.filled > 0 && top+2 < len(sample) && sample[top+2].numbers > 0 &&
				(s.nextRecord(r.offset) != next.offset || r.filled < next.filled || width == 1 && !isMissing(next.cells[0]) && strings.Contains(r.cells[0], " "))
		}
		if !title {
			return top
		}
	}
	return len(sample) - 1
}

// checkLoneTitle refuses "x" above "1,5", which is one column with decimal commas or a title and two.
func (s *sheet) checkLoneTitle(titles, rows []record) error {
	if len(titles) == 0 || s.separator != ',' || titles[len(titles)-1].comment {
		return nil
	}
	for _, r := range rows {
		if len(r.cells) > 2 || slices.ContainsFunc(r.cells, func(cell string) bool { return !isWhole(cell) }) {
			return nil
		}
	}
	if usualWidth(rows) < 2 {
		return nil
	}
	return fmt.Errorf("line %d: cannot tell one column with decimal commas from two columns under a title; "+
		"write decimal points, or name both columns", s.line(rows[0].offset))
}
