package torch

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"ftnet/models/testnet"
)

func inScope(t *testing.T, work func(*Scope)) {
	t.Helper()
	if err := Run(func(s *Scope) error { work(s); return nil }); err != nil {
		t.Fatal(err)
	}
}

func normals(s *Scope, seed uint64, shape ...int) Tensor {
	rng := testnet.Rand(seed)
	return s.Filled(func(values []float32) {
		for i := range values {
			values[i] = float32(rng.NormFloat64())
		}
	}, shape...)
}

func TestAFailedOperationIsAnErrorAndLeavesAutogradOn(t *testing.T) {
	inScope(t, func(outer *Scope) {
		err := Run(func(s *Scope) error {
			s.WithoutGradients(func() { s.Zeros(2, 3).Linear(s.Zeros(4, 5), s.Zeros(4)) })
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "2x3") || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want libtorch's one line about the shapes", err)
		}
		x, unused := outer.Floats([]float64{3}).Learnable(), outer.Zeros(1).Learnable()
		if got := x.Square().Gradients([]Tensor{x, unused}); got[0].Item() != 6 || got[1].Item() != 0 {
			t.Errorf("the gradients are %v and %v, want 6 and 0", got[0].Item(), got[1].Item())
		}
	})
}

func TestChooseFindsTheLargestEffects(t *testing.T) {
	const rows, sums = 3, 7
	first := []int64{2, 0, 1}
	for _, size := range [][2]int{{1, 5}, {2, 5}, {4, 5}, {37, 5}, {300, 5}, {300, 22}, {32, 32}, {37, 20}, {300, 95}, {513, 1000}} {
		senders, faults := size[0], min(size[0], size[1])
		inScope(t, func(s *Scope) {
			weights, room := normals(s, 1, sums+2, senders), Room{normals(s, 2, rows, 2*senders), true, true}
			choice := Choose(weights, room, first, sums, size[1], 1)
			got := weights.Take(choice.WeightAt).Mul(room.Take(choice.RoomAt)).Mul(choice.Factor).Float64s()
			w, r := weights.Float64s(), room.Float64s()
			for i, found := range slices.Collect(slices.Chunk(got, len(Groups(faults)))) {
				effects := make([]float64, senders)
				for j := range effects {
					weight, at := w[(int(first[i/sums])+i%sums)*senders+j], i/sums*2*senders+j
					effects[j] = weight * r[at]
					if weight < 0 {
						effects[j] = -weight * r[at+senders]
					}
				}
				slices.Sort(effects)
				rank := 0
				for k, size := range Groups(faults) {
					if effect, want := found[k], float64(size)*max(effects[senders-1-rank], 0); math.Abs(effect-want) > 2e-4*want {
						t.Errorf("%d senders, sum %d: effect %d is %v, want %v", senders, i, k, effect, want)
					}
					rank += size
				}
				if rank != faults {
					t.Errorf("the groups of %d faults hold %d", faults, rank)
				}
			}
		})
	}
}

func TestFusedStepMatchesTheStepByOperations(t *testing.T) {
	rule := Rule{Rate: 0.1, Momentum: 0.9, Smoothing: 0.99, Epsilon: 1e-8, Decay: 0.01, Shrink: 0.999}
	for _, adam := range []bool{true, false} {
		var results [2][]float64
		for i, kind := range []Kind{Float32, Float64} { // only float32 is fused
			inScope(t, func(s *Scope) {
				s.Kind = kind
				values, mean, square := normals(s, 0, 5, 7).Learnable(), s.Zeros(5, 7), Tensor{}
				if adam {
					square = s.Zeros(5, 7)
				}
				for step := range uint64(10) {
					values.Step([]Tensor{normals(s, step+1, 7, 5).T(), normals(s, step+2, 5, 7)}, mean, square, rule)
				}
				results[i] = values.Float64s()
			})
		}
		if !slices.EqualFunc(results[0], results[1], func(a, b float64) bool { return math.Abs(a-b) < 1e-4 }) {
			t.Errorf("adam %v: fused %v, by operations %v", adam, results[0], results[1])
		}
	}
}

func TestFindDeviceSaysWhyNot(t *testing.T) {
	if device, err := FindDevice("cpu"); device != CPU || err != nil {
		t.Errorf("cpu gave %v, %v", device, err)
	}
	if _, err := FindDevice("cuda"); err != nil && !strings.Contains(err.Error(), "CUDA build of libtorch") {
		t.Errorf("cuda gave %v", err)
	}
}

func TestProductsOnATapeAreLibtorchs(t *testing.T) {
	for _, size := range [][3]int{{1, 1, 1}, {9, 3, 17}, {16, 8, 8}, {70, 90, 101}} {
		inScope(t, func(s *Scope) {
			s.Kind = Float32
			x, w := normals(s, 1, size[0], size[1]).Learnable(), normals(s, 2, size[2], size[1]).Learnable()
			loss := func(s *Scope) Tensor { return x.In(s).Linear(w.In(s), Tensor{}).Square().Mean() }
			var results [2][]float64
			for i, value := range []Tensor{loss(s), s.Directly(loss)} {
				gradients := value.Gradients([]Tensor{x, w})
				results[i] = slices.Concat(value.Float64s(), gradients[0].Float64s(), gradients[1].Float64s())
			}
			if !floats.EqualApprox(results[0], results[1], 1e-4) {
				t.Errorf("%v: they differ by %v", size, floats.Distance(results[0], results[1], 2))
			}
		})
	}
}
