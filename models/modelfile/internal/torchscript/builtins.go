package torchscript

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/aten"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

func (f *frame) apply(callee any, args []any, named map[string]any) any {
	if method, ok := callee.(function); ok {
		return f.call(method.definition, slices.Concat(method.bound, args), named)
	}
	qualified, _ := callee.(symbol)
	name := string(qualified)
	if callee == (gradientMode{}) || name == "__torch__.torch.autograd.grad_mode.no_grad.__new__" {
		return gradientMode{}
	}
	if strings.HasPrefix(name, "__torch__.") {
		return f.call(f.definition(name, "def"), args, named)
	}
	for _, prefix := range []string{"torch.", "ops.aten.", "ops.prim."} {
		name = strings.TrimPrefix(name, prefix)
	}
	switch name {
	case "RaiseException":
		refusal.Raise("the model raises an exception for a batch of this shape")
	case "to_mkldnn":
		refusal.Raise("torch.jit.optimize_for_inference left the weights of its convolutions out of the file: save the model from before that call")
	case "format", "warn", "print", "device", "layout", "uninitialized":
		return opaque{}
	}
	if len(args) == 1 {
		if result, ok := f.unary(name, args[0]); ok {
			return result
		}
	}
	if len(args) == 2 {
		if result, ok := f.binary(name, args[0], args[1]); ok {
			return result
		}
	}
	if len(args) == 3 && (name == "__range_length" || name == "__derive_index") {
		return counting(name, args)
	}
	if items, ok := only(args[:min(1, len(args))]).([]any); ok && name == "slice" {
		return sliceList(items, args[1:])
	}
	return aten.Call(f.Graph, name, args, named)
}

// unary evaluates the built-in functions of one Python value.
func (f *frame) unary(name string, value any) (any, bool) {
	switch name {
	case "NumToTensor", "_unwrap_optional", "unchecked_unwrap_optional", "list":
		return value, true
	case "int", "Int", "float", "Float", "bool", "Bool", "item", "ScalarImplicit", "IntImplicit", "FloatImplicit":
		return convert(strings.ToLower(strings.TrimSuffix(name, "Implicit")), value), true
	case "dtype":
		return chain.TypeOf(aten.Value(value)), true
	case "is_nested", "is_quantized", "is_sparse":
		return false, true
	case "__not__":
		if flag, ok := value.(bool); ok {
			return !flag, true
		}
		return opaque{}, true
	case "len":
		if items, ok := value.([]any); ok {
			return len(items), true
		}
		return aten.Call(f.Graph, "size", []any{value, 0}, nil), true
	}
	return nil, false
}

// convert is Python's int, float or bool. A value that depends on the input stays as it is, and marked so.
func convert(to string, value any) any {
	x, ok := number(value)
	if text, isText := value.(string); isText {
		parsed, err := strconv.ParseFloat(text, 64)
		x, ok = parsed, err == nil
	}
	if t, isTensor := value.(*tensor.Tensor); isTensor && !t.FromBatch && t.Count() == 1 {
		switch {
		case to == "int" || to != "float" && to != "bool" && !t.Type.Float():
			t, to = t.Cast(tensor.Int64), "int"
		case to == "bool":
			t = t.Cast(tensor.Bool)
		case t.Slip(t.Type) != 0: // a Python number would forget its rounding
			return t.Reshape()
		}
		x, ok = t.Values()[0], true
	}
	switch _, flows := value.(*aten.Variable); {
	case flows && to != "bool":
		refusal.Raise("the code turns a computed tensor into a Python number, which is not supported")
	case !ok:
		return value
	case to == "int":
		return int(x)
	case to == "bool":
		return x != 0
	}
	return x
}

func number(value any) (float64, bool) {
	switch v := value.(type) {
	case int:
		return float64(v), true
	case bool:
		return tensor.Truth(v), true
	case float64:
		return v, true
	}
	return 0, false
}

// binary evaluates the built-in functions of two Python values.
func (f *frame) binary(name string, a, b any) (any, bool) {
	switch name {
	case "annotate", "unchecked_cast":
		return b, true
	case "getattr":
		attribute, _ := b.(string)
		return f.dot(a, attribute), true
	case "__is__", "__isnot__":
		return (a == nil && b == nil) == (name == "__is__"), a == nil || b == nil
	}
	if left, ok := a.([]any); ok && name == "add" {
		right, ok := b.([]any)
		f.Spend(2 * (len(left) + len(right)))
		return slices.Concat(left, right), ok
	}
	if items, ok := a.([]any); ok && name == "__contains__" {
		f.Spend(len(items))
		switch b.(type) {
		case int, string:
			return slices.Contains(items, b), true
		}
	}
	if left, ok := a.(bool); ok && (name == "__and__" || name == "__or__") {
		if left == (name == "__or__") {
			return left, true
		}
		return b, true
	}
	if left, ok := a.(string); ok && (name == "eq" || name == "ne") {
		right, ok := b.(string)
		return (left == right) == (name == "eq"), ok
	}
	_, aIsNumber := number(a)
	if t, ok := b.(*tensor.Tensor); ok && aIsNumber && name == "mul" && t.Rank() == 0 && !t.Type.Float() {
		b = convert("int", t) // a trace's product of sizes, which it may go on to change in place
	}
	_, bIsNumber := number(b)
	if !aIsNumber || !bIsNumber {
		return nil, false
	}
	return f.arithmetic(strings.TrimSuffix(name, "_"), a, b), true
}

// arithmetic computes on Python numbers through the tensor operator of the same name.
func (f *frame) arithmetic(name string, a, b any) any {
	x, _ := number(a)
	y, _ := number(b)
	name = cmp.Or(map[string]string{"max": "maximum", "min": "minimum"}[name], name)
	result := chain.Required(aten.Call(f.Graph, name, []any{x, y}, nil))
	if result.Count() != 1 {
		chain.Unsupported(name)
	}
	_, aIsFloat := a.(float64)
	_, bIsFloat := b.(float64)
	switch value := result.Values()[0]; {
	case slices.Contains([]string{"eq", "ne", "lt", "le", "gt", "ge"}, name):
		return value != 0
	case aIsFloat || bIsFloat || name == "div" || value != math.Trunc(value):
		return value
	default:
		return int(value)
	}
}

// counting evaluates the two helpers that a loop over range(start, end, step) becomes.
func counting(name string, args []any) any {
	var n [3]int
	for i, arg := range args {
		fixed, ok := arg.(int)
		if !ok || i == 2 && fixed == 0 {
			return opaque{}
		}
		n[i] = fixed
	}
	if name == "__derive_index" {
		return n[1] + n[0]*n[2]
	}
	return max(int(math.Ceil(float64(n[1]-n[0])/float64(n[2]))), 0)
}

// sliceList is items[start:end], where either may be None.
func sliceList(items, bounds []any) []any {
	ends := []int{0, len(items), 1}
	for i, bound := range bounds {
		at, fixed := bound.(int)
		if bound != nil && (!fixed || i > 2 || i == 2 && at != 1) {
			chain.Unsupported("a slice of a list with a step")
		}
		if at < 0 {
			at = max(at+len(items), 0)
		}
		if fixed {
			ends[i] = min(at, len(items))
		}
	}
	return items[ends[0]:max(ends[0], ends[1])]
}
