package changes

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// The limits within which float32 will do.
const (
	WidestRatio   = 0x1p12 // of a sum's largest term to what must be resolved: leaves twelve bits
	SafeMagnitude = 1e15   // products of two such numbers, or of their inverses, fit a float32
)

// peaks is the largest healthy magnitudes, by stage and neuron.
type peaks struct{ values, sums [][]float64 }

// Observe notes the sizes of the values in the tile that was entered last.
func (e *Evaluator[T]) Observe() {
	if e.observed == nil {
		e.observed = e.newTile(true)
	}
	for i := range e.tile.values {
		kernel.Peak(e.observed.values[i], e.tile.values[i])
		kernel.Peak(e.observed.sums[i], e.tile.sums[i])
	}
}

// Gather takes what the evaluators have observed, which must be every tile.
func (s *Setup[T]) Gather(evaluators []*Evaluator[T]) {
	for _, width := range s.widths {
		s.peaks.values, s.peaks.sums = append(s.peaks.values, make([]float64, width)), append(s.peaks.sums, make([]float64, width))
	}
	for _, e := range evaluators {
		for i := 0; e.observed != nil && i < len(s.widths); i++ {
			Raise(s.peaks.values[i], e.observed.values[i])
			Raise(s.peaks.sums[i], e.observed.sums[i])
		}
		e.observed = nil
	}
	for _, largest := range s.peaks.values {
		s.tame = append(s.tame, 256*slices.Max(largest))
	}
}

// Raise makes each of largest at least as large as every lane of its peak.
func Raise[T kernel.Float](largest []float64, peaks []kernel.Neuron[T]) {
	for j := range peaks {
		n, peak := &peaks[j], T(0)
		for lane := 0; lane < lanes; lane += 4 { // one chain of comparisons would wait on itself
			peak = max(peak, max(max(n[lane], n[lane+1]), max(n[lane+2], n[lane+3])))
		}
		largest[j] = max(largest[j], float64(peak))
	}
}

// LargestOutput is the largest value that the last node rounds.
func (s *Setup[T]) LargestOutput() float64 { return slices.Max(s.peaks.values[s.last()]) }

// WellConditioned reports whether taking any one term out of a sum leaves enough of float32's
// bits for the rest. margins, if not nil, has the sizes that count in place of the outputs'.
func (s *Setup[T]) WellConditioned(margins []float64) bool {
	for i := s.start + 1; i < len(s.nodes); i++ {
		n := &s.nodes[i]
		if n.reach() == nil {
			continue // it works in float64, or sums nothing
		}
		terms, sums := slices.Clone(s.peaks.values[n.inlet]), s.peaks.sums[i]
		for k, reach := range n.reach() {
			terms[k] *= reach
		}
		if i == s.last() && margins != nil {
			sums = margins
		} else if i == s.last() || !s.hasSums(i) {
			sums = s.peaks.values[i]
		}
		if !Resolves(n.Activation, s.peaks.values[n.inlet], terms, sums) {
			return false
		}
	}
	return true
}

// Resolves is [Setup.WellConditioned] for one operator, given the largest magnitudes of each
// sender, of its terms and of each sum.
func Resolves(a models.Activation, senders, terms, sums []float64) bool {
	scale, largest := min(lowerMedian(terms), lowerMedian(sums)), slices.Max(senders)
	if !homogeneous(a) {
		scale = min(scale, 1)
	}
	return slices.Max(terms) <= WidestRatio*scale && max(largest, 1/largest, scale, 1/scale) <= SafeMagnitude
}

// reach is each input's largest weight in magnitude, or nil if the operator is not linear.
func reach(o models.Op) []float64 {
	if _, linear := o.(models.Linear); !linear {
		return nil
	}
	in, out := o.Size()
	largest := make([]float64, in)
	if d, dense := o.(*op.Dense); dense {
		for j := range out {
			for k, w := range d.Into(j) {
				// Magnitudes are in the order of their bits, and integers compare with no branch.
				largest[k] = math.Float64frombits(max(math.Float64bits(largest[k]), math.Float64bits(w)&^(1<<63)))
			}
		}
		return largest
	}
	var row []models.Term
	for j := range out {
		row = o.Row(row[:0], j)
		for _, term := range row {
			largest[term.At] = max(largest[term.At], math.Abs(term.Weight))
		}
	}
	return largest
}

// homogeneous reports whether the activation has no scale of its own.
func homogeneous(a models.Activation) bool {
	return a.Kind == models.Identity || a.Kind == models.ReLU || a.Kind == models.LeakyReLU
}

// lowerMedian leaves out the zeros, and is 0 if there is nothing else.
func lowerMedian(values []float64) float64 {
	sorted := slices.DeleteFunc(slices.Sorted(slices.Values(values)), func(x float64) bool { return x == 0 })
	if len(sorted) == 0 {
		return 0
	}
	return sorted[(len(sorted)-1)/2]
}
