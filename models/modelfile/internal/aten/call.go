// Package aten lowers PyTorch's operators, which TorchScript and torch.export both record.
//
// An operand is nil, a bool, an int, a float64, a string, a [tensor.Type], a constant
// *[tensor.Tensor], a *[Variable], or a []any of those.
package aten

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Variable is a tensor that depends on the input. An in-place operator changes its flow.
type Variable struct {
	flow   *chain.Flow
	writes *int // to the memory that it shares with its views
	seen   int  // how many of those its flow includes
}

// byProduct stands for an operator's further results, which a model may receive but not use.
type byProduct struct{}

// NewVariable returns a variable with memory of its own.
func NewVariable(flow *chain.Flow) *Variable { return &Variable{flow: flow, writes: new(int)} }

// Value returns an operand as a value of the chain, and any other thing as it is.
func Value(operand any) chain.Value {
	if _, ok := operand.(byProduct); ok {
		refusal.Raise("the model uses the places of maxima or the statistics of a normalisation, which is not supported")
	}
	v, ok := operand.(*Variable)
	if !ok {
		return operand
	}
	if v.seen != *v.writes {
		refusal.Raise("a tensor is used after another view of it was changed in place, which is not supported: use inplace=False")
	}
	return v.flow
}

// operator is the names of its parameters, and what it does.
type operator struct {
	parameters string
	lower      func(c call) any
}

// views return their operand's memory, or may.
var views = strings.Fields(`view reshape _unsafe_view view_as reshape_as flatten unflatten squeeze unsqueeze permute transpose t numpy_T mT
	expand expand_as slice select narrow chunk split split_with_sizes unbind movedim moveaxis swapaxes
	contiguous detach alias data cpu to type_as dropout alpha_dropout feature_dropout feature_alpha_dropout`)

type call struct {
	*chain.Graph
	name     string
	operands map[string]any
}

// Call applies an operator, named without its overload, such as "relu_".
func Call(g *chain.Graph, name string, positional []any, named map[string]any) any {
	g.Spend(64)
	base, inPlace := strings.CutSuffix(name, "_")
	op, ok := find(base)
	if !ok {
		chain.Unsupported("aten::" + name)
	}
	c := call{g, base, bind(name, strings.Fields(op.parameters), positional, named)}
	first, _, _ := strings.Cut(op.parameters, " ")
	self, _ := c.operands[first].(*Variable)
	if inPlace && self == nil && base != "detach" {
		refusal.Raise("aten::%s changes a stored tensor on each call, as in training mode: call model.eval() before exporting", name)
	}
	var result any
	refusal.Within("aten::"+name, func() { result = op.lower(c) })
	if flow, ok := result.(*chain.Flow); ok && inPlace && self != nil {
		*self.writes++
		self.flow, self.seen = flow, *self.writes
		return self
	}
	if !slices.Contains(views, base) {
		self = nil
	}
	return wrap(result, self)
}

// wrap makes variables of the flows in a result. They share the memory of viewed, unless that is nil.
func wrap(result any, viewed *Variable) any {
	switch r := result.(type) {
	case []any:
		for i, item := range r {
			r[i] = wrap(item, viewed)
		}
	case *chain.Flow:
		if viewed == nil {
			return NewVariable(r)
		}
		return &Variable{r, viewed.writes, viewed.seen}
	}
	return result
}

func find(name string) (operator, bool) {
	for _, family := range []func(string) (operator, bool){elementwise, activation, layer, normalisation, windowed, shaping, routing} {
		if op, ok := family(name); ok {
			return op, true
		}
	}
	return operator{}, false
}

func bind(name string, parameters []string, positional []any, named map[string]any) map[string]any {
	if len(positional) > len(parameters) {
		refusal.Raise("aten::%s with %d operands is not supported", name, len(positional))
	}
	operands := map[string]any{}
	for i, operand := range positional {
		operands[parameters[i]] = operand
	}
	for _, key := range slices.Sorted(maps.Keys(named)) {
		if !slices.Contains(parameters, key) {
			refusal.Raise("the argument %.40q of aten::%s is not supported", key, name)
		}
		operands[key] = named[key]
	}
	return operands
}

// value returns a tensor operand, for which a number may stand.
func (c call) value(name string) chain.Value { return c.asValue(c.operands[name]) }

func (c call) asValue(operand any) chain.Value {
	switch v := operand.(type) {
	case int:
		return c.Of(tensor.Int64, []float64{float64(v)})
	case float64:
		return c.Scalar(v)
	}
	return Value(operand)
}

func (c call) self() chain.Value { return c.value("self") }

func (c call) flow() *chain.Flow { return chain.AsFlow(c.self()) }

func (c call) shape() []int { return c.shapeOf("self") }

func (c call) shapeOf(name string) []int { return chain.ShapeOf(c.value(name)) }

func (c call) constant(name string) *tensor.Tensor { return chain.AsConstant(c.value(name)) }

func (c call) number(name string, otherwise float64) float64 {
	t := c.constant(name)
	if t == nil {
		return otherwise
	}
	if t.Count() != 1 || t.FromBatch {
		refusal.Raise("the argument %s is not one fixed number", name)
	}
	value, _ := chain.Setting(t)
	return value
}

func (c call) flag(name string) bool {
	flag, ok := c.operands[name].(bool)
	return flag || !ok && c.number(name, 0) != 0
}

func (c call) integer(name string, otherwise int) int {
	switch list := c.integers(name); len(list) {
	case 0:
		return otherwise
	case 1:
		return list[0]
	}
	refusal.Damaged("the argument %s is not one whole number", name)
	return 0
}

func (c call) integers(name string) []int {
	items, isList := c.operands[name].([]any)
	if !isList && c.operands[name] != nil {
		items = []any{c.operands[name]}
	}
	c.Spend(len(items))
	list := []int{}
	for _, item := range items {
		if n, ok := item.(int); ok {
			list = append(list, n)
		} else {
			list = append(list, chain.Required(Value(item)).Ints()...)
		}
	}
	return list
}

// scalarTypes gives the type for each number of c10::ScalarType.
var scalarTypes = map[int]tensor.Type{
	0: "uint8", 1: "int8", 2: "int16", 3: "int32", 4: tensor.Int64, 5: "float16", 6: tensor.Float32, 7: tensor.Float64,
	11: tensor.Bool, 15: "bfloat16",
}

// cast converts to the type that an operand names, or that a tensor operand has. Others change nothing.
func (c call) cast(v chain.Value, names ...string) chain.Value {
	for _, name := range names {
		switch to := c.operands[name].(type) {
		case int:
			return c.Cast(v, cmp.Or(scalarTypes[to], tensor.Type("scalar type "+strconv.Itoa(to))))
		case tensor.Type:
			return c.Cast(v, to)
		case *tensor.Tensor, *Variable:
			return c.Cast(v, chain.TypeOf(Value(to)))
		}
	}
	return v
}
