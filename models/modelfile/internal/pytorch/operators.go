package pytorch

import (
	"slices"
	"strings"

	"ftnet/models/modelfile/internal/aten"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/statedict"
)

// operators has, for the classes that are one call of an operator, its name and then the attributes that it takes.
var operators = map[string]string{
	"MaxPool1d":         "max_pool1d kernel_size stride padding dilation ceil_mode",
	"MaxPool2d":         "max_pool2d kernel_size stride padding dilation ceil_mode",
	"AvgPool1d":         "avg_pool1d kernel_size stride padding ceil_mode count_include_pad",
	"AvgPool2d":         "avg_pool2d kernel_size stride padding ceil_mode count_include_pad divisor_override",
	"AdaptiveAvgPool1d": "adaptive_avg_pool1d output_size",
	"AdaptiveAvgPool2d": "adaptive_avg_pool2d output_size",
	"AdaptiveMaxPool1d": "adaptive_max_pool1d output_size",
	"AdaptiveMaxPool2d": "adaptive_max_pool2d output_size",
	"ZeroPad1d":         "constant_pad_nd padding value",
	"ZeroPad2d":         "constant_pad_nd padding value",
	"ConstantPad1d":     "constant_pad_nd padding value",
	"ConstantPad2d":     "constant_pad_nd padding value",
	"ReflectionPad1d":   "reflection_pad1d padding",
	"ReflectionPad2d":   "reflection_pad2d padding",
	"ReplicationPad1d":  "replication_pad1d padding",
	"ReplicationPad2d":  "replication_pad2d padding",
	"LayerNorm":         "layer_norm normalized_shape weight bias eps",
	"GroupNorm":         "group_norm num_groups weight bias eps",
}

// call applies an operator to x and some of the module's attributes, of which weight and bias are tensors.
func (m module) call(x *chain.Flow, operator string, attributes ...string) *chain.Flow {
	if indices, _ := m.get("return_indices").(bool); indices {
		refusal.Raise("it returns the places of its maxima, which is not supported")
	}
	operands, hooked := []any{aten.NewVariable(x)}, m.hooked()
	fields := m.fieldsInUse(hooked, "weight", "bias")
	for _, name := range attributes {
		operands = append(operands, m.operand(name, fields, hooked))
	}
	fields.RefuseRest()
	result := aten.Call(m.graph, operator, operands, nil)
	if several, ok := result.([]any); ok {
		result = several[0]
	}
	return chain.AsFlow(aten.Value(result))
}

func (m module) operand(name string, fields statedict.Fields, hooked statedict.Dims) any {
	if name == "weight" || name == "bias" {
		if t := fields.Parameter(m.graph, name, hooked); t != nil {
			return t
		}
		return nil
	}
	if items := pickle.Elements(m.get(name)); items != nil {
		return slices.Clone(items)
	}
	return m.get(name)
}

// convolve pads as the module's padding_mode says, and then convolves.
func (m module) convolve(x *chain.Flow) *chain.Flow {
	padding := "padding"
	if mode, named := m.get("padding_mode").(string); named && mode != "zeros" {
		x = chain.AsFlow(aten.Value(aten.Call(m.graph, "pad", []any{aten.NewVariable(x), m.operand("_reversed_padding_repeated_twice", nil, nil), mode}, nil)))
		padding = "" // no attribute, and so no further padding
	}
	return m.call(x, strings.ToLower(m.builtIn()), "weight", "bias", "stride", padding, "dilation", "groups")
}
