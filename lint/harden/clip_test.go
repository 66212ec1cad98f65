package harden

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// flips asks about one flip in any stored value but the output layer's.
func flips(net *models.Network) prove.Question {
	q := prove.Question{Network: net, Precision: models.AsFile}
	q.Model, q.Count, q.Protection = fault.WeightBitFlip, fault.Count{1}, &fault.Protection{Tensors: map[fault.TensorID]uint32{}}
	atlas := fault.NewAtlas(net)
	for _, t := range atlas.Tensors() {
		if atlas.Layers[t.Layer-1].Output {
			q.Protection.Tensors[t.TensorID] = math.MaxUint32
		}
	}
	return q
}

// worstSingle is the largest change of a logit that any one fault makes on a float32 machine. NaN counts as +Inf.
func worstSingle(net *models.Network, b fault.Behaviour, rows models.Matrix) (worst float64) {
	machine := testnet.Machine(0)
	for row := range rows.Rows {
		healthy := machine.Logits(net, nil, rows.Row(row))
		for _, f := range testnet.Singles(net, b) {
			for k, y := range machine.Logits(net, fault.Set{f}, rows.Row(row)) {
				if math.IsNaN(y) {
					return math.Inf(1)
				}
				worst = max(worst, math.Abs(y-healthy[k]))
			}
		}
	}
	return worst
}

func TestClippingKeepsTheFunctionOverTheBoxAndMeetsTheBudget(t *testing.T) {
	kinds, repaired := []models.Kind{models.ReLU, models.ReLU, models.ReLU6, models.Hardtanh, models.Identity}, 0
	for seed := range uint64(15) {
		rng := testnet.Rand(seed)
		net := testnet.MLP(rng, models.NewActivation(kinds[seed%5]), [][]int{{2, 4, 2}, {2, 3, 3, 1}}[seed%2]...)
		testnet.Dense(net, 1).Weights.Values[0] = 1.5 // a flip makes NaN of it
		q := flips(net)
		if seed%3 == 2 {
			q.Behaviour = fault.Behaviour{Model: fault.BitFlip, Bits: fault.Bits{Numbered: 0xbfff_ffff}}
			net.Node(1).Activation = models.NewActivation(models.ReLU)
		}
		q.Box = testnet.Box(rng, 2)
		r, inputs := Request{Question: q, ConstantOver: q.Box, Clip: &LimitSource{Box: q.Box}, ExtraNeurons: new(0)}, testnet.Grid(q.Box, 2)
		clipped := mustHarden(t, r)
		before := worstSingle(clipped.Network, q.Behaviour, inputs)
		if !clipped.Clipping.Proved || before > 1e4 {
			t.Fatalf("seed %d: after %+v, one flip does %v", seed, clipped.Clipping, before)
		}
		r.Budget, r.ExtraNeurons = models.PerOutput{0.6*before + 1e-3}, new(30)
		repair := mustHarden(t, r)
		sameFunction(t, net, repair.Network, testnet.Inputs(rng, q.Box, 9), 1e-4)
		if repair.Shortfall != "" {
			continue
		}
		repaired++
		if after := worstSingle(repair.Network, q.Behaviour, inputs); after > r.Budget[0] {
			t.Fatalf("seed %d: one flip does %v, over the budget %v", seed, after, r.Budget)
		}
	}
	if repaired < 12 {
		t.Errorf("only %d networks were repaired", repaired)
	}
}

func TestRescalingAGraphKeepsItsFunctionAndLayers(t *testing.T) {
	clipped := 0
	for seed := range uint64(300) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		for _, layer := range net.HiddenLayers() {
			if node := net.Node(layer.Node); node.Activation.Kind != models.Identity && node.Activation.Kind != models.Gaussian {
				node.Activation = models.NewActivation(models.ReLU)
			}
		}
		r, rows := Request{Question: flips(net)}, testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 10)
		chosen, _ := r.layersToClip(net)
		scaled := rescale(net, chosen, seenMagnitudes(net, rows), r.Model)
		sameFunction(t, net, scaled, rows, 1e-9)
		if !slices.Equal(scaled.Widths(), net.Widths()) {
			t.Fatalf("seed %d: the widths went from %v to %v", seed, net.Widths(), scaled.Widths())
		}
		for i := range chosen {
			if _, conv := net.Node(i).Op.(*op.Conv); conv {
				clipped++
			}
			if slices.ContainsFunc(scaled.Node(i).Op.Parameters(), func(p *models.Parameter) bool { return p.Max() >= 1 }) {
				t.Fatalf("seed %d: node %d keeps a value of 1 or more", seed, i)
			}
		}
	}
	if clipped < 20 {
		t.Errorf("only %d convolutions were clipped", clipped)
	}
}

func TestLimitsFromRowsAreCheckedOnOthers(t *testing.T) {
	relu := models.NewActivation(models.ReLU)
	net := op.Chain(testnet.Neurons(relu, []float64{1, 0}, []float64{1, -50}), testnet.Linear([]float64{1, 1, -5}))
	q := flips(net)
	q.Rows, q.Labels = models.NewMatrix(50, 1), make([]int, 50)
	for row := range q.Rows.Rows {
		q.Rows.Values[row] = float64(row) / 50
	}
	r := Request{Question: q, Clip: &LimitSource{Rows: q.Rows, Classifier: true}, ExtraNeurons: new(0)}
	first := mustHarden(t, r)
	if c := first.Clipping; c.Proved || c.LimitRows != 40 || c.Changed != 0 || len(first.HeldOut) != 10 || len(first.Removed) != 1 || first.Added != 1 {
		t.Fatalf("the repair is %+v, with %+v", first, c)
	}
	sameFunction(t, net, first.Network, q.Rows, 1e-6)

	// Rows that are held out must not move the limits.
	q.Rows.Values[first.HeldOut[0]], q.Rows.Values[first.HeldOut[1]] = 2, 100
	second := mustHarden(t, r)
	if c := second.Clipping; c.Changed != 2 || *c.ChangedClass != 1 || math.Abs(c.Changes[0]-149) > 0.1 || second.Network.Digest() != first.Network.Digest() {
		t.Errorf("with two rows far out: %+v", c)
	}
}

func TestFlipsThatCannotBeTamedAreRefusedWithTheirCause(t *testing.T) {
	for words, change := range map[string]func(r *Request){
		"Add --clip":                 func(r *Request) { r.Clip = nil },
		"add --protect output-layer": func(r *Request) { r.Protection = nil },
		"two flips":                  func(r *Request) { r.Count = fault.Count{2} },
		"--bits 0-29,sign":           func(r *Request) { r.Model = fault.BitFlip },
		"drift alike":                func(r *Request) { r.Model, r.Drift = fault.WeightDrift, 0.03 },
		"--protect w1^30":            func(r *Request) { r.Network.Node(1).Activation = models.NewActivation(models.Tanh) },
		"w1^exponent,b1^exponent":    func(r *Request) { r.Network.Node(1).Activation = models.NewActivation(models.GELU) },
	} {
		net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), 2, 3, 1)
		testnet.Dense(net, 1).Weights.Values[0] = 1.5
		r := Request{Question: flips(net), ExtraNeurons: new(2), Store: inFloat32}
		r.Box = testnet.Box(testnet.Rand(1), 2)
		r.Clip = &LimitSource{Box: r.Box}
		change(&r)
		if _, err := Harden(t.Context(), r); !errors.Is(err, ErrCannotHelp) || !strings.Contains(err.Error(), words) {
			t.Errorf("no %q in: %v", words, err)
		}
	}
}

func TestSplittingMeetsABudgetUnderStuckValuesAndSmallFlips(t *testing.T) {
	behaviours := []fault.Behaviour{
		{Model: fault.StuckAt, StuckAt: "-1,0.5"}, {Model: fault.WeightStuckAt}, {Model: fault.WeightStuckAt, StuckAt: "max,min"},
		{Model: fault.BitFlip, Bits: fault.Bits{Numbered: 0x8040_0000}}, {Model: fault.WeightBitFlip, Bits: fault.Bits{Numbered: 0x8040_0000}},
	}
	for seed := range uint64(20) {
		rng := testnet.Rand(seed)
		net, _ := inFloat32(testnet.MLP(rng, models.NewActivation([]models.Kind{models.ReLU, models.Tanh}[seed%2]), 2, 4, 3, 2))
		q := flips(net)
		protection := q.Protection
		q.Behaviour, q.Rows = behaviours[seed%5], testnet.Rows(rng, testnet.Box(rng, 2), 4)
		q.Protection = protection
		q.Budget = models.PerOutput{0.5 * worstSingle(net, q.Behaviour, q.Rows)}
		repair := mustHarden(t, Request{Question: q, ExtraNeurons: new(40)})
		if after := worstSingle(repair.Network, q.Behaviour, q.Rows); repair.Shortfall != "" || repair.Clipping != nil || after > q.Budget[0] {
			t.Errorf("seed %d: one fault does %v of the budget %v. %s", seed, after, q.Budget, repair.Shortfall)
		}
	}
}
