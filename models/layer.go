package models

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Layer is a row of neurons that all read the layer before.
//
// A dense neuron outputs Activation(w·x + bias). A radial neuron, whose activation is
// [Gaussian], outputs exp(−‖x − c‖²/σ), and its row of Weights is its centre c.
type Layer struct {
	In, Out    int
	Weights    []float64 // Out rows of In values
	Bias       []float64 // Out values; nil in a radial layer
	Sigma      []float64 // Out values of σ, not squared; nil in a dense layer
	Activation Activation

	// Gain is the factor that tuning K folded into Weights and Bias, or 0 for none. It changes
	// no output: it only lets K and the weights be shown as they were trained.
	Gain float64

	File Computation
}

// Radial reports whether the layer is made of Gaussian radial basis functions.
func (l *Layer) Radial() bool { return l.Activation.Kind == Gaussian }

// Row returns a neuron's incoming weights, or its centre.
func (l *Layer) Row(neuron int) []float64 { return l.Weights[neuron*l.In : (neuron+1)*l.In] }

// FoldedGain is Gain, with 1 for none.
func (l *Layer) FoldedGain() float64 {
	if l.Gain == 0 {
		return 1
	}
	return l.Gain
}

// K is the layer's Lipschitz constant as trained. For a radial layer it is the steepest slope
// of its narrowest Gaussian along one input.
func (l *Layer) K() float64 {
	if l.Radial() {
		return math.Sqrt(2 / (math.E * slices.Min(l.Sigma)))
	}
	return l.Activation.K() * l.FoldedGain()
}

// WeightMax is the largest magnitude among Weights. It is not finite if any of them is not.
func (l *Layer) WeightMax() float64 { return (&Parameter{Values: l.Weights}).Max() }

// Term is what one connection adds to a neuron's pre-activation when it carries value.
func (l *Layer) Term(neuron, from int, value float64) float64 {
	weight := l.Weights[neuron*l.In+from]
	if l.Radial() {
		return (value - weight) * (value - weight) / l.Sigma[neuron]
	}
	return weight * value
}

// PreActivation is the argument of a neuron's activation.
func (l *Layer) PreActivation(neuron int, input []float64) float64 {
	sum := 0.0
	if l.Radial() {
		for j, centre := range l.Row(neuron) {
			sum += (input[j] - centre) * (input[j] - centre)
		}
		return sum / l.Sigma[neuron]
	}
	for j, weight := range l.Row(neuron) {
		sum += weight * input[j]
	}
	return sum + l.Bias[neuron]
}

// Eval returns the outputs of the layer's neurons.
func (l *Layer) Eval(input []float64) []float64 {
	outputs := make([]float64, l.Out)
	for i := range outputs {
		outputs[i] = l.Activation.Eval(l.PreActivation(i, input))
	}
	return outputs
}

func (l *Layer) validate() error {
	if l.In < 1 || l.Out < 1 || len(l.Weights) != l.In*l.Out {
		return fmt.Errorf("%d weights do not fill %d neurons of %d inputs", len(l.Weights), l.Out, l.In)
	}
	if err := l.Activation.Validate(); err != nil {
		return err
	}
	if !Finite(l.WeightMax()) {
		at := firstNotFinite(l.Weights)
		return fmt.Errorf("weight [%d, %d] is %v, and every weight must be finite", at/l.In, at%l.In, l.Weights[at])
	}
	if !(l.Gain >= 0) || math.IsInf(l.Gain, 1) {
		return fmt.Errorf("the gain is %v, and it must be positive and finite", l.Gain)
	}
	name, perNeuron := "bias", l.Bias
	if l.Radial() {
		name, perNeuron = "sigma", l.Sigma
	}
	if len(perNeuron) != l.Out {
		return fmt.Errorf("%s has %d values for %d neurons", name, len(perNeuron), l.Out)
	}
	if at := firstNotFinite(perNeuron); at >= 0 {
		return fmt.Errorf("%s [%d] is %v, and it must be finite", name, at, perNeuron[at])
	}
	if l.Radial() && slices.Min(l.Sigma) <= 0 {
		return errors.New("every sigma must be positive")
	}
	return nil
}

func firstNotFinite(values []float64) int {
	return slices.IndexFunc(values, func(v float64) bool { return !Finite(v) })
}
