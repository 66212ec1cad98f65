package branch

import (
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/op"
)

// Reach has, for each node, the most that a unit change in one of its values can move a logit.
func Reach(n *prepared.Network) (reach []float64) {
	steepest := func(l, _ int) float64 { return n.Node(l).Activation.K() }
	for _, sensitivity := range Sensitivity(n, slices.Repeat([]float64{1}, n.Outputs()), n.Failing[0], steepest) {
		reach = append(reach, slices.Max(sensitivity))
	}
	return reach
}

// Sensitivity has, for each value, how much the logits could amplify a change in it, given weights
// on them and the steepest slope of each activation. It stops at node down.
func Sensitivity(n *prepared.Network, weights []float64, down int, slope func(l, i int) float64) [][]float64 {
	sensitivity := make([][]float64, n.Last()+1)
	for l := range sensitivity {
		sensitivity[l] = make([]float64, n.Width(l))
	}
	copy(sensitivity[n.Last()], weights)
	for l := n.Last(); l > down; l-- {
		received := make([]float64, n.At(l).In)
		var terms []models.Term
		for i, weight := range sensitivity[l] {
			weight *= slope(l, i)
			switch {
			case weight == 0:
			case n.At(l).Dense != nil:
				for j, w := range n.At(l).Dense.Into(i) {
					received[j] += weight * math.Abs(w)
				}
			default:
				terms = n.Node(l).Op.Row(terms[:0], i)
				for _, t := range terms {
					received[t.At] += weight * gain(n, l, i, t)
				}
			}
		}
		n.AddToSources(sensitivity, l, received)
	}
	return sensitivity
}

func gain(n *prepared.Network, l, i int, t models.Term) float64 {
	switch f := n.At(l); {
	case f.Linear != nil:
		return math.Abs(t.Weight)
	case f.Connected != nil:
		return connectionGain(n, l, i, t.At)
	case n.Node(l).Op.Role() == models.Adjusts:
		return 1 / float64(f.Width) // a normalisation reads many values, but mostly follows one
	}
	return 1
}

// connectionGain is about the most that output i of a connected node moves with input j.
func connectionGain(n *prepared.Network, l, i, j int) float64 {
	if radial, ok := n.Node(l).Op.(*op.Radial); ok {
		return 1 / math.Sqrt(radial.Sigma.Values[i]) // within the few widths where a Gaussian is not flat
	}
	return math.Abs(n.At(l).Connected.Term(i, j, 1))
}
