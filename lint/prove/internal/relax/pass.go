package relax

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
)

const (
	tileRows = 96      // rows of one pass, so that its coefficients stay in cache
	mostKept = 1 << 20 // effects that a pass keeps for all its rows
)

// pass bounds a few linear functions from above. At each point of its way down, function r is at
// most upper[r] + (row r of coefficients)·(the current layer) + the effects of the free faults
// met so far. The fault counts are applied last, so all layers face the same fault set.
type pass struct {
	net   *prepared.Network
	meter *prepared.Meter

	coefficients, spare []float64
	upper               []float64
	groups              []space.Group
	// kept has, for each group and row, a min-heap of the Count largest effects.
	kept     [][]float64
	products []float64
}

func newPass(net *prepared.Network, meter *prepared.Meter) *pass {
	return &pass{
		net: net, meter: meter, upper: make([]float64, tileRows), products: make([]float64, net.Widest),
		coefficients: make([]float64, tileRows*net.Widest), spare: make([]float64, tileRows*net.Widest),
	}
}

func rowsPerPass(groups []space.Group) int {
	return max(2, min(tileRows, mostKept/(space.Space{Groups: groups}.Free()+1)))
}

func zeroed(values []float64, n int) []float64 {
	values = slices.Grow(values[:0], n)[:n]
	clear(values)
	return values
}

// start begins a pass on layer l. The caller fills in the coefficients.
func (p *pass) start(rows, l int, groups []space.Group) {
	p.upper, p.groups = zeroed(p.upper, rows), groups
	p.coefficients = p.coefficients[:rows*p.net.Width(l)]
	for len(p.kept) < len(groups) {
		p.kept = append(p.kept, nil)
	}
	for g, group := range groups {
		p.kept[g] = zeroed(p.kept[g], rows*group.Count)
	}
	p.meter.Charge(prepared.CostCall + len(p.coefficients)*prepared.CostStreamed)
}

func (p *pass) row(r int) []float64 {
	n := len(p.coefficients) / len(p.upper)
	return p.coefficients[r*n : (r+1)*n]
}

// startOnNeurons begins with two rows for each of some neurons of layer l: its pre-activation,
// and minus that. The coefficients are then on layer l−1.
func (p *pass) startOnNeurons(t *track, l int, neurons []int, groups []space.Group) {
	s, layer := t.stages[l], p.net.Layer(l)
	p.start(2*len(neurons), l-1, groups)
	for n, i := range neurons {
		up, down := p.coefficients[2*n*layer.In:][:layer.In], p.coefficients[(2*n+1)*layer.In:][:layer.In]
		copy(up, layer.Row(i))
		for _, f := range s.pinned {
			if f.Synapse && f.Neuron == i {
				up[f.From] = 0
			}
		}
		floats.ScaleTo(down, -1, up)
		p.upper[2*n], p.upper[2*n+1] = s.shift.Hi[i], -s.shift.Lo[i]
	}
}

// descend goes from coefficients on layer from's outputs to coefficients on layer to's.
func (p *pass) descend(t *track, from, to int) {
	for l := from; l > to; l-- {
		s, layer, rows := t.stages[l], p.net.Layer(l), len(p.upper)
		for _, e := range s.effects {
			p.meet(e.group, e.through)
		}
		p.add(s.offset)
		s.slope.Scale(p.coefficients, p.coefficients)

		next := p.spare[:rows*layer.In]
		p.net.Backward(l).Mul(next, layer.In, p.coefficients, layer.Out, rows)
		for _, f := range s.pinned {
			for r := 0; r < rows && f.Synapse; r++ {
				next[r*layer.In+f.From] -= p.coefficients[r*layer.Out+f.Neuron] * layer.Row(f.Neuron)[f.From]
			}
		}
		p.coefficients, p.spare = next, p.coefficients
		p.meter.Charge(prepared.CostCall + max(rows, prepared.CostStreamed)*len(layer.Weights))
	}
}

// add takes the worst value of each coefficient's range.
func (p *pass) add(r ranges) {
	r.Sum(p.upper, p.coefficients)
	p.meter.Charge((len(p.coefficients) + 16*len(p.upper)) * prepared.CostStreamed)
}

// end finishes on the outputs of layer l, and returns the bounds. They may be NaN.
func (p *pass) end(t *track, l int) []float64 {
	s := t.stages[l]
	if t.cloud != nil && l == t.cloud.Layer {
		p.meetAll(s)
		p.addCloud(t.cloud, s)
	} else {
		for _, e := range s.effects {
			p.meet(e.group, e.direct)
		}
		p.add(s.y)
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

// addCloud takes the worst point. A cloud's stage keeps its radius as its shift.
func (p *pass) addCloud(c *Cloud, s *stage) {
	points := c.Points.Rows
	p.products = zeroed(p.products, max(len(p.upper)*points, p.net.Widest))
	c.packed.Mul(p.products, points, p.coefficients, c.Points.Cols, len(p.upper))
	for r := range p.upper {
		p.upper[r] += slices.Max(p.products[r*points : (r+1)*points])
	}
	p.add(s.shift)
	p.meter.Charge((len(p.coefficients) + len(p.upper)*prepared.CostScalar) * points)
}

// meetAll takes in a stage's free faults where the pass goes on with its outputs as they are.
func (p *pass) meetAll(s *stage) {
	for _, e := range s.effects {
		p.meet(e.group, e.ranks)
	}
}

func (p *pass) meet(g int, ranks []ranges) {
	for _, rank := range ranks {
		if !p.gather(g, rank) {
			return
		}
	}
}

// gather offers each neuron's effect to every row, and reports whether a smaller one could count.
func (p *pass) gather(g int, effects ranges) (taken bool) {
	if p.groups[g].Count == 1 {
		effects.Peak(p.kept[g], p.coefficients)
		p.meter.Charge(len(p.coefficients) * prepared.CostStreamed)
		return false
	}
	for r := range p.upper {
		taken = p.keepLargest(p.heap(g, r), effects, p.row(r)) || taken
	}
	p.meter.Charge(len(p.coefficients) * prepared.CostScalar)
	return taken
}

// keepLargest offers the products of a row to a heap, and reports whether it may have taken any.
func (p *pass) keepLargest(heap []float64, by ranges, row []float64) (taken bool) {
	if len(heap) == 1 {
		by.Peak(heap, row)
		return true
	}
	products, least := p.products[:len(row)], heap[0]
	by.Scale(products, row)
	for _, product := range products {
		if product > least {
			keep(heap, product)
			least, taken = heap[0], true
		}
	}
	return taken
}

func (p *pass) heap(g, r int) []float64 {
	count := p.groups[g].Count
	return p.kept[g][r*count : (r+1)*count]
}

// keep puts value in a min-heap in place of its least entry, if value is larger.
func keep(heap []float64, value float64) {
	if !(value > heap[0]) {
		return
	}
	at := 0
	for child := 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) && heap[child+1] < heap[child] {
			child++
		}
		if heap[child] >= value {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at] = value
}
