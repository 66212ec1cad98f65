package core

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// This file bounds a case over a box of an integer network, which sees only its inputs' codes, by listing its sets at each of them.

// Codes counts the combinations of input codes in a case. It is infinite where they, or its sets, cannot be listed.
func (p *Prover) Codes(c *Case) float64 {
	coder := p.Net.Coder()
	if c.region == nil || p.integer == nil || coder == nil || !c.space.Concrete() {
		return math.Inf(1)
	}
	count := 1.0
	for _, v := range c.region.box {
		count *= float64(coder.Code(v.Hi) - coder.Code(v.Lo) + 1)
	}
	return count
}

// ListCodes bounds a case by its worst set at any combination of input codes, and gives an input of the box that has those.
func (p *Prover) ListCodes(c *Case) (worst Listed, at []float64) {
	goal, input := c.cover.goal, make([]float64, p.Net.Width(0))
	seen := slices.Repeat([]models.Interval{{Lo: math.Inf(1), Hi: math.Inf(-1)}}, p.Net.Outputs())
	visit := func(logits []float64, set func() fault.Set) {
		for k, z := range logits {
			seen[k] = seen[k].Hull(models.Point(z)).Hull(models.Point(p.healthy[k]))
		}
		if harm := goal.Harm(logits, p.healthy); harm > worst.Harm {
			worst.Harm, worst.Faults, at = harm, slices.Clone(set()), slices.Clone(input)
		}
	}
	worst.Harm = math.Inf(-1)
	worst.Complete = models.Finite(p.Codes(c)) && eachCode(p.Net.Coder(), c.region.box, input, func() bool {
		p.HealthyAt(input)
		return p.walk(c.space, nil, visit) && !p.meter.Halted()
	})
	switch {
	case !worst.Complete:
	case goal.Unsafe != nil:
		c.lower(covering(worst.Harm, p.Net.Target.DepthError(goal.Unsafe, !goal.Head.None(), seen)))
	default:
		c.lower(covering(worst.Harm, p.harmRadius(goal, seen, make([]float64, len(seen)))))
	}
	return worst, at
}

// eachCode sets the input to a point of the box for each combination of codes. It reports whether it got through them all.
func eachCode(coder *op.Quantise, box models.Box, input []float64, goOn func() bool) bool {
	if len(box) == 0 {
		return goOn()
	}
	for code := coder.Code(box[0].Lo); code <= coder.Code(box[0].Hi); code++ {
		input[0] = box[0].Clamp(coder.To.Value(code))
		if coder.Code(input[0]) != code || !eachCode(coder, box[1:], input[1:], goOn) {
			return false
		}
	}
	return true
}
