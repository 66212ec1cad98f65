package torchscript

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"ftnet/models/modelfile/internal/refusal"
)

// symbol is a dotted name that is no variable: an operator, a function or a type.
type symbol string

// opaque is a value, such as a device or a message, that cannot affect a supported model's outputs.
type opaque struct{}

// gradientMode is torch.no_grad(), which changes no value.
type gradientMode struct{}

type dictionary struct {
	keys   []string
	values []any
}

// expressions evaluates one expression, or a tuple without brackets.
func (f *frame) expressions(c *cursor) any {
	values := []any{f.expression(c)}
	if c.peek(0) != "," {
		return values[0]
	}
	for c.accept(",") && c.peek(0) != "" && c.peek(0) != ")" {
		values = append(values, f.expression(c))
	}
	return values
}

func (f *frame) expression(c *cursor) any {
	defer f.descend()()
	value := f.atom(c)
	for {
		switch {
		case c.accept("."):
			value = f.dot(value, c.next())
		case c.accept("("):
			positional, named := f.arguments(c, ")")
			value = f.apply(value, positional, named)
		case c.accept("["):
			indices, _ := f.arguments(c, "]")
			value = index(value, indices)
		default:
			return value
		}
	}
}

func (f *frame) atom(c *cursor) any {
	start := *c
	token := c.next()
	switch token {
	case "(":
		if c.accept(")") {
			return []any{}
		}
		value := f.expressions(c)
		c.expect(")")
		return value
	case "[":
		items, _ := f.arguments(c, "]")
		return items
	case "{":
		return f.dictionary(c)
	case "None":
		return nil
	case "True", "False":
		return token == "True"
	case "-":
		token += c.next()
	}
	if value, ok := f.variables[token]; ok {
		return value
	}
	if n, err := strconv.Atoi(token); err == nil {
		return n
	}
	if x, err := strconv.ParseFloat(token, 64); err == nil {
		return x
	}
	if token[0] == '"' {
		return strings.Trim(token, `"`)
	}
	if token[0] != '_' && !unicode.IsLetter(rune(token[0])) {
		start.refuse()
	}
	return symbol(token)
}

func (f *frame) dictionary(c *cursor) (d dictionary) {
	for !c.accept("}") {
		key, _ := f.expression(c).(string)
		c.expect(":")
		d.keys, d.values = append(d.keys, key), append(d.values, f.expression(c))
		c.accept(",")
	}
	return d
}

func (f *frame) arguments(c *cursor, end string) (positional []any, named map[string]any) {
	positional, named = []any{}, map[string]any{}
	for !c.accept(end) {
		if c.peek(1) == "=" {
			name := c.next()
			c.next()
			named[name] = f.expression(c)
		} else {
			positional = append(positional, f.expression(c))
		}
		if c.peek(0) != end {
			c.expect(",")
		}
	}
	return positional, named
}

func (f *frame) dot(value any, name string) any {
	switch v := value.(type) {
	case module:
		return f.attribute(v, name)
	case gradientMode:
		return v
	case symbol:
		f.Spend(len(v))
		at, err := strconv.Atoi(strings.TrimPrefix(name, "c"))
		if v == "CONSTANTS" && err == nil && at < len(f.constants) {
			return f.stored(name, f.constants[at])
		}
		return v + "." + symbol(name)
	}
	refusal.Raise("the TorchScript attribute %.80q is not supported", name)
	return nil
}

func index(value any, indices []any) any {
	if _, isType := value.(symbol); isType {
		return value
	}
	if d, ok := value.(dictionary); ok {
		key, _ := only(indices).(string)
		if at := slices.Index(d.keys, key); at >= 0 {
			return d.values[at]
		}
	}
	items, _ := value.([]any)
	if at, ok := only(indices).(int); ok && at >= -len(items) && at < len(items) {
		return items[(at+len(items))%len(items)]
	}
	refusal.Raise("the code indexes something that has no such entry, such as a shape of fewer axes")
	return nil
}

func only(values []any) any {
	if len(values) == 1 {
		return values[0]
	}
	return opaque{}
}
