package enumerate

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// The true differences are drawn here from the ends of their ranges, so that nothing is to spare.
func TestAnEllipsoidHoldsEveryChoiceOfSlopesAndNoise(t *testing.T) {
	closest := 0.0
	for seed := range uint64(300) {
		rng := testnet.Rand(seed)
		n := 1 + rng.IntN(4)
		net := testnet.MLP(rng, models.NewActivation(models.ReLU), n, n, n, n, n)
		s, all := &enter(net, models.Exact, make([]float64, n)).ellipsoid, op.Copy(n).From
		s.on, s.shape = slices.Clone(all), make([]float64, n*n)
		differences := make([][]float64, 200)
		for d := range differences {
			differences[d] = make([]float64, n)
		}
		for l := 2; l <= 4; l++ {
			bends := make([]bend, n)
			for i := range bends {
				bends[i].slope = []models.Interval{{}, {Hi: 1}, {Lo: 1, Hi: 1}, {Lo: -0.5, Hi: 2}}[rng.IntN(4)]
				if l == 2 || rng.IntN(4) == 0 {
					bends[i].noise = rng.Float64()
				}
			}
			s.activate(bends)
			s.weigh(l, all)
			for _, d := range differences {
				outputs := make([]float64, n)
				for i, b := range bends {
					outputs[i] = []float64{b.slope.Lo, b.slope.Hi}[rng.IntN(2)]*d[i] + float64(1-2*rng.IntN(2))*b.noise
				}
				for i := range d {
					d[i] = floats.Dot(testnet.Dense(net, l).Into(i), outputs)
					if !(math.Abs(d[i]) <= s.radius(i)) {
						t.Fatalf("seed %d, node %d: a difference of %v is outside the radius %v", seed, l, d[i], s.radius(i))
					}
					if l == 4 {
						closest = max(closest, math.Abs(d[i])/s.radius(i))
					}
				}
			}
		}
	}
	if closest < 0.99 {
		t.Errorf("no difference is over %v of its radius", closest)
	}
}

func TestNormIsJustOverTheLargestSingularValue(t *testing.T) {
	s := &enter(testnet.Relay(models.Head{}, 1), models.Exact, []float64{1}).ellipsoid
	for seed := range uint64(100) {
		rng := testnet.Rand(seed)
		n, scale := 1+rng.IntN(20), math.Pow(10, float64(rng.IntN(200)-100))
		s.square = resized(s.square, n*n)
		for i := range s.square {
			s.square[i] = rng.NormFloat64() * scale
		}
		var svd mat.SVD
		svd.Factorize(mat.NewDense(n, n, slices.Clone(s.square)), mat.SVDNone)
		if got, want := s.norm(n, squarings), svd.Values(nil)[0]; !(want <= got && got <= 1.3*want) {
			t.Errorf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

// Many folded steps let the oracle's rounding come close to its allowance.
func TestStripsAndTheCloseRadiusHoldEverySet(t *testing.T) {
	closer := 0
	for seed := range uint64(120) {
		rng, machine := testnet.Rand(seed), testnet.Machine(seed|1)
		net := testnet.MLP(rng, models.NewActivation([]models.Kind{models.ReLU, models.ReLU, models.Hardtanh}[seed%3]), 3, 7, 5, 14, 4, 5, 2)
		if net.Nodes[0].Activation.Kind == models.Hardtanh {
			net.Nodes[4].Activation = models.NewActivation(models.ReLU)
		}
		precision := []models.Precision{models.Exact, models.AsFile, models.AsFile, models.AsFile}[seed%4]
		if precision == models.AsFile {
			testnet.Store(net, models.Float32)
			net.Nodes[rng.IntN(3)].File.Folded = 2000 * rng.IntN(2)
		}
		if seed%5 == 0 {
			testnet.Hush(rng, net)
		}
		input, count := testnet.Box(rng, 3).Sample(rng), []fault.Count{{1}, {2}, {1, 0, 1, 0, 0}, {0, 0, 2, 0, 1}}[rng.IntN(4)]
		e := enter(net, precision, input)
		run := Run{Space: space.Whole(e.net, count), Node: e.net.Last(), Quiet: quietUpTo(e, 1e-4*float64(rng.IntN(2))), Rough: rng.IntN(2) == 0, Alone: rng.IntN(2) == 0}
		if g := len(run.Space.Groups) - 1; rng.IntN(2) == 0 {
			spans := run.Space.Groups[g].Spans
			run.Space = run.Space.Split(e.net, g, []space.Span{{Node: spans[rng.IntN(len(spans))].Node, From: 1, To: 2}})[0]
		}
		all, pinned := walk(e, run), run.Space.PinnedFaults()
		wide, radius := e.Radius(), e.CloseRadius()
		if radius[0] < 0.8*wide[0] {
			closer++
		}
		visits := map[string]visited{}
		for _, v := range all {
			visits[fmt.Sprint(append(v.faults, pinned...).Sorted())] = v
		}
		testnet.EachSet(net, nil, fault.Behaviour{}, count, 1, func(set fault.Set) {
			if len(pinned) > 0 && !slices.Contains(set, pinned[0]) {
				return
			}
			logits := machine.Logits(net, set, input)
			covers := func(v visited) bool {
				return !slices.ContainsFunc(v.faults, func(f fault.Fault) bool { return !slices.Contains(set, f) }) &&
					math.Abs(logits[0]-v.outputs[0]) <= radius[0] && math.Abs(logits[1]-v.outputs[1]) <= radius[1]
			}
			if same, ok := visits[fmt.Sprint(set.Sorted())]; ok && !covers(same) || !ok && !slices.ContainsFunc(all, covers) {
				t.Fatalf("seed %d: %v is outside the radius %v", seed, set, radius)
			}
		})
	}
	if closer < 30 {
		t.Errorf("the ellipsoid narrows only %d radii", closer)
	}
}

func TestRoughSumsThatOverflowGiveNoRadius(t *testing.T) {
	relu := models.NewActivation(models.ReLU)
	net := op.Chain(testnet.Neurons(relu, []float64{1e30, 0}, []float64{1, 0}), testnet.Neurons(relu, []float64{1e30, 1, 0}), testnet.Linear([]float64{1, 0}))
	e := enter(net, models.Exact, []float64{1})
	for _, rough := range []bool{true, false} {
		walk(e, Run{Space: space.Whole(e.net, fault.Count{1}), Node: 3, Rough: rough})
		if radius := e.CloseRadius()[0]; math.IsInf(radius, 1) != rough {
			t.Errorf("rough %v: the radius is %v", rough, radius)
		}
	}
}

// The first node's rounding reaches two neurons alike, and cancels in the logit unless one crashes.
// After a tanh, the ellipsoid starts from intervals.
func TestACrashUndoesTheCancellingOfRounding(t *testing.T) {
	relu, crash := models.NewActivation(models.ReLU), fault.Set{{Layer: 2}}
	for _, first := range []models.Activation{relu, models.NewActivation(models.Tanh)} {
		net := op.Chain(testnet.Neurons(first, []float64{1, 0}), testnet.Neurons(relu, []float64{1, 1}, []float64{1, 1}), testnet.Linear([]float64{1, -1, 0}))
		testnet.Store(net, models.Float32)
		net.Node(1).File.Folded = 5000
		input := []float64{1}
		e := enter(net, models.AsFile, input)
		off := math.Abs(testnet.Machine(1).Logits(net, crash, input)[0] - crash.Eval(net, input)[0])
		for _, sets := range []space.Space{space.Whole(e.net, fault.Count{0, 1}), space.Only(e.net, crash)} {
			walk(e, Run{Space: sets, Node: 3, Alone: true})
			if radius := e.CloseRadius()[0]; off < 1e-4 || radius < off {
				t.Errorf("after %v, the logit is off by %v, and the radius is %v", first, off, radius)
			}
		}
	}
}
