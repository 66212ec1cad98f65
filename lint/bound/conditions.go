package bound

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/property"
)

// Necessary has, for each condition of an unsafe set, a linear function of the logits that is at least 0
// wherever the condition is met. So a bound below 0 on it, or on a weighted sum of a clause's, refutes the clause.
type Necessary struct {
	Weights models.Matrix
	Offsets []float64
	// Ceilings bounds each condition's excess, from the logits' ranges alone.
	Ceilings []float64
}

// headCase is the head over the bounded logits of one case.
type headCase struct {
	*Target
	Logits
	head   models.Head
	values []models.Interval // of the head's function, before rounding and scaling
	errs   []float64         // of each returned output
	// unseats has the pairs of logits for which the first one's lead is unsafe by itself.
	unseats map[[2]int]bool
}

// newHeadCase is nil if an output might not be finite.
func (t *Target) newHeadCase(z Logits) *headCase {
	if !models.Box(z.Ranges).Bounded() {
		return nil
	}
	h := &headCase{Target: t, Logits: z, head: t.net.Head, errs: make([]float64, len(z.Ranges))}
	h.values = h.functionValues()
	for k, values := range h.values {
		if h.head.Integer != nil {
			h.errs[k] = t.scalingError(k, rounding.Float32, values, rounding.Float32.Value(values.Magnitude()))
		} else {
			h.errs[k] = t.headError(k, z.Ranges, values)
		}
		if !models.Finite(h.errs[k]) || !values.Bounded() {
			return nil
		}
	}
	return h
}

// DepthError bounds how far the target's outputs can lie deeper in an unsafe set than a float64 evaluation
// finds, for the same logits within z. The set is about those logits unless it is behind the head.
func (t *Target) DepthError(u *property.Unsafe, behindHead bool, z []models.Interval) (most float64) {
	h := &headCase{values: z, errs: make([]float64, len(z))}
	if behindHead {
		h = t.newHeadCase(Logits{Ranges: z})
	}
	if h == nil {
		return math.Inf(1)
	}
	for _, c := range u.Conditions {
		off, size := 0.0, math.Abs(c.Limit)
		for k, w := range c.Weights {
			off += 2 * math.Abs(w) * h.errs[k]
			size += math.Abs(w) * (math.Abs(h.head.ScaleOf(k))*h.values[k].Magnitude() + math.Abs(h.head.ShiftOf(k)) + 2*h.errs[k])
		}
		most = max(most, off+rounding.Proof.Sum(2*len(z), size))
	}
	return most
}

// ThroughHead fills in the functions for an unsafe set, with the head's rounding. It reports false if
// an output might not be finite.
func (t *Target) ThroughHead(n Necessary, u *property.Unsafe, z Logits) bool {
	h := t.newHeadCase(z)
	if h == nil {
		return false
	}
	h.findUnseating(u)
	for c, condition := range u.Conditions {
		weights := n.Weights.Row(c)
		constant := h.scale(weights, condition)
		n.Ceilings[c] = h.ceiling(weights, constant)
		n.Offsets[c] = h.necessary(weights, constant, condition)
		if !models.Finite(n.Offsets[c]) {
			clear(weights)
			n.Offsets[c] = n.Ceilings[c]
		}
	}
	return true
}

// scale writes weights on the values of the head's function. With the constant, they bound the condition's excess.
func (h *headCase) scale(weights []float64, c property.Condition) (constant float64) {
	constant, size := -c.Limit, math.Abs(c.Limit)
	for k, w := range c.Weights {
		weights[k] = w * h.head.ScaleOf(k)
		constant += w*h.head.ShiftOf(k) + math.Abs(w)*h.errs[k]
		size += math.Abs(weights[k])*h.values[k].Magnitude() + math.Abs(w)*(math.Abs(h.head.ShiftOf(k))+h.errs[k])
	}
	return constant + rounding.Proof.Sum(4*len(weights), size) // which also covers a sum of those terms
}

func (h *headCase) ceiling(weights []float64, constant float64) float64 {
	for k, w := range weights {
		constant += h.values[k].Times(w).Hi
	}
	return constant
}

// compared lists the outputs that have a weight. If there are two, and order is set, the condition is about the first one's lead.
func compared(weights []float64) (outputs []int, order bool) {
	for k, w := range weights {
		if w != 0 {
			outputs = append(outputs, k)
		}
	}
	order = len(outputs) == 2 && weights[outputs[0]] == -weights[outputs[1]]
	if order && weights[outputs[0]] < 0 {
		slices.Reverse(outputs)
	}
	return outputs, order
}

// findUnseating notes the clauses that are met whenever one logit leads another. Such a lead keeps a
// case open through that clause, so the other conditions may assume that it does not occur.
func (h *headCase) findUnseating(u *property.Unsafe) {
	h.unseats = map[[2]int]bool{}
	for _, clause := range u.Clauses {
		if len(clause) > 1 || h.head.Softmax != models.SoftmaxHead || h.head.Scaled() {
			continue
		}
		if pair, order := compared(u.Conditions[clause[0]].Weights); order && u.Conditions[clause[0]].Limit <= 0 {
			h.unseats[[2]int(pair)] = true
		}
	}
}

// necessary turns weights on the head's values into weights on the logits, and returns the offset. That is
// not finite where it has no such function.
func (h *headCase) necessary(weights []float64, constant float64, c property.Condition) float64 {
	outputs, order := compared(weights)
	if len(outputs) == 1 && h.head.Softmax == "" {
		return h.threshold(weights, outputs[0], constant)
	}
	if h.head.Integer != nil {
		return math.Inf(1)
	}
	if order && (c.Limit == 0 || h.head.Softmax != "") {
		if margin := h.margin(outputs[1], constant/weights[outputs[0]]); models.Finite(margin) {
			weights[outputs[0]], weights[outputs[1]] = 1, -1
			return margin + rounding.Proof.Sum(1, math.Abs(margin))
		}
	}
	if h.head.Softmax != "" {
		return math.Inf(1)
	}
	return h.underLines(weights, constant)
}

// threshold finds, by bisection, how far logit k can come from the safe end of its range.
func (h *headCase) threshold(weights []float64, k int, constant float64) float64 {
	const halvings = 48
	side := math.Copysign(1, weights[k])
	z := h.Ranges[k].Times(side)
	safeUpTo := func(end float64) bool {
		return h.image(models.Interval{Lo: z.Lo, Hi: end}.Times(side)).Times(weights[k]).Hi+constant < 0
	}
	if !safeUpTo(z.Lo) {
		return math.Inf(1)
	}
	open := z
	for range halvings {
		if middle := open.Mid(); safeUpTo(middle) {
			open.Lo = middle
		} else {
			open.Hi = middle
		}
	}
	weights[k] = side
	return -open.Lo
}

// margin is how far a logit can be behind logit k while its value is behind by at most gap.
func (h *headCase) margin(k int, gap float64) float64 {
	switch h.head.Softmax {
	case models.LogSoftmaxHead:
		return gap
	case models.SoftmaxHead: // a logit that is m behind has e^−m times the share, and m ≤ e^m − 1
		share := exp(h.logShare(k, func(j int) bool { return h.unseats[[2]int{j, k}] })).Lo
		if gap < share/2 {
			return max(gap, 0) / (share - max(gap, 0))
		}
	default:
		const furthest = 0.5
		a := h.head.Activation
		slope := a.Slopes(added(h.Ranges[k], models.Interval{Lo: -2 * furthest})).Lo - rounding.Proof.Slope(a.K())
		if h.head.Monotone() && slope > 0 && gap < slope*furthest {
			return max(gap, 0) / slope
		}
	}
	return math.Inf(1)
}

// underLines holds each value of an activation between its lines.
func (h *headCase) underLines(weights []float64, constant float64) float64 {
	a, size := h.head.Activation, math.Abs(constant)
	for k, w := range weights {
		if w == 0 {
			continue
		}
		z := h.Ranges[k]
		lines := a.Relax(z, z.Mid())
		line := lines.Upper
		if w < 0 {
			line = lines.Lower
		}
		weights[k] = w * line.Slope
		constant += w*line.Offset + math.Abs(w)*rounding.Proof.Activation(max(a.K(), 1)*z.Magnitude(), h.values[k].Magnitude())
		size += math.Abs(w*line.Offset) + math.Abs(weights[k])*z.Magnitude()
	}
	return constant + rounding.Proof.Sum(3*len(weights), size)
}

// BeforeReLU gives the logits that are unsafe, where the head is a ReLU that does not round and each clause only
// puts two outputs in order. It gives nil otherwise. An output is level with another or over it if its logit
// is, or if the other logit is not over 0.
func (t *Target) BeforeReLU(u *property.Unsafe) *property.Unsafe {
	head := t.net.Head
	if head.Activation.Kind != models.ReLU || head.Scaled() || t.net.Integer() || t.Rounds() && t.head != t.nodes[len(t.nodes)-1].sums {
		return nil
	}
	logits, floored := &property.Unsafe{}, map[int]bool{}
	add := func(weights []float64) {
		logits.Clauses, logits.Conditions = append(logits.Clauses, []int{len(logits.Conditions)}), append(logits.Conditions, property.Condition{Weights: weights})
	}
	for _, clause := range u.Clauses {
		c := u.Conditions[clause[0]]
		pair, order := compared(c.Weights)
		if len(clause) > 1 || !order || c.Limit != 0 || c.Strict {
			return nil
		}
		add(c.Weights)
		if behind := pair[1]; !floored[behind] {
			weights := make([]float64, len(c.Weights))
			weights[behind], floored[behind] = c.Weights[behind], true
			add(weights)
		}
	}
	return logits
}
