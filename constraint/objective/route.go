package objective

import (
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
)

// route is a [walk]'s way through a graph, from each layer to the next.
type route struct {
	asked   Faults   // by the layers that faults count, which are not the walk's
	signals []signal // of the nodes passed
	faults  []int    // the most in each of those
	ranges  []signal // of every node's fault-free values over the box; nil by row
}

// enterGraph starts the walk at what the first layer receives. Its count is then for its own layers.
func (w *walk) enterGraph() {
	g := w.graph
	w.route = &route{asked: w.Faults, signals: []signal{whole(w.sent)}, faults: make([]int, len(g.nodes))}
	w.Count = make(fault.Count, len(g.dense))
	for l, node := range g.dense {
		if own := g.nodes[node]; own.direct || own.weights > 0 && w.onWeights() {
			w.Count[l] = w.route.asked.Count.In(own.weights)
		}
	}
	if w.WholeBox {
		w.route.ranges = w.nodeRanges(w.Box)
		for _, node := range g.dense {
			w.ranges = append(w.ranges, joinSignals(g.nodes[node].From, w.route.ranges).sent)
		}
	}
	w.reach(1)
}

func (f Faults) onWeights() bool { return f.Model.OnConnections() || f.Model.OnStored() }

// nodeRanges holds the input and every node's fault-free values over a bounded box.
func (n *Network) nodeRanges(box models.Box) []signal {
	g := n.graph
	ranges := []signal{whole(intervalsOf(n.scope(), len(box), Scaling{}, func(j int) models.Interval { return box[j] }))}
	for i := 1; i < len(g.nodes)-1; i++ {
		node := &g.nodes[i]
		x := joinSignals(node.From, ranges)
		if l := slices.Index(g.dense, i); l >= 0 {
			x = whole(x.sent.through(n.Layers[l].Weight, n.Layers[l].Bias))
		} else {
			x = node.enclose(x, 0)
		}
		ranges = append(ranges, node.activated(x))
	}
	return ranges
}

// follow turns what layer l sends into what the next one receives. In a chain they are the same.
func (w *walk) follow(l int) {
	if w.route == nil {
		return
	}
	node, x := w.graph.dense[l-1], whole(w.sent)
	if t := w.perturbation; t.faults > 0 {
		x, w.route.faults[node] = x.struckAt(node, t.around(w.sent)), w.Count.In(l)
	}
	if w.graph.nodes[node].direct {
		w.route.signals = append(w.route.signals, x)
		return
	}
	w.finish(node, x)
	w.reach(l + 1)
}

// around holds what a struck signal can be, if the others are within sent.
func (t perturbation) around(sent intervals) intervals {
	reach := intervals{sent.lo.Sub(t.fall.Times(t.strength)), sent.hi}
	if t.rise.Exists() {
		reach.hi = reach.hi.Add(t.rise.Times(t.strength))
	}
	return reach
}

// exposure is that of the walk's layer l.
func (w *walk) exposure(l int, store fault.Store) exposure {
	if w.route == nil {
		return w.Faults.exposure(l, store)
	}
	if layer := w.graph.nodes[w.graph.dense[l-1]].weights; layer > 0 {
		return w.route.asked.exposure(layer, store)
	}
	return exposure{}
}

// reach passes the nodes before layer l, and takes what it receives.
func (w *walk) reach(l int) {
	g, r := w.graph, w.route
	for i := len(r.signals); i < g.dense[l-1]; i++ {
		node := &g.nodes[i]
		switch x := joinSignals(node.From, r.signals); {
		case w.WholeBox:
			w.finish(i, node.move(x))
		case x.copies == nil && x.sent.isPoint():
			w.finish(i, x)
		default:
			w.finish(i, node.enclose(x, r.struck(x)))
		}
	}
	x := joinSignals(g.nodes[g.dense[l-1]].From, r.signals)
	w.sent, w.reached, w.perturbation = x.sent, x.reach, x.perturbation(r.struck(x))
}

// finish applies node i's activation and its neurons' faults.
func (w *walk) finish(i int, x signal) {
	node, r := &w.graph.nodes[i], w.route
	untouched := x.copies == nil && x.sent.isPoint()
	switch {
	case untouched && !w.WholeBox:
		x = whole(point(w.nodes[i]))
	case untouched:
	case w.WholeBox:
		x = x.each(func(v intervals) intervals { return movement(node.Activation, v, r.ranges[i].sent) })
	default:
		x = node.activated(x)
	}
	if node.neurons > 0 && !w.onWeights() && r.asked.Count.In(node.neurons) > 0 {
		x, r.faults[i] = x.struckAt(i, w.faulty(i, x)), r.asked.Count.In(node.neurons)
	}
	r.signals = append(r.signals, x)
}

// faulty holds what node i's faulty neurons send, at the walk's strength.
func (w *walk) faulty(i int, x signal) intervals {
	from, reach := x.sent, x.reach
	if w.WholeBox {
		healthy := w.route.ranges[i].sent
		from, reach = intervals{from.lo.Add(healthy.hi), from.hi.Add(healthy.lo)}, intervals{reach.lo.Add(healthy.lo), reach.hi.Add(healthy.hi)}
	}
	if w.flipsFloats() {
		return w.flipping(reach, 1).around(x.reach)
	}
	values := w.Faults.sent(w.graph.nodes[i].Activation)
	return perturbation{1, from.hi.Neg().Plus(values.Hi), from.lo.Plus(-values.Lo), w.strength}.around(x.sent)
}

// struck is the most values of a signal that can be struck at once.
func (r *route) struck(x signal) (struck int) {
	for node, copies := range x.copies {
		struck += copies * r.faults[node]
	}
	if struck > 0 && r.asked.Count.IsTotal() {
		return min(struck, r.asked.Count[0]*slices.Max(x.copies))
	}
	return struck
}

// senders holds what the connections into layer l can carry when they do not fail.
func (w *walk) senders(l int) models.Box {
	box := w.Box
	if box == nil {
		box = models.UnlimitedBox(w.Batch.Inputs.Shape()[1])
	}
	if w.graph == nil {
		return box
	}
	return fault.Senders(w.graph.plain, box, w.graph.dense[l-1])
}
