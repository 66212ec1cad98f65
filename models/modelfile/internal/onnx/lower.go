package onnx

import (
	"math"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

var operators = map[string]chain.Operator{
	"Add": chain.Add, "Sum": chain.Add, "Sub": chain.Subtract, "Mul": chain.Multiply, "Div": chain.Divide, "Pow": chain.Power,
	"Max": chain.Maximum, "Min": chain.Minimum, "Equal": chain.Equal,
	"Greater": chain.Greater, "GreaterOrEqual": chain.AtLeast, "Less": chain.Less, "LessOrEqual": chain.AtMost,
}

var plainActivations = map[string]models.Kind{
	"Relu": models.ReLU, "Sigmoid": models.Sigmoid, "Tanh": models.Tanh, "Softplus": models.Softplus,
	"Softsign": models.Softsign, "HardSwish": models.Hardswish, "Mish": models.Mish,
	"com.microsoft.Gelu": models.GELU,
}

func (n *node) lower() chain.Value {
	for _, family := range []func() chain.Value{n.arithmetic, n.activation, n.layer, n.mapOp, n.normalisation, n.constantOp, n.shapeOp, n.classifierOp} {
		if value := family(); value != nil {
			if flow, ok := value.(*chain.Flow); ok && n.shortened && value != n.in(0) {
				flow.Approximate()
			}
			return value
		}
	}
	n.refuseQuantised()
	chain.Unsupported(n.op)
	return nil
}

func (n *node) arithmetic() chain.Value {
	if operator, ok := operators[n.op]; ok {
		result := n.in(0)
		for _, operand := range n.inputs[min(1, len(n.inputs)):] {
			result = n.binary(operator, result, operand)
		}
		return result
	}
	switch n.op {
	case "Neg":
		return n.Negate(n.in(0))
	case "Not":
		return chain.Binary(chain.Equal, n.in(0), n.Scalar(0))
	case "Mod": // of axes and sizes; the result has the divisor's sign
		return chain.Required(n.in(0)).Combine(chain.Required(n.in(1)), func(a, b float64) float64 { return a - b*math.Floor(a/b) })
	case "Where":
		return chain.Choice(n.in(0), n.in(1), n.in(2))
	case "Mean":
		n.op = "Sum"
		return chain.Binary(chain.Divide, n.arithmetic(), n.Scalar(float64(len(n.inputs))))
	case "Floor", "Ceil": // of sizes
		if t, ok := n.in(0).(*tensor.Tensor); ok && t.Slip(t.Type) == 0 {
			return t.Map(t.Type, map[string]func(float64) float64{"Floor": math.Floor, "Ceil": math.Ceil}[n.op])
		}
	case "ReduceSum", "ReduceSumSquare", "ReduceL2", "ReduceMean", "ReduceMax", "ReduceLogSumExp":
		return n.reduce()
	case "Cast":
		return n.Cast(n.in(0), typeOf(n.integer("to", 0)))
	case "CastLike":
		return n.Cast(n.in(0), chain.TypeOf(n.in(1)))
	}
	if name := strings.ToLower(n.op); chain.IsFunction(name) {
		return chain.Unary(name, n.in(0))
	}
	return nil
}

func (n *node) binary(operator chain.Operator, a, b chain.Value) chain.Value {
	if n.unread["axis"] != nil { // before opset 7, where the second operand's axes start
		own := chain.ShapeOf(b)
		after := len(chain.ShapeOf(a)) - tensor.Axis(n.integer("axis", 0), len(chain.ShapeOf(a))) - len(own)
		b = chain.Reshape(b, slices.Concat(own, slices.Repeat([]int{1}, max(after, 0))))
	}
	if f, ok := a.(*chain.Flow); ok && operator == chain.Multiply && f.Marked() {
		if g, ok := b.(*chain.Flow); ok && g.Marked() {
			return f.Product(g)
		}
	}
	result := chain.Binary(operator, a, b)
	if base, ok := a.(*tensor.Tensor); ok && operator == chain.Power {
		return n.Cast(result, base.Type)
	}
	return result
}

func (n *node) reduce() chain.Value {
	value, axes, keep := n.in(0), n.list("axes", 1), n.integer("keepdims", 1) != 0
	if n.integer("noop_with_empty_axes", 0) != 0 && len(axes) == 0 {
		chain.Unsupported(n.op + " over no axes")
	}
	switch n.op {
	case "ReduceMean":
		return n.flow().Reduce(chain.Mean, axes, keep)
	case "ReduceMax":
		return n.flow().Reduce(chain.Largest, axes, keep)
	case "ReduceLogSumExp":
		return n.flow().Reduce(chain.LogSumExp, axes, keep)
	case "ReduceL2":
		return n.Norm(value, axes, keep)
	case "ReduceSumSquare":
		value = chain.Binary(chain.Multiply, value, value)
	}
	return chain.Sum(value, axes, keep)
}

func (n *node) activation() chain.Value {
	if kind, ok := plainActivations[n.op]; ok {
		return chain.Activate(n.in(0), models.NewActivation(kind))
	}
	switch n.op {
	case "LeakyRelu":
		return n.flow().Activate(models.Activation{Kind: models.LeakyReLU, Alpha: n.parameter("alpha", 0.01)})
	case "PRelu":
		slopes := chain.Required(n.in(1))
		if n.opset < 7 && slopes.Rank() == 1 { // these do not broadcast from the last axis yet
			slopes = n.flow().PerChannel(slopes)
		}
		return n.flow().PReLU(slopes)
	case "Elu":
		return n.flow().ELU(n.parameter("alpha", 1), 1, 1)
	case "Selu":
		return n.flow().ELU(n.parameter("alpha", models.SELUAlpha), 1, n.parameter("gamma", models.SELUScale))
	case "Celu":
		return n.flow().CELU(n.parameter("alpha", 1))
	case "HardSigmoid":
		return n.flow().HardSigmoid(n.float("alpha", 0.2), n.float("beta", 0.5))
	case "Gelu":
		return n.flow().GELU(n.text("approximate", "none"))
	case "Swish":
		return n.swish(n.parameter("alpha", 1))
	case "com.microsoft.QuickGelu":
		return n.swish(n.parameter("alpha", 1.702))
	case "Clip":
		return n.clip()
	case "Softmax":
		return n.softmax(models.SoftmaxHead)
	case "LogSoftmax":
		return n.softmax(models.LogSoftmaxHead)
	}
	return nil
}

func (n *node) swish(alpha float64) chain.Value {
	return chain.Binary(chain.Multiply, n.in(0), n.flow().Times(alpha).Activate(models.NewActivation(models.Sigmoid)))
}

func (n *node) clip() chain.Value {
	value := n.in(0)
	for i, operator := range []chain.Operator{chain.Maximum, chain.Minimum} {
		limit := n.in(i + 1)
		// Before opset 11 the limits are attributes, and the largest float32 stands for none.
		if old := n.parameter([]string{"min", "max"}[i], math.MaxFloat32); math.Abs(old) < noLimit {
			limit = n.Scalar(old)
		}
		if limit != nil {
			value = chain.Binary(operator, value, limit)
		}
	}
	return value
}

func (n *node) softmax(head models.Softmax) chain.Value {
	if n.opset >= 13 {
		return n.flow().SoftmaxAlong(head, n.integer("axis", -1))
	}
	rank := len(n.shape()) // older opsets flatten all axes from this one on
	return n.flow().Softmax(head, tensor.Axis(n.integer("axis", 1), rank), rank)
}

func (n *node) layer() chain.Value {
	switch n.op {
	case "MatMul":
		return chain.MatMul(n.in(0), n.in(1))
	case "Gemm":
		return n.gemm()
	case "com.microsoft.FusedGemm":
		n.inputs = []chain.Value{n.gemm()}
		n.op = n.text("activation", "")
		for _, name := range []string{"alpha", "beta"} {
			if attribute := n.attribute("activation_" + name); attribute != nil {
				n.unread[name] = attribute
			}
		}
		return n.activation()
	case "BatchNormalization":
		if n.training(n.integer("training_mode", 0) != 0) || slices.ContainsFunc(n.outputs[1:], func(name string) bool { return name != "" }) {
			chain.RefuseBatchStatistics()
		}
		n.attribute("spatial") // the two settings differ only in the shapes of the statistics, which are checked
		scale := chain.Required(n.in(1))
		return n.flow().BatchNorm(chain.Norm{Name: chain.LayerName(scale), Weight: scale, Bias: chain.AsConstant(n.in(2)),
			Mean: chain.AsConstant(n.in(3)), Variance: chain.AsConstant(n.in(4)), Eps: n.float("epsilon", 1e-5)})
	case "Dropout":
		training := n.training(n.in(2) != nil && slices.Contains(chain.Required(n.in(2)).Values(), 1))
		return n.Dropout(n.in(0), training && n.float("ratio", 0.5) != 0)
	case "ai.onnx.ml.Imputer":
		n.attribute("imputed_value_floats")
		if !math.IsNaN(n.float("replaced_value_float", 0)) {
			refusal.Raise("an imputer that replaces a number, and not NaN, is not supported")
		}
		n.Assume("The imputer is left out, so the analysis is of rows without missing values.")
		return n.flow()
	case "ai.onnx.ml.Scaler":
		value := n.Cast(n.in(0), tensor.Float32) // whatever it is given
		if offset := n.floats("offset"); offset != nil {
			value = chain.Binary(chain.Subtract, value, offset)
		}
		if scale := n.floats("scale"); scale != nil {
			value = chain.Binary(chain.Multiply, value, scale)
		}
		return value
	}
	return nil
}

// training adds to a newer opset's flag the is_test attribute that opsets before 7 have. Those train by default.
func (n *node) training(flagged bool) bool {
	return n.integer("is_test", min(n.opset/7, 1)) == 0 || flagged
}

func (n *node) gemm() chain.Value {
	operands := []chain.Value{n.in(0), n.in(1)}
	if shape := n.shape(); len(shape) > 2 && n.opset < 7 { // Caffe2's converter relied on an implied flatten
		operands[0] = chain.Reshape(operands[0], chain.Flattened(shape, 1, -1))
	}
	for i, name := range []string{"transA", "transB"} {
		if n.integer(name, 0) != 0 {
			operands[i] = chain.Permute(operands[i], []int{1, 0})
		}
	}
	return n.Gemm(operands[0], operands[1], n.in(2), n.float("alpha", 1), n.float("beta", 1))
}

// classifierOp reads the nodes that turn probabilities into labels.
func (n *node) classifierOp() chain.Value {
	switch n.op {
	case "ArgMax":
		n.attribute("select_last_index") // a tie never counts as right
		return n.keepingAxis(n.integer("axis", 0), n.flow().ArgMax)
	case "ai.onnx.ml.ZipMap":
		if labels := n.attribute("classlabels_strings"); labels != nil {
			n.classes(labels.texts(attributeTexts))
		} else {
			n.classes(n.vector(n.attribute("classlabels_int64s").integers(attributeInts)))
		}
		return n.flow()
	case "ai.onnx.ml.ArrayFeatureExtractor":
		if columns, ok := n.in(1).(*tensor.Tensor); ok && len(n.shape()) > 1 {
			return chain.Pick(n.in(0), -1, columns.Ints())
		}
		return n.label()
	}
	return nil
}

func (n *node) keepingAxis(axis int, reduce func(axis int) *chain.Flow) chain.Value {
	reduced := reduce(axis)
	if n.integer("keepdims", 1) != 0 {
		return reduced
	}
	return reduced.Reshape(chain.Squeezed(reduced.Shape(), []int{axis}))
}

// label reads the look-up of a class's label by its index.
func (n *node) label() chain.Value {
	index, ok := n.in(1).(*chain.Flow)
	if !ok || !index.Decided() {
		refusal.Raise("%s looks rows up, as an embedding does, which is not supported", n.op)
	}
	n.classes(n.in(0))
	return index
}
