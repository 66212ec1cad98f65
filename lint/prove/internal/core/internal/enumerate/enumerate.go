// Package enumerate evaluates every set of neuron crashes in a space, at one input.
//
// Sets that agree up to a node share their work up to there. A network ends in its tail, a chain of
// dense layers, where a crash is one column subtracted from the next node's sums and states go
// through each node in batches. Before that lies the front, where only changes are carried forward.
package enumerate

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/kernel"
)

const batchStates = 48

// level is the states that wait at one node.
type level struct {
	sums, next []float64 // the states' pre-activations here, and in the next node
	paths      []Crashes // what led to each state
	waiting    int

	sites   []site
	plane   int       // values in one site
	path    Crashes   // of the state whose crashes here are being chosen
	left    []int     // what each group still allows it
	partial []float64 // the next node's sums after each crash chosen here so far
	final   []site    // the crashes that can end its set

	negligible float64          // a crash of a neuron whose output is no larger is left out
	skipped    []float64        // the largest output of each neuron whose crash was left out
	seen       kernel.Intervals // the extent of every state's pre-activations
	hullOff    []float64        // see radiusUpTo

	tracking
}

// Enumerator walks spaces on one goroutine. Call [Enumerator.Enter] first.
type Enumerator struct {
	net     *prepared.Network
	meter   *prepared.Meter
	levels  []level     // entry l is for node l
	sums    [][]float64 // the healthy pre-activations, by node
	outputs [][]float64 // the healthy outputs, by node; entry 0 is the input

	tail int
	front

	stripsFrom     int
	rough, precise finisher
	finisher       finisher // the run's, or nil
	ellipsoid      ellipsoid

	run      Run
	free     int
	cutShort bool
}

// New returns an Enumerator that charges its work to the meter.
func New(net *prepared.Network, meter *prepared.Meter) *Enumerator {
	last := net.Last()
	e := &Enumerator{
		net: net, meter: meter, levels: make([]level, last+1), tail: Tail(net), stripsFrom: StripsFrom(net),
		ellipsoid: ellipsoid{net: net, meter: meter},
		sums:      make([][]float64, last+1), outputs: make([][]float64, last+1),
	}
	e.front = newFront(net, e.tail)
	for l := 1; l <= last; l++ {
		n := net.Width(l)
		e.sums[l], e.outputs[l] = make([]float64, n), make([]float64, n)
		lv := &e.levels[l]
		lv.seen, lv.skipped = kernel.NewIntervals(n), make([]float64, n)
		if l >= e.tail {
			lv.sums, lv.paths = make([]float64, batchStates*n), make([]Crashes, batchStates)
		}
		if l >= e.tail && l < last {
			lv.next = make([]float64, batchStates*net.Width(l+1))
		}
	}
	return e
}

// Tail is the first node of the network's tail. Nothing after it reads an earlier node.
func Tail(net *prepared.Network) int {
	weighs := func(l int) bool { return net.Node(l).Op.Role() == models.Weighs }
	tail := net.Last()
	for tail > 1 && net.Follows(tail) && (net.At(tail).Dense != nil || net.At(tail).Linear != nil && !weighs(tail) && net.At(tail-1).Sites == 0) {
		tail--
	}
	for tail < net.Last() && !weighs(tail) && net.At(tail).Sites == 0 {
		tail++
	}
	return tail
}

// Enter evaluates the healthy network at an input, and returns its logits.
func (e *Enumerator) Enter(input []float64) []float64 {
	e.outputs[0] = input
	for l := 1; l <= e.net.Last(); l++ {
		e.net.Kernel(l)(e.sums[l], e.received(l), 1)
		kernel.Activate(e.net.Node(l).Activation, e.outputs[l], e.sums[l])
	}
	e.meter.Charge(prepared.CostCall + e.net.MultiplyAdds*prepared.CostStreamed)
	return e.outputs[e.net.Last()]
}

// Values is node l's healthy values at the input that was entered.
func (e *Enumerator) Values(l int) []float64 { return e.outputs[l] }

// Run is one enumeration.
type Run struct {
	Space space.Space
	// Node, in the tail, is where states are visited. Every free fault lies before it.
	Node int
	// Quiet, if not nil, has for each node the size of output up to which a crash is left out. The
	// radius covers what is left out.
	Quiet []float64
	// Tracked gives each set its own radius. With no Quiet, it leaves out only crashes that change nothing in the target.
	Tracked bool
	// Rough lets strips be in float32. The radius covers that.
	Rough bool
	// Alone says that the radius need not hold for the healthy network, unless that is among the sets.
	Alone bool
	// Visit gets the node's outputs under each set and, if Tracked, their radius, which holds
	// unless [Enumerator.Radius] is infinite. It must keep no argument.
	Visit func(outputs, radius []float64, crashes Crashes)
}

// Walk visits every set, and reports whether it got to the end before the meter halted it.
func (e *Enumerator) Walk(run Run) bool {
	e.begin(run)
	first, off := run.Space.FirstNode(run.Node), []float64(nil)
	inFront := first < e.tail
	if run.Tracked {
		// Up to the tail, all sets share one radius, for which they must all have been seen.
		if inFront {
			e.walkFront(func(Crashes) {})
		}
		e.radiusUpTo(e.tail, false)
		off = e.levels[e.tail].hullOff
	}
	if inFront || run.Tracked {
		first = e.tail
	}
	for l := max(first, e.tail) + 1; l <= run.Node && run.Alone; l++ {
		for i := range e.levels[l].seen.Lo {
			e.levels[l].seen.Lo[i], e.levels[l].seen.Hi[i] = math.Inf(1), math.Inf(-1)
		}
	}
	enter := func(path Crashes) { e.enqueue(first, path, e.sums[first], off) }
	if inFront {
		e.walkFront(enter)
	} else {
		enter(nil)
	}
	for l := first; l <= run.Node; l++ {
		e.flush(l)
	}
	if e.finisher != nil {
		e.finisher.collect()
	}
	return !e.cutShort
}

// Stop lets a visitor end the walk soon, which leaves it incomplete.
func (e *Enumerator) Stop() { e.cutShort = true }

func (e *Enumerator) halted() bool {
	e.cutShort = e.cutShort || e.meter.Halted()
	return e.cutShort
}

func (e *Enumerator) begin(run Run) {
	e.run, e.free, e.cutShort, e.finisher = run, run.Space.Free(), false, e.finisherFor(run)
	for l := 1; l < len(e.levels); l++ {
		lv := &e.levels[l]
		lv.sites, lv.waiting, lv.negligible = lv.sites[:0], 0, 0
		if run.Quiet != nil {
			lv.negligible = run.Quiet[l]
		}
		copy(lv.seen.Lo, e.sums[l])
		copy(lv.seen.Hi, e.sums[l])
		clear(lv.skipped)
		lv.hullOff, lv.plane = nil, e.net.NeuronsPerSite(l)
		if run.Tracked && l >= e.tail {
			lv.allocate(len(lv.skipped), len(lv.next)/batchStates)
		}
	}
	for g, group := range run.Space.Groups {
		for _, span := range group.Spans {
			lv := &e.levels[span.Node]
			for i := span.From; i < span.To; i++ {
				lv.sites = append(lv.sites, site{int32(span.Node), int32(i), int32(g)})
			}
		}
	}
	e.meter.Charge(prepared.CostCall + e.net.Values*prepared.CostScalar)
}

// enqueue lets the state that the path leads to wait at node l.
func (e *Enumerator) enqueue(l int, path Crashes, sums, off []float64) {
	lv, n := &e.levels[l], e.net.Width(l)
	if lv.waiting == batchStates {
		e.flush(l)
	}
	lv.paths[lv.waiting] = append(lv.paths[lv.waiting][:0], path...)
	copy(lv.sums[lv.waiting*n:], sums)
	if off != nil {
		copy(lv.off[lv.waiting*n:], off)
	}
	lv.waiting++
}

// flush takes the states that wait at node l on to the next, with every choice of crashes here.
func (e *Enumerator) flush(l int) {
	lv, n := &e.levels[l], e.net.Width(l)
	states := lv.waiting
	lv.waiting = 0
	if states == 0 || e.halted() {
		return
	}
	outputs := lv.sums[:states*n]
	lv.seen.Stretch(outputs)
	if e.run.Tracked {
		e.trackActivation(l, outputs)
	}
	kernel.Activate(e.net.Node(l).Activation, outputs, outputs)
	for _, p := range e.run.Space.Pinned {
		for s := 0; s < states && p.Node == l; s++ {
			clear(outputs[s*n+p.Neuron*lv.plane:][:lv.plane])
		}
	}
	e.meter.Charge(prepared.CostCall + states*(n*prepared.CostActivation+prepared.CostInterval))
	if l == e.run.Node {
		for s := range states {
			e.run.Visit(outputs[s*n:(s+1)*n], e.tracked(lv.radius, s, n), lv.paths[s])
		}
		return
	}
	width := e.net.Width(l + 1)
	e.net.Kernel(l+1)(lv.next, outputs, states)
	e.meter.Charge(max(states, prepared.CostStreamed) * e.net.At(l+1).MultiplyAdds)
	if e.run.Tracked {
		e.trackSums(l, outputs, states)
	}
	for s := range states {
		lv.path, lv.left = append(lv.path[:0], lv.paths[s]...), e.counts(lv.left, lv.paths[s])
		lv.ownRadius, lv.ownOff = e.tracked(lv.radius, s, n), e.tracked(lv.nextOff, s, width)
		e.choose(l, lv.sites, outputs[s*n:(s+1)*n], lv.next[s*width:(s+1)*width], 0)
	}
}

// counts is what each group still allows after the path, in the memory of room.
func (e *Enumerator) counts(room []int, path Crashes) []int {
	left := room[:0]
	for _, group := range e.run.Space.Groups {
		left = append(left, group.Count)
	}
	for _, crash := range path {
		left[crash.group]--
	}
	return left
}

// leftOut reports whether a site is too quiet for its crash to be tried, and notes what that leaves
// for the radius to cover. A tracked walk with no Quiet leaves out only values that are surely 0.
func (e *Enumerator) leftOut(s site, outputs []float64, surely func(j int) bool) bool {
	lv := &e.levels[s.node]
	from, to := int(s.index)*lv.plane, int(s.index+1)*lv.plane
	for j := from; j < to; j++ {
		if !(math.Abs(outputs[j]) <= lv.negligible) || e.run.Tracked && e.run.Quiet == nil && !surely(j) {
			return false
		}
	}
	for j := from; j < to; j++ {
		lv.skipped[j] = max(lv.skipped[j], math.Abs(outputs[j]))
	}
	return true
}

// choose passes a state on as it is, and with each further crash among the sites.
func (e *Enumerator) choose(l int, sites []site, outputs, sums []float64, chosen int) {
	lv := &e.levels[l]
	e.enqueue(l+1, lv.path, sums, lv.ownOff)
	if len(sites) == 0 || len(lv.path) == e.free {
		return
	}
	if e.finisher != nil && len(lv.path)+1 == e.free && l+1 >= e.stripsFrom && lv.plane == 1 {
		e.finisher.finish(l, e.finalCrashes(l, sites, outputs), outputs, sums)
		return
	}
	if need := (chosen + 1) * len(sums); len(lv.partial) < need {
		lv.partial = make([]float64, 2*need) // callers keep their slices of the old memory
	}
	partial, plane := lv.partial[chosen*len(sums):][:len(sums)], e.net.NeuronsPerSite(l)
	columns, surely := e.net.At(l+1).Columns(), func(j int) bool { return lv.ownRadius == nil || lv.ownRadius[j] == 0 }
	for i, s := range sites {
		if e.cutShort {
			return
		}
		if lv.left[s.group] == 0 || e.leftOut(s, outputs, surely) {
			continue
		}
		from := sums
		for j := int(s.index) * plane; j < int(s.index+1)*plane; j++ {
			from = floats.AddScaledTo(partial, from, -outputs[j], columns.Row(j))
		}
		lv.path = append(lv.path, s)
		lv.left[s.group]--
		e.choose(l, sites[i+1:], outputs, partial, chosen+1)
		lv.left[s.group]++
		lv.path = lv.path[:len(lv.path)-1]
		e.meter.Charge((plane - 1) * len(sums) * prepared.CostStreamed)
	}
	e.meter.Charge(len(sites) * prepared.CostScalar)
}

// Reachable lists the outputs of a node under every set of a space whose free faults come before it.
func (e *Enumerator) Reachable(s space.Space, node int, quiet []float64) (points models.Matrix, complete bool) {
	points.Cols = e.net.Width(node)
	complete = e.Walk(Run{Space: s, Node: node, Quiet: quiet, Visit: func(outputs, _ []float64, _ Crashes) {
		points.Rows, points.Values = points.Rows+1, append(points.Values, outputs...)
	}})
	return points, complete
}
