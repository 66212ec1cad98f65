package relax

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
)

const (
	mostRows   = 96      // of one pass, so that its coefficients stay in cache
	mostValues = 1 << 19 // coefficients that a pass keeps for one node
	mostKept   = 1 << 20 // effects that a pass keeps for all its rows
)

// pass bounds a few linear functions from above. At each point of its way down, function r is at
// most upper[r] + Σ (row r of a node's coefficients)·(that node's outputs) + the effects of the
// free faults met so far. The fault counts are applied last, so all nodes face the same fault set.
type pass struct {
	net   *prepared.Network
	meter *prepared.Meter

	coefficients [][]float64 // by node; nil where there are none
	top          int         // no later node has any
	spare        [][]float64
	upper        []float64
	groups       []space.Group
	// kept has, for each group and row, a min-heap of the Count largest effects.
	kept     [][]float64
	products []float64
	// tuner, if set, has the lines of some neurons. faults is then the size of the largest set.
	tuner  *tuner
	faults int
}

func newPass(net *prepared.Network, meter *prepared.Meter) *pass {
	return &pass{net: net, meter: meter, coefficients: make([][]float64, net.Last()+1), products: make([]float64, net.Widest)}
}

func (p *pass) rows(groups []space.Group) int {
	return max(2, min(mostRows, max(mostValues/p.net.Widest, 24), mostKept/(space.Space{Groups: groups}.Free()+1)))
}

func zeroed(values []float64, n int) []float64 {
	values = slices.Grow(values[:0], n)[:n]
	clear(values)
	return values
}

// borrow returns room for this many coefficients in each row, which release takes back.
func (p *pass) borrow(width int) []float64 {
	if len(p.spare) == 0 {
		return make([]float64, len(p.upper)*width, p.rows(nil)*p.net.Widest)
	}
	room := p.spare[len(p.spare)-1]
	p.spare = p.spare[:len(p.spare)-1]
	return room[:len(p.upper)*width]
}

func (p *pass) release(room []float64) { p.spare = append(p.spare, room) }

// take removes node l's coefficients, which the caller must release or hand on.
func (p *pass) take(l int) []float64 {
	coefficients := p.coefficients[l]
	p.coefficients[l] = nil
	return coefficients
}

// start begins a pass at node l, with no coefficients yet.
func (p *pass) start(rows, l int, groups []space.Group) {
	p.upper, p.groups, p.top = zeroed(p.upper, rows), groups, l
	for len(p.kept) < len(groups) {
		p.kept = append(p.kept, nil)
	}
	for g, group := range groups {
		p.kept[g] = zeroed(p.kept[g], rows*group.Count)
	}
}

// startOnOutputs begins on the outputs of node l, and returns their coefficients to be filled in.
func (p *pass) startOnOutputs(rows, l int, groups []space.Group) models.Matrix {
	p.start(rows, l, groups)
	p.coefficients[l] = p.borrow(p.net.Width(l))
	p.meter.Charge(prepared.CostCall + rows*p.net.Width(l)*prepared.CostStreamed)
	return models.Matrix{Rows: rows, Cols: p.net.Width(l), Values: p.coefficients[l]}
}

// startOnNeurons begins with two rows for each of some neurons of node l: its pre-activation,
// and minus that. The coefficients are then on the node's sources.
func (p *pass) startOnNeurons(t *track, l int, neurons []int, groups []space.Group) {
	s, facts := t.stages[l], p.net.At(l)
	p.start(2*len(neurons), l, groups)
	received := p.borrow(facts.In)
	var terms []models.Term
	for n, i := range neurons {
		up, down := received[2*n*facts.In:][:facts.In], received[(2*n+1)*facts.In:][:facts.In]
		switch {
		case facts.Dense != nil:
			copy(up, facts.Dense.Into(i))
		case facts.Curved != nil:
			clear(up)
			s.tangents[i].PassBack(up, 1)
		default:
			clear(up)
			terms = facts.Linear.Row(terms[:0], i)
			for _, term := range terms {
				up[term.At] = term.Weight
			}
		}
		for _, f := range s.pinned {
			if f.Synapse && f.Neuron == i {
				up[f.From] = 0
			}
		}
		floats.ScaleTo(down, -1, up)
		p.upper[2*n], p.upper[2*n+1] = s.rest.Hi[i], -s.rest.Lo[i]
	}
	if s.driftLines.Hi != nil {
		p.addDrift(s, received, received)
	}
	p.meter.Charge(prepared.CostCall + len(received)*prepared.CostStreamed)
	p.handOn(l, received)
}

// handOn adds coefficients on the inputs of node l to those on the outputs of its sources.
func (p *pass) handOn(l int, received []float64) {
	sources, in, start := p.net.Node(l).From, p.net.At(l).In, 0
	if len(sources) == 1 && p.coefficients[sources[0]] == nil {
		p.coefficients[sources[0]] = received
		return
	}
	for _, from := range sources {
		width := p.net.Width(from)
		if p.coefficients[from] == nil {
			p.coefficients[from] = p.borrow(width)
			clear(p.coefficients[from])
		}
		for r := range p.upper {
			floats.Add(p.coefficients[from][r*width:][:width], received[r*in+start:][:width])
		}
		start += width
	}
	p.meter.Charge(len(received) * prepared.CostStreamed)
	p.release(received)
}

// descend goes down until no coefficient is on a node above the floor. It ends on the outputs of
// any node that it cannot go through.
func (p *pass) descend(t *track, floor int) {
	for ; p.top > floor; p.top-- {
		switch l := p.top; {
		case p.coefficients[l] == nil:
		case t.stages[l].passable:
			p.through(t.stages[l], l)
		default:
			p.endOn(t, l)
		}
	}
}

// through turns the coefficients on node l's outputs into coefficients on its sources'.
func (p *pass) through(s *stage, l int) {
	facts, rows, own := p.net.At(l), len(p.upper), p.take(l)
	for _, e := range s.effects {
		p.meet(e, e.through, own)
	}
	if p.tuner != nil {
		p.throughLines(s, l, own)
	} else {
		p.add(s.offset, own)
		s.slope.Scale(own, own)
	}
	received := p.borrow(facts.In)
	switch {
	case p.tuner != nil && p.tuner.mostlySilent(l):
		p.throughLiving(l, received, own)
	case facts.Linear != nil:
		facts.Backward()(received, own, rows)
		p.meter.Charge(prepared.CostCall + max(rows, prepared.CostStreamed)*facts.MultiplyAdds)
	default:
		clear(received)
		for r := range rows {
			for i, tangent := range s.tangents {
				tangent.PassBack(received[r*facts.In:], own[r*facts.Width+i])
			}
		}
		p.meter.Charge(prepared.CostCall + len(own)*prepared.CostScalar)
	}
	for _, f := range s.pinned {
		for r := 0; r < rows && f.Synapse; r++ {
			received[r*facts.In+f.From] -= own[r*facts.Width+f.Neuron] * facts.Dense.Into(f.Neuron)[f.From]
		}
	}
	if s.driftLines.Hi != nil {
		p.driftThrough(s, l, received, own)
	}
	p.release(own)
	p.handOn(l, received)
}

// endOn takes the worst value of each of node l's outputs.
func (p *pass) endOn(t *track, l int) {
	s, own := t.stages[l], p.take(l)
	if p.tuner != nil {
		p.tuner.note(l, own)
	}
	switch {
	case !s.bounded:
		fillWith(p.upper, math.NaN())
	case t.reachable != nil && l == t.reachable.Node:
		p.meetAll(s, own)
		p.addReachable(t.reachable, own)
	default:
		for _, e := range s.effects {
			p.meet(e, e.direct, own)
		}
		p.add(s.y, own)
	}
	p.release(own)
}

// add takes the worst value of each coefficient's range.
func (p *pass) add(r ranges, coefficients []float64) {
	r.Sum(p.upper, coefficients)
	p.meter.Charge((len(coefficients) + 16*len(p.upper)) * prepared.CostStreamed)
}

// finish descends to the floor, ends on whatever is left, and returns the bounds. They may be NaN.
func (p *pass) finish(t *track, floor int) []float64 {
	p.descend(t, floor)
	for ; p.top >= 0; p.top-- {
		if p.coefficients[p.top] != nil {
			p.endOn(t, p.top)
		}
	}
	for g := range p.groups {
		for r := range p.upper {
			for _, effect := range p.heap(g, r) {
				p.upper[r] += effect
			}
		}
	}
	return p.upper
}

// addReachable takes the worst point, and the radius around it.
func (p *pass) addReachable(c *Reachable, coefficients []float64) {
	points := c.Points.Rows
	p.products = zeroed(p.products, max(len(p.upper)*points, p.net.Widest))
	c.packed.Mul(p.products, points, coefficients, c.Points.Cols, len(p.upper))
	for r := range p.upper {
		p.upper[r] += slices.Max(p.products[r*points : (r+1)*points])
	}
	p.add(c.radius, coefficients)
	p.meter.Charge((len(coefficients) + len(p.upper)*prepared.CostScalar) * points)
}
