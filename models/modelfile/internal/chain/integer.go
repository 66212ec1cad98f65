package chain

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// These operations are for a file that states its integer arithmetic operator by operator. Their
// flows are in real units, as the network's values are.

// Requantisation turns the sums of a layer or an average into codes.
type Requantisation struct {
	Units    []op.Unit
	Shape    []int // in which the units broadcast to the flow; nil will do for one unit
	To       models.Coding
	Lo, Hi   int32
	Clips    bool // false for an average, which stays within its codes
	Rounding models.Rounding
}

// Table is a function of each element's code. The builder lays it over the values.
type Table struct {
	op.Lookup
	Clips   bool              // it ends in a ReLU
	Recodes bool              // it only changes the coding
	Head    models.Activation // what it is as a model's last function, if it can be a head
}

type (
	lookup struct {
		Table
		by *constant
	}
	integerSum struct {
		add func(width int) *op.IntegerAdd
	}
	scaling32 struct{ scaling }
	toFloat32 struct{}
)

// AfterLayer reports whether a layer with weights comes before the flow.
func (f *Flow) AfterLayer() bool { return f.weighed }

// Requantise must be the only reader of the flow.
func (f *Flow) Requantise(r Requantisation) *Flow {
	r.Shape = ranked(r.Shape, len(f.shape))
	return f.then(&r)
}

func (r *Requantisation) lower(b *builder, f *Flow) layout {
	from := b.whole(f.parent)
	repeat, ok := b.repeat(from, r.Shape, f.sample)
	if !ok {
		refusal.Raise("the scales of %.80q do not repeat over its values", f.name)
	}
	o, activation := op.NewRequantise(repeat, r.Units, r.To, r.Lo, r.Hi, r.Clips && !b.final[f])
	added := b.addInPlace(f, o, from)
	node := b.node(added)
	node.Name, node.Activation, node.File.Rounding = b.node(from).Name, activation, r.Rounding
	b.integer = true
	return added
}

// Lookup applies a table. If by is not nil, the table has a row for each of that tensor's codes.
func (f *Flow) Lookup(t Table, by *tensor.Tensor) *Flow {
	if by == nil {
		return f.then(&lookup{Table: t})
	}
	f = f.broadcast(by)
	c := f.constant(by)
	return f.then(&lookup{t, &c})
}

func (l *lookup) varies() []int {
	if l.by == nil {
		return nil
	}
	return l.by.varies()
}

func (l *lookup) lower(b *builder, f *Flow) layout {
	o := l.Lookup
	var from layout
	if l.by == nil {
		from, o.Width = b.whole(f.parent), tensor.Count(f.sample)
	} else {
		from, o.Repeat, o.By = b.laid(f, *l.by)
	}
	if b.final[f] { // as a head would be, it is no layer of neurons
		o.Part = models.Adjusts
	}
	return b.rectified(f, b.addInPlace(f, &o, from), l.Clips)
}

// rectified gives a hidden node a ReLU if it clips at 0.
func (b *builder) rectified(f *Flow, l layout, clips bool) layout {
	if node := b.node(l); clips && f.weighed && !b.final[f] {
		node.Activation = models.NewActivation(models.ReLU)
	}
	return l
}

// IntegerAdd adds another flow of codes times a sign, by the runtime's function of two codes.
func (f *Flow) IntegerAdd(g *Flow, sign float64, from [2]models.Coding, to models.Coding, function func(a, b int32) int32) *Flow {
	f, g = f.alike(g)
	return f.then(&integerSum{func(width int) *op.IntegerAdd { return op.NewIntegerAdd(width, sign, from, to, function) }}).with(g)
}

func (s *integerSum) lower(b *builder, f *Flow) layout {
	first, second := b.addends(f)
	o := s.add(tensor.Count(f.sample))
	least := o.From[0].Range().Lo + o.From[1].Range().Times(o.Sign).Lo
	return b.rectified(f, b.addInPlace(f, o, first, second), o.Range().Lo == 0 && least < 0)
}

// Scale32 is arithmetic with a constant in float32, bit for bit.
func (f *Flow) Scale32(operator Operator, t *tensor.Tensor) *Flow {
	f = f.broadcast(t)
	c := f.constant(t)
	c.requireFinite()
	if c.slip > models.Float32.Format().Unit {
		refusal.Raise("tensor %.80q is computed, and its rounding could decide a code: store the result instead", t.Name)
	}
	return f.then(&scaling32{scaling{c, operator}})
}

func (s *scaling32) lower(b *builder, f *Flow) layout {
	from, repeat, by := b.laid(f, s.constant)
	return b.addInPlace(f, &op.Scale32{Step: op.Scale{Repeat: repeat, Arithmetic: arithmetic[s.operator], By: by}}, from)
}

// ToFloat32 turns codes into floats.
func (f *Flow) ToFloat32() *Flow { return f.then(toFloat32{}) }

func (toFloat32) lower(b *builder, f *Flow) layout {
	return b.addInPlace(f, op.ToFloat32(tensor.Count(f.sample)), b.whole(f.parent))
}

// finalFlows holds the flows that give the outputs, or from which those follow element by element.
func finalFlows(output *Flow) map[*Flow]bool {
	final := map[*Flow]bool{}
	for pending := []*Flow{output}; len(pending) > 0; {
		f := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if final[f] {
			continue
		}
		final[f] = true
		switch f.op.(type) {
		case nil, permutation, selection, concatenation, *lookup, *scaling32, toFloat32, softmax, decision, activation, clip:
			pending = append(pending, f.operands()...)
		}
	}
	return final
}

// requireIntegers refuses float arithmetic in an integer network, for which a proof allows nothing.
func (b *builder) requireIntegers() {
	readers := b.net.Readers()
	for i, node := range b.net.Nodes {
		_, exact := node.Op.(models.Quantised)
		plain := node.Activation.Kind == models.Identity || exact && node.Activation.Kind == models.ReLU
		switch node.Op.(type) {
		case *op.Scale32, *op.Select, *op.MaxPool, *op.Clip:
			exact = true
		case *op.Dense, *op.Conv, *op.AvgPool:
			exact = slices.ContainsFunc(readers[i+1], func(reader int) bool { return b.net.Node(reader).File.Rounding != "" })
		}
		if !exact || !plain {
			refusal.Raise("%s computes in floats, in a model that otherwise computes in integers, which is not supported", b.net.NodeLabel(i+1))
		}
	}
}
