package harden

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

var limits = prove.Limits{Time: prove.NoTimeLimit, Work: 200}

// inFloat32 stores a network as a float32 file would.
func inFloat32(net *models.Network) (*models.Network, error) {
	stored := modelfile.RoundToFloat32(net)
	for i := range stored.Nodes {
		stored.Nodes[i].File = models.Computation{Sums: models.Float32, Activation: models.Float32}
	}
	return stored, nil
}

func mustHarden(t *testing.T, r Request) *Repair {
	t.Helper()
	r.Limits, r.Store = limits, inFloat32
	repair, err := Harden(context.Background(), r)
	if err != nil {
		t.Fatal(err)
	}
	return repair
}

func sameFunction(t *testing.T, a, b *models.Network, rows models.Matrix, tolerance float64) {
	t.Helper()
	for i := range rows.Rows {
		for k, want := range a.Eval(rows.Row(i)) {
			if got := b.Eval(rows.Row(i))[k]; !(math.Abs(got-want) <= tolerance) {
				t.Fatalf("output %d at %v went from %v to %v", k, rows.Row(i), want, got)
			}
		}
	}
}

func TestRepairsKeepTheFunctionAndMeetTheBudget(t *testing.T) {
	repaired := 0
	for seed := range uint64(120) {
		rng := testnet.Rand(seed)
		q := prove.Question{Network: testnet.Small(rng)}
		q.Box = testnet.Box(rng, q.Network.Inputs())
		q.Behaviour, q.Count = testnet.Faults(rng, q.Network, 2)
		if q.Model.Arbitrary() {
			q.Capacity = 1
		}
		if q.Model.OnConnections() {
			q.Count = fault.Count{1} // brute force over pairs of the copies' connections is slow
		}
		inputs := testnet.Grid(q.Box, 3)
		if seed%2 == 0 {
			q.Rows = inputs
		}
		before := testnet.Worst(q.Network, q.Box, q.Behaviour, q.Count, inputs)
		q.Budget = (models.PerOutput{0.6 * before})
		if before < 1e-3 {
			continue
		}
		repair := mustHarden(t, Request{Question: q, ConstantOver: q.Box, ExtraNeurons: new(60)})
		sameFunction(t, q.Network, repair.Network, testnet.Rows(rng, q.Box, 20), 2e-5)
		if repair.Shortfall != "" {
			continue
		}
		repaired++
		if after := testnet.Worst(repair.Network, q.Box, q.Behaviour, q.Count, inputs); testnet.Beats(after, q.Budget[0]) {
			t.Fatalf("seed %d: the error went from %v to %v, over the budget %v", seed, before, after, q.Budget[0])
		}
	}
	if repaired < 100 {
		t.Errorf("only %d networks were repaired", repaired)
	}
}

// With one hidden layer and one crash, a neuron needs exactly ⌈its worst effect / budget⌉ copies.
func TestOneCrashGetsTheFewestCopies(t *testing.T) {
	for seed := range uint64(6) {
		rng := testnet.Rand(seed)
		net, box := testnet.MLP(rng, models.NewActivation(models.Sigmoid), 1, 16, 1), models.Box{{Lo: -3, Hi: 3}}
		if seed%2 == 1 {
			net = testnet.RBF(rng, 1, 16, 1)
		}
		grid, budget, fewest := testnet.Grid(box, 2001), 0.09, 0
		for i := range 16 {
			worst := 0.0
			for _, x := range grid.Values {
				worst = max(worst, fault.Set{{Layer: 1, Neuron: i}}.Deviation(net, []float64{x}))
			}
			fewest += int(math.Ceil(worst / budget))
		}
		repair := mustHarden(t, Request{Question: prove.Question{Network: net, Box: box, Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Budget: models.PerOutput{budget}}})
		if got := repair.Network.Neurons(); got != fewest || repair.Shortfall != "" {
			t.Errorf("seed %d: %d neurons, and %d are enough. %s", seed, got, fewest, repair.Shortfall)
		}
	}
}

func TestOnlyProvedConstantsAreRemoved(t *testing.T) {
	// Neuron 0 is dead, 1 is stuck at its top, 2 ignores its inputs, and 3 fires only near (1, 1).
	net := op.Chain(
		op.DenseNode([]float64{1, 1, 1, 1, 0, 0, 1, 1, 3, -1}, []float64{-5, 7, 2, -1.9, 1}, models.NewActivation(models.ReLU6)),
		op.DenseNode([]float64{1, 2, 3, 4, 5}, []float64{0}, models.NewActivation(models.Identity)))
	box := models.Box{{Hi: 1}, {Hi: 1}}
	q := prove.Question{Network: net, Box: box, Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Rows: testnet.Grid(models.Box{{Hi: 0.5}, {Hi: 0.5}}, 4)}
	repair := mustHarden(t, Request{Question: q, ConstantOver: box, ExtraNeurons: new(0)})
	if want := []Neuron{{1, 0, false}, {1, 1, false}, {1, 2, false}}; !slices.Equal(repair.Removed, want) {
		t.Errorf("removed %v, want %v", repair.Removed, want)
	}
	if want := []Split{{Neuron{1, 4, false}, 4}}; !slices.Equal(repair.Splits, want) || repair.Network.Neurons() != 5 {
		t.Errorf("the freed places went to %v, want %v", repair.Splits, want)
	}
	sameFunction(t, net, repair.Network, testnet.Grid(box, 11), 2e-5)
}

func TestSaysWhereSplittingCannotHelp(t *testing.T) {
	rng := testnet.Rand(1)
	net, box := testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 4, 2), testnet.Box(rng, 2)
	rows := testnet.Rows(rng, box, 2)
	copy(rows.Row(1), rows.Row(0))
	for name, q := range map[string]prove.Question{
		"no budget":       {Box: box, Budget: models.PerOutput{0.0}},
		"no box":          {Budget: models.PerOutput{1.0}},
		"no capacity":     {Box: box, Budget: models.PerOutput{1.0}, Hypothesis: fault.Hypothesis{Behaviour: fault.Behaviour{Model: fault.Byzantine}}},
		"rows gone wrong": {Box: box, Rows: rows, Labels: []int{0, 1}, MinAccuracy: new(0.9)},
	} {
		q.Network, q.Count = net, fault.Count{1}
		if _, err := Harden(context.Background(), Request{Question: q, Limits: limits}); !errors.Is(err, ErrCannotHelp) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	q := prove.Question{Network: net, Box: box, Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Budget: models.PerOutput{1e-3}}
	if repair := mustHarden(t, Request{Question: q, ExtraNeurons: new(3)}); repair.Shortfall == "" || repair.Network.Neurons() != 7 {
		t.Errorf("with too few neurons: %d in all, and the shortfall is %q", repair.Network.Neurons(), repair.Shortfall)
	}
}

// Each neuron sends 1 to one output. The second output has a tenth of the budget, or after the head ten times the scale.
func TestCopiesGoWhereTheReturnedValuesNeedThem(t *testing.T) {
	net := op.Chain(
		op.DenseNode([]float64{1, 1}, []float64{0, 0}, models.NewActivation(models.ReLU)),
		op.DenseNode([]float64{1, 0, 0, 1}, []float64{0, 0}, models.NewActivation(models.Identity)))
	scaled := op.Clone(net)
	scaled.Head = models.Head{Activation: models.NewActivation(models.ReLU), Scale: []float64{1, 10}}
	uneven := []Split{{Neuron{1, 1, false}, 17}, {Neuron{1, 0, false}, 2}}
	for name, c := range map[string]struct {
		net        *models.Network
		budget     models.PerOutput
		beforeHead bool
		want       []Split
	}{
		"a budget each":   {net, models.PerOutput{0.6, 0.06}, false, uneven},
		"a scaled head":   {scaled, models.PerOutput{0.6}, false, uneven},
		"before the head": {scaled, models.PerOutput{0.6}, true, []Split{{Neuron{1, 0, false}, 2}, {Neuron{1, 1, false}, 2}}},
	} {
		q := prove.Question{Network: c.net, Box: models.Box{{Hi: 1}}, Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Budget: c.budget}
		repair := mustHarden(t, Request{Question: q, BeforeHead: c.beforeHead})
		if !slices.Equal(repair.Splits, c.want) || !reflect.DeepEqual(repair.Network.Head, c.net.Head) {
			t.Errorf("%s: the splits are %v and the head is %v. %s", name, repair.Splits, repair.Network.Head, repair.Shortfall)
		}
	}
}

func TestHopelessBudgetsFallShort(t *testing.T) {
	for seed := range uint64(40) {
		rng := testnet.Rand(seed)
		q := prove.Question{Network: testnet.Small(rng), Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Precision: models.AsFile}
		q.Box, q.Budget = testnet.Box(rng, q.Network.Inputs()), models.PerOutput{[]float64{1e-6, 1e-12, 1e-300, 5e-324}[seed%4]}
		worst := testnet.Worst(q.Network, q.Box, q.Behaviour, q.Count, testnet.Grid(q.Box, 3))
		if repair := mustHarden(t, Request{Question: q, ExtraNeurons: new(20)}); worst > 1e-3 && repair.Shortfall == "" {
			t.Errorf("seed %d: 20 copies take an error of %v under %v", seed, worst, q.Budget)
		}
	}
}

func TestOutOfTimeGivesTheRepairSoFar(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 1, 4, 1)
	for _, budget := range []models.PerOutput{nil, {0.01}} {
		q := prove.Question{Network: net, Box: models.Box{{Hi: 1}}, Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Budget: budget}
		if repair := mustHarden(t, Request{Question: q, ExtraNeurons: new(500), Time: time.Nanosecond}); repair.Shortfall != outOfTime {
			t.Errorf("with the budget %v, the shortfall is %q", budget, repair.Shortfall)
		}
	}
}

func TestPublishedClassifierOnUnseenRows(t *testing.T) {
	model, err := modelfile.Read(testnet.Shared(t, "networks", "mnist_256x2.onnx"), modelfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	digits, err := dataset.Load(testnet.Shared(t, "networks", "mnist_1000.csv.gz"), dataset.Options{Inputs: 784, Outputs: 10, Task: models.Classification})
	if err != nil {
		t.Fatal(err)
	}
	seen, unseen := digits.Split(0.5, 1)
	q := prove.Question{Network: model.Network, Hypothesis: fault.Hypothesis{Count: fault.Count{1}}, Rows: seen.Inputs, Labels: seen.Labels}
	repair := mustHarden(t, Request{Question: q, ExtraNeurons: new(51)})
	sameFunction(t, model.Network, repair.Network, unseen.Inputs.Slice(0, 50), 2e-5)
	certified := func(net *models.Network) float64 {
		q.Network, q.Rows, q.Labels = net, unseen.Inputs, unseen.Labels
		answer, _, err := prove.Decide(context.Background(), q, prove.Limits{Time: prove.NoTimeLimit})
		if err != nil {
			t.Fatal(err)
		}
		return float64(answer.Rows.Certified) / float64(unseen.Inputs.Rows)
	}
	if got := certified(repair.Network); got < 0.95 || repair.Network.Neurons() > 512+51 {
		t.Errorf("%d neurons certify %v of the unseen rows", repair.Network.Neurons(), got)
	}
	// docs/harden.md quotes these.
	for _, times := range []int{1, 2, 3} {
		each := slices.Repeat([]int{times}, 256)
		net := rewrite(model.Network, copies{each, each}, nil)
		t.Logf("every neuron %d times: %d multiply-adds, %v certified", times, net.MultiplyAdds(), certified(net))
	}
	t.Logf("hardened: %d multiply-adds, %v certified, outputs change by %.1e", repair.Network.MultiplyAdds(), certified(repair.Network), slices.Max(repair.Changes))
}

func TestALayerWithALayerNormIsNamedAndLeftWhole(t *testing.T) {
	rng := testnet.Rand(1)
	plain, box := testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 4, 4, 2), testnet.Box(rng, 2)
	norm := models.Node{Op: &op.LayerNorm{Width: 4, Weight: op.Ones(4), Bias: op.Zeros(4), Eps: 1e-5}, Activation: plain.Nodes[0].Activation}
	plain.Nodes[0].Activation = models.NewActivation(models.Identity)
	q := prove.Question{Network: op.Chain(plain.Nodes[0], norm, plain.Nodes[1], plain.Nodes[2]), Box: box}
	q.Count = fault.Count{1}
	repair := mustHarden(t, Request{Question: q, ExtraNeurons: new(5)})
	if widths := repair.Network.Widths(); widths[1] != 4 || len(repair.Unsplit) != 1 || !strings.Contains(repair.Unsplit[0], "LayerNorm") {
		t.Errorf("the widths are %v, and of the layers left whole it says %q", widths, repair.Unsplit)
	}
	q.Count = fault.Count{1, 0}
	if _, err := Harden(t.Context(), Request{Question: q, ExtraNeurons: new(5)}); !errors.Is(err, ErrCannotHelp) || !strings.Contains(err.Error(), "LayerNorm") {
		t.Errorf("with faults in that layer alone: %v", err)
	}
}

func TestRepairsOfGraphsMeetTheBudgetByBruteForce(t *testing.T) {
	repaired := 0
	for seed := range uint64(100) {
		rng := testnet.Rand(seed)
		q := prove.Question{Network: testnet.Graph(rng)}
		q.Box = testnet.Box(rng, q.Network.Inputs())
		q.Rows, q.Count, q.Capacity = testnet.Rows(rng, q.Box, 4), fault.Count{1}, 1
		q.Model, q.Unit = []fault.Model{fault.Crash, fault.Byzantine, fault.SynapseCrash}[seed%3], []fault.Unit{fault.NeuronUnit, fault.ChannelUnit}[seed%2]
		if q.Fits(q.Network) != nil {
			q.Model = fault.Crash
		}
		before := testnet.Worst(q.Network, q.Box, q.Behaviour, q.Count, q.Rows)
		if before < 1e-3 {
			continue
		}
		q.Budget = models.PerOutput{0.6 * before}
		repair, err := Harden(t.Context(), Request{Question: q, ConstantOver: q.Box, ExtraNeurons: new(100), Limits: limits, Store: inFloat32})
		if errors.Is(err, ErrCannotHelp) && strings.Contains(err.Error(), "LayerNorm") {
			continue
		} else if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		sameFunction(t, q.Network, repair.Exact, testnet.Rows(rng, q.Box, 5), 1e-9)
		if repair.Shortfall != "" {
			t.Logf("seed %d: %s %s", seed, repair.Shortfall, repair.Unsplit)
			continue
		}
		repaired++
		if after := testnet.Worst(repair.Network, q.Box, q.Behaviour, q.Count, q.Rows); testnet.Beats(after, q.Budget[0]) {
			t.Errorf("seed %d: the error went from %v to %v, over the budget %v", seed, before, after, q.Budget[0])
		}
	}
	if repaired < 75 {
		t.Errorf("only %d graphs were repaired", repaired)
	}
}

func TestAConvolutionalClassifierIsScreenedAndThenProved(t *testing.T) {
	rng, one := testnet.Rand(3), [2]int{1, 1}
	layers := testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 4, 3)
	conv := &op.Conv{Window: op.Window{Map: [2]int{1, 4}, Kernel: [2]int{1, 2}, Stride: one, Dilation: one}, Channels: 1, Filters: 4, Groups: 1}
	conv.Weights, conv.Bias = testnet.Dense(layers, 1).Weights, testnet.Dense(layers, 1).Bias
	net := op.Chain(models.Node{Op: conv, Plane: 3, Activation: models.NewActivation(models.ReLU)}, testnet.MLP(rng, models.NewActivation(models.ReLU), 12, 3).Nodes[0])
	q := prove.Question{Network: net, Box: testnet.Box(rng, 4), MinAccuracy: new(0.9)}
	q.Rows, q.Count, q.Unit = testnet.Rows(rng, q.Box, 40), fault.Count{1}, fault.ChannelUnit
	for row := range q.Rows.Rows {
		q.Labels = append(q.Labels, models.TopClass(net.Eval(q.Rows.Row(row))))
	}
	unbroken := func(net *models.Network) (rows int) {
		for row, label := range q.Labels {
			breaks := func(f fault.Fault) bool { return models.Margin(fault.Set{f}.Eval(net, q.Rows.Row(row)), label) <= 0 }
			if !slices.ContainsFunc(testnet.Sites(net, q.Behaviour), breaks) {
				rows++
			}
		}
		return rows
	}
	repair := mustHarden(t, Request{Question: q})
	if before, after := unbroken(net), unbroken(repair.Network); before >= 36 || after < 36 || repair.Shortfall != "" {
		t.Errorf("%d rows of 40 withstood any crashed channel, and now %d do. %s", before, after, repair.Shortfall)
	}
}
