package models

import (
	"ftnet/internal/rounding"
)

// Precision names an arithmetic.
type Precision string

// The precisions.
const (
	Exact    Precision = "exact" // real numbers
	Float64  Precision = "float64"
	Float32  Precision = "float32"
	Float16  Precision = "float16"
	BFloat16 Precision = "bfloat16"
	Int8     Precision = "int8"
	Uint8    Precision = "uint8"
	Int32    Precision = "int32"
	// AsFile stands, in a question, for whatever each layer's [Computation] says.
	AsFile Precision = "file"
)

// Format says how a floating-point precision rounds. It is zero for any other.
func (p Precision) Format() rounding.Format {
	return map[Precision]rounding.Format{
		Float64: rounding.Float64, Float32: rounding.Float32, Float16: rounding.Float16, BFloat16: rounding.BFloat16,
	}[p]
}

// Coarser is the one of two precisions that rounds more.
func (p Precision) Coarser(q Precision) Precision {
	if q.Format().Unit > p.Format().Unit {
		return q
	}
	return p
}

// Computation says how a file computes a layer, as far as the layer's numbers do not show it.
// A proof about the file sizes its rounding by this. It is zero for a layer from no file.
type Computation struct {
	// Sums is the coarsest format of the layer's inputs, sums and scaling. Activation is that of
	// its activation or, in the output layer, of the head. An empty one is float64.
	Sums, Activation Precision
	// Held is the format of its floating-point values while their bits flip. An empty one is float32.
	Held Precision
	// Rounding is set in each node of an integer network that turns sums into codes.
	Rounding Rounding

	// Folded counts the multiplications and additions of constants, such as a BatchNorm's, that are
	// folded into the weights and biases. The fields down to Swing are zero without any.
	Folded int
	// Constants has, for each neuron, the summed magnitudes of the constant terms that its bias
	// stands for. They may cancel in the bias, but each one rounds in the file.
	Constants []float64
	// Swing, at least 1, is the largest factor by which a value on the way is greater or smaller
	// than what it adds to the pre-activation, weights aside. It sizes overflow and underflow.
	Swing float64

	// Steepest, if positive, is the largest magnitude of an argument, or for a log-softmax head of
	// a difference of logits, that the file's spelling of the activation or head can take without
	// overflow. It is set for log(1 + exp(z)), say, and not for a Softplus operator.
	Steepest float64
	// HeadConstants is Constants for the scaling after the head, in the output layer.
	HeadConstants []float64
}

// Precision is the coarsest format that the network's file sums in, or int8 for any integer network.
func (n *Network) Precision() Precision {
	if n.Integer() {
		return Int8
	}
	coarsest := Float64
	for i := range n.Nodes {
		coarsest = coarsest.Coarser(n.Nodes[i].File.Sums)
	}
	return coarsest
}
