package harden

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/parallel"
)

// planner adds copies one at a time, each where it buys most on a sample.
type planner struct {
	*sample
	neurons []Neuron    // those that may fail
	copies  copies      // so far
	loads   [][]float32 // of one copy of each of the neurons
	// stress has a figure for each input and case: the share of the budget that the worst faults
	// take, as if their effects added up, or for a classifier the odds that the row is broken.
	stress []float64
	room   int // the most neurons that the next copy may add
}

func newPlanner(ctx context.Context, s *sample, c copies) *planner {
	p := &planner{sample: s, copies: c, stress: make([]float64, s.rows()*s.cases)}
	for l, layer := range c {
		for i, count := range layer {
			if count > 0 && s.mayFail[l] > 0 {
				p.neurons = append(p.neurons, Neuron{Layer: l + 1, Neuron: i})
			}
		}
	}
	p.loads = s.allLoads(ctx, p.neurons, c)
	parallel.For(len(p.stress), func(_, at int) {
		if ctx.Err() == nil {
			p.stress[at] = p.stressAt(at)
		}
	})
	return p
}

// worth is what a gain counts for, given the neurons that another copy of entry i takes.
func (p *planner) worth(i int, gain float64) float64 {
	layer := &p.layers[p.neurons[i].Layer-1]
	if layer.whole != "" || layer.plane > p.room {
		return 0
	}
	return gain / float64(layer.plane)
}

// next adds one copy, and reports false if none would help.
func (p *planner) next() (Neuron, bool) {
	choose := p.relieveWorstCase
	if p.labels != nil {
		choose = p.saveMostRows
	}
	i := choose()
	if i < 0 {
		return Neuron{}, false
	}
	n, before := p.neurons[i], p.loads[i]
	*p.copies.of(n)++
	p.loads[i] = p.sample.loads(0, n, *p.copies.of(n))
	for at := 0; at < len(before) && p.labels != nil; at++ {
		p.stress[at] = max(p.stress[at]-p.odds(i, before[at]), 0) + p.odds(i, p.loads[i][at])
	}
	return n, true
}

func (p *planner) stressAt(at int) float64 {
	if p.labels == nil {
		total, _ := p.worstFaults(at)
		return total
	}
	sum := 0.0
	for i, loads := range p.loads {
		sum += p.odds(i, loads[at])
	}
	return sum
}

// worstFaults adds up the largest loads that the count allows in one case, and says which of
// those neurons would lose most load by one more copy.
func (p *planner) worstFaults(at int) (total float64, relief int) {
	order := make([]int, 0, len(p.neurons))
	for i, loads := range p.loads {
		if loads[at] > 0 {
			order = append(order, i)
		}
	}
	left, inLayer, best := p.Count.Total(), make([]int, len(p.copies)+1), 0.0
	relief = -1
	for left > 0 && len(order) > 0 {
		i := slices.MaxFunc(order, func(a, b int) int { return cmp.Compare(p.loads[a][at], p.loads[b][at]) })
		order = slices.DeleteFunc(order, func(other int) bool { return other == i })
		n, load := p.neurons[i], float64(p.loads[i][at])
		count, layer := *p.copies.of(n), &p.layers[n.Layer-1]
		sites := count * layer.plane / p.NeuronsPerSite(p.Network.Node(layer.Node))
		failing := min(sites, left, p.mayFail[n.Layer-1]-inLayer[n.Layer])
		total, left, inLayer[n.Layer] = total+float64(failing)*load, left-failing, inLayer[n.Layer]+failing
		if gain := p.worth(i, float64(failing)*load/float64(count+1)); gain > best {
			best, relief = gain, i
		}
	}
	return total, relief
}

// worstCase finds the case of most stress. Copies only lower stress, so the stored figures are
// upper bounds, and only the top one needs to be brought up to date.
func (p *planner) worstCase() (stress float64, relief int) {
	for {
		at := floats.MaxIdx(p.stress)
		stale := p.stress[at]
		p.stress[at], relief = p.worstFaults(at)
		if !(p.stress[at] < stale) {
			return p.stress[at], relief
		}
	}
}

func (p *planner) relieveWorstCase() int {
	_, relief := p.worstCase()
	return relief
}

// odds is a soft test of whether faults like this one break a row. Being soft, it also favours
// neurons that nearly break rows, and those break other rows than the sample's.
func (p *planner) odds(i int, load float32) float64 {
	const hopeless = 30
	x := min(float64(load)*float64(p.mayFail[p.neurons[i].Layer-1]), hopeless)
	x *= x * x
	x *= x
	return x * x // the twelfth power: 0.07 where a fault uses up 80% of the margin
}

// saveMostRows picks the neuron whose next copy most lowers the rows' chances of being broken.
func (p *planner) saveMostRows() int {
	gains := make([]float64, len(p.neurons))
	chance := func(odds float64) float64 { return odds / (1 + odds) }
	parallel.For(len(gains), func(_, i int) {
		count := float32(*p.copies.of(p.neurons[i]))
		for at, load := range p.loads[i] {
			if load > 0 {
				after := max(p.stress[at]-p.odds(i, load), 0) + p.odds(i, load*count/(count+1))
				gains[i] += chance(p.stress[at]) - chance(after)
			}
		}
		gains[i] = p.worth(i, gains[i])
	})
	if len(gains) == 0 || !(floats.Max(gains) > 0) {
		return -1
	}
	return floats.MaxIdx(gains)
}
