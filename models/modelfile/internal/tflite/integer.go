package tflite

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// costOfATable is that of a table for two codes, in numbers of the budget.
const costOfATable = op.Codes * op.Codes / 4

// inIntegerModel traces an element-wise operator of an integer model.
func (n *node) inIntegerModel() *chain.Flow {
	out := n.out()
	out.curve = n.traceCurve()
	switch {
	case out.curve != nil && out.coded() && !n.isSkip() && n.encloses(out.curve.base):
		return n.lookup(out.curve)
	case n.op == "QUANTIZE" && !n.in(0).coded():
		return n.quantise()
	case n.op == "DEQUANTIZE" && n.in(0).coded():
		return n.in(0).flow().ToFloat32()
	case !out.coded():
		return n.atAnEnd()
	}
	for _, v := range n.inputs {
		v.get()
	}
	n.requireAlike(n.inputs...)
	switch {
	case len(n.inputs) != 2:
		chain.Unsupported(n.op + " on codes")
	case n.in(0).isConstant() || n.in(1).isConstant():
		return n.withConstant()
	case n.op == "ADD" || n.op == "SUB":
		n.Spend(costOfATable)
		sign := map[string]float64{"ADD": 1, "SUB": -1}[n.op]
		return n.in(0).flow().IntegerAdd(n.in(1).flow(), sign, [2]models.Coding{n.in(0).coding(), n.in(1).coding()}, out.coding(), n.onCodes(runtime{}))
	case n.op == "MAXIMUM":
		n.requireOneCoding()
		return chain.AsFlow(chain.Binary(chain.Maximum, n.in(0).flow(), n.in(1).flow()))
	}
	refusal.Raise("two computed values meet in it, as in a gate, attention or an integer LayerNorm, which is not supported")
	return nil
}

// isSkip reports whether it adds two computed rows of codes.
func (n *node) isSkip() bool {
	return (n.op == "ADD" || n.op == "SUB") && !n.in(0).isConstant() && !n.in(1).isConstant()
}

func (n *node) quantise() *chain.Flow {
	f := n.in(0).flow()
	if f.AfterLayer() || n.in(0).kind != tensor.Float32 {
		refusal.Raise("floats are computed between integer layers, which is not supported: %s", fullInteger)
	}
	return f.Quantise(n.out().coding(), n.rounding != models.FloatRounding)
}

// atAnEnd traces float arithmetic before the first codes or after the last.
func (n *node) atAnEnd() *chain.Flow {
	operator, limits := operators[n.op], n.limits()
	_, activates := n.activation()
	switch {
	case slices.ContainsFunc(n.inputs, (*value).coded) || n.out().kind != tensor.Float32 && n.op != "CAST":
	case n.op == "CAST" && (n.out().kind == tensor.Float32 || n.in(0).flow().Decided()), activates && n.in(0).flow().AfterLayer():
		return chain.AsFlow(n.inFloats())
	case n.op == "NEG":
		return n.in(0).flow().Scale32(chain.Multiply, n.Scalar(-1))
	case len(n.inputs) == 1 && limits != models.Everything():
		return n.in(0).flow().Clip(limits.Lo, limits.Hi)
	case len(n.inputs) != 2 || !n.in(0).isConstant() && !n.in(1).isConstant():
	case operator == chain.Maximum || operator == chain.Minimum:
		return chain.AsFlow(n.inFloats())
	case n.in(1).isConstant() && (operator == chain.Subtract || operator == chain.Divide):
		return n.in(0).flow().Scale32(operator, n.in(1).constant()).Clip(limits.Lo, limits.Hi)
	case operator == chain.Subtract:
		return n.in(1).flow().Scale32(chain.Multiply, n.Scalar(-1)).Scale32(chain.Add, n.in(0).constant()).Clip(limits.Lo, limits.Hi)
	case operator == chain.Add || operator == chain.Multiply:
		x, by := n.computedFirst()
		return x.flow().Scale32(operator, by.constant()).Clip(limits.Lo, limits.Hi)
	}
	for _, v := range n.inputs {
		v.get()
	}
	n.requireFloatModel()
	return nil
}

func (n *node) computedFirst() (computed, constant *value) {
	if n.in(0).isConstant() {
		return n.in(1), n.in(0)
	}
	return n.in(0), n.in(1)
}

// withConstant traces an operator on codes and a stored tensor, such as a BatchNorm's factors.
func (n *node) withConstant() *chain.Flow {
	x, by := n.computedFirst()
	tabulate := func(on runtime) []int16 {
		n.Spend(costOfATable)
		function := n.onCodes(on)
		if x == n.in(0) {
			return op.Tabulate(x.coding(), by.coding(), n.out().coding(), function)
		}
		return op.Tabulate(x.coding(), by.coding(), n.out().coding(), func(a, b int32) int32 { return function(b, a) })
	}
	constant := by.decoded()
	t := chain.Table{Clips: n.limits().Lo == 0,
		Lookup: op.Lookup{Name: n.kind(), Part: models.Adjusts, K: 1, From: x.coding(), To: n.out().coding(), Table: tabulate(runtime{})}}
	if (n.op == "MUL" || n.op == "PRELU") && !slices.Equal(t.Table, tabulate(runtime{micro: true})) {
		n.noteMicro()
	}
	largest := (&models.Parameter{Values: constant.Values()}).Max()
	switch n.op {
	case "MUL":
		t.K = largest
	case "PRELU":
		t.Part, t.K = models.Activates, max(1, largest)
	case "MAXIMUM", "MINIMUM":
		t.Part = models.Activates
	}
	if n.op == "PRELU" && x != n.in(0) {
		refusal.Raise("its slopes are computed, which is not supported")
	}
	return x.flow().Lookup(t, constant)
}

func (n *node) requireOneCoding() {
	if slices.ContainsFunc(n.inputs, func(v *value) bool { return v.coding() != n.out().coding() }) {
		refusal.Raise("it compares codes of different scales, on which runtimes differ")
	}
}

// onCodes is the runtime's function from one or two codes to a code, which stays within the output's.
func (n *node) onCodes(on runtime) func(a, b int32) int32 {
	function := n.unclipped(on)
	lo, hi := codesOf(n.limits(), n.out().coding())
	return func(a, b int32) int32 { return min(max(function(a, b), lo), hi) }
}

func (n *node) unclipped(on runtime) func(a, b int32) int32 {
	from, to := n.in(0).coding(), n.out().coding()
	unary := func(function func(int32) int32) func(a, _ int32) int32 {
		return func(a, _ int32) int32 { return function(a) }
	}
	if n.op == "QUANTIZE" {
		return unary(n.rescaled(from.Scale/to.Scale, from, to))
	}
	n.requireAlike(n.inputs...)
	if n.op == "RELU6" && on.micro { // it clips the input's codes, and does not rescale them
		lo, hi := codesOf(n.limits(), from)
		return func(a, _ int32) int32 { return min(max(a, lo), hi) }
	}
	switch n.op {
	case "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1":
		return unary(n.rescaled(ratio(from.Scale, 1, to.Scale), from, to))
	case "ABS":
		m := n.multiplier(ratio(from.Scale, 1, to.Scale))
		return func(a, _ int32) int32 { return m.Apply(max(a-from.Zero, from.Zero-a)) + to.Zero }
	case "LEAKY_RELU":
		return n.leaky(runtime{}, float64(n.options.float(0)), func(int32) int32 { return 1 })
	case "PRELU":
		slopes := n.in(1).coding()
		return n.leaky(on, slopes.Scale, func(b int32) int32 { return b - slopes.Zero })
	case "HARD_SWISH":
		return unary(hardswish(from, to))
	case "LOGISTIC", "TANH", "ELU", "GELU", "EXP", "LOG":
		function, inverse := n.onFloats(on), 1/float32(to.Scale)
		return func(a, _ int32) int32 {
			y := function(operands{float64(float32(from.Value(a)))})
			if math.IsNaN(y) {
				refusal.Raise("it is not defined for some of its input's codes")
			}
			return nearest(float32(y)*inverse) + to.Zero
		}
	case "ADD", "SUB":
		second := n.in(1).coding()
		if !(2*max(from.Scale, second.Scale) < (1<<20)*to.Scale) {
			refusal.Raise("its scales are so far apart that its sums overflow")
		}
		return op.AddCodes(n.rounding, map[string]float64{"ADD": 1, "SUB": -1}[n.op], [2]models.Coding{from, second}, to)
	case "MUL":
		second := n.in(1).coding()
		m := n.multiplier(on.ratio(from.Scale, second.Scale, to.Scale))
		return func(a, b int32) int32 { return m.Apply((a-from.Zero)*(b-second.Zero)) + to.Zero }
	case "MAXIMUM":
		return func(a, b int32) int32 { return max(a, b) }
	case "MINIMUM":
		return func(a, b int32) int32 { return min(a, b) }
	}
	chain.Unsupported(n.op + " on codes")
	return nil
}

// compared is a comparison of two codes, which the runtime takes to real units with 8 bits after the point.
func (n *node) compared() func(operands) float64 {
	var sides [2]func(code float64) float64
	for i := range sides {
		coding := n.in(i).coding()
		if coding.Scale >= 1 {
			refusal.Raise("it compares codes whose scale is 1 or more, which the runtime cannot")
		}
		m := n.multiplier(coding.Scale)
		sides[i] = func(code float64) float64 { return float64(m.Apply((int32(code) - coding.Zero) << 8)) }
	}
	return func(x operands) float64 { return tensor.Truth(n.holds(sides[0](x[0]), sides[1](x[1]))) }
}

// leaky has a slope below 0 of so many steps.
func (n *node) leaky(on runtime, step float64, steps func(b int32) int32) func(a, b int32) int32 {
	from, to := n.in(0).coding(), n.out().coding()
	above, below := n.multiplier(on.ratio(from.Scale, 1, to.Scale)), n.multiplier(on.ratio(from.Scale, step, to.Scale))
	return func(a, b int32) int32 {
		if a >= from.Zero {
			return above.Apply(a-from.Zero) + to.Zero
		}
		return below.Apply((a-from.Zero)*steps(b)) + to.Zero
	}
}
