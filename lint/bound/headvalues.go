package bound

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// This file holds the values of a head between limits, given those of its logits.

// Logits is what is known of the logits in a case.
type Logits struct {
	Ranges []models.Interval
	// Leads, if it has rows, bounds logit j less logit k in row j and column k.
	Leads models.Matrix
}

func (z Logits) lead(j, k int) float64 {
	lead := rounding.AddUp(z.Ranges[j].Hi, -z.Ranges[k].Lo)
	if z.Leads.Rows > 0 {
		return min(lead, z.Leads.Row(j)[k])
	}
	return lead
}

// logShare holds the logarithm of output k of a softmax. No logit leads it by more than its cap.
func (z Logits) logShare(k int, capped func(j int) bool) models.Interval {
	return logSumExp(len(z.Ranges), -1, func(j int) models.Interval {
		switch {
		case j == k:
			return models.Interval{}
		case capped != nil && capped(j):
			return models.Interval{Lo: -z.lead(k, j), Hi: min(z.lead(j, k), 0)}
		}
		return models.Interval{Lo: -z.lead(k, j), Hi: z.lead(j, k)}
	}).Times(-1)
}

// exp holds the exponentials of values that are at most 0.
func exp(v models.Interval) models.Interval {
	slack := 1 + rounding.Proof.Slope(1)
	return models.Interval{Lo: max(math.Exp(v.Lo)/slack-rounding.Proof.Tiny, 0), Hi: min(math.Exp(v.Hi)*slack+rounding.Proof.Tiny, 1)}
}

func (h *headCase) functionValues() []models.Interval {
	if h.head.Integer != nil && h.head.Softmax != "" {
		return h.integerSoftmax()
	}
	values := make([]models.Interval, len(h.Ranges))
	for k, z := range h.Ranges {
		switch h.head.Softmax {
		case models.SoftmaxHead:
			values[k] = exp(h.logShare(k, nil))
		case models.LogSoftmaxHead:
			values[k] = h.logShare(k, nil)
		default:
			values[k] = h.image(z)
		}
	}
	return values
}

// image holds the values of a head that is an activation.
func (h *headCase) image(z models.Interval) models.Interval {
	if h.head.Integer == nil {
		return Image(h.head.Activation, z)
	}
	ends := [2]float64{z.Lo, z.Hi}
	h.head.Integer.Eval(ends[:], ends[:])
	return models.Interval{Lo: ends[0], Hi: ends[1]}
}

// mostCodeSets is the most combinations of the logits' codes that an integer softmax is evaluated on.
const mostCodeSets = 256

// integerSoftmax tries every combination of codes where there are few. Otherwise its outputs may be any codes.
func (h *headCase) integerSoftmax() []models.Interval {
	coding, _ := h.net.Coding(len(h.net.Nodes))
	sets := 1
	for _, z := range h.Ranges {
		sets *= int(coding.Code(z.Hi)-coding.Code(z.Lo)) + 1
		if sets > mostCodeSets {
			return slices.Repeat([]models.Interval{h.head.Integer.Coding().Range()}, len(h.Ranges))
		}
	}
	values := slices.Repeat([]models.Interval{{Lo: math.Inf(1), Hi: math.Inf(-1)}}, len(h.Ranges))
	outputs := make([]float64, len(values))
	for set := range int32(sets) {
		for k, z := range h.Ranges {
			codes := coding.Code(z.Hi) - coding.Code(z.Lo) + 1
			outputs[k], set = coding.Value(coding.Code(z.Lo)+set%codes), set/codes
		}
		h.head.Integer.Eval(outputs, outputs)
		for k, output := range outputs {
			values[k] = values[k].Hull(models.Point(output))
		}
	}
	return values
}
