package property

import (
	"fmt"
	"strconv"
)

// scanner splits text into brackets and words. It keeps the first error, and after one it is at the end of the text.
type scanner struct {
	text    []byte
	at      int
	line    int
	nesting int
	opened  int // the line on which the current command starts

	err     error
	errLine int // 0 for an error of the whole file
}

func (s *scanner) fail(format string, values ...any) { s.failAt(s.line, format, values...) }

func (s *scanner) failAt(line int, format string, values ...any) {
	if s.err == nil {
		s.err, s.errLine = fmt.Errorf(format, values...), line
	}
	s.at = len(s.text)
}

// peek skips spaces and comments, and returns the next byte: 0 at the end.
func (s *scanner) peek() byte {
	for ; s.err == nil && s.at < len(s.text); s.at++ {
		switch c := s.text[s.at]; {
		case c == '\n' || c == '\r' && (s.at+1 == len(s.text) || s.text[s.at+1] != '\n'):
			s.line++
		case c == ';':
			for s.at+1 < len(s.text) && s.text[s.at+1] != '\n' && s.text[s.at+1] != '\r' {
				s.at++
			}
		case c == 0:
			s.fail("this is not VNN-LIB text: it holds a zero byte")
			return 0
		case c > ' ':
			return c
		}
	}
	return 0
}

// take consumes the byte if it is next.
func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// open consumes a "(" if it is next.
func (s *scanner) open() bool {
	if !s.take('(') {
		return false
	}
	s.nesting++
	if s.nesting > maxNesting {
		s.fail("brackets are nested past the limit of %d", maxNesting)
	}
	return true
}

// more reports whether the current list goes on. If it does not, its ")" is consumed.
func (s *scanner) more() bool {
	if s.take(')') {
		s.nesting--
		return false
	}
	if s.peek() == 0 {
		s.failAt(s.opened, `this "(" is never closed`)
	}
	return s.err == nil
}

func (s *scanner) close() {
	if s.more() {
		s.fail(`expected ")" and found %s`, s.found())
	}
}

var endsWord = [256]bool{'(': true, ')': true, ';': true, '[': true, ']': true, ',': true}

// word is empty if a bracket or the end is next.
func (s *scanner) word() []byte {
	s.peek()
	start := s.at
	for s.at < len(s.text) && s.text[s.at] > ' ' && !endsWord[s.text[s.at]] {
		s.at++
	}
	return s.text[start:s.at]
}

// found quotes what is next, for an error.
func (s *scanner) found() string {
	if word := s.word(); len(word) > 0 {
		return quote(word)
	}
	if s.at == len(s.text) {
		return "the end of the file"
	}
	return quote(s.text[s.at : s.at+1])
}

func quote(word []byte) string { return fmt.Sprintf("%.40q", word) }

// skip consumes the rest of the current list, with any quoted text in it.
func (s *scanner) skip() {
	for s.more() {
		switch c := s.peek(); {
		case s.open():
			s.skip()
		case c == '"' || c == '|':
			s.at++
			for ; s.at < len(s.text) && s.text[s.at] != c; s.at++ {
				if s.text[s.at] == '\n' {
					s.line++
				}
			}
			s.take(c)
		case len(s.word()) == 0 && s.err == nil:
			s.at++
		}
	}
}

// indices reads "[1, 2]", or nothing.
func (s *scanner) indices() (list []int) {
	if !s.take('[') {
		return nil
	}
	for s.err == nil && !s.take(']') {
		index, err := strconv.ParseUint(string(s.word()), 10, 31)
		if err != nil {
			s.fail("expected whole numbers between [ and ]")
		}
		list = append(list, int(index))
		s.take(',')
	}
	return list
}
