package tflite

import (
	"math"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// A converter spells many activations as several operators, some of them in floats. As a whole
// each is a function of one code, so it is followed for all 256 and becomes one table.

const maxSpelling = 64 // operators in one function

// curve says that a value's elements are a function of those of an earlier tensor of codes.
type curve struct {
	base  *value
	nodes []*node // that compute it from the base, with its own last
}

// commonBase is the nearest tensor of codes that all of the node's computed operands are functions of, or nil.
func (n *node) commonBase() *value {
	var common []*value
	for _, v := range n.inputs {
		if _, single := v.number(); single {
			continue
		}
		var bases []*value
		if v.coded() && !v.isConstant() {
			bases = append(bases, v)
		}
		for ; v.curve != nil && len(bases) < maxSpelling; v = v.curve.base {
			bases = append(bases, v.curve.base)
		}
		if common != nil {
			bases = slices.DeleteFunc(bases, func(base *value) bool { return !slices.Contains(common, base) })
		}
		if len(bases) == 0 {
			return nil
		}
		common = bases
	}
	return common[0]
}

// traceCurve is the curve of the node's output, or nil.
func (n *node) traceCurve() *curve {
	base := n.commonBase()
	if base == nil || n.op == "CAST" || !n.out().coded() && n.out().kind != tensor.Float32 && n.out().kind != tensor.Bool {
		return nil
	}
	// Scaling stays apart from the neurons before it, and so does what may be a head.
	apart := n.op == "TANH" || n.op == "LOGISTIC" || n.scales()
	for base.curve != nil && !apart && n.encloses(base.curve.base) && !base.source.isSkip() {
		base = base.curve.base
	}
	for base.err != nil && base.curve != nil {
		base = base.curve.base
	}
	nodes := n.since(base)
	for _, v := range n.inputs {
		if v.isConstant() && base.err == nil && len(v.shape()) > len(base.shape()) {
			return nil
		}
	}
	if len(nodes) > maxSpelling {
		return nil
	}
	return &curve{base, nodes}
}

// since lists in order the nodes that lead from a base to this one, or too many.
func (n *node) since(base *value) (nodes []*node) {
	var visit func(m *node, depth int)
	visit = func(m *node, depth int) {
		n.Spend(len(nodes))
		for _, v := range m.inputs {
			if v != base && !v.isConstant() && !slices.Contains(nodes, v.source) && len(nodes) <= maxSpelling && depth <= maxSpelling {
				visit(v.source, depth+1)
			}
		}
		nodes = append(nodes, m)
	}
	visit(n, 0)
	return nodes
}

// encloses reports whether no other operator reads a value between a base and the node.
func (n *node) encloses(base *value) bool {
	nodes, reads := n.since(base), map[*value]int{}
	for _, m := range nodes {
		for _, v := range m.inputs {
			reads[v]++
		}
	}
	shared := func(m *node) bool { return m.op != "DEQUANTIZE" && reads[m.out()] != len(m.out().readers) }
	return len(nodes) <= maxSpelling && !slices.ContainsFunc(nodes[:len(nodes)-1], shared)
}

// scales reports whether the operator stands for a straight line.
func (n *node) scales() bool {
	switch n.op {
	case "ADD", "SUB", "MUL":
		return n.limits() == models.Everything() && (n.in(0).isConstant() || n.in(1).isConstant())
	case "DIV":
		return n.limits() == models.Everything() && n.in(1).isConstant()
	}
	return n.op == "NEG" || n.converts()
}

// follow gives the curve's result for each code of its base. function gives each node's own.
func (c *curve) follow(function func(*node) func(operands) float64, inRealUnits bool) []float64 {
	coding, results := c.base.coding(), map[*value][]float64{c.base: make([]float64, op.Codes)}
	first, _ := coding.Limits()
	for i := range int32(op.Codes) {
		results[c.base][i] = float64(first + i)
		if inRealUnits {
			results[c.base][i] = coding.Value(first + i)
		}
	}
	for _, n := range c.nodes {
		n.Spend(op.Codes)
		for _, v := range n.inputs {
			if number, single := v.number(); single {
				if inRealUnits && v.coded() {
					number = v.coding().Value(int32(number))
				}
				results[v] = slices.Repeat([]float64{number}, op.Codes)
			}
		}
		step, own := function(n), make([]float64, op.Codes)
		for i := range own {
			var x operands
			for k, v := range n.inputs {
				x[k] = results[v][i]
			}
			own[i] = step(x)
		}
		results[n.out()] = own
	}
	return results[c.nodes[len(c.nodes)-1].out()]
}

// codes is the curve as the runtime computes it.
func (c *curve) codes(on runtime) []int16 {
	table := make([]int16, op.Codes)
	for i, code := range c.follow(func(n *node) func(operands) float64 { return n.step(on) }, false) {
		table[i] = int16(code)
	}
	return table
}

// step is the runtime's function of the operands' elements, each a code or a float32.
func (n *node) step(on runtime) func(operands) float64 {
	switch from, to := n.in(0), n.out(); {
	case n.op == "DEQUANTIZE":
		coding := from.coding()
		return func(x operands) float64 { return float64(float32(coding.Value(int32(x[0])))) }
	case n.op == "QUANTIZE" && !from.coded():
		quantise := op.Quantise{To: to.coding(), TiesAway: n.rounding != models.FloatRounding}
		return func(x operands) float64 {
			if math.IsNaN(x[0]) {
				refusal.Raise("its input is not a number for some of the codes that it is computed from")
			}
			return float64(quantise.Code(x[0]))
		}
	case n.arity() == 3: // it copies codes as it does floats
		n.requireAlike(n.inputs[1:]...)
	case to.kind == tensor.Bool && from.coded() && strings.Contains("GREATER_EQUAL LESS_EQUAL", n.op):
		return n.compared()
	case to.coded():
		function := n.onCodes(on)
		return func(x operands) float64 { return float64(function(int32(x[0]), int32(x[1]))) }
	case slices.ContainsFunc(n.inputs, (*value).coded) || n.converts():
		chain.Unsupported(n.op + " on codes")
	}
	return n.onFloats(on)
}

// lookup makes one table of a curve.
func (n *node) lookup(c *curve) *chain.Flow {
	f := c.base.flow()
	t := chain.Table{Lookup: op.Lookup{From: c.base.coding(), To: n.out().coding(), Table: c.codes(runtime{})}}
	c.describe(&t)
	if !slices.Equal(t.Table, c.codes(runtime{error: -1})) || !slices.Equal(t.Table, c.codes(runtime{error: 1})) {
		n.Assume("The table of %.80q has an entry so near a tie that the runtime's maths library decides it. It is taken to round correctly.", n.name)
	}
	if !slices.Equal(t.Table, c.codes(runtime{micro: true})) {
		n.noteMicro()
	}
	for _, m := range c.nodes {
		if m.out().coded() && (m.op == "TANH" || m.op == "LOGISTIC") {
			n.Assume("%s on codes is TensorFlow Lite's table. TensorFlow Lite Micro computes it in fixed point, and can differ by a code.", m.op)
		}
	}
	return f.Lookup(t, nil)
}

// describe names the smooth function that a curve stands for, and finds its part and its gain.
func (c *curve) describe(t *chain.Table) {
	var kinds []string
	smooth := c.follow(func(n *node) func(operands) float64 { return n.onFloats(runtime{}) }, true)
	t.Name, t.Part, t.Recodes = "rescale", models.Adjusts, true
	for _, n := range c.nodes {
		if n.converts() {
			continue
		}
		kinds, t.Name, t.Recodes = append(kinds, n.kind()), n.kind(), false
		t.Clips = n.limits().Lo == 0
		if !n.scales() {
			t.Part = models.Activates
		}
	}
	for i := 1; i < op.Codes; i++ {
		if slope := math.Abs(t.To.Range().Clamp(smooth[i])-t.To.Range().Clamp(smooth[i-1])) / t.From.Scale; slope > t.K {
			t.K = slope
		}
	}
	if len(kinds) > 1 {
		t.Name = "function"
	}
	candidates := []models.Activation{}
	if a, ok := c.nodes[len(c.nodes)-1].activation(); ok && len(c.nodes) == 1 {
		candidates = append(candidates, a)
	}
	for _, kind := range []models.Kind{models.Identity, models.ReLU, models.ReLU6, models.Sigmoid, models.Tanh, models.SiLU, models.Mish, models.Softsign, models.Softplus,
		models.ELU, models.SELU, models.Hardswish, models.GELU, models.GELUTanh} {
		candidates = append(candidates, models.NewActivation(kind))
	}
	first, _ := t.From.Limits()
	for _, a := range candidates {
		fits := (a.Kind == models.Identity) == t.Recodes
		for i, y := range smooth {
			fits = fits && math.Abs(a.Eval(t.From.Value(first+int32(i)))-y) <= 1e-5*math.Abs(y)+1e-6
		}
		if !fits {
			continue
		}
		t.K = a.K()
		if len(kinds) > 1 {
			t.Name = a.Name()
		}
		if len(kinds) == 1 && (kinds[0] == "sigmoid" || kinds[0] == "tanh") {
			t.Head = a
		}
		return
	}
}

// kind names an element-wise operator as the other formats do.
func (n *node) kind() string {
	if a, ok := n.activation(); ok {
		return a.Name()
	}
	if name, ok := map[string]string{"ADD": "shift", "SUB": "subtract", "MUL": "multiply", "DIV": "divide", "RELU_N1_TO_1": "hardtanh", "RELU_0_TO_1": "hardtanh"}[n.op]; ok {
		return name
	}
	return strings.ToLower(n.op)
}

func (n *node) noteMicro() {
	n.Assume("%.80q is computed as in TensorFlow Lite. TensorFlow Lite Micro gives other results for some codes.", n.name)
}
