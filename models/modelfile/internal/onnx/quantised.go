package onnx

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/quantise"
)

const microsoft = "com.microsoft."

// fused gives the float operator that each operator on codes stands for.
var fused = map[string]string{
	"QLinearConv": "Conv", microsoft + "QLinearConv": "Conv", "QLinearMatMul": "MatMul", microsoft + "QGemm": "Gemm",
	microsoft + "QLinearAdd": "Add", microsoft + "QLinearMul": "Mul", microsoft + "QLinearConcat": "Concat",
	microsoft + "QLinearAveragePool": "AveragePool", microsoft + "QLinearGlobalAveragePool": "GlobalAveragePool",
	microsoft + "QLinearSigmoid": "Sigmoid", microsoft + "QLinearLeakyRelu": "LeakyRelu", microsoft + "QLinearSoftmax": "Softmax",
}

// results evaluates a node, whether it is on floats or on codes.
func (n *node) results() []chain.Value {
	plain := func() []chain.Value {
		if n.op == "Split" {
			return n.split()
		}
		return []chain.Value{n.lower()}
	}
	switch {
	case n.op == "QuantizeLinear" || n.op == microsoft+"QuantizeLinear":
		return []chain.Value{n.quantise()}
	case n.op == "DequantizeLinear" || n.op == microsoft+"DequantizeLinear":
		if kind := n.integer("output_dtype", floatCode); kind != floatCode && kind != 0 {
			refusal.Raise("codes are turned into %.40s, and only float32 is supported", typeOf(kind))
		}
		return []chain.Value{n.dequantised(0, n.integer("axis", 1))}
	case fused[n.op] != "":
		return []chain.Value{n.fused()}
	case slices.ContainsFunc(n.inputs, func(v chain.Value) bool { _, ok := v.(codes); return ok }):
		return n.onCodes(plain)
	}
	return plain()
}

func (n *node) quantise() chain.Value {
	axis, kind := n.integer("axis", 1), tensor.Type("uint8")
	if stated := n.integer("output_dtype", 0); stated != 0 {
		kind = typeOf(stated)
	}
	if given := chain.TypeOf(n.in(0)); given != tensor.Float32 {
		refusal.Raise("values of %.40s are quantised, and only float32 is supported", given)
	}
	if t, ok := n.in(0).(*tensor.Tensor); ok {
		scales, zeros, zeroKind := n.scales(1)
		if zeroKind != "" {
			kind = zeroKind
		}
		requireCodes(kind, "int32")
		return t.Quantise(kind, scales, zeros, axis)
	}
	to := n.coding(1, models.Precision(kind))
	n.refuseMerged(*to)
	if n.flow().AfterLayer() {
		n.Assume("Each layer between DequantizeLinear and QuantizeLinear is taken to sum in integers. Where a runtime leaves one in floating point, " +
			"a value at or near a tie may get the next code.")
	}
	return newCodes(n.flow(), to, n.kernel(*to))
}

// fused reads an operator on codes as the float one between its operands' values and a mark.
func (n *node) fused() chain.Value {
	defer func(opset int) { n.opset = opset }(n.opset)
	var operands []chain.Value
	var kernel quantise.Kernel
	name, first, output := fused[n.op], 0, 6
	switch name {
	case "Conv":
		operands = []chain.Value{n.dequantised(0, 0), n.dequantised(3, 0), n.bias(8)}
	case "MatMul":
		operands = []chain.Value{n.dequantised(0, 0), n.dequantised(3, -1)}
	case "Gemm":
		output = 7
		if n.in(output) == nil {
			refusal.Raise("a QGemm has outputs that are not quantised, and %w: %s", quantise.ErrFloat, chain.QuantiseCure)
		}
		operands = []chain.Value{n.dequantised(0, 0), n.dequantised(3, 1-min(n.unread["transB"].integer(attributeInt), 1)), n.bias(6)}
		if weights, stored := operands[1].(*tensor.Tensor); stored && formatOf(n.in(0)) == models.Int8 {
			n.SignedSums = append(n.SignedSums, weights.Name)
		}
	case "Add", "Mul":
		operands, kernel.Swapped = []chain.Value{n.dequantised(0, 0), n.dequantised(3, 0)}, constantFirst(n.in(0))
	case "Concat":
		first, output = 2, 0
		for operand := first; operand < len(n.inputs); operand += 3 {
			operands = append(operands, n.dequantised(operand, 0))
		}
	default:
		operands, output = []chain.Value{n.dequantised(0, 0)}, 3
	}
	if len(operands) == 0 {
		refusal.Damaged("an operand is missing")
	}
	to := n.coding(output, formatOf(n.in(first)))
	n.opset = n.integer("opset", n.opset) // of a softmax
	channelsLast := n.integer("channels_last", 0) != 0
	order := chain.Axes(len(chain.ShapeOf(operands[0])))
	if channelsLast && len(order) > 2 {
		last := len(order) - 1
		operands[0] = chain.Permute(operands[0], slices.Concat(order[:1], order[last:], order[1:last]))
	}
	n.op, n.inputs = name, operands
	result := chain.AsFlow(n.lower())
	if channelsLast && len(order) > 2 {
		result = result.Permute(slices.Concat(order[:1], order[2:], order[1:2]))
	}
	return newCodes(result, to, kernel)
}

// bias reads a layer's int32 bias, whose scale is that of the inputs times that of the weights.
func (n *node) bias(operand int) chain.Value {
	t := chain.AsConstant(n.in(operand))
	if t == nil {
		return nil
	}
	if t.Type != "int32" {
		refusal.Damaged("the bias %.80q holds %.40s, and not int32", t.Name, t.Type)
	}
	in := n.coding(1, formatOf(n.in(0)))
	scales, _, _ := n.scales(4)
	for i := range scales {
		scales[i] *= in.Scale
	}
	return decoded(t, scales, make([]int, len(scales)), -1)
}
