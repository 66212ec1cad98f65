package inject

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/batch"
	"ftnet/models"
	"ftnet/models/fault"
)

// sampler turns a trial's number into its faults.
type sampler struct {
	Plan
	net   *models.Network
	pools []pool
	bits  []int
	// The magnitudes that int8's 127 stands for, by layer from 0.
	largestWeight, largestOutput []float64
}

func newSampler(net *models.Network, rows models.Matrix, plan Plan) (*sampler, error) {
	if err := plan.validate(net); err != nil {
		return nil, err
	}
	s := &sampler{Plan: plan, net: net, bits: slices.Compact(slices.Sorted(slices.Values(plan.Bits)))}
	if s.bits == nil {
		for bit := range plan.Format.Bits() {
			s.bits = append(s.bits, bit)
		}
	}
	for _, source := range plan.Sources {
		if err := s.addPools(source); err != nil {
			return nil, err
		}
	}
	if plan.Exhaustive {
		total := 1.0
		for _, p := range s.pools {
			total *= float64(p.sets)
		}
		if total > MaxTrials {
			return nil, fmt.Errorf("there are more than %d such fault sets: lower --faults, choose a --layer, or sample with --trials", int64(MaxTrials))
		}
		s.Trials = int64(total)
	}
	s.calibrate(rows)
	return s, s.limitValues(rows)
}

// addPools makes one pool of all the source's layers, or one for each if it counts by layer.
func (s *sampler) addPools(source Source) error {
	first := len(s.pools)
	for i, sites := range source.Model.places().Sites(s.net) {
		if len(s.Layers) > 0 && !slices.Contains(s.Layers, i+1) {
			continue
		}
		if len(s.pools) == first || len(source.Count) > 1 {
			s.pools = append(s.pools, pool{model: source.Model, effect: source.Model.effect(), count: -1, rate: source.Rate, decay: -math.Log1p(-source.Rate)})
		}
		p := &s.pools[len(s.pools)-1]
		if source.Model.FlipsBits() {
			sites *= len(s.bits)
		}
		if len(p.ends) > 0 {
			sites += p.sites()
		}
		p.layers, p.ends = append(p.layers, i+1), append(p.ends, sites)
		if source.Count != nil {
			p.count = source.Count.In(i + 1)
			p.sets = binomial(p.sites(), p.count)
		}
	}
	for _, p := range s.pools[first:] {
		if p.count > p.sites() {
			return fmt.Errorf("%d %s faults do not fit in the %d sites of layers %v: lower the count", p.count, p.model, p.sites(), p.layers)
		}
	}
	return nil
}

// calibrate finds int8's scales: each layer's largest weight, and its largest output on the rows.
func (s *sampler) calibrate(rows models.Matrix) {
	s.largestWeight, s.largestOutput = make([]float64, len(s.net.Layers)), make([]float64, len(s.net.Layers))
	if s.Format != Int8 {
		return
	}
	for i := range s.net.Layers {
		s.largestWeight[i] = floats.Norm(s.net.Layers[i].Weights, math.Inf(1))
	}
	const step = 4096 // rows at a time, to bound memory
	for from := 0; from < rows.Rows && s.Uses(BitFlip); from += step {
		values := rows.Slice(from, min(rows.Rows, from+step))
		for i := range s.net.Hidden() {
			values = batch.Layer(&s.net.Layers[i], values)
			s.largestOutput[i] = max(s.largestOutput[i], floats.Norm(values.Values, math.Inf(1)))
		}
	}
}

// limitValues finds the range that each Byzantine value is drawn from, which must be bounded.
func (s *sampler) limitValues(rows models.Matrix) (err error) {
	var box models.Box
	if s.Uses(SynapseByzantine) {
		box = rows.Extent()
		if s.InputRange != "" {
			if box, err = models.ParseBox(s.InputRange, rows.Cols); err != nil {
				return err
			}
		}
	}
	behaviour := fault.Behaviour{Model: fault.Byzantine, Capacity: s.Capacity}
	for i := range s.pools {
		p := &s.pools[i]
		if !p.model.Arbitrary() || p.count == 0 {
			continue
		}
		for _, l := range p.layers {
			ranges := make([]models.Interval, s.net.Layer(l).In)
			for from := range ranges {
				ranges[from] = behaviour.ValuesAt(s.net, box, fault.Fault{Layer: l, Synapse: p.effect == setSynapse, From: from})
				if !ranges[from].Bounded() {
					return fmt.Errorf("%s values in layer %d have no limit to be drawn within: add --capacity", p.model, l)
				}
			}
			p.ranges = append(p.ranges, ranges)
		}
	}
	return nil
}

// expectedHits is the mean number of faults in a set.
func (s *sampler) expectedHits() (total float64) {
	for _, p := range s.pools {
		total += p.expected()
	}
	return total
}

// setsAtOnce is how many fault sets a worker may hold, which keeps large ones within memory.
// It is 1 where lasting faults hit so many weights that a set is best given whole tiles, and
// written into a copy of the weights once for all of them.
func (s *sampler) setsAtOnce(rows int) int {
	const mostHits = 1 << 16 // about 3 MB, which stays in cache
	for i := range s.pools {
		p := &s.pools[i]
		if p.effect <= setSynapse && !s.PerRow && p.expected()*float64(min(rows, lanes)) > float64(s.net.MultiplyAdds())/4 {
			return 1
		}
	}
	return max(1, int(mostHits/(1+s.expectedHits())))
}

// firstLayers is the first layer in which anything can fail, and the first whose sums can change.
func (s *sampler) firstLayers() (faulty, summed int) {
	faulty, summed = len(s.net.Layers), len(s.net.Layers)
	for _, p := range s.pools {
		if p.expected() > 0 {
			faulty, summed = min(faulty, p.layers[0]), min(summed, p.layers[0]+1)
			if p.model.OnConnections() {
				summed = min(summed, p.layers[0])
			}
		}
	}
	return faulty, summed
}
