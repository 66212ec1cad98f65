// Package enumerate evaluates every set of neuron crashes in a space, at one input.
//
// Sets that agree up to a layer share their work up to there, a crash is one column subtracted
// from the next layer's sums, and states go through each layer in batches.
package enumerate

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/kernel"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
	"ftnet/models/fault"
)

const batchStates = 48

// site is a neuron that may crash.
type site struct{ layer, neuron, group int32 }

// Crashes is the free faults of a set.
type Crashes []site

// AppendTo adds the crashes to a set.
func (c Crashes) AppendTo(set fault.Set) fault.Set {
	for _, s := range c {
		set = append(set, fault.Fault{Layer: int(s.layer), Neuron: int(s.neuron)})
	}
	return set
}

// level is the states that wait at one layer.
type level struct {
	sums, next []float64 // the states' pre-activations here, and in the next layer
	paths      []Crashes // what led to each state
	waiting    int

	sites   []site
	path    Crashes   // of the state whose crashes here are being chosen
	left    []int     // what each group still allows it
	partial []float64 // the next layer's sums after each crash chosen here so far

	negligible float64      // a crash of a neuron whose output is no larger is left out
	skipped    []float64    // the largest output of each neuron whose crash was left out
	seen       kernel.Sided // the extent of every state's pre-activations

	tracking
}

// Enumerator walks spaces on one goroutine. Call [Enumerator.Enter] first.
type Enumerator struct {
	net     *prepared.Network
	meter   *prepared.Meter
	levels  []level     // entry l is for layer l
	sums    [][]float64 // the healthy pre-activations, by layer
	outputs [][]float64 // the healthy outputs, by layer; entry 0 is the input

	run      Run
	free     int
	cutShort bool
}

// New returns an Enumerator that charges its work to the meter.
func New(net *prepared.Network, meter *prepared.Meter) *Enumerator {
	last := net.Last()
	e := &Enumerator{
		net: net, meter: meter, levels: make([]level, last+1),
		sums: make([][]float64, last+1), outputs: make([][]float64, last+1),
	}
	for l := 1; l <= last; l++ {
		n := net.Width(l)
		e.sums[l], e.outputs[l] = make([]float64, n), make([]float64, n)
		e.levels[l] = level{
			sums: make([]float64, batchStates*n), paths: make([]Crashes, batchStates),
			seen: kernel.NewSided(n), skipped: make([]float64, n),
		}
		if l < last {
			e.levels[l].next = make([]float64, batchStates*net.Width(l+1))
		}
	}
	return e
}

// Enter evaluates the healthy network at an input, and returns its outputs.
func (e *Enumerator) Enter(input []float64) []float64 {
	e.outputs[0] = input
	for l := 1; l <= e.net.Last(); l++ {
		e.net.Forward(l).PreActivate(e.sums[l], e.outputs[l-1], 1)
		kernel.Activate(e.net.Layer(l).Activation, e.outputs[l], e.sums[l])
	}
	e.meter.Charge(prepared.CostCall + e.net.MultiplyAdds()*prepared.CostStreamed)
	return e.outputs[e.net.Last()]
}

// Run is one enumeration.
type Run struct {
	Space space.Space
	// Layer is where states are visited. Every free fault lies before it.
	Layer int
	// Slack lets the crash of a nearly silent neuron be left out, if it cannot move an output
	// further than this. The radius covers what is left out.
	Slack float64
	// Tracked gives each set its own radius. With no Slack, it leaves out only crashes that change nothing in the target.
	Tracked bool
	// Visit gets the layer's outputs under each set and, if Tracked, their radius, which holds
	// unless [Enumerator.Radius] is infinite. It must keep no argument.
	Visit func(outputs, radius []float64, crashes Crashes)
}

// Walk visits every set, and reports whether it got to the end before the meter halted it.
func (e *Enumerator) Walk(run Run) bool {
	e.begin(run)
	first := run.Space.FirstLayer(run.Layer)
	var off []float64
	if run.Tracked {
		first, off = 1, make([]float64, e.net.Width(1))
		e.trackInput(off)
	}
	e.enqueue(first, nil, e.sums[first], off)
	for l := first; l <= run.Layer; l++ {
		e.flush(l)
	}
	return !e.cutShort
}

func (e *Enumerator) begin(run Run) {
	e.run, e.free, e.cutShort = run, run.Space.Free(), false
	for l := 1; l < len(e.levels); l++ {
		lv := &e.levels[l]
		lv.sites, lv.waiting, lv.negligible = lv.sites[:0], 0, e.negligible(l, run.Slack)
		copy(lv.seen.Lo, e.sums[l])
		copy(lv.seen.Hi, e.sums[l])
		clear(lv.skipped)
		if run.Tracked {
			lv.allocate(len(lv.skipped), len(lv.next)/batchStates)
		}
	}
	for g, group := range run.Space.Groups {
		for _, span := range group.Spans {
			lv := &e.levels[span.Layer]
			for i := span.From; i < span.To; i++ {
				lv.sites = append(lv.sites, site{int32(span.Layer), int32(i), int32(g)})
			}
		}
	}
	e.meter.Charge(prepared.CostCall + e.net.Neurons()*prepared.CostScalar)
}

// nearlySilent keeps the crashes left out few, since the radius adds them all up.
const nearlySilent = 1e-4

func (e *Enumerator) negligible(l int, slack float64) float64 {
	if slack > 0 && e.net.Reach()[l] > 0 {
		return min(slack/e.net.Reach()[l], nearlySilent)
	}
	return 0
}

// enqueue lets the state that the path leads to wait at layer l.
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

// flush takes the states that wait at layer l on to the next, with every choice of crashes here.
func (e *Enumerator) flush(l int) {
	lv, n := &e.levels[l], e.net.Width(l)
	states := lv.waiting
	if lv.waiting = 0; states == 0 {
		return
	}
	if e.cutShort = e.cutShort || e.meter.Halted(); e.cutShort {
		return
	}
	outputs := lv.sums[:states*n]
	lv.seen.Stretch(outputs)
	if e.run.Tracked {
		e.trackActivation(l, outputs)
	}
	kernel.Activate(e.net.Layer(l).Activation, outputs, outputs)
	for _, p := range e.run.Space.Pinned {
		for s := 0; s < states && p.Layer == l; s++ {
			outputs[s*n+p.Neuron] = 0
		}
	}
	e.meter.Charge(prepared.CostCall + states*(n*prepared.CostActivation+prepared.CostInterval))
	if l == e.run.Layer {
		for s := range states {
			e.run.Visit(outputs[s*n:(s+1)*n], e.tracked(lv.radius, s, n), lv.paths[s])
		}
		return
	}
	width := e.net.Width(l + 1)
	e.net.Forward(l+1).PreActivate(lv.next, outputs, states)
	e.meter.Charge(max(states, prepared.CostStreamed) * n * width)
	if e.run.Tracked {
		e.trackSums(l, outputs, states)
	}
	for s := range states {
		lv.path, lv.left = append(lv.path[:0], lv.paths[s]...), lv.left[:0]
		for _, group := range e.run.Space.Groups {
			lv.left = append(lv.left, group.Count)
		}
		for _, crash := range lv.path {
			lv.left[crash.group]--
		}
		lv.ownRadius, lv.ownOff = e.tracked(lv.radius, s, n), e.tracked(lv.nextOff, s, width)
		e.choose(l, lv.sites, outputs[s*n:(s+1)*n], lv.next[s*width:(s+1)*width], 0)
	}
}

// choose passes a state on as it is, and with each further crash among the sites.
func (e *Enumerator) choose(l int, sites []site, outputs, sums []float64, chosen int) {
	lv := &e.levels[l]
	e.enqueue(l+1, lv.path, sums, lv.ownOff)
	if len(sites) == 0 || len(lv.path) == e.free {
		return
	}
	if need := (chosen + 1) * len(sums); len(lv.partial) < need {
		lv.partial = make([]float64, 2*need) // callers keep their slices of the old memory
	}
	partial, columns := lv.partial[chosen*len(sums):][:len(sums)], e.net.Columns(l+1)
	for i, s := range sites {
		output := outputs[s.neuron]
		switch {
		case e.cutShort:
			return
		case lv.left[s.group] == 0:
		case math.Abs(output) <= lv.negligible && (lv.ownRadius == nil || e.run.Slack > 0 || lv.ownRadius[s.neuron] == 0):
			lv.skipped[s.neuron] = max(lv.skipped[s.neuron], math.Abs(output))
		default:
			floats.AddScaledTo(partial, sums, -output, columns.Row(int(s.neuron)))
			lv.path = append(lv.path, s)
			lv.left[s.group]--
			e.choose(l, sites[i+1:], outputs, partial, chosen+1)
			lv.left[s.group]++
			lv.path = lv.path[:len(lv.path)-1]
		}
	}
	e.meter.Charge(len(sites) * prepared.CostScalar)
}

// Cloud lists the outputs of a layer under every set of a space whose free faults come before it.
func (e *Enumerator) Cloud(s space.Space, layer int, slack float64) (points models.Matrix, complete bool) {
	points.Cols = e.net.Width(layer)
	complete = e.Walk(Run{Space: s, Layer: layer, Slack: slack, Visit: func(outputs, _ []float64, _ Crashes) {
		points.Rows, points.Values = points.Rows+1, append(points.Values, outputs...)
	}})
	return points, complete
}
