package inject

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// randomMix has up to four of the models, at every kind of site, on a graph or an integer network.
func randomMix(seed uint64, from []fault.Model) (*Subject, Plan) {
	rng := testnet.Rand(seed)
	s := labelled(rng, testnet.Graph(rng), 1+rng.IntN(40))
	if seed%3 == 0 {
		net, rows := testnet.Integer(rng)
		s = labelled(rng, net, rows.Rows)
		s.Rows = rows
	}
	plan := Plan{Trials: 4, Seed: seed, Format: models.AsFile}
	for range 1 + rng.IntN(4) {
		source := atRate(from[rng.IntN(len(from))], 0.3*rng.Float64())
		switch {
		case source.Model.Transient():
			source.Rate, source.Noise.Relative = 1, rng.IntN(2) == 0
		case source.Model.Effect() == fault.Flip:
			source.Rate, source.Bits = source.Rate/8, must(fault.ParseBits("sign,0-24"))
		case source.Model == fault.WeightStuckAt:
			source.StuckAt = "0.5,max,min"
		}
		plan.Sources = append(plan.Sources, source)
	}
	plan.Sites = slices.DeleteFunc(SiteKinds(), func(k SiteKind) bool { return !plan.Aims(k.Target()) })
	return s, plan
}

var lasting = append(slices.Clone(byTarget), fault.WeightDrift)

func TestMixedModelsMatchAPlainEvaluation(t *testing.T) {
	for seed := range uint64(400) {
		s, plan := randomMix(seed, fault.Models())
		plan.PerRow = seed%5 == 0
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkAgainstSlow(t, s, runIn[float64](t, s, plan), 1e-6, 1e-9) })
	}
}

// Package fault replays a trial from its printed words alone, and a list of those words repeats the campaign.
func TestPrintedFaultsMeanWhatTheySay(t *testing.T) {
	for seed := range uint64(300) {
		s, plan := randomMix(seed, lasting)
		d := must(newSampler(s.Network, s.Rows, plan)).drawer()
		var sets []fault.Set
		for trial := range plan.Trials {
			set := must(fault.ParseSet(d.setOf(d.draw(nil, trial, 0)).String()))
			if err := set.Validate(s.Network); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			want := must(Replay(s.Network, s.Rows, plan, trial, 0, s.Rows.Rows))
			for i, y := range append(batch.Outputs(s.Network, s.Rows, set).Values, set.Eval(s.Network, s.Rows.Row(0))...) {
				wanted := want.Values[i%len(want.Values)]
				within(t, fmt.Sprintf("seed %d: an output under %.200s", seed, set), y, wanted, 1e-9*(1+math.Abs(wanted)))
			}
			sets = append(sets, set)
		}
		listed := must(Run(t.Context(), s, Plan{List: NewList(s.Network, sets), Format: models.AsFile}, Options{}))
		listed.Plan = plan
		checkAgainstSlow(t, s, listed, 1e-6, 1e-9)
	}
}

func TestPlansSurviveJSON(t *testing.T) {
	for seed := range uint64(200) {
		_, plan := randomMix(seed, fault.Models())
		plan.Sources[0].Layers = []int{2}
		if len(plan.Sites) == 0 {
			plan.Sites = nil
		}
		var got Plan
		if err := json.Unmarshal(must(json.Marshal(plan)), &got); err != nil || !reflect.DeepEqual(got, plan) {
			t.Fatalf("%+v comes back as %+v, %v", plan, got, err)
		}
	}
}

// oneWeight is 2x, through one hidden neuron.
func oneWeight() *models.Network {
	identity := models.NewActivation(models.Identity)
	return op.Chain(op.DenseNode([]float64{2}, []float64{0}, identity), op.DenseNode([]float64{1}, []float64{0}, identity))
}

func TestModelsMeetInOneOrderHoweverTheyAreListed(t *testing.T) {
	inFirst := func(model fault.Model) fault.Hypothesis {
		h := atRate(model, 1)
		h.Layers, h.Bits.Sign, h.StuckAt = []int{1}, true, "7"
		return h
	}
	for _, c := range []struct {
		models []fault.Model
		want   models.Interval
	}{
		{[]fault.Model{fault.WeightNoise, fault.WeightStuckAt, fault.WeightBitFlip}, models.Point(7)},
		{[]fault.Model{fault.WeightDrift, fault.WeightBitFlip}, models.Interval{Lo: -2.2, Hi: -1.8}},
		{[]fault.Model{fault.WeightBitFlip, fault.WeightBitFlip}, models.Point(-2)},
		{[]fault.Model{fault.StuckAt, fault.BitFlip, fault.SumNoise}, models.Point(7)},
		{[]fault.Model{fault.Crash, fault.StuckAt}, models.Point(0)},
	} {
		plan := Plan{Trials: 1, Format: models.Float32}
		for _, model := range c.models {
			plan.Sources = append(plan.Sources, inFirst(model))
		}
		for range 2 {
			slices.Reverse(plan.Sources)
			if got := must(Replay(oneWeight(), testnet.Row(1), plan, 0, 0, 1)).Values[0]; !c.want.Contains(got) || c.want.Width() > 0 && got == -2 {
				t.Errorf("%v give %v, want %v", c.models, got, c.want)
			}
		}
	}
}

// The rows span 10, so layer 1's sums span 20, and the output is twice the input.
func TestNoiseOnSumsAndInputsHasItsSpreadInEachTrial(t *testing.T) {
	rows := models.NewMatrix(4000, 1)
	rows.Values[0] = 10
	source := func(model fault.Model, noise string, layers ...int) fault.Hypothesis {
		return fault.Hypothesis{Behaviour: fault.Behaviour{Model: model, Noise: must(fault.ParseSpread(noise))}, Rate: 1, Layers: layers}
	}
	for variance, sources := range map[float64][]fault.Hypothesis{
		9: {source(fault.SumNoise, "3", 1)}, 18: {source(fault.SumNoise, "3")}, 4: {source(fault.SumNoise, "10%", 2)}, 36: {source(fault.InputNoise, "3")},
		26: {source(fault.InputNoise, "5%"), source(fault.SumNoise, "3", 1), source(fault.SumNoise, "4", 1)},
	} {
		r := must(Run(t.Context(), &Subject{Network: oneWeight(), Rows: rows}, Plan{Sources: sources, Trials: 1}, Options{})).Result(0.9, 0)
		within(t, "the variance", r.MeanSquaredDeviation.Value, variance, 0.1*variance)
		within(t, "the mean magnitude", r.MeanDeviation.Value, math.Sqrt(2*variance/math.Pi), 0.05*math.Sqrt(variance))
	}
}

func TestACampaignHasTheSitesThatProofsHave(t *testing.T) {
	for seed := range uint64(60) {
		s, _ := randomMix(seed, lasting)
		rng, a := rand.New(rand.NewPCG(seed, 1)), fault.NewAtlas(s.Network)
		source := counted([]fault.Model{fault.WeightBitFlip, fault.WeightStuckAt}[seed%2], 1)
		source.Bits, source.Protection = must(fault.ParseBits("sign,1,20")), &fault.Protection{Tensors: map[fault.TensorID]uint32{}, Values: map[fault.TensorID]map[int]uint32{}}
		for _, tensor := range a.Tensors() {
			source.Protection.Tensors[tensor.TensorID], source.Protection.Values[tensor.TensorID] = rng.Uint32()&rng.Uint32(), map[int]uint32{}
			for range len(tensor.Values) / 2 {
				source.Protection.Values[tensor.TensorID][rng.IntN(len(tensor.Values))] = rng.Uint32() | -uint32(rng.IntN(2))
			}
		}
		var plan Plan
		stored := must(json.Marshal(Plan{Sources: []fault.Hypothesis{source}, Sites: []SiteKind{Weights, Biases}, Exhaustive: true, Format: models.AsFile}))
		if err := json.Unmarshal(stored, &plan); err != nil {
			t.Fatal(err)
		}
		d, seen := must(newSampler(s.Network, s.Rows, plan)).drawer(), map[fault.Fault]bool{}
		for trial := range d.Trials {
			set := d.setOf(d.draw(nil, trial, 0))
			if err := set.Conforms(s.Network, nil, source.Behaviour); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			seen[set[0]] = true
		}
		if want := fault.Count(source.Sites(s.Network)).Total(); len(seen) != want || d.Trials != int64(want) {
			t.Errorf("seed %d: %d trials strike %d sites, want %d", seed, d.Trials, len(seen), want)
		}
	}
}
