package tflite

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

var operators = map[string]chain.Operator{
	"ADD": chain.Add, "ADD_N": chain.Add, "SUB": chain.Subtract, "MUL": chain.Multiply, "DIV": chain.Divide, "POW": chain.Power,
	"MAXIMUM": chain.Maximum, "MINIMUM": chain.Minimum,
	"GREATER": chain.Greater, "GREATER_EQUAL": chain.AtLeast, "LESS": chain.Less, "LESS_EQUAL": chain.AtMost,
}

var clips = map[string]models.Interval{
	"RELU": {Hi: math.Inf(1)}, "RELU6": {Hi: 6}, "RELU_N1_TO_1": {Lo: -1, Hi: 1}, "RELU_0_TO_1": {Hi: 1},
}

var functions = map[string]string{"EXP": "exp", "LOG": "log", "SQRT": "sqrt", "RSQRT": "rsqrt", "ABS": "abs"}

// activation is what the operator computes, if that is an activation other than a clip.
func (n *node) activation() (models.Activation, bool) {
	kind, ok := map[string]models.Kind{"LOGISTIC": models.Sigmoid, "TANH": models.Tanh, "ELU": models.ELU, "GELU": models.GELU,
		"HARD_SWISH": models.Hardswish, "LEAKY_RELU": models.LeakyReLU}[n.op]
	switch {
	case !ok:
		return models.Activation{}, false
	case kind == models.LeakyReLU:
		return models.Activation{Kind: kind, Alpha: float64(n.options.float(0))}, true
	case kind == models.GELU && n.options.flag(0):
		kind = models.GELUTanh
	}
	return models.NewActivation(kind), true
}

// activates reports whether the node, which may be nil, is an activation or a part of a clip.
func (n *node) activates() bool {
	if n == nil {
		return false
	}
	_, curved := n.activation()
	_, clipped := clips[n.op]
	return curved || clipped || n.op == "PRELU" || n.op == "MAXIMUM" || n.op == "MINIMUM"
}

// arity counts the operands of an operator that acts on each element by itself. It is 0 for any other.
func (n *node) arity() int {
	switch {
	case n.op == "SELECT" || n.op == "SELECT_V2":
		return 3
	case n.op == "ADD_N" && !n.integer:
		return max(len(n.inputs), 1)
	case n.op == "ADD_N":
		return 0
	case operators[n.op] != "" || n.op == "PRELU" || n.op == "SQUARED_DIFFERENCE":
		return 2
	case n.activates() || functions[n.op] != "" || n.converts() || n.op == "NEG" || n.op == "SQUARE":
		return 1
	}
	return 0
}

func (n *node) converts() bool { return n.op == "QUANTIZE" || n.op == "DEQUANTIZE" || n.op == "CAST" }

// limits is the range that an element-wise operator clips its results to.
func (n *node) limits() models.Interval {
	if limits, ok := clips[n.op]; ok {
		return limits
	}
	if n.op == "ADD" || n.op == "SUB" || n.op == "MUL" || n.op == "DIV" {
		return n.fused(0)
	}
	return models.Everything()
}

func (n *node) elementwise() bool {
	if n.arity() == 0 {
		return false
	}
	if len(n.inputs) != n.arity() || slices.Contains(n.inputs, nil) {
		refusal.Damaged("it has too many operands, or lacks one")
	}
	constant, codes := true, n.out().coded()
	for _, v := range n.inputs {
		constant, codes = constant && v.isConstant(), codes || v.coded()
	}
	switch {
	case constant && n.op == "DEQUANTIZE":
		n.out().held = n.in(0).decoded().Cast(tensor.Float32)
	case constant && codes:
		refusal.Raise("arithmetic on quantised constants is not supported: store the result instead")
	case n.integer && !constant:
		n.out().held = n.inIntegerModel()
	default:
		n.out().held = n.inFloats()
	}
	return true
}

// inFloats traces an operator of a float model, or computes one on constants.
func (n *node) inFloats() chain.Value {
	x := n.layerNorm()
	if x == nil {
		x = n.unlimited()
	}
	if limits := n.limits(); limits != models.Everything() {
		return chain.AsFlow(x).Clip(limits.Lo, limits.Hi)
	}
	return x
}

func (n *node) unlimited() chain.Value {
	x := n.in(0).get()
	if a, ok := n.activation(); ok {
		return chain.Activate(x, a)
	}
	switch n.op {
	case "QUANTIZE", "DEQUANTIZE", "CAST":
		if n.op != "CAST" && (!n.in(0).kind.Float() || !n.out().kind.Float()) {
			refusal.Damaged("its codes have no scale")
		}
		return n.Cast(x, n.out().kind)
	case "NEG":
		return n.Negate(x)
	case "SQUARE":
		return chain.Binary(chain.Multiply, x, x)
	case "SQUARED_DIFFERENCE":
		x = chain.Binary(chain.Subtract, x, n.in(1).get())
		return chain.Binary(chain.Multiply, x, x)
	case "PRELU":
		return n.in(0).flow().PReLU(n.in(1).constant())
	case "SELECT", "SELECT_V2":
		return chain.Choice(x, n.in(1).get(), n.in(2).get())
	}
	if name := functions[n.op]; name != "" {
		return chain.Unary(name, x)
	}
	if n.op == "DIV" && !n.out().kind.Float() {
		chain.Unsupported("DIV of whole numbers")
	}
	for _, v := range n.inputs[1:] {
		x = chain.Binary(operators[n.op], x, v.get())
	}
	return x
}
