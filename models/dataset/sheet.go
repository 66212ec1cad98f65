package dataset

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// sheet is delimited text. Records and cells are known by their offsets in it. It follows RFC 4180
// as encoding/csv does, but can start at any record, so that all cores can share a file.
type sheet struct {
	text      []byte
	separator byte // a space stands for any run of blanks
	hasQuotes bool
}

func (s *sheet) line(offset int) int { return 1 + bytes.Count(s.text[:offset], []byte("\n")) }

func (s *sheet) isBlank(c byte) bool {
	return c == ' ' || c == '\r' || c == '\t' && s.separator != '\t'
}

func (s *sheet) skipBlanks(at int) int {
	for at < len(s.text) && s.isBlank(s.text[at]) {
		at++
	}
	return at
}

func (s *sheet) endsLine(at int) bool { return at >= len(s.text) || s.text[at] == '\n' }

// cell returns the cell at an offset, trimmed and without its outer quotes, and the offset of what
// follows: the next cell, or the next record if this cell is the last.
func (s *sheet) cell(at int) (content []byte, next int, last bool) {
	start := s.skipBlanks(at)
	closed := s.closingQuote(start)
	end := max(start, closed)
	for _, c := range s.text[end:] {
		if c == s.separator || c == '\n' || c == '\t' && s.separator == ' ' {
			break
		}
		end++
	}
	content = bytes.TrimSpace(s.text[start:end])
	if closed == start+len(content)-1 && closed > start {
		content = bytes.TrimSpace(content[1 : len(content)-1])
	}
	if s.separator == ' ' {
		end = s.skipBlanks(end)
		if !s.endsLine(end) {
			return content, end, false
		}
	}
	return content, min(end+1, len(s.text)), s.endsLine(end)
}

// closingQuote finds the end of a quoted cell. It is -1 for a cell that is not quoted, or that has
// text after its closing quote: then a stray quote cannot swallow the lines below.
func (s *sheet) closingQuote(start int) int {
	if start >= len(s.text) || s.text[start] != '"' {
		return -1
	}
	for at := start + 1; ; at += 2 {
		distance := bytes.IndexByte(s.text[at:], '"')
		if distance < 0 {
			return -1
		}
		at += distance
		if at+1 < len(s.text) && s.text[at+1] == '"' {
			continue
		}
		if after := s.skipBlanks(at + 1); s.endsLine(after) || s.text[after] == s.separator || s.separator == ' ' && after > at+1 {
			return at
		}
		return -1
	}
}

func cellText(content []byte) string {
	return norm.NFC.String(strings.ReplaceAll(string(content), `""`, `"`))
}

// cells yields the cells of the record at an offset.
func (s *sheet) cells(at int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at, last := at, false; !last; {
			var content []byte
			content, at, last = s.cell(at)
			if !yield(content) {
				return
			}
		}
	}
}

// records yields the offset of each record from an offset on, but for those with nothing in them.
func (s *sheet) records(at int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := at; at < len(s.text); at = s.nextRecord(at) {
			if !s.isEmpty(at) && !yield(at) {
				return
			}
		}
	}
}

func (s *sheet) nextRecord(at int) int {
	line := s.text[at:]
	if length := bytes.IndexByte(line, '\n'); length >= 0 {
		line = line[:length]
	}
	if !s.hasQuotes || bytes.Count(line, []byte(`"`))%2 == 0 || s.isComment(at) {
		return at + len(line) + 1
	}
	for last := false; !last; {
		_, at, last = s.cell(at)
	}
	return at
}

func (s *sheet) isEmpty(at int) bool {
	if c := s.text[at]; c-'0' <= 9 || c == '-' { // spares most rows the search
		return false
	}
	for content := range s.cells(at) {
		if len(content) > 0 {
			return false
		}
	}
	return true
}

// isComment knows "# text", but not a spreadsheet's #N/A or a label such as #1.
func (s *sheet) isComment(at int) bool {
	return s.text[at] == '#' && (s.endsLine(at+1) || s.isBlank(s.text[at+1]) || s.text[at+1] == '#')
}

// decimalMark goes by the first cell that is a number under only one of the marks. Cells such as
// 1,234 are numbers under both, and are an error if no other cell settles it.
func (s *sheet) decimalMark(records []int) (byte, error) {
	if s.separator == ',' && !s.hasQuotes || bytes.IndexByte(s.text[records[0]:], ',') < 0 && s.separator != ';' {
		return '.', nil
	}
	var doubt []byte
	doubtAt := 0
	for _, record := range records {
		for cell := range s.cells(record) {
			if bytes.IndexByte(cell, '.') < 0 && bytes.IndexByte(cell, ',') < 0 {
				continue
			}
			_, withPoint := parseCell(cell, '.')
			_, withComma := parseCell(cell, ',')
			switch {
			case withPoint && !withComma:
				return '.', nil
			case withComma && !withPoint:
				return ',', nil
			case withComma && doubt == nil && (s.separator == ';' || bytes.IndexByte(cell, ',') >= 0):
				doubt, doubtAt = cell, record
			}
		}
	}
	if doubt != nil {
		return 0, fmt.Errorf("line %d: %s may have a decimal mark or a separator of thousands, and no other cell tells which; "+
			"save the numbers without such separators, or with another number of decimals", s.line(doubtAt), quote(string(doubt)))
	}
	return '.', nil
}
