// Package core is the trusted part of the prover: it alone can make a bound.
//
// A [Cover] is a bound on the harm of every allowed fault set at every input. It starts at the
// theorem's bound, and falls only as the [Case] values that it is divided into are bounded by a
// [Prover]. Code outside chooses which case to work on, how, and where to divide it. A bad choice,
// or a case that is forgotten, leaves a bound looser and never false. docs/bounds.md derives each step.
package core

import (
	"math"
	"slices"
	"sync"

	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/core/internal/enumerate"
	"ftnet/lint/prove/internal/core/internal/vertices"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// Problem is a network, the way that it fails, and the inputs that a claim covers.
type Problem struct {
	Net *prepared.Network
	// Rows, if it has any, is the inputs. Otherwise they are Net.Box.
	Rows models.Matrix
	// Radius widens each row to a region, within Net.Box.
	Radius float64
	Shape  bound.Shape // that the theorem is applied to
	// Tail is the node from which crashes are listed in batches.
	Tail int
	// StripsFrom is the node from which they are listed in strips.
	StripsFrom int

	suitsVertices bool    // whether Net is a chain that package vertices takes
	extent        *Region // holds all the inputs
	sweeps        []sweep // by row
	// The theorem bounds output k's change by shares[k]·T + deviation[k].
	shares    func() []float64
	deviation []float64
	furthest  []float64 // that each output can move at all
}

// NewProblem takes a valid network and box. With fromExact, the error is also taken from the exact
// fault-free outputs.
func NewProblem(net *models.Network, b fault.Behaviour, precision models.Precision, fromExact bool, box models.Box, rows models.Matrix, radius float64) *Problem {
	p := &Problem{Rows: rows, Radius: radius, extent: &Region{box: box}, sweeps: make([]sweep, rows.Rows)}
	if rows.Rows > 0 {
		p.extent.box = rows.Extent()
		for j, v := range p.extent.box {
			p.extent.box[j] = widened(v, radius, box[j])
		}
	}
	if b.Model != fault.SynapseByzantine { // a clip also limits what a faulty connection carries
		net = withoutIdleClip(net, box, p.extent.box)
	}
	p.Net = prepared.New(net, b, box, precision)
	p.Net.FromExact, p.Tail = fromExact && p.Net.Target.Rounds(), enumerate.Tail(p.Net)
	p.StripsFrom = enumerate.StripsFrom(p.Net)
	// The theorem's box also holds every value that a connection from an input can carry.
	carried := slices.Clone(p.extent.box)
	for j := 0; j < len(box) && b.Model == fault.SynapseByzantine && b.Capacity == 0; j++ {
		carried[j] = carried[j].Hull(box[j])
	}
	folded := p.Net.Network.Network
	p.Shape, p.deviation = bound.Of(folded, b, carried), p.Net.Target.Deviation(b, carried)
	p.furthest, p.suitsVertices = p.Net.Target.Furthest(), vertices.Suits(p.Net)
	p.shares = sync.OnceValue(func() []float64 { return bound.Shares(folded) })
	return p
}

// withoutIdleClip drops a clip of the inputs that neither cuts any of them nor rounds them more than the next node does.
func withoutIdleClip(net *models.Network, box, extent models.Box) *models.Network {
	unclipped, limits := op.Unclipped(net)
	if limits == nil || !limits.Holds(box) || !limits.Holds(extent) {
		return net
	}
	if clip, next := net.Node(1).File, models.Float64.Coarser(unclipped.Node(1).File.Sums); next.Coarser(clip.Sums).Coarser(clip.Activation) != next {
		return net
	}
	return unclipped
}

// Theorem is the theorem's bound on the harm to a goal, with the target's rounding. A class has none.
func (p *Problem) Theorem(goal *prepared.Goal, count fault.Count) (harm float64) {
	if !goal.Relative() {
		return math.Inf(1)
	}
	t := p.Shape.Bound(count)
	for k, deviation := range p.deviation {
		own := t
		if goal.Units != nil {
			own = rounding.MulUp(t, p.shares()[k])
		}
		harm = max(harm, goal.WeighOne(k, min(rounding.AddUp(own, deviation), p.furthest[k])))
	}
	return harm
}
