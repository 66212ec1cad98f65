package aten

import (
	"cmp"
	"math"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

var operators = map[string]chain.Operator{
	"add": chain.Add, "sub": chain.Subtract, "rsub": chain.Subtract, "mul": chain.Multiply, "div": chain.Divide, "true_divide": chain.Divide,
	"pow": chain.Power, "maximum": chain.Maximum, "minimum": chain.Minimum,
	"gt": chain.Greater, "ge": chain.AtLeast, "lt": chain.Less, "le": chain.AtMost, "eq": chain.Equal, "ne": chain.Unequal,
}

func elementwise(name string) (operator, bool) {
	switch name {
	case "add", "sub", "rsub":
		return operator{"self other alpha", call.binary}, true
	case "pow":
		return operator{"self exponent", func(c call) any { return chain.Binary(chain.Power, c.self(), c.value("exponent")) }}, true
	case "max", "min":
		return operator{"self other dim keepdim", call.extreme}, true
	case "neg":
		return operator{"self", func(c call) any { return c.Negate(c.self()) }}, true
	case "square":
		return operator{"self", func(c call) any { return chain.Binary(chain.Multiply, c.self(), c.self()) }}, true
	case "floordiv", "floor_divide":
		return operator{"self other", func(c call) any {
			return chain.Required(c.self()).Combine(chain.Required(c.value("other")), func(a, b float64) float64 { return math.Floor(a / b) })
		}}, true
	case "remainder":
		return operator{"self other", func(c call) any {
			return chain.Required(c.self()).Combine(chain.Required(c.value("other")), func(a, b float64) float64 { return a - b*math.Floor(a/b) })
		}}, true
	case "clamp", "clip", "clamp_min":
		return operator{"self min max", call.clamp}, true
	case "clamp_max":
		return operator{"self max", call.clamp}, true
	case "where":
		return operator{"condition self other", func(c call) any {
			return chain.Where(chain.AsFlow(c.value("condition")), c.flow(), chain.AsFlow(c.value("other")))
		}}, true
	}
	if chain.IsFunction(name) {
		return operator{"self", func(c call) any { return chain.Unary(name, c.self()) }}, true
	}
	return operator{"self other", call.binary}, operators[name] != ""
}

func (c call) binary() any {
	a, b := c.self(), c.value("other")
	if c.name == "rsub" {
		a, b = b, a
	}
	if c.number("alpha", 1) != 1 {
		b = chain.Binary(chain.Multiply, b, c.value("alpha"))
	}
	if operators[c.name] == chain.Divide && chain.Integer(a) && chain.Integer(b) {
		a = c.Cast(a, tensor.Float32)
	}
	return chain.Binary(operators[c.name], a, b)
}

// extreme is max or min of two tensors. With an axis in place of the second, it is a reduction.
func (c call) extreme() any {
	if axis, reduces := c.operands["other"].(int); reduces {
		c.operands = map[string]any{"self": c.operands["self"], "dim": axis, "keepdim": cmp.Or(c.operands["dim"], c.operands["keepdim"])}
	}
	switch {
	case c.operands["other"] != nil:
		return chain.Binary(operators[c.name+"imum"], c.self(), c.value("other"))
	case c.operands["dim"] == nil:
		return c.reduceToExtreme()
	}
	return []any{c.reduceToExtreme(), byProduct{}}
}

func (c call) reduceToExtreme() any {
	if strings.HasSuffix(c.name, "min") {
		return c.Negate(chain.AsFlow(c.Negate(c.self())).Reduce(chain.Largest, c.integers("dim"), c.flag("keepdim")))
	}
	return c.flow().Reduce(chain.Largest, c.integers("dim"), c.flag("keepdim"))
}

func (c call) clamp() any {
	value := c.self()
	if low := c.value("min"); low != nil {
		value = chain.Binary(chain.Maximum, value, low)
	}
	if high := c.value("max"); high != nil {
		value = chain.Binary(chain.Minimum, value, high)
	}
	return value
}

var plainActivations = map[string]models.Kind{
	"relu": models.ReLU, "relu6": models.ReLU6, "sigmoid": models.Sigmoid, "tanh": models.Tanh, "silu": models.SiLU,
	"hardswish": models.Hardswish, "mish": models.Mish, "selu": models.SELU,
}

var activations = map[string]operator{
	"hardtanh": {"self min_val max_val", func(c call) any { return c.flow().Clip(c.number("min_val", -1), c.number("max_val", 1)) }},
	"leaky_relu": {"self negative_slope", func(c call) any {
		return c.flow().Activate(models.Activation{Kind: models.LeakyReLU, Alpha: c.number("negative_slope", 0.01)})
	}},
	"prelu": {"self weight", func(c call) any { return c.flow().PReLU(c.flow().PerChannel(chain.Required(c.value("weight")))) }},
	"elu": {"self alpha scale input_scale", func(c call) any {
		inner := c.number("input_scale", 1) // PyTorch applies it to the negative side only
		return c.flow().ELU(c.number("alpha", 1)*inner, inner, c.number("scale", 1)/inner)
	}},
	"celu":        {"self alpha", func(c call) any { return c.flow().CELU(c.number("alpha", 1)) }},
	"hardsigmoid": {"self", func(c call) any { return c.flow().HardSigmoid(1.0/6, 0.5) }},
	"softplus":    {"self beta threshold", func(c call) any { return c.flow().Softplus(c.number("beta", 1), c.number("threshold", 20)) }},
	"gelu": {"self approximate", func(c call) any {
		approximate, _ := c.operands["approximate"].(string)
		return c.flow().GELU(cmp.Or(approximate, "none"))
	}},
	"softmax":      softmax(models.SoftmaxHead),
	"_softmax":     softmax(models.SoftmaxHead),
	"log_softmax":  softmax(models.LogSoftmaxHead),
	"_log_softmax": softmax(models.LogSoftmaxHead),
	"argmax": {"self dim keepdim", func(c call) any {
		if c.operands["dim"] == nil {
			return c.flow().Reshape([]int{-1}).ArgMax(0)
		}
		return c.flow().ArgMax(c.integer("dim", 0))
	}},
}

func softmax(head models.Softmax) operator {
	return operator{"self dim dtype half_to_float", func(c call) any {
		return chain.AsFlow(c.cast(c.self(), "dtype")).SoftmaxAlong(head, c.integer("dim", 0))
	}}
}

func activation(name string) (operator, bool) {
	if kind, ok := plainActivations[name]; ok {
		return operator{"self", func(c call) any { return chain.Activate(c.self(), models.NewActivation(kind)) }}, true
	}
	op, ok := activations[name]
	return op, ok
}

func layer(name string) (operator, bool) {
	switch name {
	case "linear":
		return operator{"input weight bias", func(c call) any {
			weight := chain.Required(c.value("weight"))
			return chain.AsFlow(c.value("input")).Linear(chain.LayerName(weight), weight, c.constant("bias"))
		}}, true
	case "matmul", "mm", "mv", "dot", "vdot":
		second := map[string]string{"matmul": "other", "mm": "mat2", "mv": "vec", "dot": "tensor", "vdot": "other"}[name]
		return operator{"self " + second, func(c call) any { return chain.MatMul(c.self(), c.value(second)) }}, true
	case "addmm":
		return operator{"self mat1 mat2 beta alpha", func(c call) any {
			return c.Gemm(c.value("mat1"), c.value("mat2"), c.self(), c.number("alpha", 1), c.number("beta", 1))
		}}, true
	case "dropout", "alpha_dropout", "feature_dropout", "feature_alpha_dropout":
		return operator{"input p train", call.dropout}, true
	case "native_dropout":
		return operator{"input p train", func(c call) any { return []any{c.dropout()} }}, true
	case "_weight_norm":
		return operator{"v g dim", func(c call) any {
			return tensor.WeightNorm(chain.Required(c.value("v")), chain.Required(c.value("g")), c.integer("dim", 0))
		}}, true
	case "sum":
		return operator{"self dim keepdim dtype", func(c call) any {
			return chain.Sum(c.cast(c.self(), "dtype"), c.integers("dim"), c.flag("keepdim"))
		}}, true
	case "mean":
		return operator{"self dim keepdim dtype", func(c call) any {
			return chain.AsFlow(c.cast(c.self(), "dtype")).Reduce(chain.Mean, c.integers("dim"), c.flag("keepdim"))
		}}, true
	case "amax", "amin":
		return operator{"self dim keepdim", call.reduceToExtreme}, true
	case "norm":
		return operator{"self p dim keepdim", call.norm}, true
	case "linalg_vector_norm":
		return operator{"self ord dim keepdim dtype", call.norm}, true
	case "cdist", "_cdist_forward":
		return operator{"x1 x2 p compute_mode", func(c call) any {
			c.requireEuclidean()
			return chain.AsFlow(c.value("x1")).Distances(chain.Required(c.value("x2")))
		}}, true
	}
	return operator{}, false
}

func (c call) dropout() any {
	return c.Dropout(c.value("input"), (c.operands["train"] == nil || c.flag("train")) && c.number("p", 0) != 0)
}

func (c call) requireEuclidean() {
	if c.number("p", 2) != 2 || c.number("ord", 2) != 2 {
		refusal.Raise("only the Euclidean norm is supported")
	}
}

func (c call) norm() any {
	c.requireEuclidean()
	return c.Norm(c.cast(c.self(), "dtype"), c.integers("dim"), c.flag("keepdim"))
}
