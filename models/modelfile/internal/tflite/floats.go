package tflite

import (
	"math"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/tensor"
)

// operands holds one element of each operand.
type operands [3]float64

// runtime is one way to compute. The zero one is TensorFlow's, with a maths library that rounds correctly.
type runtime struct {
	micro bool    // TensorFlow Lite Micro
	error float64 // of the maths library, in units of the last place or of twice that
}

func single(x float64) float64 { return float64(float32(x)) }

// of is the maths library's float32 for an exact result.
func (r runtime) of(exact float64) float64 { return single(exact * (1 + r.error*0x1p-23)) }

// ratio is a·b/c for a MUL or a PRELU.
func (r runtime) ratio(a, b, c float64) float64 {
	if r.micro {
		return a * b / c
	}
	return ratio(a, b, c)
}

// onFloats is the operator's function in float32.
func (n *node) onFloats(on runtime) func(operands) float64 {
	function, limits := n.floatFunction(on), n.limits()
	return func(x operands) float64 { return limits.Clamp(single(function(x[0], x[1], x[2]))) }
}

func (n *node) floatFunction(on runtime) func(a, b, c float64) float64 {
	activation, _ := n.activation()
	return func(a, b, c float64) float64 {
		switch n.op {
		case "ADD":
			return a + b
		case "SUB":
			return a - b
		case "MUL":
			return a * b
		case "DIV":
			return a / b
		case "POW":
			return on.of(math.Pow(a, b))
		case "MAXIMUM":
			return max(a, b)
		case "MINIMUM":
			return min(a, b)
		case "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL":
			return tensor.Truth(n.holds(a, b))
		case "SELECT", "SELECT_V2":
			if a != 0 {
				return b
			}
			return c
		case "SQUARED_DIFFERENCE":
			return single(a-b) * single(a-b)
		case "SQUARE":
			return a * a
		case "NEG":
			return -a
		case "ABS":
			return math.Abs(a)
		case "SQRT":
			return math.Sqrt(a)
		case "RSQRT":
			return 1 / single(math.Sqrt(a))
		case "EXP":
			return on.of(math.Exp(a))
		case "LOG":
			return on.of(math.Log(a))
		case "LOGISTIC":
			return 1 / single(1+on.of(math.Exp(-a)))
		case "PRELU":
			return max(a, 0) + min(a, 0)*b
		case "LEAKY_RELU":
			return activation.Eval(a)
		case "HARD_SWISH":
			return single(a*min(max(single(a+3), 0), 6)) / 6
		case "TANH":
			return on.of(math.Tanh(a))
		case "ELU":
			return max(a, 0) + on.of(math.Expm1(min(a, 0)))
		case "GELU":
			if activation.Kind == models.GELU {
				return a / 2 * on.of(math.Erfc(single(a*single(-math.Sqrt2/2))))
			}
			cube := single(single(0.044715) * on.of(a*a*a))
			return a / 2 * single(1+on.of(math.Tanh(single(single(math.Sqrt(2/math.Pi))*single(a+cube)))))
		}
		return a // a clip, or a change of coding
	}
}

// holds is the result of a comparison.
func (n *node) holds(a, b float64) bool {
	if strings.HasPrefix(n.op, "LESS") {
		a, b = b, a
	}
	return a > b || a == b && strings.HasSuffix(n.op, "EQUAL")
}
