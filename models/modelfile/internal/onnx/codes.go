package onnx

import (
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/quantise"
)

// codes is a computed value of 8-bit codes.
type codes struct {
	// Coding has no scale for the model's own input, until a node gives it one.
	*models.Coding
	// unrounded has the numbers that round to the codes, by the kernel.
	unrounded *chain.Flow
	kernel    quantise.Kernel
	marked    **chain.Flow // the codes' values, once they are needed
}

func newCodes(unrounded *chain.Flow, c *models.Coding, kernel quantise.Kernel) codes {
	return codes{c, unrounded, kernel, new(*chain.Flow)}
}

func (c codes) values() *chain.Flow {
	if *c.marked == nil {
		*c.marked = c.unrounded.Mark(*c.Coding, c.kernel)
	}
	return *c.marked
}

// as is what the codes stand for in a coding, which need not be the one that made them.
func (c codes) as(g *chain.Graph, meant models.Coding) *chain.Flow {
	switch {
	case meant.Format != c.Format:
		refusal.Damaged("codes of %s have a zero point of %s", c.Format, meant.Format)
	case c.Scale == 0:
		*c.Coding = meant
	case meant != *c.Coding:
		scaled := chain.Binary(chain.Multiply, c.values(), g.Scalar(meant.Scale/c.Scale))
		return chain.AsFlow(chain.Binary(chain.Add, scaled, g.Scalar(meant.Value(c.Zero)))).Mark(meant, quantise.Kernel{})
	}
	return c.values()
}

func formatOf(v chain.Value) models.Precision {
	if c, ok := v.(codes); ok {
		return c.Format
	}
	return models.Precision(chain.TypeOf(v))
}

// real is an output of the graph, in real units.
func (r *reader) real(v chain.Value) chain.Value {
	c, ok := v.(codes)
	if !ok {
		return v
	}
	if c.Scale == 0 {
		return c.unrounded
	}
	r.Assume("The model returns %s codes, with a scale of %v and a zero point of %d. Outputs are in real units: scale × (code − zero point).", c.Format, float32(c.Scale), c.Zero)
	return c.values()
}

// moves are the operators that only move codes.
var moves = []string{"Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Gather", "Tile", "Slice", "Split", "MaxPool"}

// onCodes evaluates a node that was made for floats, and is given codes.
func (n *node) onCodes(lower func() []chain.Value) []chain.Value {
	c, ok := n.in(0).(codes)
	if !ok && n.op != "Concat" {
		n.refuseOnCodes()
	}
	switch {
	case n.op == "Shape" || n.op == "Size":
		n.inputs[0] = c.unrounded
		return lower()
	case n.op == "Cast" && models.Precision(typeOf(n.integer("to", 0))) == c.Format:
		return []chain.Value{c}
	case slices.Contains(moves, n.op) && c.Scale == 0:
		n.inputs[0] = c.unrounded
	case slices.Contains(moves, n.op):
		n.inputs[0] = c.values()
	case !ok || c.Scale == 0:
		n.refuseOnCodes()
	case n.op == "ArgMax":
		n.inputs[0] = c.values()
		return lower()
	case n.op == "Relu" || n.op == "Clip":
		return []chain.Value{n.clipCodes(c)}
	case n.op == "Pad":
		n.inputs[0] = c.values()
		if fill, mode := n.code(2, 0), n.unread["mode"].text(attributeText); fill != float64(c.Zero) && (mode == "" || mode == "constant") {
			refusal.Raise("padding with the code %v, which does not stand for 0, is not supported", fill)
		}
		n.inputs = slices.Concat(n.inputs[:min(2, len(n.inputs))], []chain.Value{nil, n.in(3)})
	case n.op == "Concat":
		for i, part := range n.inputs {
			other, ok := part.(codes)
			if !ok || other.Scale == 0 {
				n.refuseOnCodes()
			}
			n.inputs[i] = other.as(n.Graph, *c.Coding)
		}
	default:
		n.refuseOnCodes()
	}
	results := lower()
	for i, result := range results {
		results[i] = newCodes(chain.AsFlow(result), c.Coding, quantise.Kernel{})
	}
	return results
}

func (n *node) refuseOnCodes() {
	n.refuseQuantised()
	refusal.Raise("%.80q on the codes of a quantised value is not supported: put a DequantizeLinear before it", n.op)
}

// code reads an operand that is one constant code.
func (n *node) code(operand int, otherwise float64) float64 {
	t := chain.AsConstant(n.in(operand))
	if t == nil || t.Count() == 0 {
		return otherwise
	}
	code, _ := t.Reshape().Uniform()
	return code
}

// clipCodes clips before the rounding, which gives the same codes and lets a layer end in one step.
func (n *node) clipCodes(c codes) codes {
	least, most := c.Limits()
	lo, hi, limits := 0.0, float64(most), models.Everything()
	if n.op == "Clip" {
		lo, hi = n.code(1, float64(least)), n.code(2, hi)
	}
	if lo > float64(least) {
		limits.Lo = c.Value(int32(lo))
	}
	if hi < float64(most) {
		limits.Hi = c.Value(int32(hi))
	}
	return newCodes(c.unrounded.Clip(limits.Lo, limits.Hi), c.Coding, c.kernel)
}

// refuseQuantised names the quantised operators that no integer network of fixed scales stands for.
func (n *node) refuseQuantised() {
	switch name := strings.TrimPrefix(n.op, microsoft); {
	case strings.HasPrefix(name, "DynamicQuantize") || strings.HasPrefix(name, "MatMulInteger") || name == "ConvInteger":
		refusal.Raise("%.80q belongs to dynamic quantisation, whose scales depend on the input: %s", name, chain.QuantiseCure)
	case name == "MatMulNBits" || name == "MatMulBnb4" || name == "GatherBlockQuantized":
		refusal.Raise("%q has weights that are quantised in blocks, which is not supported: %s", name, chain.QuantiseCure)
	case strings.Contains(n.op, ".") && !strings.HasPrefix(n.op, "ai.onnx.") && name == n.op:
		refusal.Raise("%.80q is a custom operator, whose arithmetic the file does not hold: export the model with standard operators only", name)
	}
}

// scales reads the scales and zero points at an operand, and the type of the zero points if there are any.
func (n *node) scales(operand int) (scales []float64, zeros []int, kind tensor.Type) {
	if _, computed := n.in(operand).(*chain.Flow); computed {
		refusal.Raise("a scale that is computed from the input belongs to dynamic quantisation: %s", chain.QuantiseCure)
	}
	t := chain.Required(n.in(operand))
	if t.Type != tensor.Float32 || t.Rank() > 1 || n.integer("block_size", 0) != 0 {
		refusal.Raise("the scales %.80q are not float32, one for a tensor or for each channel: %s", t.Name, chain.QuantiseCure)
	}
	if t.Slip(t.Type) != 0 {
		refusal.Raise("the scales %.80q are computed, and depend on how the runtime rounds: store the result instead", t.Name)
	}
	scales = t.Values()
	zero := chain.AsConstant(n.in(operand + 1))
	if zero == nil {
		return scales, make([]int, len(scales)), ""
	}
	requireCodes(zero.Type, "int32")
	zeros = zero.Ints()
	if len(zeros) == 1 {
		zeros = slices.Repeat(zeros, len(scales))
	}
	return scales, zeros, zero.Type
}

func requireCodes(kind, also tensor.Type) {
	if kind != "int8" && kind != "uint8" && kind != also {
		refusal.Raise("codes of %.40s are not supported, only those of int8 and uint8: %s", kind, chain.QuantiseCure)
	}
}

// coding reads the one scale and zero point of computed values.
func (n *node) coding(operand int, otherwise models.Precision) *models.Coding {
	scales, zeros, kind := n.scales(operand)
	if kind == "" {
		kind = tensor.Type(otherwise)
	}
	requireCodes(kind, "int8")
	if len(scales) != 1 || len(zeros) != 1 {
		refusal.Raise("computed values have %d scales, and only weights may have one for each channel: %s", len(scales), chain.QuantiseCure)
	}
	c := &models.Coding{Format: models.Precision(kind), Scale: scales[0], Zero: int32(zeros[0])}
	if err := c.Validate(); err != nil {
		refusal.Damaged("a quantised value cannot be read: %w", err)
	}
	return c
}

// dequantised is what the codes at an operand stand for, by the scales and zero points that follow it.
func (n *node) dequantised(operand, axis int) chain.Value {
	switch v := n.in(operand).(type) {
	case codes:
		meant := n.coding(operand+1, v.Format)
		if v.Scale == 0 {
			n.Assume("The model takes %s codes, with a scale of %v and a zero point of %d. Rows are in real units: scale × (code − zero point).", v.Format, float32(meant.Scale), meant.Zero)
		}
		return v.as(n.Graph, *meant)
	case *chain.Flow:
		requireCodes(chain.TypeOf(v), "int8")
		refusal.Raise("an input of codes is changed before it is dequantised, which is not supported")
	}
	t := chain.Required(n.in(operand))
	requireCodes(t.Type, "int32")
	scales, zeros, _ := n.scales(operand + 1)
	return decoded(t, scales, zeros, axis)
}

// decoded takes the name that the tensor had before ONNX Runtime's quantiser changed it.
func decoded(t *tensor.Tensor, scales []float64, zeros []int, axis int) *tensor.Tensor {
	return t.Dequantise(scales, zeros, axis).Named(strings.TrimSuffix(t.Name, "_quantized"))
}
