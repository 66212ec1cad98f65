package torchscript

import (
	"slices"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// function is a def, with the module that it is a method of.
type function struct {
	definition *statement
	bound      []any
}

// frame is one call's variables.
type frame struct {
	*interpreter
	variables map[string]any
	owned     map[string]bool // the lists that nothing else refers to, which may grow
	result    any
	returned  bool
}

func (in *interpreter) call(definition *statement, positional []any, named map[string]any) any {
	f := &frame{interpreter: in, variables: map[string]any{}, owned: map[string]bool{}}
	in.Spend(len(definition.tokens))
	c := &cursor{definition.tokens[2:]}
	c.expect("(")
	for i := 0; !c.accept(")"); i++ {
		name := c.next()
		c.skipType()
		value, given := named[name]
		if i < len(positional) {
			value, given = positional[i], true
		}
		if c.accept("=") {
			if otherwise := f.expression(c); !given {
				value, given = otherwise, true
			}
		}
		if !given {
			refusal.Raise("%.40s is called without its argument %.40q", definition.tokens[1], name)
		}
		f.variables[name] = value
		c.accept(",")
	}
	f.run(definition.body)
	return f.result
}

func (f *frame) run(block []*statement) {
	defer f.descend()()
	for i := 0; i < len(block) && !f.returned; i++ {
		s := block[i]
		f.Spend(4 * len(s.tokens))
		c := &cursor{s.tokens}
		switch {
		case c.accept("pass"):
		case c.accept("return"):
			f.result, f.returned = f.expressions(c), true
		case c.accept("if"):
			var otherwise []*statement
			if i+1 < len(block) && block[i+1].starts("else", ":") {
				otherwise, i = block[i+1].body, i+1
			}
			f.branch(f.expression(c), s.body, otherwise)
			c.expect(":")
		case c.accept("for"):
			f.loop(c, s.body)
		case c.accept("with"):
			if _, ok := f.expression(c).(gradientMode); !ok {
				c.refuse()
			}
			c.expect(":")
			f.run(s.body)
		case s.body != nil:
			c.refuse()
		default:
			f.assign(c)
		}
		if len(c.rest) > 0 {
			c.refuse()
		}
	}
}

func (f *frame) branch(condition any, then, otherwise []*statement) {
	taken, fixed := condition.(bool)
	if t, ok := condition.(*tensor.Tensor); ok && !t.FromBatch && t.Count() == 1 {
		taken, fixed = t.Values()[0] != 0, true
	}
	if !fixed {
		// A check on the input only narrows the inputs that the model accepts.
		taken = f.raises(otherwise)
		if taken == f.raises(then) {
			refusal.Raise("the model takes a branch that depends on its input, which is not supported: if it depends only on the shape, trace the model")
		}
	}
	if taken {
		f.run(then)
	} else {
		f.run(otherwise)
	}
}

func (f *frame) raises(block []*statement) bool {
	return f.member(&statement{body: block}, "ops", ".", "prim", ".", "RaiseException") != nil
}

func (f *frame) loop(c *cursor, body []*statement) {
	counter := c.next()
	for _, token := range []string{"in", "range", "("} {
		c.expect(token)
	}
	count, fixed := f.expression(c).(int)
	if !fixed {
		refusal.Raise("the model has a loop whose length depends on its input, as a recurrent network has, which is not supported")
	}
	c.expect(")")
	c.expect(":")
	for i := 0; i < count && !f.returned; i++ {
		f.Spend(4)
		f.variables[counter] = i
		f.run(body)
	}
}

// bind gives a name to a value. A new list is the name's own, until another list is made from it.
func (f *frame) bind(name string, c *cursor) {
	tokens := c.rest
	if len(tokens) > 5 && slices.Equal(tokens[:4], []string{"torch", ".", "append", "("}) {
		c.rest = tokens[4:]
		f.grow(c)
		return
	}
	f.variables[name] = f.expressions(c)
	_, isList := f.variables[name].([]any)
	for _, token := range tokens {
		if isList {
			delete(f.owned, token)
		}
	}
	f.owned[name] = isList && (tokens[0] == "[" || tokens[0] == "annotate")
}

// grow runs the rest of "torch.append(list, item)".
func (f *frame) grow(c *cursor) {
	name := c.next()
	items, isList := f.variables[name].([]any)
	if !isList || !f.owned[name] {
		refusal.Raise("the code appends to a list that it shares, which is not supported: trace the model instead")
	}
	c.expect(",")
	f.Spend(len(items))
	f.variables[name] = append(slices.Clip(items), f.expression(c))
	c.expect(")")
}

// assign runs "a = …", "a : Type = …", "a, b = …" or an expression alone.
func (f *frame) assign(c *cursor) {
	switch c.peek(1) {
	case "=", ":":
		name := c.next()
		c.skipType()
		c.expect("=")
		f.bind(name, c)
	case ",":
		var names []string
		for !c.accept("=") {
			names = append(names, c.next())
			c.accept(",")
		}
		values, _ := f.expressions(c).([]any)
		if len(values) != len(names) {
			refusal.Raise("the code unpacks %d values, such as a shape, into %d names", len(values), len(names))
		}
		for i, value := range values {
			f.variables[names[i]] = value
		}
	default:
		if f.expression(c) == (gradientMode{}) && c.accept("=") {
			f.expression(c)
		}
	}
}
