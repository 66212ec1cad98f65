package inject

import (
	"math"

	"ftnet/models"
	"ftnet/models/kernel"
)

// returned is what the head makes of a tile's healthy logits. It is in float64, since a change
// after the head is the difference of two outputs.
type returned struct {
	logits []kernel.Neuron[float64]
	values []kernel.Neuron[float64] // after the head's function, and before its scaling
}

func newReturned(outputs int) returned {
	return returned{kernel.NewNeurons[float64](outputs), kernel.NewNeurons[float64](outputs)}
}

// apply sets the values from the logits.
func (r returned) apply(head models.Head, row []float64) {
	if head.Softmax == "" && head.Integer == nil {
		kernel.Activate(head.Activation, kernel.Flat(r.values), kernel.Flat(r.logits))
		return
	}
	for lane := range lanes {
		for k := range row {
			row[k] = r.logits[k][lane]
		}
		models.Head{Softmax: head.Softmax, Integer: head.Integer}.Apply(row)
		for k, y := range row {
			r.values[k][lane] = y
		}
	}
}

// throughHead turns changes of the logits, in place, into changes of what the model returns. A
// logit that is not finite stays so, even where the head would hide it.
func (w *worker[T]) throughHead(changes []kernel.Neuron[T], healthy returned) {
	for k := range changes {
		faulty, before := &w.faultyReturn.logits[k], &healthy.logits[k]
		for lane, change := range &changes[k] {
			faulty[lane] = before[lane] + float64(change)
		}
	}
	w.faultyReturn.apply(w.net.Head, w.outputs)
	for k := range changes {
		scale, faulty, before := w.net.Head.ScaleOf(k), &w.faultyReturn.values[k], &healthy.values[k]
		for lane, change := range &changes[k] {
			if math.Abs(float64(change)) < math.MaxFloat32 {
				changes[k][lane] = T(scale * (faulty[lane] - before[lane]))
			}
		}
	}
}
