package enumerate

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/op"
)

// The front is the nodes before the tail. A crash there changes few values, so its changes alone
// are carried forward, in the healthy network's own memory, and undone afterwards.

// change is how far a value of some node has just moved.
type change struct {
	at int
	by float64
}

// former is a value as it was before a crash.
type former struct {
	node, at    int32
	sum, output float64
	crashed     bool
}

type front struct {
	crashed [][]bool
	changes [][]change // by node, during one crash
	single  []func(i int, received []float64) float64
	undo    []former

	touched       []int
	marked        []bool
	spare, joined []float64
	terms         []models.Term
}

func newFront(net *prepared.Network, tail int) front {
	f := front{changes: make([][]change, tail+1), single: make([]func(int, []float64) float64, tail+1), crashed: make([][]bool, tail+1)}
	for l := 1; l <= tail && tail > 1; l++ {
		f.crashed[l], f.single[l] = make([]bool, net.Width(l)), op.Single(net.Node(l).Op)
	}
	if tail > 1 {
		f.marked, f.spare = make([]bool, net.Widest), make([]float64, net.Widest)
	}
	return f
}

// walkFront visits every choice of crashes in the front, with the tail's first sums as they then are.
func (e *Enumerator) walkFront(visit func(path Crashes)) {
	for _, p := range e.run.Space.Pinned {
		if p.Node < e.tail {
			e.crash(p.Node, p.Neuron)
		}
	}
	var sites []site
	for l := 1; l < e.tail; l++ {
		sites = append(sites, e.levels[l].sites...)
	}
	e.chooseInFront(sites, nil, e.counts(nil, nil), visit)
	e.restore(0)
}

func (e *Enumerator) chooseInFront(sites []site, path Crashes, left []int, visit func(Crashes)) {
	visit(path)
	if len(path) == e.free {
		return
	}
	for i, s := range sites {
		if e.halted() {
			return
		}
		l := int(s.node)
		if left[s.group] == 0 || e.leftOut(s, e.outputs[l], func(j int) bool { return e.surelySilent(l, j) }) {
			continue
		}
		before := len(e.undo)
		e.crash(l, int(s.index))
		left[s.group]--
		e.chooseInFront(sites[i+1:], append(path, s), left, visit)
		left[s.group]++
		e.restore(before)
	}
	e.meter.Charge(len(sites) * prepared.CostScalar)
}

// surelySilent reports whether the target, too, gives 0 for value j of node l.
func (e *Enumerator) surelySilent(l, j int) bool {
	off := e.levels[l].hullOff
	return off == nil || bound.Image(e.net.Node(l).Activation, models.Point(e.sums[l][j]).Widen(off[j])) == models.Interval{}
}

func (e *Enumerator) remember(l, j int) {
	e.undo = append(e.undo, former{int32(l), int32(j), e.sums[l][j], e.outputs[l][j], e.crashed[l][j]})
}

func (e *Enumerator) restore(length int) {
	for _, f := range slices.Backward(e.undo[length:]) {
		e.sums[f.node][f.at], e.outputs[f.node][f.at], e.crashed[f.node][f.at] = f.sum, f.output, f.crashed
	}
	e.undo = e.undo[:length]
}

// crash silences a site of node l, and carries that as far as the tail's first sums.
func (e *Enumerator) crash(l, index int) {
	for k := range e.changes {
		e.changes[k] = e.changes[k][:0]
	}
	plane := e.net.NeuronsPerSite(l)
	for j := index * plane; j < (index+1)*plane; j++ {
		e.remember(l, j)
		e.crashed[l][j] = true
		e.output(l, j, 0)
	}
	for k := l + 1; k <= e.tail; k++ {
		e.update(k)
	}
	e.meter.Charge(prepared.CostCall / 4)
}

func (e *Enumerator) output(l, j int, value float64) {
	if before := e.outputs[l][j]; value != before {
		e.changes[l], e.outputs[l][j] = append(e.changes[l], change{j, value - before}), value
	}
}

// eachChange visits the changes in node l's input.
func (e *Enumerator) eachChange(l int, visit func(at int, by float64)) {
	start := 0
	for _, from := range e.net.Node(l).From {
		for _, c := range e.changes[from] {
			visit(start+c.at, c.by)
		}
		start += e.net.Width(from)
	}
}

// update brings node l up to date with its sources, by the cheapest of three ways.
func (e *Enumerator) update(l int) {
	facts, changed := e.net.At(l), 0
	for _, from := range e.net.Node(l).From {
		changed += len(e.changes[from])
	}
	sums := e.spare[:facts.Width]
	switch {
	case changed == 0:
		return
	case facts.Dense != nil && 2*changed < facts.In:
		copy(sums, e.sums[l])
		columns := facts.Columns()
		e.eachChange(l, func(at int, by float64) { floats.AddScaled(sums, by, columns.Row(at)) })
		e.meter.Charge(changed * facts.Width * prepared.CostStreamed)
	case fewChanges*changed < facts.In && (facts.Linear != nil || e.single[l] != nil):
		e.updateFew(l)
		return
	default:
		e.net.Kernel(l)(sums, e.received(l), 1)
		e.meter.Charge(facts.MultiplyAdds * prepared.CostStreamed)
	}
	for i, sum := range sums {
		e.settle(l, i, sum)
	}
	e.meter.Charge(facts.Width * prepared.CostSettled)
}

const fewChanges = 8 // inputs for each one that changed, from which a plain loop beats the kernel

func (e *Enumerator) received(l int) []float64 {
	received := models.Received(e.net.Node(l), e.outputs, e.joined)
	if len(e.net.Node(l).From) > 1 {
		e.joined = received
	}
	return received
}

// updateFew visits only the outputs that read a changed input.
func (e *Enumerator) updateFew(l int) {
	column, terms := e.net.At(l).Column(), 0
	e.touched = e.touched[:0]
	e.eachChange(l, func(at int, by float64) {
		e.terms = column(e.terms[:0], at)
		terms += len(e.terms)
		for _, t := range e.terms {
			if !e.marked[t.At] {
				e.marked[t.At], e.spare[t.At], e.touched = true, e.sums[l][t.At], append(e.touched, t.At)
			}
			e.spare[t.At] += t.Weight * by
		}
	})
	if single := e.single[l]; single != nil {
		received := e.received(l)
		for _, i := range e.touched {
			e.spare[i] = single(i, received)
		}
	}
	for _, i := range e.touched {
		e.marked[i] = false
		e.settle(l, i, e.spare[i])
	}
	e.meter.Charge(terms*4*prepared.CostScalar + len(e.touched)*prepared.CostSettled)
}

// settle gives value i of node l a new pre-activation.
func (e *Enumerator) settle(l, i int, sum float64) {
	if sum == e.sums[l][i] {
		return
	}
	e.remember(l, i)
	e.sums[l][i] = sum
	if seen := e.levels[l].seen; sum < seen.Lo[i] {
		seen.Lo[i] = sum
	} else if sum > seen.Hi[i] {
		seen.Hi[i] = sum
	}
	if l < e.tail && !e.crashed[l][i] {
		e.output(l, i, e.net.Node(l).Activation.Eval(sum))
	}
}
