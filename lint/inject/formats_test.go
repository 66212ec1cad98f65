package inject

import (
	"errors"
	"math"
	"math/bits"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

func TestEachSiteFlipsInItsOwnFormat(t *testing.T) {
	integer, rows := testnet.IntegerMLP(testnet.Rand(1), models.DoubleRounding, 2, 3, 2)
	float := testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), 2, 3, 2)
	half := must(quantise.Network(float, models.Float16, rows, ""))
	const weights, biases, ends = 12, 5, 4
	for _, c := range []struct {
		net    *models.Network
		model  fault.Model
		sites  []SiteKind
		bits   string
		format models.Precision
		want   int
	}{
		{integer, fault.WeightBitFlip, nil, "", models.Int8, 8 * weights},
		{integer, fault.WeightBitFlip, []SiteKind{Weights, Biases}, "", models.Int8, 8*weights + 32*biases},
		{integer, fault.WeightBitFlip, []SiteKind{Weights, Biases}, "6-9", models.Int8, 2*weights + 4*biases},
		{integer, fault.WeightBitFlip, []SiteKind{Weights, Biases}, "sign,7", models.Int8, weights + 2*biases},
		{integer, fault.WeightBitFlip, []SiteKind{Weights, Biases}, "30", models.Int8, biases},
		{integer, fault.BitFlip, []SiteKind{Inputs, Outputs}, "", models.Int8, 8 * ends},
		{half, fault.WeightBitFlip, nil, "exponent", models.Float16, 5 * weights},
		{half, fault.BitFlip, nil, "", models.Float32, 32 * 3},
		{float, fault.WeightBitFlip, nil, "", models.Float32, 32 * weights},
	} {
		plan := Plan{Sources: []fault.Hypothesis{counted(c.model, 1)}, Sites: c.sites, Exhaustive: true}
		if err := errors.Join(plan.Sources[0].Bits.UnmarshalText([]byte(c.bits)), plan.NameFormat(c.net)); err != nil {
			t.Fatal(err)
		}
		d, seen := must(newSampler(c.net, rows, plan)).drawer(), map[changes.Hit]bool{}
		for trial := range d.Trials {
			h := d.draw(nil, trial, 0)[0]
			h.Value = 0
			seen[h] = true
		}
		if len(seen) != c.want || d.Trials != int64(c.want) || plan.Format != c.format {
			t.Errorf("%s in %v, bits %q: %d trials with %d flips of %s, want %d of %s", c.model, c.sites, c.bits, d.Trials, len(seen), plan.Format, c.want, c.format)
		}
	}
	plan := Plan{Sources: []fault.Hypothesis{counted(fault.WeightBitFlip, 1)}, Trials: 1, Format: models.Int8}
	if _, err := newSampler(float, rows, plan); err == nil {
		t.Error("a float network's weights flipped as int8")
	}
	for _, text := range []string{"8", "exponent"} {
		plan.Sources[0].Bits = must(fault.ParseBits(text))
		if plan.NameFormat(integer) == nil {
			t.Errorf("int8 weights have the bits %q", text)
		}
	}
}

// oracleTrial applies hits to the whole numbers that a device would hold.
func oracleTrial(t *testing.T, net *models.Network, hits []changes.Hit, input []float64) []float64 {
	codeOf := func(c models.Coding, value float64) int64 {
		steps := value / c.Scale
		if math.Abs(steps-math.Round(steps)) > 1e-4 {
			t.Fatalf("%v is no code of %+v", value, c)
		}
		return int64(math.Round(steps)) + int64(c.Zero)
	}
	flipped := func(c models.Coding, value float64, mask uint32) float64 {
		if bits.Len32(mask) > c.Format.Bits() {
			t.Fatalf("%s has no bits %b", c.Format, mask)
		}
		code := codeOf(c, value) ^ int64(mask)
		code = map[models.Precision]int64{models.Int8: int64(int8(code)), models.Uint8: code, models.Int32: int64(int32(code))}[c.Format]
		return c.Scale * float64(code-int64(c.Zero))
	}
	faulty := &models.Network{InputShape: net.InputShape, Nodes: slices.Clone(net.Nodes)}
	for _, h := range hits {
		if h.OnNeuron() {
			continue
		}
		node := faulty.Node(int(h.Node))
		healthy := node.Op.Parameters()[h.Parameter]
		node.Op = changes.Edited(node.Op, []changes.Hit{h})
		for i, value := range node.Op.Parameters()[h.Parameter].Values {
			if value == healthy.Values[i] {
				continue
			}
			codeOf(healthy.Coding(i), value)
			if h.Flips != 0 && value != flipped(healthy.Coding(i), healthy.Values[i], h.Flips) {
				t.Fatalf("%+v is not a flip of %v in %+v", h, healthy.Values[i], healthy.Coding(i))
			}
		}
	}
	return testnet.IntegerRun(faulty, input, func(node int, _, values []float64) {
		for _, h := range hits {
			if !h.OnNeuron() || int(h.Node) != node {
				continue
			}
			coding, _ := net.Coding(node)
			codeOf(coding, h.Value)
			if h.Flips != 0 {
				h.Value = flipped(coding, values[h.To], h.Flips)
			}
			values[h.To] = h.Value
		}
	})[len(net.Nodes)]
}

func TestIntegerCampaignsStrikeCodes(t *testing.T) {
	for seed := range uint64(120) {
		rng := testnet.Rand(seed)
		net, rows := testnet.Integer(rng)
		if seed%3 == 0 {
			net.Head = models.Head{Softmax: models.SoftmaxHead, Integer: coarseHead{}}
		}
		plan := Plan{Trials: 10, Seed: seed, Sites: SiteKinds(), Sources: []fault.Hypothesis{
			counted(byTarget[seed%4], 1), counted([]fault.Model{fault.WeightBitFlip, fault.WeightStuckAt}[seed/4%2], 1),
		}}.with(rng.NormFloat64(), fault.Spread{})
		if err := plan.NameFormat(net); err != nil {
			t.Fatal(err)
		}
		d := must(newSampler(net, rows, plan)).drawer()
		for trial := range plan.Trials {
			got := must(Replay(net, rows, plan, trial, 0, 1)).Values
			if want := oracleTrial(t, net, d.draw(nil, trial, 0), rows.Row(0)); !slices.Equal(got, want) {
				t.Fatalf("seed %d, trial %d: the replay gives %v, and whole numbers %v", seed, trial, got, want)
			}
		}
		s := labelled(rng, net, rows.Rows)
		s.Rows = rows
		checkAgainstSlow(t, s, must(Run(t.Context(), s, plan, Options{})), 1e-9, 1e-9)
	}
}

// The figures are those of flipping each bit in the file, and running TensorFlow's reference kernels.
func TestEveryFlipChangesTheRowsThatItDoesInTheRuntime(t *testing.T) {
	net := must(modelfile.Read(testnet.Shared(t, "deployed/mlp_int8.tflite"), modelfile.Options{})).Network
	set := must(dataset.Load(testnet.Shared(t, "deployed/mlp_int8.rows.npz"), dataset.Options{Inputs: net.Inputs(), Outputs: net.Outputs()}))
	plan := Plan{Sources: []fault.Hypothesis{counted(fault.WeightBitFlip, 1)}, Sites: []SiteKind{Weights, Biases}, Exhaustive: true, Format: models.Int8}
	totals := must(Run(t.Context(), &Subject{Network: net, Rows: set.Inputs, Classifier: true}, plan, Options{}))
	if changed := totals.Tally.All.total(changedRows); totals.Plan.Trials != 23616 || changed != 25290 {
		t.Errorf("%d flips change %v rows", totals.Plan.Trials, changed)
	}
}

// coarseHead stands for a runtime's softmax on codes.
type coarseHead struct{}

func (coarseHead) Coding() models.Coding { return models.Coding{Format: models.Uint8, Scale: 1.0 / 16} }

func (h coarseHead) Eval(dst, src []float64) {
	copy(dst, src)
	models.Head{Softmax: models.SoftmaxHead}.Apply(dst)
	for k, y := range dst {
		dst[k] = h.Coding().Value(h.Coding().Code(y))
	}
}

func TestAByzantineCodeStaysWithinTheCapacity(t *testing.T) {
	coding := models.Coding{Format: models.Int8, Scale: 1, Zero: 3}
	for value, want := range map[float64]float64{1.7: 1, -1.7: -1, 0.6: 1, 0.4: 0} {
		if got := heldWithin(coding, value, 1.75); got != want {
			t.Errorf("%v is held as %v, want %v", value, got, want)
		}
	}
}
