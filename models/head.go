package models

import (
	"fmt"
	"math"
	"slices"
)

// Softmax names a final function that acts on all outputs together. It is empty for none.
type Softmax string

// The kinds of softmax.
const (
	SoftmaxHead    Softmax = "softmax"
	LogSoftmaxHead Softmax = "log_softmax"
)

// Head turns the output layer's values, the logits, into what the model returns: a softmax or an
// activation, then any scaling. No fault occurs in it. The zero Head returns the logits.
type Head struct {
	Softmax    Softmax
	Activation Activation // of the kind Unknown for none
	// Output k is multiplied by Scale[k], and then Shift[k] is added. Each may be nil.
	Scale, Shift []float64
	// Integer, if not nil, computes the softmax or the activation from the logits' codes, as the
	// runtime does. Such an activation never falls.
	Integer interface {
		Eval(dst, src []float64)
		Coding() Coding // of its results
	}
}

// ParseHead reads what [Head.Name] writes.
func ParseHead(name string) (Head, error) {
	if s := Softmax(name); s == "" || s == SoftmaxHead || s == LogSoftmaxHead {
		return Head{Softmax: s}, nil
	}
	a, err := ParseActivation(name)
	if err != nil || a.Kind == Gaussian || a.Kind == Identity || a.String() != name {
		return Head{}, fmt.Errorf("%.40q is not a head", name)
	}
	return Head{Activation: a}, nil
}

// Name is the head's function without its scaling, such as "tanh". It is empty for none.
func (h Head) Name() string {
	if h.Activation.Kind != Unknown {
		return h.Activation.String()
	}
	return string(h.Softmax)
}

// None reports whether the model returns the logits as they are.
func (h Head) None() bool { return h.Softmax == "" && h.Activation.Kind == Unknown }

// Scaled reports whether arithmetic follows the head's function.
func (h Head) Scaled() bool { return h.Scale != nil || h.Shift != nil }

// ScaleOf is the factor of output k.
func (h Head) ScaleOf(k int) float64 {
	if h.Scale == nil {
		return 1
	}
	return h.Scale[k]
}

// ShiftOf is what is added to output k.
func (h Head) ShiftOf(k int) float64 {
	if h.Shift == nil {
		return 0
	}
	return h.Shift[k]
}

// Classifies reports whether the head gives the probabilities of classes, or their logarithms.
func (h Head) Classifies(outputs int) bool {
	return !h.Scaled() && (h.Softmax != "" || h.Activation.Kind == Sigmoid && outputs == 1)
}

// Monotone reports whether each output depends on its own logit alone, and never turns back as that rises.
func (h Head) Monotone() bool { return h.Softmax == "" && !h.Activation.dips() }

// KeepsOrder reports whether a larger logit always gives a larger output or, after a ReLU, does so above 0.
func (h Head) KeepsOrder() bool {
	uneven := func(values []float64) bool { return values != nil && slices.Min(values) != slices.Max(values) }
	clips := h.Activation.Kind == ReLU6 || h.Activation.Kind == Hardtanh
	return !clips && !h.Activation.dips() && !uneven(h.Scale) && !uneven(h.Shift) && h.ScaleOf(0) > 0
}

// Apply turns one row of logits, in place, into what the model returns.
func (h Head) Apply(values []float64) {
	switch {
	case h.Integer != nil:
		h.Integer.Eval(values, values)
	case h.Softmax != "":
		top, sum := slices.Max(values), 0.0
		for _, z := range values {
			sum += math.Exp(z - top)
		}
		for k, z := range values {
			if h.Softmax == SoftmaxHead {
				values[k] = math.Exp(z-top) / sum
			} else {
				values[k] = z - top - math.Log(sum)
			}
		}
	case !h.None():
		for k, z := range values {
			values[k] = h.Activation.Eval(z)
		}
	}
	for k, factor := range h.Scale {
		values[k] *= factor
	}
	for k, shift := range h.Shift {
		values[k] += shift
	}
}

// Returned is what the model returns for rows of logits, which stay as they are.
func (h Head) Returned(logits Matrix) Matrix {
	if h.None() {
		return logits
	}
	logits.Values = slices.Clone(logits.Values)
	for row := range logits.Rows {
		h.Apply(logits.Row(row))
	}
	return logits
}

// Validate checks the function, and that any scaling suits the number of outputs.
func (h Head) Validate(outputs int) error {
	if _, err := ParseHead(h.Name()); err != nil {
		return err
	}
	for _, values := range [][]float64{h.Scale, h.Shift} {
		if values != nil && (h.None() || len(values) != outputs || firstNotFinite(values) >= 0) {
			return fmt.Errorf("scaling after the head needs a head, and a finite number for each of the %d outputs", outputs)
		}
	}
	return nil
}
