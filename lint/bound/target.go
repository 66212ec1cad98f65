package bound

import (
	"cmp"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// Target says how far the arithmetic that a claim is about can stray from exact arithmetic.
// Every allowance of an exact target is 0.
type Target struct {
	net   *models.Network
	nodes []targetNode // nil for exact arithmetic
	head  rounding.Format
}

type targetNode struct {
	sums, activation rounding.Format
	// A linear operator's sums have at most fan terms, of weights up to weightMax. Its roundings are
	// counted as those of a sum of terms, which is more where a runtime may fuse it with a neighbour.
	fan, terms int
	weightMax  float64
}

// NewTarget describes the evaluation of a network in a precision.
func NewTarget(net *models.Network, precision models.Precision) *Target {
	t := &Target{net: net, head: rounding.Proof}
	if net.Integer() { // its operators round for themselves, and any head of floats is in float32
		t.head = rounding.Float32
		return t
	}
	if precision == "" || precision == models.Exact {
		return t
	}
	for l, node := range t.net.Nodes {
		sums, activation := precision, precision
		if precision == models.AsFile {
			sums = cmp.Or(node.File.Sums, models.Float64)
			activation = sums.Coarser(node.File.Activation)
		}
		if node.Activation.Exact() && (l+1 < len(t.net.Nodes) || net.Head.None()) {
			sums = activation // such an activation rounds only by a cast, as its sum might
		}
		fan, _ := op.Fans(node.Op)
		t.nodes = append(t.nodes, targetNode{sums.Format(), activation.Format(), fan, fan + node.File.Folded, op.WeightMax(node.Op)})
	}
	t.head = t.nodes[len(t.nodes)-1].activation
	t.allowFusing()
	return t
}

// allowFusing covers a runtime that takes a scaling or a skip into the long sum next to it, where
// their constants then go through all its roundings.
func (t *Target) allowFusing() {
	fuse := func(node, neighbour int) {
		if neighbour > 0 && t.net.Node(node).Op.Role() != models.Weighs && t.net.Node(min(node, neighbour)).Activation.Kind == models.Identity {
			t.nodes[node-1].terms = max(t.nodes[node-1].terms, t.nodes[neighbour-1].terms+t.nodes[node-1].fan+t.net.Node(node).File.Folded)
		}
	}
	for l := 1; l <= len(t.nodes); l++ {
		for _, from := range t.net.Node(l).From {
			fuse(l, from)
		}
	}
	for l := len(t.nodes); l > 0; l-- {
		for _, from := range t.net.Node(l).From {
			if from > 0 && t.net.Node(from).Op.Role() == models.Adjusts {
				fuse(from, l)
			}
		}
	}
}

// Rounds reports whether the target is floating point.
func (t *Target) Rounds() bool { return t.nodes != nil }

// SumError bounds the rounding of an output of linear node l, summed in any order. Its terms'
// magnitudes add up to size, and those of the node's inputs to received. It is +Inf if a value
// on the way could overflow.
func (t *Target) SumError(l, i int, size, received float64) float64 {
	return t.SparseSumError(l, i, 0, size, received)
}

// SparseSumError is [Target.SumError] for a sum in which so many terms have an input of exactly 0.
// Adding those rounds nothing, unless a folded step may have shifted them.
func (t *Target) SparseSumError(l, i, zeros int, size, received float64) float64 {
	if !t.Rounds() {
		return 0
	}
	file, target := &t.net.Node(l).File, &t.nodes[l-1]
	swing := max(file.Swing, 1)
	if file.Constants != nil {
		size += file.Constants[i]
	}
	if file.Folded > 0 {
		zeros = 0
	}
	if !(max(size, received, target.weightMax)*swing < target.sums.Largest/2) {
		return math.Inf(1)
	}
	// An input or a weight that underflows loses up to Tiny, which the other then multiplies.
	// So do the bias, each folded step and constant, and each term.
	underflow := target.sums.Tiny * swing * (float64(target.fan)*(4+target.weightMax) + received + float64(2*file.Folded))
	return target.sums.Sum(target.terms-zeros, size) + underflow
}

// SumRate is how much [Target.SumError] grows with the size.
func (t *Target) SumRate(l int) float64 {
	if !t.Rounds() {
		return 0
	}
	return t.nodes[l-1].sums.Sum(t.nodes[l-1].terms, 1)
}

// Tiny is the least magnitude that node l's numbers keep.
func (t *Target) Tiny(l int) float64 {
	if !t.Rounds() {
		return 0
	}
	return t.nodes[l-1].sums.Tiny
}

// Holds reports whether node l cannot overflow on terms whose magnitudes add up to size.
func (t *Target) Holds(l int, size float64) bool {
	return !t.Rounds() || size*max(t.net.Node(l).File.Swing, 1) < t.nodes[l-1].sums.Largest/2
}

// CurvedError bounds the rounding of each output of curved node l, for inputs within x.
func (t *Target) CurvedError(errs []float64, l int, x []models.Interval) {
	if !t.Rounds() {
		clear(errs)
		return
	}
	node, format := t.net.Node(l), t.nodes[l-1].sums
	format.Unit *= float64(1 + node.File.Folded) // its parameters may be computed, with so many roundings
	node.Op.(models.Curved).Rounding(errs, x, format)
	for i, e := range errs {
		if math.IsNaN(e) {
			errs[i] = math.Inf(1)
		}
	}
}

// Least is the least that output i of node l can be. Only a distance has one.
func (t *Target) Least(l, i int) float64 {
	radial, ok := t.net.Node(l).Op.(*op.Radial)
	switch {
	case !ok:
		return math.Inf(-1)
	case t.Rounds():
		return radial.Least(i, t.nodes[l-1].sums)
	default:
		return 0
	}
}

// ActivationError bounds the rounding of node l's activation, for arguments in z and values in y.
func (t *Target) ActivationError(l int, z, y models.Interval) float64 {
	if a := t.net.Node(l).Activation; t.Rounds() && !a.Exact() {
		return t.functionError(l, t.nodes[l-1].activation, a, z, y)
	}
	return 0
}

// Beyond saturated, a bounded activation is flat, so the size of its argument adds no error.
const saturated = 16

// softplusSwitch is how far PyTorch's softplus, which gives z above β·z = 20, is from the smooth one, times β.
const softplusSwitch = 2.1e-9

func (t *Target) functionError(l int, format rounding.Format, a models.Activation, z, y models.Interval) float64 {
	argument := z.Magnitude()
	if steepest := t.net.Node(l).File.Steepest; steepest > 0 && argument > steepest {
		return math.Inf(1)
	}
	if a.Range().Bounded() && y.Magnitude() <= 2*a.Range().Magnitude() {
		argument = min(argument, saturated)
	}
	allowance := format.Activation(argument, y.Magnitude())
	switch a.Kind {
	case models.SELU:
		return a.K() * allowance
	case models.ELU, models.CELU:
		return max(a.Alpha, 1) * allowance // α (exp(z) − 1) rounds at the size of α
	case models.Softplus:
		return max(1/a.Alpha, 1)*allowance + softplusSwitch/a.Alpha
	}
	return allowance
}

// Deviation bounds, from weight maxima alone, what rounding adds to the theorem's bound on each
// output, whatever faults occur. It may be +Inf.
func (t *Target) Deviation(b fault.Behaviour, box models.Box) []float64 {
	deviation := make([]float64, t.net.Outputs())
	if t.net.Integer() || !b.Model.Paper() { // the theorem is of the smooth network, with its own weights
		return slices.Repeat([]float64{math.Inf(1)}, len(deviation))
	}
	if !t.Rounds() {
		return deviation
	}
	// A node's values are within off of what exact arithmetic gives under the same faults, and
	// both are within largest of 0.
	off, largest := []float64{0}, []float64{max(magnitude(box), b.Capacity)}
	for l, node := range t.net.Nodes {
		var inOff, inLargest float64
		for _, from := range node.From {
			inOff, inLargest = max(inOff, off[from]), max(inLargest, largest[from])
		}
		z, moved := t.sumDeviation(l+1, inOff, inLargest)
		y := Image(node.Activation, z)
		own := t.ActivationError(l+1, z, y)
		moved = max(node.Activation.K(), node.Activation.Slopes(z).Magnitude())*moved + own
		moved += rounding.Proof.Sum(1, moved)
		if !models.Finite(moved) {
			return slices.Repeat([]float64{math.Inf(1)}, len(deviation))
		}
		off, largest = append(off, moved), append(largest, y.Magnitude()+own)
		if l+1 < len(t.nodes) {
			largest[l+1] = max(largest[l+1], b.Values(node.Range()).Magnitude())
		}
	}
	t.HeadChange(deviation, within(largest[len(t.nodes)], len(deviation)), within(off[len(t.nodes)], len(deviation)))
	for k := range deviation {
		deviation[k] *= 2 // the faulty and the healthy network each round
	}
	return deviation
}

func within(limit float64, n int) []models.Interval {
	return slices.Repeat([]models.Interval{{Lo: -limit, Hi: limit}}, n)
}

// sumDeviation holds all outputs of node l's operator, and bounds how far they are off.
func (t *Target) sumDeviation(l int, off, largest float64) (z models.Interval, moved float64) {
	o, target := t.net.Node(l).Op, &t.nodes[l-1]
	in, out := o.Size()
	if curved, ok := o.(models.Curved); ok {
		x, outputs, spread, errs := within(largest, in), make([]models.Interval, out), make([]float64, out), make([]float64, out)
		curved.Enclose(outputs, x)
		curved.Spread(spread, slices.Repeat([]float64{off}, in), x)
		t.CurvedError(errs, l, x)
		z = outputs[0]
		for _, output := range outputs {
			z = z.Hull(output)
		}
		return z.Widen(slices.Max(errs)), slices.Max(spread) + slices.Max(errs)
	}
	gain, size, noise := float64(target.fan)*target.weightMax, 0.0, 0.0
	for i := range out {
		_, offset := o.(models.Linear).Offset(i)
		size = max(size, gain*largest+offset)
		noise = max(noise, t.SumError(l, i, gain*largest+offset, float64(in)*largest))
	}
	return within(size+2*noise, 1)[0], gain*off + noise
}
