package vertices

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
)

// Request asks for bounds on the harm of some known crashes over a box, alone and with a fault at each one of some sites.
type Request struct {
	Box    models.Box
	Goal   *prepared.Goal
	Known  []Site
	Sites  []Site    // in the order of their nodes
	Bounds []float64 // that the sites already have
	// Silent is of a box around this one, and of at least these sites.
	Silent Silent
	// Enough is a bound that need not be improved on.
	Enough float64
	// Alone says whether a site that is over Enough gets lines of its own.
	Alone func(Shared) bool
}

// Shared is what the lines that all sites share make of one of them.
type Shared struct {
	Bound float64
	// Added is how much the fault adds to it, and Loose how much a smaller box could take off the row that sets it.
	Added, Loose float64
}

// Result lasts until the next request.
type Result struct {
	Known  float64   // the bound with no further fault
	Sites  []float64 // the bound with each; −Inf where the fault changes nothing
	Silent Silent    // it alone lasts
	// Open holds every input at which a harm may be over Enough.
	Open models.Box
	// The rest proves nothing. Blame says what halving each input might gain, and Worst is the
	// site of the largest bound, or −1, with the input at which that is reached.
	Blame []float64
	Worst int
	Input []float64
}

// Bound reports false if it found no bounds.
func (b *Bounder) Bound(r Request) (Result, bool) {
	b.enter(r.Box)
	b.begin(r)
	t := &b.reference
	t.known, t.sites = t.known[:0], r.Sites
	for _, crash := range r.Known {
		t.known = append(t.known, strike{Site: crash})
	}
	if !b.follow(t, &b.healthy, 1, r.Silent) || !b.followHealthy() {
		return Result{}, false
	}
	b.weighTuned(t)
	known := b.harm(noSite)
	if r.Goal.Relative() && len(r.Known) == 0 {
		known = b.unmoved()
	}
	result := Result{Known: known, Sites: sized(&b.bounds, len(r.Sites)), Silent: b.silentOn(t), Worst: noSite}
	b.alone, b.shared = b.alone[:0], b.shared[:0]
	if known > r.Enough {
		b.shared = append(b.shared, noSite)
	}
	for f := range r.Sites {
		result.Sites[f] = b.boundSite(r, f, known)
	}
	b.leaveOpen(b.shared, &result)
	for _, f := range b.alone {
		b.boundAlone(r, f, &result)
	}
	for j, v := range r.Box { // where the rows are flat, any input will do
		b.blame[j] += math.SmallestNonzeroFloat32 * (1 + b.inputGains[j]) * v.Width()
	}
	result.Open, result.Blame, result.Input = b.open, b.blame, b.input
	return result, true
}

const noSite = -1

// followHealthy finds the track that a change is measured from.
func (b *Bounder) followHealthy() bool {
	t := &b.reference
	if !b.goal.Relative() {
		return true
	}
	if len(t.known) > 0 {
		first := slices.MinFunc(t.known, func(x, y strike) int { return x.Node - y.Node }).Node + 1
		t = &b.healthy
		if !b.follow(t, &b.reference, first, nil) {
			return false
		}
		b.boundDirections(t)
	}
	b.from = t
	return true
}

// boundSite bounds one site by the shared lines, and notes what is left to do for it.
func (b *Bounder) boundSite(r Request, f int, known float64) float64 {
	site := r.Sites[f]
	if b.idle(site) {
		return math.Inf(-1)
	}
	bound := min(b.harm(f), r.Bounds[f])
	if bound > r.Enough && b.net.Model == fault.Crash && site.Node >= b.net.Last()-mostChangeNodes {
		b.followChange(f)
		bound = min(b.harm(f), bound)
	}
	row := b.worstRow()
	added := b.limits[row] - b.tops[row]
	if r.Goal.Unsafe != nil { // the fault may spoil the row that refutes a clause, and leave one that never did
		added = max(added, bound-known)
	}
	switch {
	case bound <= r.Enough:
	case r.Alone(Shared{bound, added, floats.Sum(b.blameOf(row))}):
		b.alone = append(b.alone, f)
	default:
		b.shared = append(b.shared, f)
	}
	return bound
}

// mostHalvings limits the work on one site in one box.
const mostHalvings = 64

// boundAlone gives a site lines of its own, for each of the ways in which it can fail. It halves their intervals
// for as long as those are more to blame than the box, and stops at the first that stays over enough.
func (b *Bounder) boundAlone(r Request, f int, result *Result) {
	t, site := &b.single, r.Sites[f]
	first := site.Node + 1
	if b.net.OnSums() {
		first = site.Node
	}
	bound, ways, halvings := math.Inf(-1), b.waysOf(site), 0
	for len(ways) > 0 && bound <= r.Enough {
		by := ways[len(ways)-1]
		ways, t.known = ways[:len(ways)-1], append(append(t.known[:0], b.reference.known...), strike{site, by})
		if !b.follow(t, &b.reference, first, result.Silent) {
			b.open = append(b.open[:0], r.Box...)
			return
		}
		b.weighTuned(t)
		harm := b.harm(noSite)
		if harm > r.Enough && halvings < mostHalvings && b.faultIsToBlame() {
			halvings++
			ways = append(ways, models.Interval{Lo: by.Lo, Hi: by.Mid()}, models.Interval{Lo: by.Mid(), Hi: by.Hi})
		} else {
			bound = max(bound, harm)
		}
	}
	if len(ways) == 0 {
		result.Sites[f] = min(result.Sites[f], bound)
	}
	if result.Sites[f] <= r.Enough {
		return
	}
	worst := b.worst
	b.leaveOpen([]int{noSite}, result)
	if b.worst > worst {
		result.Worst = f
	}
	if len(ways) > 0 {
		b.open = append(b.open[:0], r.Box...)
	}
}

// faultIsToBlame reports whether a known fault's interval costs the worst row at least half of what any input does.
// Halving it costs less than halving the box, which every other site would pay for.
func (b *Bounder) faultIsToBlame() bool {
	blame, inputs := b.blameOf(b.worstRow()), len(b.box)
	return blame[inputs] > top(blame[:inputs])/2
}
