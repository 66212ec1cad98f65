package protect

import (
	"math"

	"ftnet/models"
)

// harm is what a fault does to a row.
type harm struct {
	breaks bool
	// The shares that it uses up of the top class's lead, and of the budget.
	lead, budget float64
}

// judge holds a row's faulty logits against its healthy ones.
type judge struct {
	head       models.Head
	classifier bool
	budget     models.PerOutput

	logits, returned []float64
	class            int
	margin           float64
	faulty           []float64
}

// expect takes a row's healthy logits, which must last while it is judged.
func (j *judge) expect(logits []float64) {
	j.logits, j.class = logits, models.TopClass(logits)
	j.margin = models.Margin(logits, j.class)
	if j.budget != nil {
		j.returned = append(j.returned[:0], logits...)
		j.head.Apply(j.returned)
	}
}

// harm takes logits that are nil if they did not change.
func (j *judge) harm(logits []float64) (h harm) {
	if logits == nil {
		return h
	}
	for k, y := range logits {
		if !(math.Abs(y-j.logits[k]) < math.MaxFloat32) {
			return harm{breaks: true, lead: math.Inf(1), budget: math.Inf(1)}
		}
	}
	if j.classifier {
		margin := models.Margin(logits, j.class)
		h.breaks, h.lead = margin <= 0 && models.TopClass(logits) != j.class, 1-margin/j.margin
	}
	if j.budget == nil {
		return h
	}
	j.faulty = append(j.faulty[:0], logits...)
	j.head.Apply(j.faulty)
	for k, y := range j.faulty {
		change, budget := math.Abs(y-j.returned[k]), j.budget.Of(k)
		h.breaks, h.budget = h.breaks || !(change <= budget), max(h.budget, change/budget)
	}
	return h
}
