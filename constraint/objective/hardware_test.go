package objective

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"ftnet/internal/torch"
	"ftnet/lint/bound"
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

func TestBruteForceNeverBeatsTheTheoremForHardware(t *testing.T) {
	eachHardwareTrial(t, 300, sometimesWithHead, func(seed uint64, c trial) {
		if c.batch.Labels != nil || c.faults.Validate(c.plain, Mix{}, true) != nil {
			return
		}
		_, truths := c.worstCases()
		bounds, penalty := c.net.Bounds(c.faults), c.net.Penalty(c.faults, nil).Item()
		for i, truth := range truths {
			if limit := bounds[i%len(bounds)]; !(truth <= limit+1e-6 && limit <= penalty*(1+1e-9)) {
				t.Errorf("seed %d, %+v: faults reach %v, T is %v and the penalty %v", seed, c.faults, truth, limit, penalty)
			}
		}
	})
}

func TestTheoremForInt8FlipsIsThatOfTheLinter(t *testing.T) {
	network := func(rng *rand.Rand) *models.Network {
		return testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 4, 3, 2)
	}
	eachHardwareTrial(t, 150, network, func(seed uint64, c trial) {
		if f := c.faults; f.Model == fault.WeightBitFlip && f.Format == models.Int8 && f.Bits.All() && len(f.Protect) == 1 {
			want, got := bound.Of(c.plain, f.Behaviour, f.Box).Bound(f.Count), c.net.Bounds(f)[0]
			if got > want*(1+1e-6) || got < want*127/128*(1-1e-6) { // the linter lets the flipped weight itself grow too
				t.Errorf("seed %d: T is %v, want %v", seed, got, want)
			}
		}
	})
}

// meanSquaredError is that of the trial's rows, on rescaled outputs, under faults that are drawn for each row.
func (c trial) meanSquaredError(rng *rand.Rand, singles fault.Set) (mean float64) {
	f, net := c.faults, c.plain
	if f.Drift > 0 {
		net = testnet.Drifted(net, f.Behaviour, func(t *fault.Tensor, _ int) float64 {
			if f.Model == fault.WeightDrift && f.Count.In(t.Layer) == 0 {
				return 0
			}
			return 2*rng.Float64() - 1
		})
	}
	choices := 1
	if f.Model.Effect() == fault.Stuck {
		choices = 1 + strings.Count(string(f.StuckAt), ",")
	}
	var set fault.Set
	for site := range slices.Chunk(singles, choices) {
		if rng.Float64() >= f.Rate {
			continue
		}
		if single := site[rng.IntN(choices)]; len(set) > 0 && set[len(set)-1].Site() == single.Site() {
			set[len(set)-1].Flips |= single.Flips
		} else {
			set = append(set, single)
		}
	}
	targets := c.batch.Targets.Float64s()
	for row := range c.rows.Rows {
		for k, output := range set.Eval(net, c.rows.Row(row)) {
			miss := c.net.Outputs.Apply(k, output) - targets[row*net.Outputs()+k]
			mean += miss * miss / float64(len(targets))
		}
	}
	return mean
}

func TestSampledLossIsTheExpectedErrorOfHardware(t *testing.T) {
	const draws = 250
	network := func(rng *rand.Rand) *models.Network {
		return testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 3, 2, 2)
	}
	eachHardwareTrial(t, 60, network, func(seed uint64, c trial) {
		if c.batch.Labels != nil {
			return
		}
		// With the fault-free outputs as targets, all of the loss is the faults'.
		c.batch.Targets = c.net.On(c.batch).Healthy()
		rng, singles := testnet.Rand(seed), testnet.Singles(c.plain, c.faults.Behaviour)
		var got, want []float64
		for range draws {
			got, want = append(got, c.net.On(c.batch).Loss(c.faults, Mix{MultiNode: 1}, rng).Item()), append(want, c.meanSquaredError(rng, singles))
		}
		spread := math.Sqrt((stat.Variance(got, nil) + stat.Variance(want, nil)) / draws)
		if got, want := stat.Mean(got, nil), stat.Mean(want, nil); math.Abs(got-want) > 3.5*spread+1e-12 {
			t.Errorf("seed %d, %+v: the loss is %v, and the expected error %v ± %v", seed, c.faults, got, want, spread)
		}
	})
}

// Many faults are taken in groups, and many sums are not searched one by one. Neither may understate.
func TestManyFaultsAndManySumsAreBounded(t *testing.T) {
	const rows, senders = 3, 70
	err := torch.Run(func(s *torch.Scope) error {
		rng := testnet.Rand(1)
		for _, size := range [][2]int{{2, 5}, {2, 40}, {2, 100}, {20, 5}, {20, 40}, {20, 100}, {60, 5}, {60, 40}, {60, 100}} {
			sums, faults := size[0], size[1]
			weights, falls := testnet.Rows(rng, slices.Repeat(models.Box{{Lo: -1, Hi: 1}}, senders), sums), testnet.Rows(rng, slices.Repeat(models.Box{{Hi: 1}}, senders), rows)
			crashes := perturbation{faults: faults, fall: s.Floats(falls.Values, rows, senders), strength: 1}
			for i, got := range crashes.widen(point(s.Zeros(rows, sums)), s.Floats(weights.Values, sums, senders)).hi.Float64s() {
				effects := make([]float64, senders)
				for j := range effects {
					effects[j] = max(0, -weights.Row(i % sums)[j]*falls.Row(i / sums)[j])
				}
				slices.Sort(effects)
				slack := map[int]float64{2: 1.1, 20: 2.5, 60: 4}[sums]
				if want := floats.Sum(effects[max(0, senders-faults):]); got < want*(1-1e-4) || got > slack*want {
					t.Errorf("%d sums, %d faults: the bound is %v, and the truth %v", sums, faults, got, want)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
