package bound

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// Of measures a network, with its scaling folded into the weights. A nil box is unlimited.
func Of(net *models.Network, b fault.Behaviour, box models.Box) Shape {
	if box == nil {
		box = models.UnlimitedBox(net.Inputs())
	}
	net = b.Folded(net)
	m := measurer{net: net, behaviour: b, box: box, moved: make([][]link, len(net.Nodes)+1)}
	m.ranges = sync.OnceValue(func() [][]models.Interval { return NodeRanges(net, box) })
	layers, layerAt := net.Layers(), map[int]int{}
	for l, layer := range layers {
		layerAt[layer.Node] = l + 1
	}
	shape := Shape{Folded: net, Connections: b.Model.Target() != fault.OnNeuron, Layers: make([]Layer, len(layers))}
	for i := 1; i <= len(net.Nodes); i++ {
		if l := layerAt[i]; l > 0 {
			shape.Layers[l-1], m.moved[i] = m.layer(layers[l-1]), []link{{l, 1}}
			shape.order = append(shape.order, l)
		} else if net.Node(i).Op.Role() != models.Weighs {
			m.moved[i] = m.received(i, passes(net.Node(i).Op))
		}
	}
	last := len(net.Nodes)
	for layerAt[last] == 0 && copies(net.Node(last)) { // no copy moves further than the furthest value
		last = net.Node(last).From[0]
	}
	if layerAt[last] == 0 || !layers[layerAt[last]-1].Output {
		extra := &wiring{from: m.moved[last], fan: 1, scaling: 1, plane: 1, output: true, extra: true}
		shape.Layers = append(shape.Layers, Layer{Neurons: net.Outputs(), K: 1, WeightMax: 1, wiring: extra})
		shape.order = append(shape.order, len(shape.Layers))
	}
	if b.Model.OnStored() {
		m.measureStored(&shape)
	}
	returned := &shape.Layers[len(shape.Layers)-1]
	shape.HeadGain = slices.Max(headGains(net))
	returned.K = rounding.MulUp(returned.K, shape.HeadGain)
	shape.simplify()
	return shape
}

func copies(node *models.Node) bool {
	_, selects := node.Op.(*op.Select)
	return selects && len(node.From) == 1
}

// measurer walks a folded network.
type measurer struct {
	net       *models.Network
	behaviour fault.Behaviour
	box       models.Box
	ranges    func() [][]models.Interval
	moved     [][]link // bounds the summed movement of each node's values. Nothing moves before the first layer.
}

// received adds up the links of the nodes that node i reads, times a gain.
func (m *measurer) received(i int, gain float64) (links []link) {
	for _, from := range m.net.Node(i).From {
		for _, branch := range m.moved[from] {
			at := slices.IndexFunc(links, func(known link) bool { return known.layer == branch.layer })
			if at < 0 {
				at, links = len(links), append(links, link{layer: branch.layer})
			}
			links[at].gain = rounding.AddUp(links[at].gain, rounding.MulUp(gain, branch.gain))
		}
	}
	return links
}

// passes is the most by which an operator with no weights multiplies a summed movement.
func passes(o models.Op) float64 {
	in, out := o.Size()
	if smooth, ok := o.(interface{ Gain() float64 }); ok { // the theorem leaves out an integer network's rounding
		return smooth.Gain()
	}
	switch _, linear := o.(models.Linear); {
	case o.Role() == models.Routes:
		_, readers := op.Fans(o)
		return float64(readers)
	case o.Role() == models.Activates:
		slopes := make([]float64, out)
		o.(models.Curved).Spread(slopes, slices.Repeat([]float64{1}, in), models.UnlimitedBox(in))
		return slices.Max(slopes)
	case linear:
		largest := 0.0
		for i := range out {
			largest = max(largest, math.Abs(o.Row(nil, i)[0].Weight))
		}
		return largest + rounding.Proof.Sum(1, largest)
	}
	return math.Inf(1) // LayerNorm has no useful Lipschitz constant
}

func (m *measurer) layer(layer models.Layer) Layer {
	node, first := m.net.Node(layer.Node), cmp.Or(layer.Weights, layer.Node)
	w := &wiring{from: m.received(first, 1), fan: 1, scaling: 1, plane: m.behaviour.NeuronsPerSite(node), output: layer.Output}
	measured := Layer{Neurons: node.Width(), K: node.Activation.K(), WeightMax: 1, wiring: w}
	for i := layer.Node; ; i = m.net.Node(i).From[0] {
		switch o := m.net.Node(i).Op; o.Role() {
		case models.Weighs:
			m.weigh(&measured, i)
		case models.Activates:
			measured.K = rounding.MulUp(measured.K, passes(o))
		default:
			w.scaling = rounding.MulUp(w.scaling, passes(o))
		}
		if i == first {
			break
		}
	}
	if possible := node.Range(); !layer.Output {
		measured.Reach = m.reach(possible, func() float64 { return magnitude(m.ranges()[layer.Node]) })
		if held := node.Held(); m.behaviour.Model == fault.BitFlip && held.Format.Integer() {
			measured.Reach = held.Range().Width()
		} else if m.behaviour.Model == fault.StuckAt {
			measured.Reach = rounding.AddUp(m.behaviour.Sent(node).Magnitude(), min(possible.Magnitude(), magnitude(m.ranges()[layer.Node])))
		}
	}
	return measured
}

// weigh measures the weights of a layer, which are in node i.
func (m *measurer) weigh(layer *Layer, i int) {
	node, w := m.net.Node(i), layer.wiring
	layer.K = rounding.MulUp(layer.K, node.FoldedGain())
	layer.WeightMax = rounding.DivUp(node.Op.Parameters()[0].Max(), node.FoldedGain())
	switch o := node.Op.(type) {
	case *op.Conv:
		w.fan = min(o.Kernel[0]*o.Kernel[1]*o.Filters/o.Groups, layer.Neurons)
		return
	case *op.Radial:
		layer.K, layer.WeightMax, layer.Radial = o.K()+rounding.Proof.Sum(1, o.K()), 1, true
		if node.Activation.Kind != models.Gaussian {
			layer.K = math.Inf(1)
		}
	}
	w.fan = layer.Neurons
	if w.plane == 1 {
		w.fan = 0
	}
	w.senders, _ = node.Op.Size()
	if !m.behaviour.Model.OnConnections() {
		return
	}
	sent := sync.OnceValue(func() models.Box { return models.Received(node, m.ranges(), nil) })
	for j, possible := range fault.Senders(m.net, m.box, i) {
		w.senderReach = max(w.senderReach, m.reach(possible, func() float64 { return sent()[j].Magnitude() }))
	}
}

// reach is [Reach], which looks at the box only for a sender of unbounded range.
func (m *measurer) reach(possible models.Interval, overBox func() float64) float64 {
	if possible.Bounded() {
		return Reach(m.behaviour, possible, possible.Magnitude())
	}
	return Reach(m.behaviour, possible, overBox())
}

// Reach is c for a sender that can take the possible values, and whose fault-free outputs are at
// most largest in size.
func Reach(b fault.Behaviour, possible models.Interval, largest float64) float64 {
	if b.Model.Arbitrary() && b.Capacity == 0 {
		return rounding.AddUp(possible.Hi, -possible.Lo)
	}
	return rounding.AddUp(b.Values(possible).Magnitude(), largest)
}

// simplify drops the wiring and the order wherever they say no more than a chain's.
func (s *Shape) simplify() {
	first, chain := s.Layers[0].wiring, true
	s.Inputs, s.InputReach = first.senders, first.senderReach
	for i := range s.Layers {
		w := s.Layers[i].wiring
		follows := i == 0 && len(w.from) == 0 || len(w.from) == 1 && w.from[0].layer == i
		chain = chain && follows
		if !follows || i > 0 && w.from[0].gain != 1 || w.fan != 0 || w.scaling != 1 || w.output != (i == len(s.Layers)-1) {
			continue
		}
		s.Layers[i].wiring = nil
		if senders, reach := s.senders(i + 1); s.Connections && (senders != w.senders || reach != w.senderReach) {
			s.Layers[i].wiring = w
		}
	}
	if chain {
		s.order = nil
	}
}

func magnitude(ranges []models.Interval) float64 {
	largest := 0.0
	for _, v := range ranges {
		largest = max(largest, v.Magnitude())
	}
	return largest
}
