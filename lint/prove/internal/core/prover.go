package core

import (
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/internal/enumerate"
	"ftnet/lint/prove/internal/core/internal/relax"
	"ftnet/lint/prove/internal/core/internal/vertices"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
)

// Prover bounds cases on one goroutine.
type Prover struct {
	*Problem
	meter      *prepared.Meter
	bounder    *relax.Bounder
	enumerator *enumerate.Enumerator
	integer    *enumerate.Integer // takes its place, if not nil
	vertices   *vertices.Bounder  // made on first use

	point models.Box // a row, as a box
	// The rows that the bounder and the enumerator are on.
	bounderRow, enumeratorRow int
	bounderEffort             relax.Effort
	healthy                   []float64 // the logits at enumeratorRow
}

// NewProver returns a Prover that charges its work to the meter.
func (p *Problem) NewProver(meter *prepared.Meter) *Prover {
	return &Prover{
		Problem: p, meter: meter, point: make(models.Box, p.Net.Width(0)), bounderRow: NoRow, enumeratorRow: NoRow,
		bounder: relax.New(p.Net, meter), enumerator: enumerate.New(p.Net, meter), integer: enumerate.NewInteger(p.Net, meter),
	}
}

// Forget drops what is known of the last row, so that the work of what follows does not depend on what came before.
func (p *Prover) Forget() { p.bounderRow, p.enumeratorRow = NoRow, NoRow }

// Method says which backward passes a relaxation makes. With none it is interval arithmetic.
type Method = relax.Method

// Result is the bound that each method gave.
type Result = relax.Result

// Relaxation says how to relax a case.
type Relaxation struct {
	Method
	// Enough is a bound that need not be improved on.
	Enough float64
	// HealthyLines draws lines for the healthy network too. At a row they only serve to pass its rounding backward.
	HealthyLines bool
	// Listed, if not nil, is a group of crashes at a row to list exactly, up to the node where the other groups begin.
	Listed *int
	Quiet  Quiet // for that listing
}

// Relax bounds a case by intervals and linear relaxation.
func (p *Prover) Relax(c *Case, r Relaxation) Result {
	request, effort := relax.Request{Space: c.space, Goal: c.cover.goal, Method: r.Method, Enough: r.Enough}, relax.Intervals
	if r.HealthyLines {
		effort = relax.Linear
	}
	switch region := c.region; {
	case region == nil:
		if p.bounderRow != c.row || p.bounderEffort < effort {
			p.enterPoint(p.Rows.Row(c.row), effort)
			p.bounderRow, p.bounderEffort = c.row, effort
		}
		if r.Listed != nil {
			p.reach(c, *r.Listed, r.Quiet, &request)
		}
	case region.Kept():
		p.enter(region.box, region.healthy, relax.Recall)
	default:
		p.enter(region.box, region.around, effort)
	}
	result := p.bounder.Bound(request)
	c.lower(result.Best)
	return result
}

func (p *Prover) enter(box models.Box, known relax.Healthy, effort relax.Effort) {
	p.bounder.Enter(box, known, effort)
	p.bounderRow = NoRow
}

func (p *Prover) enterPoint(input []float64, effort relax.Effort) {
	for j, x := range input {
		p.point[j] = models.Point(x)
	}
	p.enter(p.point, nil, effort)
}

// reach puts the set that a group's crashes reach in place of the nodes before the other groups.
// That spares the relaxation the nodes in which those faults do most to it.
func (p *Prover) reach(c *Case, g int, quiet Quiet, request *relax.Request) {
	group, later := c.space.Groups[g], space.Space{Groups: c.space.Without(g).Groups}
	node := later.FirstNode(p.Net.Last())
	if p.Net.Integer() || !p.Listable(c) || group.Last() >= node || node == p.Net.Last() || node < p.Tail {
		return
	}
	p.Healthy(c.row)
	points, complete := p.enumerator.Reachable(space.Space{Pinned: c.space.Pinned, Groups: []space.Group{group}}, node, quiet)
	if radius := p.enumerator.Radius(); complete && !math.IsInf(radius[0], 1) {
		later.Pinned = slices.DeleteFunc(slices.Clone(c.space.Pinned), func(f space.Pinned) bool { return f.Node <= node })
		request.Space, request.Reachable = later, &relax.Reachable{Node: node, Points: points, Radius: radius}
	}
}

// Keep bounds the healthy network over a region, for all cases that have it. No other goroutine may use it meanwhile.
func (p *Prover) Keep(r *Region) {
	p.enter(r.box, r.around, relax.Linear)
	r.healthy = p.bounder.Healthy()
}

// AtCentre is what relaxing the case would give if its box were only its centre. It proves nothing of the case.
func (p *Prover) AtCentre(c *Case, enough float64) float64 {
	p.enterPoint(c.region.box.Centre(), relax.Linear)
	return p.bounder.Bound(relax.Request{Space: c.space, Goal: c.cover.goal, Method: Method{Alone: true}, Enough: enough}).Best
}

// Ranges is what the last relaxation found, for choosing where to divide its case.
type Ranges interface {
	// Sums holds a pre-activation of node l in both networks, whichever faults occur.
	Sums(l, i int) models.Interval
	// Change is the most that one fault of a value of node l, or into it, changes it.
	Change(l, i int) float64
	// Sent holds value i of node l in the faulty network, whichever faults occur.
	Sent(l, i int) models.Interval
	// Perturbations gives the most that each faulty connection into node l moves its sum.
	Perturbations(l int) func(i, from int) float64
}

// Ranges lasts until the next relaxation.
func (p *Prover) Ranges() Ranges { return p.bounder }
