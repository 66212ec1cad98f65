package bound

import (
	"math"
	"slices"
	"testing"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestRangesHoldRealArithmetic(t *testing.T) {
	for seed := range uint64(300) {
		net, rng := testnet.SmallAndExact(seed), testnet.Rand(seed)
		input := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 1)
		exact := testnet.ExactValues(net, nil, input.Row(0))
		for l, outputs := range Ranges(net, input.Extent()) {
			for i, y := range outputs {
				if !exact[l+1][i].In(y) {
					t.Fatalf("seed %d: neuron %d of layer %d is outside %v", seed, i, l+1, y)
				}
			}
		}
		sums, z := testnet.MLP(rng, models.NewActivation(models.Identity), net.Inputs(), 1), make([]models.Interval, 1)
		op.Enclose(sums.Node(1).Op, z, input.Extent())
		if !testnet.ExactValues(sums, nil, input.Row(0))[1][0].In(z[0]) {
			t.Fatalf("seed %d: a sum is outside %v", seed, z)
		}
	}
}

func TestImageHoldsTheRealValue(t *testing.T) {
	rng := testnet.Rand(1)
	for _, a := range append(testnet.Activations(), models.NewActivation(models.Gaussian)) {
		for i := 0; i < 50 && testnet.HasExactForm(a); i++ {
			if z := 3 * rng.NormFloat64(); !testnet.Exactly(z).Through(a).In(Image(a, models.Point(z))) {
				t.Fatalf("%v at %v is outside %v", a, z, Image(a, models.Point(z)))
			}
		}
	}
}

func headed(head models.Head, outputs int) *models.Network {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), 1, 1, outputs)
	net.Head = head
	return net
}

func TestHeadChangeHoldsAtTheCornersOfItsRanges(t *testing.T) {
	for seed := range uint64(2000) {
		rng := testnet.Rand(seed)
		outputs := 1 + rng.IntN(3)
		net, precision := headed(testnet.Head(rng, outputs), outputs), models.Exact
		if seed%2 == 0 {
			testnet.Store(net, models.Float16)
			precision = models.AsFile
		}
		z, delta, proved := testnet.Box(rng, outputs), testnet.Box(rng, outputs), make([]float64, outputs)
		wide, far := []float64{0, 1e-3, 1}[rng.IntN(3)], []float64{1e-6, 0.1, 5}[rng.IntN(3)]
		for k := range z {
			z[k].Hi, delta[k] = z[k].Lo+wide*z[k].Width(), models.Interval{Lo: far * delta[k].Lo, Hi: far * delta[k].Hi}
		}
		NewTarget(net, precision).HeadChange(proved, z, delta)
		corners, m := testnet.Grid(append(z, delta...), 2), testnet.Machine(seed>>1)
		for i := range corners.Rows {
			logits, moved := corners.Row(i)[:outputs], corners.Row(i)[outputs:]
			for k := range moved {
				moved[k] += logits[k]
			}
			before, after := m.Returned(net, logits), m.Returned(net, moved)
			for k := range proved {
				if change := math.Abs(after[k] - before[k]); testnet.Beats(change, proved[k]) {
					t.Fatalf("seed %d: output %d of %+v moves by %v, over the proved %v", seed, k, net.Head, change, proved[k])
				}
			}
		}
	}
}

// Listed sets are measured through the head in float64, so an exact claim has to allow for that too.
func TestHeadChangeCoversAFloat64Head(t *testing.T) {
	rng, proved := testnet.Rand(1), make([]float64, 1)
	for _, a := range testnet.Activations() {
		net := headed(models.Head{Activation: a}, 1)
		for i := 0; i < 20 && testnet.HasExactForm(a); i++ {
			z := 3 * rng.NormFloat64()
			NewTarget(net, models.Exact).HeadChange(proved, models.Box{models.Point(z)}, models.Box{{}})
			if !testnet.Exactly(z).Through(a).Minus(testnet.Exactly(a.Eval(z))).Within(proved[0]) {
				t.Fatalf("%v rounds by more than %v at %v", a, proved[0], z)
			}
		}
	}
}

// The head's own rounding always covers for these steps, so each is held to its contract.
func TestTheStepsOfAHeadRoundOutward(t *testing.T) {
	rng := testnet.Rand(1)
	for range 100 {
		x, y := rng.NormFloat64(), 1e-3*rng.NormFloat64()
		if sum := added(models.Point(x), models.Point(y)); !testnet.Exactly(x).Plus(testnet.Exactly(y)).In(sum) {
			t.Fatalf("%v + %v is outside %v", x, y, sum)
		}
		logarithm := logSumExp(2, -1, func(j int) models.Interval { return models.Point([]float64{x, y}[j]) })
		sum := testnet.Exactly(x).Exp().Plus(testnet.Exactly(y).Exp())
		positive := models.Interval{Hi: math.Inf(1)}
		if !sum.Minus(testnet.Exactly(logarithm.Lo).Exp()).In(positive) || !testnet.Exactly(logarithm.Hi).Exp().Minus(sum).In(positive) {
			t.Fatalf("log(exp(%v) + exp(%v)) is outside %v", x, y, logarithm)
		}
		sigmoid, step := models.NewActivation(models.Sigmoid), 0x1p-100
		change, _ := functionChange(sigmoid, models.Point(40*x+800), models.Point(step)) // the slope underflows there
		if change == 0 {
			t.Fatalf("a sigmoid does not move at %v", 40*x+800)
		}
	}
}

func TestAllowedKeepsEveryOutputWithinItsBudget(t *testing.T) {
	for seed := range uint64(200) {
		rng := testnet.Rand(seed)
		net, budget := headed(testnet.Head(rng, 3), 3), models.PerOutput{rng.Float64(), rng.Float64(), rng.Float64()}
		for k, share := range Shares(net) {
			if most := rounding.MulUp(Allowed(net, budget), share); most > budget[k] {
				t.Fatalf("seed %d: output %d may reach %v, over %v", seed, k, most, budget[k])
			}
		}
	}
}

func TestTheTheoremRoundsUp(t *testing.T) {
	rng, above := testnet.Rand(1), models.Interval{Hi: math.Inf(1)}
	for range 100 {
		limit, weight, capacity, sigma := rng.Float64(), rng.Float64(), rng.Float64()/3, rng.Float64()
		net := op.Chain(testnet.Neurons(models.Activation{Kind: models.Hardtanh, Max: limit}, []float64{1, 0}), testnet.Linear([]float64{weight, 0}))
		proved := Of(net, fault.Behaviour{Model: fault.Byzantine, Capacity: capacity}, models.Box{{Hi: 1}}).Bound(fault.Count{1})
		if !testnet.Exactly(limit).Plus(testnet.Exactly(capacity)).Times(testnet.Exactly(weight)).Within(proved) {
			t.Fatalf("(%v + %v) · %v is over %v", limit, capacity, weight, proved)
		}
		net = op.Chain(testnet.Radial(sigma, 0), testnet.Linear([]float64{1, 0}))
		k := testnet.Exactly(Of(net, fault.Behaviour{}, models.Box{{Hi: 1}}).Layers[0].K)
		if !k.Times(k).Times(testnet.Exactly(1).Exp()).Times(testnet.Exactly(sigma)).Minus(testnet.Exactly(2)).In(above) {
			t.Fatalf("K = %v is under √(2/(eσ)) for σ = %v", k.Float(), sigma)
		}
	}
}

// asFile is the target of a network whose one hidden neuron feeds the output.
func asFile(file models.Computation, hidden models.Node) *Target {
	net := op.Chain(testnet.Computed(file, hidden), testnet.Linear([]float64{1, 0}))
	return NewTarget(net, models.AsFile)
}

func TestEachFoldedConstantMayUnderflow(t *testing.T) {
	// The file adds 0.00006 a hundred times, which float16 may flush, and then multiplies by 1,000.
	file := models.Computation{Sums: models.Float16, Folded: 101, Constants: []float64{6}, Swing: 1000}
	if got := asFile(file, testnet.Linear([]float64{0, 6})).SumError(1, 0, 6, 0); got < 6 {
		t.Errorf("the loss of 6 is bounded by %v", got)
	}
}

func TestLeastDistanceHoldsAtAnyInput(t *testing.T) {
	const centre = 0.1
	for _, inputs := range []int{1, 600, 900} {
		target := asFile(models.Computation{Sums: models.Float16}, testnet.Radial(1, slices.Repeat([]float64{centre}, inputs)...))
		for n, x := float64(inputs), 0.0; x < 3; x += 0.05 {
			rounding := make([]float64, 1)
			target.CurvedError(rounding, 1, slices.Repeat([]models.Interval{models.Point(x)}, inputs))
			if least := n*(x-centre)*(x-centre) - rounding[0]; least < target.Least(1, 0) && !math.IsInf(least, -1) {
				t.Fatalf("%d inputs at %v can give %v, under %v", inputs, x, least, target.Least(1, 0))
			}
		}
	}
}

// The next sum's allowance covers for this one, unless the values are far smaller than their errors.
func TestDeviationLeavesRoomForItsOwnRounding(t *testing.T) {
	box := models.Box{models.Point(1)}
	target := asFile(models.Computation{Sums: models.Float32}, testnet.Neurons(models.NewActivation(models.Hardtanh), []float64{1e20, 0}))
	if got, least := target.Deviation(fault.Behaviour{}, box)[0], 2*target.SumError(1, 0, 1e20, 1); got <= least {
		t.Errorf("two errors that add up to %v are bounded by %v", least, got)
	}
}

// With one neuron in a layer, the worst case of the weight maxima is the true one.
func TestDeviationHoldsWhereItIsTight(t *testing.T) {
	for _, a := range []models.Activation{models.NewActivation(models.ReLU), models.NewActivation(models.Tanh)} {
		for _, file := range []models.Computation{{Sums: models.Float32, Folded: 1000}, {Activation: models.Float32}} {
			net := op.Chain(testnet.Neurons(a, []float64{1, 0}), testnet.Linear([]float64{1, 0}))
			net.Node(1).File = file
			box := models.Box{models.Point(0.1)}
			proved := NewTarget(net, models.AsFile).Deviation(fault.Behaviour{}, box)[0]
			least, most := math.Inf(1), math.Inf(-1)
			for m := range testnet.Machine(16) {
				output := m.Logits(net, nil, []float64{0.1})[0]
				least, most = min(least, output), max(most, output)
			}
			if most-least > proved {
				t.Errorf("%v in %+v: two runs differ by %v, over the proved %v", a, file, most-least, proved)
			}
		}
	}
}

// Each small term is half a unit of the sum, and is lost whole.
func TestOnlyTermsThatAreNotZeroCountInASum(t *testing.T) {
	const terms, zeros = 1000, 800
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), terms, 1)
	sum, exact := float32(1), 1.0
	for range terms - zeros - 1 {
		sum, exact = sum+0x1p-24, exact+0x1p-24
	}
	lost := exact - float64(sum)
	if got := NewTarget(net, models.Float32).SparseSumError(1, 0, zeros, exact, exact); got < lost || got > 1.1*lost {
		t.Errorf("the sum loses %v, and the allowance is %v", lost, got)
	}
	net.Node(1).File.Folded = 1
	if target := NewTarget(net, models.Float32); target.SparseSumError(1, 0, zeros, exact, exact) != target.SumError(1, 0, exact, exact) {
		t.Error("a folded step may shift an input of 0, yet that is left out")
	}
}
