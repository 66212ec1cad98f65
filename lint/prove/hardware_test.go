package prove

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

var hardwareSeeds = flag.Uint64("hardware-seeds", 1, "multiplies the number of networks")

// hardwareQuestion is of a dense or RBF network, a graph, or an integer network, on two rows or a box.
func hardwareQuestion(seed uint64) (q Question, inputs models.Matrix, rng *rand.Rand) {
	rng = testnet.Rand(seed)
	q.Precision = models.AsFile
	if seed%3 == 2 {
		q.Network, inputs = testnet.Integer(rng)
		q.Box, inputs = inputs.Extent(), inputs.Slice(0, 2)
	} else {
		q.Network = []func(*rand.Rand) *models.Network{testnet.Small, testnet.Graph}[seed%3](rng)
		testnet.Store(q.Network, models.Float32)
		for _, t := range fault.NewAtlas(q.Network).Tensors() {
			models.FlipAll(models.Coding{Format: models.Float32}, t.Values, 0)
		}
		q.Box = testnet.Box(rng, q.Network.Inputs())
		inputs = testnet.Rows(rng, q.Box, 2)
	}
	if rng.IntN(3) > 0 {
		q.Rows = inputs
	}
	q.Behaviour, q.Count = testnet.HardwareFaults(rng, q.Network), fault.Count{1 + rng.IntN(2)}
	if layers := len(q.Sites(q.Network)); rng.IntN(3) == 0 && layers > 1 {
		q.Count = fault.InLayer(layers, 1+rng.IntN(layers), 1)
		q.Count[rng.IntN(layers)]++
	}
	return q, inputs, rng
}

// eachOutcome visits the logits under the question's faults, as a float32 machine or the integer
// oracle gives them. It reports whether those are all that there can be.
func eachOutcome(q Question, rng *rand.Rand, input []float64, visit func(healthy, faulty []float64, what string)) (all bool) {
	machine := testnet.Machine(rng.IntN(4))
	eval := func(net *models.Network, set fault.Set) []float64 {
		switch {
		case !net.Integer():
			return machine.Logits(net, set, input)
		case q.Drift > 0:
			return set.Eval(net, input)
		}
		net, placed := set.Place(net)
		return testnet.IntegerRun(net, input, func(node int, received, values []float64) { placed.Strike(net, node, received, values) })[len(net.Nodes)]
	}
	healthy, singles := eval(q.Network, nil), testnet.Singles(q.Network, q.Behaviour)
	if q.Drift == 0 {
		return testnet.EachHardwareSet(rng, singles, q.Count, 1500, func(set fault.Set) { visit(healthy, eval(q.Network, set), set.String()) })
	}
	for range 60 {
		byUnit, seed := rng.IntN(2) == 0, rng.Uint64()
		drifted := testnet.Drifted(q.Network, q.Behaviour, func(t *fault.Tensor, i int) float64 {
			if q.Model == fault.WeightDrift && q.Count.In(t.Layer) == 0 {
				return 0
			} else if byUnit {
				return math.Copysign(1, t.Values[i]) * float64(int(seed>>((t.Layer*7+i/t.PerUnit)%60)&1)*2-1)
			}
			return float64(rng.IntN(2)*2 - 1)
		})
		var set fault.Set
		if len(singles) > 0 {
			set = fault.Set{singles[rng.IntN(len(singles))]}
		}
		if q.Count.Allows(set) {
			visit(healthy, eval(drifted, set), fmt.Sprint("drift and ", set))
		}
	}
	return false
}

func checkHardwareWitness(q Question, set fault.Set) error {
	read, err := fault.ParseSet(set.String())
	if !slices.Equal(read, set) || !q.Allows(q.Count, set) {
		err = errors.Join(err, fmt.Errorf("the witness %s is not allowed, or is read as %s", set, read))
	}
	return errors.Join(err, set.Validate(q.Network), set.Conforms(q.Network, q.Box, q.Behaviour))
}

func TestBruteForceNeverBeatsABoundOnHardwareFaults(t *testing.T) {
	ratios := map[fault.Model][]float64{}
	for seed := range 240 * *hardwareSeeds {
		q, inputs, rng := hardwareQuestion(seed)
		got, truth := decide(t, q, 1+int64(seed%7*4)), 0.0
		theorem := bound.Of(q.Network, q.Behaviour, q.Box).Bound(q.Count)
		for row := range inputs.Rows {
			eachOutcome(q, rng, inputs.Row(row), func(healthy, faulty []float64, what string) {
				before, after := slices.Clone(healthy), slices.Clone(faulty)
				q.Network.Head.Apply(before)
				q.Network.Head.Apply(after)
				for k := range after {
					change := math.Abs(after[k] - before[k])
					if !models.Finite(faulty[k]) {
						change = math.Inf(1)
					}
					truth = max(truth, change)
					if testnet.Beats(change, got.Proved) {
						t.Fatalf("seed %d: %+v %v: %s do %v, over the proved %v", seed, q.Behaviour, q.Count, what, change, got.Proved)
					}
					if !q.Network.Integer() && models.Finite(change) && change > theorem*1.001+1e-3 {
						t.Fatalf("seed %d: %+v %v: %s do %v, over the theorem's %v", seed, q.Behaviour, q.Count, what, change, theorem)
					}
				}
			})
		}
		if got.Witness == nil {
			continue
		}
		if err := checkHardwareWitness(q, got.Witness.Faults); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		truth = max(truth, got.Witness.Error)
		if truth > 1e-3 && truth < 1e6 && q.Rows.Rows > 0 {
			ratios[q.Model] = append(ratios[q.Model], got.Proved/truth)
		}
	}
	for model, all := range ratios {
		slices.Sort(all)
		t.Logf("%s: %d bounds over the truth: median %.4f, 3 in 4 under %.3f", model, len(all), all[len(all)/2], all[len(all)*3/4])
		if all[len(all)/2] > 1.5 {
			t.Errorf("%s: the median bound is %v times the truth", model, all[len(all)/2])
		}
	}
}

func TestRowsUnderHardwareFaultsAgreeWithBruteForce(t *testing.T) {
	seen := map[Verdict]int{}
	for seed := range 150 * *hardwareSeeds {
		q, inputs, rng := hardwareQuestion(1_000_000 + seed)
		q.Rows, q.Labels = inputs, predicted(q.Network, inputs)
		rows := decide(t, q, 30).Rows
		for row, verdict := range rows.Verdicts {
			seen[verdict]++
			if verdict == Unknown && q.Network.Integer() && q.Count.Total() == 1 && q.Drift == 0 {
				t.Fatalf("seed %d: one fault in an integer network is left undecided", seed)
			}
			if set := rows.Attacks[row]; verdict == Violated && (checkHardwareWitness(q, set) != nil || q.Margin(set.Eval(q.Network, inputs.Row(row)), row) > 0) {
				t.Fatalf("seed %d: %s do not break row %d: %v", seed, set, row, checkHardwareWitness(q, set))
			}
			if verdict != Certified {
				continue
			}
			eachOutcome(q, rng, inputs.Row(row), func(_, faulty []float64, what string) {
				if !(testnet.Lead(faulty, q.Labels[row], false) > 0) {
					t.Fatalf("seed %d: %+v %v: %s break the certified row %d", seed, q.Behaviour, q.Count, what, row)
				}
			})
		}
	}
	t.Log(seen)
	if seen[Certified] < seen[Violated]/4 || seen[Unknown] > seen[Certified]/2 {
		t.Errorf("the verdicts are %v", seen)
	}
}

func TestBruteForceNeverBeatsAProofOnAnIntegerNetwork(t *testing.T) {
	closed := 0
	for seed := range 120 * *hardwareSeeds {
		rng := testnet.Rand(seed)
		net, rows := testnet.Integer(rng)
		q := Question{Network: net, Precision: models.AsFile, Box: rows.Extent()}
		q.Behaviour, q.Count = testnet.Faults(rng, net, 1+int(seed%8/7))
		inputs := rows.Slice(0, 2)
		if seed%2 == 0 {
			q.Rows = inputs
		}
		got := decide(t, q, 20)
		for row := range inputs.Rows {
			testnet.EachSet(net, q.Box, q.Behaviour, q.Count, 2, func(set fault.Set) {
				if change := set.Deviation(net, inputs.Row(row)); (!q.Model.Arbitrary() || q.Capacity == 0) && testnet.Beats(change, got.Proved) {
					t.Fatalf("seed %d: %+v: %s do %v, over the proved %v", seed, q.Behaviour, set, change, got.Proved)
				}
			})
		}
		if err := checkWitness(q, q.Count, got.Witness); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if got.Proved <= got.Witness.Error*1.01 {
			closed++
		}
	}
	if closed < 40 {
		t.Errorf("only %d brackets closed", closed)
	}
}

// tiny is a dense or a convolutional classifier with so few bits that every pair can be tried.
func tiny(rng *rand.Rand, convolutional bool) *models.Network {
	relu := models.NewActivation(models.ReLU)
	if !convolutional {
		return testnet.MLP(rng, relu, 2, 2, 2, 2)
	}
	filters := testnet.Dense(testnet.MLP(rng, relu, 2, 2, 1), 1)
	window := op.Window{Map: [2]int{1, 3}, Kernel: [2]int{1, 2}, Stride: [2]int{1, 1}, Dilation: [2]int{1, 1}}
	conv := &op.Conv{Window: window, Channels: 1, Filters: 2, Groups: 1, Weights: filters.Weights, Bias: filters.Bias}
	return op.Chain(models.Node{Op: conv, Activation: relu, Plane: 2}, testnet.MLP(rng, relu, 1, 4, 2).Nodes[1])
}

func TestEveryPairOfFlipsStaysWithinTheBound(t *testing.T) {
	for seed := range uint64(16) {
		rng := testnet.Rand(seed)
		net, format := tiny(rng, seed%2 == 0), []models.Precision{models.Int8, models.Float16}[seed/2%2]
		rows := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 8)
		net, err := quantise.Network(net, format, rows, "")
		if err != nil {
			t.Fatal(err)
		}
		q := Question{Network: net, Rows: rows.Slice(0, 1), Precision: models.AsFile}
		q.Model, q.Count, q.Protection = fault.WeightBitFlip, fault.Count{2}, &fault.Protection{Tensors: map[fault.TensorID]uint32{}}
		for _, tensor := range fault.NewAtlas(net).Tensors() { // or nearly any pair would do all the harm that there is
			q.Protection.Tensors[tensor.TensorID] = map[models.Precision]uint32{models.Int32: 0xffff_f000, models.Float16: 0x7000}[tensor.Format]
		}
		worst := 0.0
		all := testnet.EachHardwareSet(rng, testnet.Singles(net, q.Behaviour), q.Count, math.MaxInt, func(set fault.Set) {
			worst = max(worst, set.Deviation(net, q.Rows.Row(0)))
		})
		for _, work := range []int64{1, 10, 1000} {
			if got := decide(t, q, work); !all || testnet.Beats(worst, got.Proved) || work == 1000 && got.Proved > 1.01*worst+1e-6 {
				t.Errorf("seed %d: pairs reach %v, and work %d proves %v", seed, worst, work, got.Proved)
			}
		}
	}
}
