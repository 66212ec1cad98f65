package protect

import (
	"context"
	"math"
	"math/bits"
	"sort"
	"sync"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
)

// column is one bit position of all the values of a tensor: the least that advice protects.
type column struct {
	*fault.Tensor
	bit  int
	size int64 // its open bits
	// The most harm that one of its flips was seen to do: to the lead at each row, and to the budget at any.
	lead   []float64
	budget float64

	probes  []changes.Hit // the flips to try, unless all are tried neuron by neuron
	reach   float64       // the furthest that one of them moves a value
	sampled bool          // those are not all
}

// survey measures the harm of each column on as many of the rows as its work allows. It only guides a choice.
type survey struct {
	*search
	columns  []*column
	rows     int  // that were surveyed
	complete bool // every flip was tried on them
	byTensor map[*fault.Tensor]*[32]*column
	neurons  []Span
}

const (
	leastSurveyRows   = 4
	leastCompleteRows = 16 // on which to try every flip, in place of some flips on more rows
	aimedSurveyRows   = 48
	leastProbes       = 4
)

// newSurvey is nil if the work, in units, does not reach for a few rows.
func newSurvey(ctx context.Context, s *search, work int64) *survey {
	v := &survey{search: s, complete: true, byTensor: map[*fault.Tensor]*[32]*column{}}
	if !v.plan(float64(work) * workUnit) {
		return nil
	}
	before := s.work()
	v.extend(ctx, min(leastSurveyRows, s.Rows.Rows))
	listing := int64(0)
	for _, span := range v.neurons {
		listing += listCost * s.openBits(span)
	}
	perRow := max(float64(s.work()-before)-float64(listing)/workUnit, 1) / float64(v.rows)
	more := float64(work-s.work()-listing/workUnit) / perRow
	v.extend(ctx, int(min(float64(v.rows)+more, float64(s.Rows.Rows), float64(cacheBytes/s.prepared.RowBytes()))))
	if ctx.Err() != nil {
		return nil
	}
	v.pool()
	return v
}

// pool makes up for the flips that probes miss. The worst loss of lead in such a column stands for
// every row, and also for the tensor's columns that move a value further.
func (v *survey) pool() {
	margins, losses := make([]float64, v.rows), map[*column]harm{}
	for row, healthy := range v.cache {
		margins[row] = models.Margin(healthy.Logits(), models.TopClass(healthy.Logits()))
	}
	for _, c := range v.columns {
		loss := harm{budget: c.budget}
		for row, lead := range c.lead {
			loss.raise(&harm{lead: lead * margins[row]})
		}
		losses[c] = loss
	}
	for _, c := range v.columns {
		if !c.sampled {
			continue
		}
		var loss harm
		for _, other := range v.byTensor[c.Tensor] {
			if other != nil && other.reach <= c.reach {
				loss.raise(new(losses[other]))
			}
		}
		c.budget = loss.budget
		for row := range c.lead {
			c.lead[row] = loss.lead / margins[row]
		}
	}
}

// plan lists the columns and picks their probes, and reports whether the multiply-adds are enough.
func (v *survey) plan(work float64) bool {
	total := float64(memory{v.atlas}.share(nil).OfBits)
	sweeps := total*(2*listCost+leastSurveyRows*codeCost/2) < work/2
	var probed []*column
	for _, t := range v.atlas.Tensors() {
		byNeuron := sweeps && v.byNeuron(t)
		for from := 0; byNeuron && v.Exposed(t) && from < len(t.Values); from += t.PerUnit {
			v.neurons = append(v.neurons, Span{t, from, from + t.PerUnit})
		}
		v.byTensor[t] = new([32]*column)
		for open := v.Open(t, -1); open != 0; open &= open - 1 {
			c := &column{Tensor: t, bit: bits.TrailingZeros32(open), size: int64(len(t.Values))}
			v.columns, v.byTensor[t][c.bit] = append(v.columns, c), c
			if !byNeuron {
				probed = append(probed, c)
			}
		}
	}
	if float64(len(probed))*float64(callCost+v.Network.MultiplyAdds()/16)*leastProbes*leastSurveyRows > work {
		return false
	}
	probes := v.affordableProbes(probed, work)
	stride := int(total*listCost/(work/4)) + 1
	parallel.For(len(probed), func(_, i int) { v.pickProbes(probed[i], probes, stride|1) })
	for _, c := range probed {
		c.sampled = probes < len(c.Values)
		v.complete = v.complete && !c.sampled
		v.workers[0].overhead += listCost * int64(len(c.Values)/stride)
	}
	return true
}

// affordableProbes is how many flips of each column some multiply-adds can try, from what a few take.
func (v *survey) affordableProbes(probed []*column, work float64) int {
	w, costs := v.workers[0], make([]float64, len(probed))
	w.take(0)
	for i, c := range probed {
		before := w.evaluator.Work()
		for k := range leastProbes {
			w.run([]changes.Hit{v.hit(c.Tensor, (2*k+1)*len(c.Values)/(2*leastProbes), c.bit)})
		}
		costs[i] = callCost + float64(w.evaluator.Work()-before)/leastProbes
	}
	tooMany := func(probes, rows int) bool {
		total := 0.0
		for i, c := range probed {
			total += costs[i] * float64(min(probes, len(c.Values)))
		}
		return total*float64(min(rows, v.Rows.Rows)) > work
	}
	if !tooMany(math.MaxInt32, leastCompleteRows) {
		return math.MaxInt32
	}
	return max(leastProbes, sort.Search(math.MaxInt32, func(probes int) bool { return tooMany(probes, aimedSurveyRows) }))
}

// pickProbes cuts a column into runs, and takes from each the flip that moves its value furthest: up
// and down in turn, since a ReLU may hide either.
func (v *survey) pickProbes(c *column, probes, stride int) {
	run := (len(c.Values)-1)/probes + 1
	for from := 0; from < len(c.Values); from += run {
		best, furthest, side := -1, math.Inf(-1), float64(1-from/run%2*2)
		for index := from; index < min(from+run, len(c.Values)); index += stride {
			moved := side * (c.Coding(index).Flip(c.Values[index], 1<<c.bit) - c.Values[index])
			if (best < 0 || !(moved <= furthest)) && v.Open(c.Tensor, index)>>c.bit&1 == 1 {
				best, furthest = index, moved
			}
		}
		if best >= 0 {
			c.probes = append(c.probes, v.hit(c.Tensor, best, c.bit))
			c.reach = max(c.reach, math.Abs(furthest))
		}
	}
	if math.IsNaN(c.reach) {
		c.reach = math.Inf(1)
	}
}

// extend surveys further rows, up to a total.
func (v *survey) extend(ctx context.Context, rows int) {
	from := v.rows
	if rows <= from {
		return
	}
	v.fillCache(ctx, rows)
	v.rows = rows
	for _, c := range v.columns {
		c.lead = append(c.lead, make([]float64, rows-from)...)
	}
	var merging sync.Mutex
	merge := func(c *column, row int, h harm) {
		merging.Lock()
		defer merging.Unlock()
		c.lead[row], c.budget = max(c.lead[row], h.lead), max(c.budget, h.budget)
	}
	parallel.For(len(v.columns), func(id, i int) {
		w, c := v.workers[id], v.columns[i]
		for row := from; row < rows && c.probes != nil && ctx.Err() == nil; row++ {
			w.take(row)
			var most harm
			for k := range c.probes {
				most.raise(w.run(c.probes[k : k+1]))
			}
			merge(c, row, most)
		}
	})
	parallel.For(len(v.neurons), func(id, i int) {
		w, span := v.workers[id], v.neurons[i]
		w.list(span, true)
		for row := from; row < rows && ctx.Err() == nil; row++ {
			w.take(row)
			var most [32]harm
			w.sweepNeuron(span, func(f *flip, h *harm) { most[f.bit].raise(h) })
			for bit, c := range v.byTensor[span.Tensor] {
				if most[bit] != (harm{}) {
					merge(c, row, most[bit])
				}
			}
		}
	})
}

func (h *harm) raise(other *harm) {
	if other.lead > h.lead {
		h.lead = other.lead
	}
	if other.budget > h.budget {
		h.budget = other.budget
	}
}
