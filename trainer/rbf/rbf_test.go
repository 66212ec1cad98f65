package rbf

import (
	"context"
	"errors"
	"math"
	"math/bits"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"ftnet/configs"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// problem is rows in a cube, with two smooth targets.
func problem(rows, width int) (inputs, targets models.Matrix) {
	inputs = testnet.Rows(testnet.Rand(1), slices.Repeat(models.Box{{Lo: -2, Hi: 2}}, width), rows)
	targets = models.NewMatrix(rows, 2)
	for i := range rows {
		x := inputs.Row(i)
		copy(targets.Row(i), []float64{1 + math.Sin(2*x[0]), x[0] * x[width-1]})
	}
	return inputs, targets
}

func kMeansModel(count int, sigma float64) configs.TrainModel {
	return configs.TrainModel{Centers: configs.Centers{Count: count}, Sigma: sigma}
}

func design(hidden *op.Radial, inputs models.Matrix) *mat.Dense {
	phi := mat.NewDense(inputs.Rows, hidden.Out, nil)
	for i := range inputs.Rows {
		for j := range hidden.Out {
			phi.Set(i, j, math.Exp(-hidden.Sum(j, inputs.Row(i))))
		}
	}
	return phi
}

func TestTiledMomentsMatchTheWholeDesignMatrix(t *testing.T) {
	inputs, targets := problem(2*tileRows+50, 2)
	for _, sigma := range []float64{0.01, 3} { // most centres silent on a tile, and none
		hidden := must(Place(t.Context(), kMeansModel(2*panelSize+5, sigma), inputs, 1, nil))
		moments := must(Accumulate(t.Context(), hidden, false, inputs, targets, nil))
		phi := design(hidden, inputs)
		var gram, cross mat.Dense
		gram.Mul(phi.T(), phi)
		cross.Mul(phi.T(), mat.NewDense(targets.Rows, targets.Cols, targets.Values))
		gram.Scale(1/float64(inputs.Rows), &gram)
		cross.Scale(1/float64(inputs.Rows), &cross)
		if !mat.EqualApprox(&gram, moments.Gram, 1e-13) || !mat.EqualApprox(&cross, moments.Cross, 1e-13) {
			t.Errorf("σ = %v: the moments differ", sigma)
		}
	}
}

// bruteError sums the squared error over every set of crashes.
func bruteError(hidden *op.Radial, w Weights, inputs, targets models.Matrix, rate float64) float64 {
	net, total := w.network(hidden), 0.0
	for crashed := range uint(1) << hidden.Out {
		dead := float64(bits.OnesCount(crashed))
		chance := math.Pow(rate, dead) * math.Pow(1-rate, float64(hidden.Out)-dead)
		var set fault.Set
		for i := range hidden.Out {
			if crashed>>i&1 == 1 {
				set = append(set, fault.Fault{Layer: 1, Neuron: i})
			}
		}
		for row := range inputs.Rows {
			for j, y := range set.Eval(net, inputs.Row(row)) {
				total += chance * (y - targets.Row(row)[j]) * (y - targets.Row(row)[j])
			}
		}
	}
	return total / float64(len(targets.Values))
}

func TestClosedFormMinimisesTheErrorOverAllFaultSets(t *testing.T) {
	inputs, targets := problem(30, 2)
	hidden := must(Place(t.Context(), kMeansModel(5, 0), inputs, 1, nil))
	for _, bias := range []bool{false, true} {
		moments := must(Accumulate(t.Context(), hidden, bias, inputs, targets, nil))
		for _, o := range []Objective{{}, {Rate: 0.2, Mix: 1}, {Rate: 0.4, Mix: 0.3, Decay: 0.01}} {
			w := must(moments.Minimise(o))
			if got, want := moments.ExpectedError(w, 0.3), bruteError(hidden, w, inputs, targets, 0.3); math.Abs(got-want) > 1e-12 {
				t.Errorf("%+v: expected error %v, want %v", o, got, want)
			}
			objective := func() float64 {
				size := mat.Norm(w.Slice(0, hidden.Out, 0, 2), 2)
				return (1-o.Mix)*bruteError(hidden, w, inputs, targets, 0) + o.Mix*bruteError(hidden, w, inputs, targets, o.Rate) + o.Decay*size*size/2
			}
			for i, best := range slices.Clone(w.RawMatrix().Data) {
				values := w.RawMatrix().Data
				values[i] = best + 0.01
				above := objective()
				values[i] = best - 0.01
				slope := (above - objective()) / 0.02
				values[i] = best
				if math.Abs(slope) > 1e-9 {
					t.Errorf("bias %v, %+v: weight %d has slope %v", bias, o, i, slope)
				}
			}
		}
	}
}

func TestPseudoInverseMatchesTheDesignMatrixSVD(t *testing.T) {
	// Fewer rows than centres, two centres in one place, and neither.
	for rows, fourth := range map[int]float64{4: 0.5, 100: 0, 101: 0.5} {
		inputs, targets := problem(rows, 1)
		hidden := radialLayer(models.Matrix{Rows: 6, Cols: 1, Values: []float64{-2, -1, 0, fourth, 1, 2}}, 0.8)
		got := must(must(Accumulate(t.Context(), hidden, false, inputs, targets, nil)).PseudoInverse())
		var svd mat.SVD
		var want mat.Dense
		svd.Factorize(design(hidden, inputs), mat.SVDThin)
		svd.SolveTo(&want, mat.NewDense(rows, 2, targets.Values), svd.Rank(1e-12))
		if !mat.EqualApprox(got, &want, 1e-7) {
			t.Errorf("%d rows: got\n%v\nwant\n%v", rows, mat.Formatted(got), mat.Formatted(&want))
		}
	}
}

func TestFitIsTheSameOnAnyNumberOfCores(t *testing.T) {
	inputs, targets := problem(1500, 3)
	cfg := &configs.Train{Seed: 3, Model: kMeansModel(200, 0)}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := must(Fit(t.Context(), cfg, inputs, targets, nil))
	runtime.GOMAXPROCS(5)
	if !reflect.DeepEqual(one, must(Fit(t.Context(), cfg, inputs, targets, nil))) {
		t.Error("the networks differ")
	}
	if got := one.Eval([]float64{0.5, 0, 1}); math.Abs(got[0]-1-math.Sin(1)) > 0.05 || math.Abs(got[1]-0.5) > 0.05 {
		t.Errorf("the fit is poor: %v", got)
	}
}

func TestKMeansFindsClustersAndAClassifierSeparatesThem(t *testing.T) {
	inputs, _ := problem(300, 4)
	labels := make([]int, inputs.Rows)
	for i := range labels {
		labels[i] = i % 3
		inputs.Row(i)[i%3] += 100
	}
	net := must(Fit(t.Context(), &configs.Train{Model: kMeansModel(3, 0)}, inputs, OneHot(labels, 3), nil))
	for i, label := range labels {
		if got := models.TopClass(net.Eval(inputs.Row(i))); got != label {
			t.Fatalf("row %d is put in class %d, not %d", i, got, label)
		}
	}
	for centre := range 3 {
		if far := slices.Max(net.Node(1).Op.(*op.Radial).Centre(centre)); math.Abs(far-100) > 0.5 {
			t.Errorf("centre %v is not a cluster's mean", net.Node(1).Op.(*op.Radial).Centre(centre))
		}
	}
}

func TestIdenticalRowsGiveSpareCentres(t *testing.T) {
	ones := models.Matrix{Rows: 9, Cols: 1, Values: slices.Repeat([]float64{1}, 9)}
	net := must(Fit(t.Context(), &configs.Train{Model: kMeansModel(4, 0)}, ones, ones, nil))
	if err := net.Validate(); err != nil || math.Abs(net.Eval([]float64{1})[0]-1) > 1e-6 {
		t.Errorf("%v, %+v", err, net)
	}
}

func TestGridCoversEveryInput(t *testing.T) {
	got := must(grid(configs.Centers{Count: 2, From: []float64{0, 5}, To: []float64{1, 7}}, 2))
	if want := []float64{0, 5, 0, 7, 1, 5, 1, 7}; !slices.Equal(got.Values, want) {
		t.Errorf("got %v", got.Values)
	}
}

func TestFitRefusesWithACure(t *testing.T) {
	inputs, targets := problem(20, 3)
	for want, centers := range map[string]configs.Centers{
		"at most 20 centres":    {Count: 21},
		"give a plain count":    {Count: 100, From: []float64{0}, To: []float64{1}},
		"2 values for 3 inputs": {Count: 2, From: []float64{0, 0}, To: []float64{1, 1}},
		"no centre responds":    {Count: 2, From: []float64{50}, To: []float64{60}},
	} {
		cfg := &configs.Train{Model: configs.TrainModel{Centers: centers, Sigma: 1}}
		if _, err := Fit(t.Context(), cfg, inputs, targets, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Fit(stopped, &configs.Train{Model: kMeansModel(3, 0)}, inputs, targets, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after an interrupt", err)
	}
}

func BenchmarkFit2000CentresOn500000Rows(b *testing.B) {
	for name, width := range map[string]int{"2 inputs": 2, "8 inputs": 8} {
		b.Run(name, func(b *testing.B) {
			inputs, targets := problem(500_000, width)
			cfg := &configs.Train{Model: kMeansModel(2000, 0), Faults: configs.TrainFaults{Hypothesis: fault.Hypothesis{Rate: 0.05}}, Loss: configs.TrainLoss{MultiNode: 1}}
			for b.Loop() {
				must(Fit(b.Context(), cfg, inputs, targets, nil))
			}
		})
	}
}
