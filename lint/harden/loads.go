package harden

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/parallel"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
	"ftnet/models/kernel"
	"ftnet/models/property"
)

// sample is some inputs, on which it measures what one fault in one copy of a neuron does. The
// measures only guide the choice of neurons: nothing is claimed from them.
type sample struct {
	*prove.Question
	trials
	logits   models.Matrix // with no fault
	layers   []layer
	labels   []int              // nil where the error is the goal
	unsafe   []*property.Unsafe // of each input, with a property: nil where only its error counts
	returned models.Matrix      // the logits, after the head
	// Entry l−1 is for layer l: the faults that its copies soften, those of them that are in
	// connections to an output, and what the connections into it are sent, in range and on each input.
	mayFail, outgoing []int
	senders           [][]models.Interval
	sent              []models.Matrix
	tensors           []*fault.Tensor // where stored values fail
	// cases counts the measures of each input: one for each way that an output can move, where
	// several faults must agree on the way to add up, and else one for the worst way.
	cases int
}

const mostCases = 16

func newSample(q *prove.Question, inputs models.Matrix, labels []int) *sample {
	net := q.Network
	s := &sample{Question: q, logits: models.NewMatrix(inputs.Rows, net.Outputs()), layers: layersUnder(net, q.Model), labels: labels, cases: 1}
	s.trials = newTrials(net, inputs, s.logits)
	if labels == nil && q.Property == nil && q.Count.Total() > 1 && 2*net.Outputs() <= mostCases {
		s.cases = 2 * net.Outputs()
	}
	s.returned = net.Head.Returned(s.logits)
	s.mayFail, s.outgoing = softened(q)
	s.senders, s.sent = make([][]models.Interval, len(s.layers)), make([]models.Matrix, len(s.layers))
	if q.Model.OnStored() {
		s.tensors = fault.NewAtlas(net).Tensors()
	}
	for l, layer := range s.layers {
		if _, connected := net.Node(layer.Node).Op.(models.Connected); connected && q.Model.OnConnections() {
			s.senders[l], s.sent[l] = fault.Senders(net, q.Box, layer.Node), received(net, layer.Node, inputs)
		} else if q.Model.OnStored() && layer.Weights != 0 && !s.saturates(l+1) {
			s.sent[l] = received(net, layer.Weights, inputs)
		}
	}
	return s
}

// received has what a node's operator takes, for each input.
func received(net *models.Network, node int, inputs models.Matrix) models.Matrix {
	width, _ := net.Node(node).Op.Size()
	sent := models.NewMatrix(inputs.Rows, width)
	batch.Each(net, node-1, inputs, nil, func(_, first int, tile *batch.Tile[float64]) {
		copy(sent.Values[first*width:], tile.Received(node))
	})
	return sent
}

// softened counts, for each layer, the faults that splitting its neurons would soften. Outputs
// cannot be split, so a faulty connection to one is softened by splitting its sender.
func softened(q *prove.Question) (faults, outgoing []int) {
	net := q.Network
	layers, toOutputs := net.Layers(), make([]int, len(net.Nodes)+1)
	sites := q.Sites(net)
	for l, layer := range layers {
		if layer.Output && q.Model.Target() != fault.OnNeuron && sites[l] > 0 {
			toOutputs[layer.Weights] = q.Count.In(l + 1)
		}
	}
	sends := make([]int, len(toOutputs))
	for i := len(net.Nodes); i > 0; i-- {
		if net.Node(i).Op.Role() != models.Weighs {
			toOutputs[i] = sends[i]
		}
		for _, from := range net.Node(i).From {
			sends[from] = max(sends[from], toOutputs[i])
		}
	}
	for l, layer := range layers[:net.Depth()] {
		own := q.Count.In(l + 1)
		if sites[l] == 0 {
			own = 0
		}
		faults, outgoing = append(faults, min(own+sends[layer.Node], q.Count.Total())), append(outgoing, sends[layer.Node])
	}
	return faults, outgoing
}

func (s *sample) rows() int { return s.returned.Rows }

// swings sets how far down and up one fault in one of so many copies can move neuron i of layer l,
// in each row of a tile.
func (s *sample) swings(down, up *lanes, l, i, tile, copies int) {
	at := s.layers[l-1].Node
	node, values := s.Network.Node(at), s.values(tile, at, i)
	// A faulty connection from a neuron is much like a fault of the neuron. One into it is taken
	// as such too, if other operators stand between its sum and its value.
	entered := s.senders[l-1] != nil
	carried := s.Sent(node)
	first, count := rowsOf(tile, s.rows())
	*down, *up = lanes{}, lanes{}
	for lane, y := range values[:count] {
		reached := models.Point(y)
		if s.Model == fault.BitFlip {
			reached = node.Held().Reach(y, s.Bits.Of(node.Held().Format), 1)
		} else if !entered || s.outgoing[l-1] > 0 {
			reached = reached.Hull(carried)
		}
		if entered && s.Count.In(l) > 0 {
			reached = reached.Hull(node.Activation.Image(s.faultySums(l, i, first+lane)))
		}
		down[lane], up[lane] = swing(y, reached, copies)
	}
}

// swing is how far the mean of a value's copies falls and rises, when one of them is anywhere in reached.
func swing(y float64, reached models.Interval, copies int) (down, up float64) {
	const wildest = 1e6 // for an unlimited value that a later layer tames
	return max(reached.Lo-y, -wildest) / float64(copies), min(reached.Hi-y, wildest) / float64(copies)
}

// faultySums holds the sum of neuron i of layer l when any one connection into it fails.
func (s *sample) faultySums(l, i, row int) models.Interval {
	connected, sent := s.Network.Node(s.layers[l-1].Node).Op.(models.Connected), s.sent[l-1].Row(row)
	z := connected.Sum(i, sent)
	sums := models.Point(z)
	for j, value := range sent {
		term, rest := connected.TermRange(i, j, s.Values(s.senders[l-1][j])), z-connected.Term(i, j, value)
		sums = sums.Hull(models.Interval{Lo: rest + term.Lo, Hi: rest + term.Hi})
	}
	return sums
}

// Where single neurons of a channel fail, a tile tries at most so many of them.
const sitesPerChannel = 48

// sites picks the neurons of a channel that swing most in some row of a tile.
func sites(down, up []lanes) []int {
	peaks, order := make([]float64, len(down)), []int(unchanged(len(down)))
	for j := range peaks {
		for lane := range down[j] {
			peaks[j] = max(peaks[j], math.Abs(up[j][lane]-down[j][lane]))
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(peaks[b], peaks[a]) })
	return order[:min(len(order), sitesPerChannel)]
}

// loads measures a neuron or a channel that has so many copies, for each input and case. For a
// classifier a load is the share of a margin that the fault uses up, and otherwise the share of an
// output's budget or of the way to the unsafe set, or with neither the change itself.
func (s *sample) loads(worker int, n Neuron, copies int) []float32 {
	layer, trial, loads := &s.layers[n.Layer-1], s.newTrial(worker), make([]float32, s.rows()*s.cases)
	struck := s.NeuronsPerSite(s.Network.Node(layer.Node))
	note := func(row int, logits []float64) { s.note(loads[row*s.cases:][:s.cases], row, logits) }
	down, up := make([]lanes, layer.plane), make([]lanes, layer.plane)
	swings := func(down, up []lanes, tile, copies int) {
		for j := range down {
			s.swings(&down[j], &up[j], n.Layer, n.Neuron*layer.plane+j, tile, copies)
		}
	}
	if s.Model.OnStored() { // a filter's fault strikes all its channel
		swings, struck = s.newStoredUnit(n).swings, layer.plane
	}
	for tile := range tilesOf(s.rows()) {
		swings(down, up, tile, copies)
		if s.Model == fault.Crash || s.Model == fault.StuckAt && s.Sent(s.Network.Node(layer.Node)).Width() == 0 { // all of a channel goes to one value
			floats.Add(kernel.Flat(down), kernel.Flat(up))
			clear(up)
		}
		tried := unchanged(layer.plane / struck)
		if struck == 1 && layer.plane > sitesPerChannel {
			tried = sites(down, up)
		}
		for _, site := range tried {
			for _, way := range [2][]lanes{down, up} {
				shifts := way[site*struck:][:struck]
				if slices.ContainsFunc(shifts, func(shift lanes) bool { return shift != lanes{} }) {
					trial(tile, layer.Node, n.Neuron*layer.plane+site*struck, shifts, note)
				}
			}
		}
	}
	return loads
}

// heaviest stands for any greater load, and for an overflow, so that sums of loads stay finite.
const heaviest = 1e30

func (s *sample) note(loads []float32, row int, faulty []float64) {
	healthy := s.logits.Row(row)
	if s.labels == nil {
		healthy = s.returned.Row(row)
		s.Network.Head.Apply(faulty)
	}
	add := func(way int, load float64) {
		if !(load <= heaviest) {
			load = heaviest
		}
		loads[way%s.cases] = max(loads[way%s.cases], float32(load))
	}
	if s.Property != nil && s.unsafe[row] != nil {
		add(0, wayIn(s.unsafe[row], healthy, faulty, s.Count.Total() > 1))
	}
	if s.Property != nil && s.Budget == nil {
		return
	}
	for k, output := range faulty {
		load, way := math.Abs(output-healthy[k]), 2*k
		if output < healthy[k] {
			way++
		}
		if s.labels != nil {
			load = usedUp(healthy, faulty, s.labels[row], k, s.Rectified)
		} else if s.Budget != nil {
			load /= s.Budget.Of(k)
		}
		add(way, load)
	}
}

// usedUp is the share of a class's lead over output k that is gone in the faulty outputs.
func usedUp(healthy, faulty []float64, class, k int, rectified bool) float64 {
	switch {
	case len(healthy) == 1, rectified && k == class: // the lead over 0
		return 1 - faulty[k]/healthy[k]
	case k == class:
		return 0
	default:
		return 1 - (faulty[class]-faulty[k])/(healthy[class]-healthy[k])
	}
}

// allLoads measures each of the neurons, on all cores. Once the context ends, the rest get no load.
func (s *sample) allLoads(ctx context.Context, neurons []Neuron, c copies) [][]float32 {
	loads := make([][]float32, len(neurons))
	parallel.For(len(neurons), func(worker, i int) {
		if ctx.Err() == nil {
			loads[i] = s.loads(worker, neurons[i], *c.of(neurons[i]))
		} else {
			loads[i] = make([]float32, s.rows()*s.cases)
		}
	})
	return loads
}
