package objective

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// toInt8 rounds each matrix to codes of one step. Values between layers stay as they are.
func toInt8(net *models.Network) {
	for _, t := range fault.NewAtlas(net).Tensors() {
		if t.Store == fault.Weight {
			coding := models.Coding{Format: models.Int8, Scale: t.Extent().Magnitude() / 127}
			t.Format, t.Codings = models.Int8, []models.Coding{coding}
			for i, w := range t.Values {
				t.Values[i] = coding.Nearest(w)
			}
		}
	}
}

// hardwareFaults draws flips, stuck values or drift, and puts the network in their format.
func hardwareFaults(rng *rand.Rand, net *models.Network) (f Faults) {
	testnet.Store(net, models.Float32)
	f.Behaviour = testnet.HardwareFaults(rng, net)
	if f.Model.Effect() == fault.Flip {
		f.Bits.Numbered = []uint32{0x8000_0000, 0x8060_0001, 0x0060_0000}[rng.IntN(3)]
	}
	if f.Model.OnStored() && !IsRadial(net.Node(1)) && rng.IntN(2) == 0 {
		toInt8(net)
		f.Format, f.Bits.Numbered = models.Int8, []uint32{0, 0x60}[rng.IntN(2)]
		f.Protect = [][]string{{"biases"}, {"biases", "w1"}, {"biases,output-layer"}, {"biases", "weights^7"}}[rng.IntN(4)]
	}
	if f.Model.OnStored() && IsRadial(net.Node(1)) {
		f.Protect = []string{"w1"}
	}
	f.Count = fault.Count{1 + rng.IntN(2)}
	if layers := len(f.Sites(net)); rng.IntN(2) == 0 && layers > 1 {
		f.Count = fault.InLayer(layers, 1+rng.IntN(layers), 1)
		f.Count[rng.IntN(layers)]++
	}
	return f
}

// eachHardwareTrial is [eachTrial] for those faults.
func eachHardwareTrial(t *testing.T, seeds uint64, network func(*rand.Rand) *models.Network, check func(seed uint64, c trial)) {
	t.Helper()
	tried := map[fault.Model]bool{}
	for seed := range seeds {
		err := torch.Run(func(s *torch.Scope) (err error) {
			s.Kind = torch.Float64
			s.Tune()
			rng := testnet.Rand(seed)
			net := network(rng)
			faults := hardwareFaults(rng, net)
			c := newTrial(s, rng, net, seed%2 == 0)
			faults.Box, faults.WholeBox = c.faults.Box, c.faults.WholeBox
			if faults.Model != fault.WeightDrift {
				faults.Rate = c.faults.Rate
			}
			c.faults, err = faults.Settled(net)
			if err == nil && c.faults.Validate(net, Mix{Certified: 1}, false) == nil {
				tried[faults.Model] = true
				check(seed, c)
			}
			return err
		})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	if len(tried) < 5 {
		t.Errorf("only %v were tried", tried)
	}
}

// eachOutcome gives the logits of a row under every single fault, many pairs, and many ways to drift.
func (c trial) eachOutcome(row []float64, visit func(logits []float64)) {
	f, rng := c.faults, testnet.Rand(1)
	nets := []*models.Network{c.plain}
	if f.Drift > 0 {
		nets = append(nets, c.worstDrifts(row)...)
	}
	singles := testnet.Singles(c.plain, f.Behaviour)
	for _, net := range nets {
		visit(net.Eval(row))
		if len(singles) > 0 {
			testnet.EachHardwareSet(rng, singles, f.Count, 300/len(nets), func(set fault.Set) { visit(set.Eval(net, row)) })
		}
	}
}

// worstDrifts moves each stored value in the direction that, alone, most raises or lowers the first logit against the last.
func (c trial) worstDrifts(row []float64) (nets []*models.Network) {
	probe := op.Clone(c.plain)
	lead := func() float64 {
		logits := probe.Eval(row)
		if c.batch.Labels == nil || len(logits) == 1 {
			return logits[0]
		}
		return logits[0] - logits[len(logits)-1]
	}
	signs, healthy := map[fault.Fault]float64{}, lead()
	for _, t := range fault.NewAtlas(probe).Tensors() {
		for i, value := range t.Values {
			if c.faults.Model != fault.WeightDrift || c.faults.Count.In(t.Layer) > 0 {
				t.Values[i] *= 1 + 1e-6
				signs[t.Site(i)] = math.Copysign(1, lead()-healthy)
				t.Values[i] = value
			}
		}
	}
	for _, side := range []float64{-1, 1} {
		nets = append(nets, testnet.Drifted(c.plain, c.faults.Behaviour, func(t *fault.Tensor, i int) float64 { return side * signs[t.Site(i)] }))
	}
	return nets
}

func TestBruteForceNeverBeatsTheWorstCaseOfHardware(t *testing.T) {
	closest := map[fault.Model]float64{}
	eachHardwareTrial(t, 500, sometimesWithHead, func(seed uint64, c trial) {
		bounds, truths := c.worstCases()
		for i, truth := range truths {
			if !(truth <= bounds[i]+choiceSlack*(1+math.Abs(truth))) {
				t.Errorf("seed %d, %+v: faults reach %v, over the bound %v", seed, c.faults, truth, bounds[i])
			}
			if c.batch.Labels == nil && truth > 1e-3 {
				closest[c.faults.Model] = max(closest[c.faults.Model], truth/bounds[i])
			}
		}
	})
	for model, share := range closest {
		if share < 0.8 {
			t.Errorf("%s faults never reach more than %v of the bound", model, share)
		}
	}
}

func TestFaultsWithNoBoundAreRefusedWithTheCure(t *testing.T) {
	rng := testnet.Rand(1)
	relu := testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 3, 2)
	for _, c := range []struct {
		net     *models.Network
		model   fault.Model
		format  models.Precision
		protect string
		want    string
	}{
		{relu, fault.WeightBitFlip, "", "biases", "protect weights^exponent"},
		{relu, fault.WeightBitFlip, "", "weights^exponent,biases^exponent", ""},
		{relu, fault.WeightBitFlip, models.Int8, "b1", "layer 2 can outweigh the whole sum, whatever the weights: protect biases"},
		{relu, fault.WeightBitFlip, models.Int8, "biases", ""},
		{relu, fault.WeightBitFlip, models.Int8, "biases,weights", "none can fail"},
		{relu, fault.WeightBitFlip, models.Int8, "bits.csv", "protect whole tensors"},
		{relu, fault.WeightStuckAt, "", "w7", "one of w1, b1, w2, b2"},
		{relu, fault.BitFlip, "", "", "sign and mantissa"},
		{relu, fault.BitFlip, models.Int8, "", "bounded activation"},
		{testnet.RBF(rng, 2, 3, 1), fault.WeightStuckAt, "", "", "protect w1"},
		{testnet.RBF(rng, 2, 3, 1), fault.WeightStuckAt, "", "w1", ""},
	} {
		f := Faults{Format: c.format}
		f.Model, f.Count, f.Protect = c.model, fault.Count{1}, []string{c.protect}
		f, err := f.Settled(c.net)
		if err == nil {
			err = f.Validate(c.net, Mix{Certified: 1}, false)
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s in %q with %q protected: got %v, want %q", c.model, c.format, c.protect, err, c.want)
		}
	}
}
