package tflite

import (
	"math"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/tensor"
)

// operands holds one element of each operand.
type operands [3]float64

// nudge stands for a maths library: one that rounds correctly for 0, and one that errs down or up for ∓1.
type nudge float64

func single(x float64) float64 { return float64(float32(x)) }

// of is the library's float32 for an exact result. It errs by one or two units in the last place.
func (library nudge) of(exact float64) float64 {
	return single(exact * (1 + float64(library)*0x1p-23))
}

// onFloats is the operator's function in float32.
func (n *node) onFloats(library nudge) func(operands) float64 {
	function, limits := n.floatFunction(library), n.limits()
	return func(x operands) float64 { return limits.Clamp(single(function(x[0], x[1], x[2]))) }
}

func (n *node) floatFunction(library nudge) func(a, b, c float64) float64 {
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
			return library.of(math.Pow(a, b))
		case "MAXIMUM":
			return max(a, b)
		case "MINIMUM":
			return min(a, b)
		case "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL":
			operator := operators[n.op]
			return tensor.Truth(a == b && (operator == chain.AtLeast || operator == chain.AtMost) ||
				a > b && (operator == chain.Greater || operator == chain.AtLeast) || a < b && (operator == chain.Less || operator == chain.AtMost))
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
			return library.of(math.Exp(a))
		case "LOG":
			return library.of(math.Log(a))
		case "LOGISTIC":
			return 1 / single(1+library.of(math.Exp(-a)))
		case "PRELU":
			return max(a, 0) + min(a, 0)*b
		case "LEAKY_RELU":
			return activation.Eval(a)
		case "HARD_SWISH":
			return single(a*min(max(single(a+3), 0), 6)) / 6
		case "TANH":
			return library.of(math.Tanh(a))
		case "ELU":
			return max(a, 0) + library.of(math.Expm1(min(a, 0)))
		case "GELU":
			if activation.Kind == models.GELU {
				return a / 2 * library.of(math.Erfc(single(a*single(-math.Sqrt2/2))))
			}
			cube := single(single(0.044715) * library.of(a*a*a))
			return a / 2 * single(1+library.of(math.Tanh(single(single(math.Sqrt(2/math.Pi))*single(a+cube)))))
		}
		return a // a clip, or a change of coding
	}
}
