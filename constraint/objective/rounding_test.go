package objective

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// onTwoOutputs gives work a batch, and a way to load one small regression.
func onTwoOutputs(t *testing.T, a models.Kind, work func(load func(outputs Scaling) *Network, batch Batch)) {
	rng := testnet.Rand(1)
	net, rows := testnet.MLP(rng, models.NewActivation(a), 3, 8, 2), testnet.Rows(rng, testnet.Box(rng, 3), 400)
	err := torch.Run(func(s *torch.Scope) error {
		work(func(outputs Scaling) *Network { return Load(s, net, Scaling{}, outputs) }, Batch{Inputs: s.Floats(rows.Values, 400, 3), Targets: s.Zeros(400, 2)})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestRoundingChangesTheValuesAndLetsTheGradientThrough(t *testing.T) {
	for _, kind := range []models.Kind{models.ReLU, models.Tanh} {
		onTwoOutputs(t, kind, func(load func(Scaling) *Network, batch Batch) {
			n := load(Scaling{})
			first := []torch.Tensor{n.Layers[0].Weight}
			gradient := func() []float64 { return n.On(batch).Loss(Faults{}, Mix{}, nil).Gradients(first)[0].Float64s() }
			weights, plain := first[0].Float64s(), gradient()
			n.Int8 = true
			n.WithRoundedWeights(func() {
				outputs := slices.Sorted(slices.Values(n.On(batch).Misses().Float64s()))
				if levels := slices.CompactFunc(outputs, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }); len(levels) > 257 || slices.Equal(first[0].Float64s(), weights) {
					t.Errorf("%v: 800 outputs have %d levels, or the weights are not rounded", kind, len(levels))
				}
				if got := gradient(); floats.Distance(got, plain, 2) > 0.05*floats.Norm(plain, 2) {
					t.Errorf("%v: the gradient is %v, and %v without rounding", kind, got, plain)
				}
			})
			if !slices.Equal(first[0].Float64s(), weights) {
				t.Errorf("%v: the unrounded weights were not restored", kind)
			}
		})
	}
}

func TestFaultsStrikeTheStandardisedLayerWhereOutputsAreApart(t *testing.T) {
	onTwoOutputs(t, models.Tanh, func(load func(Scaling) *Network, batch Batch) {
		bare, apart := load(Scaling{}), load(Scaling{Shift: []float64{500, -3}, Scale: []float64{100, 0.01}})
		apart.OutputsApart = true
		f := Faults{Format: models.Int8, Box: slices.Repeat(models.Box{{Lo: -1, Hi: 1}}, 3)}
		f.Model, f.Count, f.Rate = fault.WeightStuckAt, fault.Count{2}, 0.2
		for _, m := range []Mix{{Certified: 1, Strength: 1}, {MultiNode: 1}} {
			if got, want := apart.On(batch).Loss(f, m, testnet.Rand(1)).Item(), bare.On(batch).Loss(f, m, testnet.Rand(1)).Item(); got != want {
				t.Errorf("%+v gives %v, and %v with no scaling", m, got, want)
			}
		}
		if got, want := apart.Bounds(f), bare.Bounds(f); math.Abs(got[0]/want[0]/100-1) > 1e-4 || math.Abs(got[1]/want[1]*100-1) > 1e-4 {
			t.Errorf("T is %v, and %v with no scaling", got, want)
		}
	})
}
