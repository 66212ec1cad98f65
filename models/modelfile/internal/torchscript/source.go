package torchscript

import (
	"bytes"
	"strings"
	"text/scanner"

	"ftnet/models/modelfile/internal/refusal"
)

// statement is a logical line of source, with the lines that are indented under it.
type statement struct {
	tokens []string
	body   []*statement
	column int
}

func (s *statement) starts(tokens ...string) bool {
	for i, token := range tokens {
		if i >= len(s.tokens) || s.tokens[i] != token {
			return false
		}
	}
	return true
}

// find returns the statement of the body that starts with the tokens, or nil.
func (s *statement) find(tokens ...string) (found *statement) {
	for _, member := range s.body {
		if member.starts(tokens...) {
			found = member
		}
	}
	return found
}

// parse splits source into statements. PyTorch prints a regular subset of Python, whose tokens
// Go's scanner reads. Expressions are only parsed when they run, so unused code cannot matter.
func parse(source []byte, spend func(int)) *statement {
	var s scanner.Scanner
	s.Init(bytes.NewReader(source))
	s.Mode = scanner.ScanIdents | scanner.ScanFloats | scanner.ScanStrings
	s.Error = func(*scanner.Scanner, string) {} // a bad token is refused if it ever runs
	open := []*statement{{}}
	line, brackets := 0, 0
	for token := s.Scan(); token != scanner.EOF; token = s.Scan() {
		spend(4)
		if s.Line != line && brackets == 0 {
			spend(8)
			for open[len(open)-1].column >= max(s.Column, 1) {
				open = open[:len(open)-1]
			}
			if len(open) > maxDepth {
				refusal.Raise("the code is nested deeper than the limit of %d", maxDepth)
			}
			next, parent := &statement{column: s.Column}, open[len(open)-1]
			parent.body, open = append(parent.body, next), append(open, next)
		}
		line = s.Line
		if strings.ContainsRune("([{", token) && token > 0 {
			brackets++
		} else if strings.ContainsRune(")]}", token) && brackets > 0 {
			brackets--
		}
		current := open[len(open)-1]
		current.tokens = append(current.tokens, s.TokenText())
	}
	return open[0]
}

// cursor reads the tokens of one statement.
type cursor struct{ rest []string }

func (c *cursor) peek(ahead int) string {
	if ahead < len(c.rest) {
		return c.rest[ahead]
	}
	return ""
}

func (c *cursor) next() string {
	token := c.peek(0)
	if token == "" {
		c.refuse()
	}
	c.rest = c.rest[1:]
	return token
}

func (c *cursor) accept(token string) bool {
	if c.peek(0) != token {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) expect(token string) {
	if !c.accept(token) {
		c.refuse()
	}
}

// skipType passes over an annotation, up to what follows it.
func (c *cursor) skipType() {
	for depth := 0; depth > 0 || !strings.Contains(",=)", c.peek(0)); {
		switch c.next() {
		case "[", "(":
			depth++
		case "]", ")":
			depth--
		}
	}
}

func (c *cursor) refuse() {
	refusal.Raise("the TorchScript code at %.60q is not supported: trace the model, or export it to ONNX", strings.Join(c.rest[:min(len(c.rest), 12)], " "))
}
