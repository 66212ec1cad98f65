package prepared

import (
	"ftnet/internal/rounding"
	"ftnet/models"
)

// These are the allowances for the proof's own rounding. Those for the target's are in [bound.Target].

// ProofRounding bounds the proof's rounding in sums of this size, with this many faults. A fault
// takes a term out and puts another in, so each term is met at most three times.
func (n *Network) ProofRounding(size float64, faults int) float64 {
	return rounding.Proof.Sum(n.terms+faults, 3*size)
}

// ProofSumRounding is ProofRounding for output i of node l, with the rounding of whatever was folded into it.
func (n *Network) ProofSumRounding(l, i int, size float64, faults int) float64 {
	if constants := n.Node(l).File.Constants; constants != nil {
		size += constants[i]
	}
	return n.ProofRounding(size, faults)
}

// ProofActivationRounding bounds the proof's rounding in an activation of node l, or in its lines.
func (n *Network) ProofActivationRounding(l int, z, y models.Interval) float64 {
	a := n.Node(l).Activation
	if a.Exact() {
		return 0
	}
	return rounding.Proof.Activation(max(a.K(), 1)*z.Magnitude(), y.Magnitude())
}

// ProofSlopeRounding bounds the proof's rounding in these slopes of node l's activation.
func (n *Network) ProofSlopeRounding(l int, slopes models.Interval) float64 {
	return rounding.Proof.Slope(n.Node(l).Activation.K() + slopes.Magnitude())
}
