package protect

import (
	"math"

	"ftnet/models"
)

// judge holds a row's faulty logits against its healthy ones.
type judge struct {
	head       models.Head
	classifier bool
	budget     models.PerOutput

	logits, returned []float64
	class            int
	faulty           []float64
}

// expect takes a row's healthy logits, which must last while it is judged.
func (j *judge) expect(logits []float64) {
	j.logits, j.class = logits, models.TopClass(logits)
	if j.budget != nil {
		j.returned = append(j.returned[:0], logits...)
		j.head.Apply(j.returned)
	}
}

// overflows reports whether a logit is NaN, or has moved beyond float32's range.
func (j *judge) overflows(logits []float64) bool {
	for k, y := range logits {
		if !(math.Abs(y-j.logits[k]) < math.MaxFloat32) {
			return true
		}
	}
	return false
}

// changes has the size of the change of each output that the model returns.
func (j *judge) changes(logits []float64) []float64 {
	j.faulty = append(j.faulty[:0], logits...)
	j.head.Apply(j.faulty)
	for k, y := range j.faulty {
		j.faulty[k] = math.Abs(y - j.returned[k])
	}
	return j.faulty
}

// breaks takes logits that are nil if they did not change.
func (j *judge) breaks(logits []float64) bool {
	switch {
	case logits == nil:
		return false
	case j.overflows(logits) || j.classifier && models.TopClass(logits) != j.class:
		return true
	case j.budget == nil:
		return false
	}
	for k, change := range j.changes(logits) {
		if !(change <= j.budget.Of(k)) {
			return true
		}
	}
	return false
}
