package quantise_test

import (
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/op"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

func TestInt8KeepsTheLayersAndNearlyTheFunction(t *testing.T) {
	var errs []float64
	for seed := range uint64(600) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		if seed%4 == 0 {
			net = testnet.Small(rng)
		}
		rows := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 20)
		before := net.Digest()
		integer, err := quantise.Network(net, models.Int8, rows, models.Roundings()[seed%3])
		if err != nil {
			if !strings.Contains(err.Error(), "no int8 form") && !strings.Contains(err.Error(), "a range of its own") {
				t.Errorf("seed %d: %v", seed, err)
			}
			continue
		}
		if integer.Rounding() != models.Roundings()[seed%3] || net.Digest() != before {
			t.Fatalf("seed %d: the rounding is %q, or the float network changed", seed, integer.Rounding())
		}
		worst, size := 0.0, 1e-9
		for row := range rows.Rows {
			got := integer.Eval(rows.Row(row))
			if want := testnet.IntegerEval(integer, rows.Row(row)); !slices.Equal(got, want) {
				t.Fatalf("seed %d: got %v, and integers give %v", seed, got, want)
			}
			for k, want := range net.Eval(rows.Row(row)) {
				worst, size = max(worst, math.Abs(got[k]-want)), max(size, math.Abs(want))
			}
		}
		errs = append(errs, worst/size)
	}
	slices.Sort(errs)
	if len(errs) < 350 || errs[len(errs)/2] > 0.02 || errs[len(errs)*97/100] > 0.15 {
		t.Errorf("%d networks, with a median error of %g and %g at 97%%", len(errs), errs[len(errs)/2], errs[len(errs)*97/100])
	}
}

var relu, identity = models.NewActivation(models.ReLU), models.NewActivation(models.Identity)

func scaleNode(arithmetic op.Arithmetic, by ...float64) models.Node {
	return models.Node{Op: &op.Scale{Repeat: op.Repeat{Width: len(by)}, Arithmetic: arithmetic, By: models.Parameter{Values: by}}, Activation: identity}
}

func TestAScalerGivesTheSameCodesInsideTheFileAndOutsideIt(t *testing.T) {
	rng := testnet.Rand(1)
	bare := testnet.MLP(rng, relu, 2, 8, 8, 2)
	whole := op.Chain(slices.Concat([]models.Node{scaleNode(op.Minus, 5000, -3), scaleNode(op.Over, 700, 0.001)}, bare.Nodes, []models.Node{scaleNode(op.Times, 1e4, 1)})...)
	raw := testnet.Rows(rng, models.Box{{Lo: 4000, Hi: 6000}, {Lo: -3.002, Hi: -2.998}}, 200)
	scaled := models.NewMatrix(raw.Rows, 2)
	for row := range raw.Rows {
		scaled.Row(row)[0], scaled.Row(row)[1] = float64((float32(raw.Row(row)[0])-5000)/700), float64((float32(raw.Row(row)[1])+3)/0.001)
	}
	inside, outside := must(quantise.Network(whole, models.Int8, raw, "")), must(quantise.Network(bare, models.Int8, scaled, ""))
	for row := range raw.Rows {
		got, want := inside.Run(raw.Row(row), nil)[len(inside.Nodes)-1], outside.Eval(scaled.Row(row))
		if !slices.Equal(got, want) {
			t.Fatalf("row %d gives %v with the scaler inside, and %v with it outside", row, got, want)
		}
	}
}

func TestInt8IsTheSameOnAnyCoresAndKeepsNames(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	rng := testnet.Rand(2)
	net := testnet.MLP(rng, models.NewActivation(models.Tanh), 5, 9, 7, 3)
	for i, name := range []string{"first", "second", "last"} {
		net.Nodes[i].Name = name
	}
	rows := testnet.Rows(rng, testnet.Box(rng, 5), 1000)
	var results []*models.Network
	for _, cores := range []int{1, 5} {
		runtime.GOMAXPROCS(cores)
		results = append(results, must(quantise.Network(net, models.Int8, rows, "")))
	}
	if !reflect.DeepEqual(results[0], results[1]) {
		t.Error("the networks differ")
	}
	for l, layer := range results[0].Layers() {
		if weights, neurons := results[0].Node(layer.Weights).Name, results[0].Node(layer.Node).Name; weights != net.Nodes[l].Name || neurons != weights {
			t.Errorf("layer %d has the names %q and %q", l+1, weights, neurons)
		}
	}
}

func TestInt8CopesWithDeadLayersAndLargeBiases(t *testing.T) {
	net := op.Chain(op.DenseNode([]float64{0, 1e-12}, []float64{-1, -2}, relu), op.DenseNode([]float64{1e-9, 0}, []float64{300}, identity))
	integer := must(quantise.Network(net, models.Int8, models.NewMatrix(3, 1), ""))
	if got := integer.Eval([]float64{0})[0]; math.Abs(got-300) > 300.0/255 {
		t.Errorf("got %v, want 300", got)
	}
}

func TestFloatFormatsRoundEveryParameter(t *testing.T) {
	net := testnet.Relay(models.Head{}, 1+0x1p-9+0x1p-12, -70000)
	for format, want := range map[models.Precision][]float64{models.Float32: {1 + 0x1p-9 + 0x1p-12, -70000}, models.BFloat16: {1, -70144}} {
		stored := must(quantise.Network(net, format, models.Matrix{}, ""))
		if weights := testnet.Dense(stored, 2).Weights; !slices.Equal(weights.Values, want) || weights.Format != format || stored.Precision() != models.Float32 {
			t.Errorf("%s gives %+v, summed in %s", format, weights, stored.Precision())
		}
	}
}

func TestWhatCannotBeQuantisedIsRefusedWithItsCause(t *testing.T) {
	rng := testnet.Rand(3)
	relay, row := testnet.Relay(models.Head{}, 70000), models.Matrix{Rows: 1, Cols: 1, Values: []float64{1}}
	integer, _ := testnet.IntegerMLP(rng, models.FloatRounding, 1, 2, 1)
	for cause, c := range map[string]struct {
		net    *models.Network
		format models.Precision
		rows   models.Matrix
	}{
		"70000, which overflows float16": {relay, models.Float16, row},
		"choose float32":                 {relay, models.Int32, row},
		"needs at least one":             {relay, models.Int8, models.Matrix{}},
		"not finite":                     {relay, models.Int8, models.Matrix{Rows: 1, Cols: 1, Values: []float64{math.NaN()}}},
		"overflows float32":              {relay, models.Int8, models.Matrix{Rows: 1, Cols: 1, Values: []float64{1e36}}},
		"distances to centres":           {testnet.RBF(rng, 1, 2, 1), models.Int8, row},
		"already computes in integers":   {integer, models.Int8, row},
	} {
		if _, err := quantise.Network(c.net, c.format, c.rows, ""); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func BenchmarkInt8(b *testing.B) {
	rng := testnet.Rand(4)
	net := testnet.MLP(rng, relu, 784, 256, 256, 10)
	rows := testnet.Rows(rng, testnet.Box(rng, 784), 1000)
	b.Run("quantise", func(b *testing.B) {
		for b.Loop() {
			must(quantise.Network(net, models.Int8, rows, ""))
		}
	})
	b.Run("one pass", func(b *testing.B) {
		for b.Loop() {
			batch.Outputs(net, rows, nil)
		}
	})
}
