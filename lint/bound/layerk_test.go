package bound

import (
	"fmt"
	"math"
	"testing"

	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// bisectK finds a layer's largest K from T alone.
func bisectK(s Shape, l int, count fault.Count, budget float64) *float64 {
	meets := func(k float64) bool { return s.withK(k, l, l+1).Bound(count) <= budget }
	lo, hi := leastK, mostK
	if !meets(lo) || meets(hi) {
		return nil
	}
	for range 60 {
		if mid := math.Sqrt(lo * hi); meets(mid) {
			lo = mid
		} else {
			hi = mid
		}
	}
	return &lo
}

func TestEachLayersKAgreesWithBisection(t *testing.T) {
	advised := 0
	for seed := range uint64(1500) {
		rng := testnet.Rand(seed)
		s, count := deepShape(seed, 1+rng.IntN(7), 1+rng.IntN(6), 0.3+2*rng.Float64()), fault.Count{rng.IntN(12)}
		if seed%3 == 0 {
			count = nil
			for len(count) < s.FailingLayers() {
				count = append(count, rng.IntN(3))
			}
		}
		budget := s.Bound(count) * math.Exp(2*rng.NormFloat64())
		switch odd := &s.Layers[rng.IntN(s.Depth())]; rng.IntN(20) {
		case 0:
			odd.WeightMax = 0
		case 1:
			odd.Reach = math.Inf(1)
		case 2:
			odd.Reach = 0
		case 3:
			odd.Radial = true
		case 4:
			budget = -float64(rng.IntN(2))
		}
		for l, got := range s.layerK(count, budget) {
			want := bisectK(s, l, count, budget)
			if (got == nil) != (want == nil) {
				t.Fatalf("seed %d, layer %d: got a K: %v, want one: %v", seed, l+1, got != nil, want != nil)
			}
			if got != nil && math.Abs(*got / *want - 1) > 1e-10 {
				t.Fatalf("seed %d, layer %d: got %v, want %v", seed, l+1, *got, *want)
			}
			if got != nil {
				advised++
			}
		}
	}
	if advised < 1000 {
		t.Errorf("only %d layers got a K", advised)
	}
}

// deepShape passes on about growth times the movement that each layer receives.
func deepShape(seed uint64, depth, width int, growth float64) Shape {
	rng := testnet.Rand(seed)
	s := Shape{Connections: seed%2 == 1, Inputs: 2, InputReach: 1}
	for range depth + 1 {
		s.Layers = append(s.Layers, Layer{
			Neurons: width, K: 1, WeightMax: growth / float64(width) * math.Exp(0.1*rng.NormFloat64()), Reach: 0.5 + rng.Float64(),
		})
	}
	return s
}

// BenchmarkAdvice does all that a report needs of the theorem, at 1,000 layers.
func BenchmarkAdvice(b *testing.B) {
	for seed, sites := range []string{"neurons", "connections"} {
		for _, total := range []int{1, 10, 60, 1000} {
			for _, growth := range []float64{0.5, 1, 4} {
				s, count := deepShape(uint64(seed), 1000, 64, growth), fault.Count{total}
				b.Run(fmt.Sprintf("%s/faults=%d/growth=%v", sites, total, growth), func(b *testing.B) {
					for b.Loop() {
						s.Advise(count, 0.1)
						for l := 1; l <= s.FailingLayers(); l++ {
							s.Tolerated(l, 0.1)
							s.Bound(fault.InLayer(s.FailingLayers(), l, 1))
						}
					}
				})
			}
		}
	}
}
