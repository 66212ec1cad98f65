package onnx

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/quantise"
)

// links says which nodes give and take each value. ONNX Runtime chooses its kernels by that.
type links struct {
	givers map[string]*link
	takers map[string][]*link // a graph's output counts as a node with no operator
}

type link struct {
	op     string
	inputs []string
	output string
}

func (s *scope) links() *links {
	if s.linked != nil {
		return s.linked
	}
	s.linked = &links{givers: map[string]*link{}, takers: map[string][]*link{}}
	for _, m := range s.nodes {
		w := &link{op: m.text(nodeOp), inputs: m.texts(nodeInput)}
		s.Spend(costOfAValue + len(w.inputs))
		if outputs := m.texts(nodeOutput); len(outputs) > 0 {
			w.output = outputs[0]
			s.linked.givers[w.output] = w
		}
		for _, name := range w.inputs {
			s.linked.takers[name] = append(s.linked.takers[name], w)
		}
	}
	for _, name := range s.returned {
		s.linked.takers[name] = append(s.linked.takers[name], &link{})
	}
	return s.linked
}

func (w *link) is(operators ...string) bool { return w != nil && slices.Contains(operators, w.op) }

func (w *link) input(i int) string {
	if w == nil || i >= len(w.inputs) {
		return ""
	}
	return w.inputs[i]
}

// sole is the one node that takes a value, or nil.
func (w *links) sole(name string) *link {
	if takers := w.takers[name]; len(takers) == 1 {
		return takers[0]
	}
	return nil
}

// holdsCodes reports whether an input is dequantised, perhaps after it has been reshaped.
func (s *scope) holdsCodes(name string) bool {
	w := s.links()
	for pending := []string{name}; len(pending) > 0; pending = pending[1:] {
		for _, taker := range w.takers[pending[0]] {
			s.Spend(costOfAValue)
			if taker.is("DequantizeLinear", "QLinearConv", "QLinearMatMul") || fused[microsoft+taker.op] != "" {
				return true
			}
			if taker.is(moves...) {
				pending = append(pending, taker.output)
			}
		}
	}
	return false
}

// heldAs is the type in which ONNX Runtime holds some codes on x86. It makes int8 unsigned between a
// QuantizeLinear and a DequantizeLinear that only one node takes.
func (s *scope) heldAs(name string, format models.Precision) models.Precision {
	w := s.links()
	if giver, taker := w.givers[name], w.sole(name); giver.is("QuantizeLinear") && taker.is("DequantizeLinear") &&
		giver.input(2) != "" && taker.input(2) != "" && w.sole(taker.output) != nil {
		return models.Uint8
	}
	return format
}

// kernel says how ONNX Runtime computes the operand of a QuantizeLinear. It has an integer kernel for
// a few operators, if all their codes are of one type and any clip after them changes no code.
func (n *node) kernel(to models.Coding) quantise.Kernel {
	w, float := n.links(), quantise.Kernel{Float: true}
	giver := w.givers[w.givers[n.outputs[0]].input(0)]
	if giver.is("Relu", "Clip") && w.sole(giver.output) != nil && n.spares(giver, to) {
		giver = w.givers[giver.input(0)]
	}
	if !giver.is("Add", "Mul", "AveragePool", "Softmax") || w.sole(giver.output) == nil {
		return float
	}
	held := n.heldAs(n.outputs[0], to.Format)
	for _, name := range giver.inputs {
		source := w.givers[name]
		if !source.is("DequantizeLinear") {
			return float
		}
		operand := n.value(source.input(0))
		format := formatOf(operand)
		if _, computed := operand.(codes); computed { // a constant is folded before types change
			format = n.heldAs(source.input(0), format)
		}
		if format != held {
			return float
		}
	}
	return quantise.Kernel{Unsigned: held == models.Uint8, Swapped: constantFirst(n.value(giver.input(0)))}
}

// constantFirst reports whether a first operand is a constant that the kernel does not take as one number, and so second.
func constantFirst(v chain.Value) bool {
	switch v.(type) {
	case *chain.Flow, codes, nil:
		return false
	}
	shape := chain.ShapeOf(v)
	return len(shape) > 0 && shape[len(shape)-1] > 1
}

// spares reports whether a Relu or Clip leaves all codes of a coding as they are.
func (n *node) spares(clip *link, to models.Coding) bool {
	lo, hi := to.Limits()
	if clip.is("Relu") {
		return to.Zero == lo
	}
	for i, end := range []int32{lo, hi} {
		if limit := chain.AsConstant(n.value(clip.input(i + 1))); limit != nil {
			if value, _ := limit.Uniform(); to.Code(value) != end {
				return false
			}
		}
	}
	return true
}

// refuseMerged refuses two roundings in a row that ONNX Runtime replaces by one with a scale of its own.
func (n *node) refuseMerged(to models.Coding) {
	w := n.links()
	between := w.givers[w.givers[n.outputs[0]].input(0)]
	if !between.is("DequantizeLinear") || w.sole(between.output) == nil || w.sole(between.input(0)) == nil || !w.givers[between.input(0)].is("QuantizeLinear") ||
		slices.ContainsFunc(w.takers[n.outputs[0]], func(taker *link) bool { return !taker.is("DequantizeLinear") }) {
		return
	}
	if first, ok := n.value(between.input(0)).(codes); ok && first.Format == to.Format && *first.Coding != to {
		refusal.Raise("runtimes differ on values that are quantised twice in a row with different scales: remove one pair of QuantizeLinear and DequantizeLinear")
	}
}
