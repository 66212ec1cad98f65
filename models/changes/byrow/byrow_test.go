package byrow_test

import (
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

const networks, setsPerNetwork = 300, 12

// drawHits strikes a few nodes: mostly at one site, and at times at very many. With flips, values
// have a bit inverted. Otherwise they are drawn near the healthy ones, and need not be codes.
func drawHits(rng *rand.Rand, net *models.Network, flips bool) (hits []changes.Hit) {
	sites := func(n int) []int {
		return slices.Sorted(slices.Values(rng.Perm(n)[:min(n, []int{1, 1, 1, 3, n/2 + 1}[rng.IntN(5)])]))
	}
	corrupt := func(coding models.Coding, healthy float64) float64 {
		if !flips {
			return []float64{0, healthy + rng.NormFloat64()}[rng.IntN(2)]
		}
		return coding.Flip(healthy, 1<<rng.IntN(coding.Format.Bits()))
	}
	for _, i := range rng.Perm(len(net.Nodes) + 1)[:1+rng.IntN(3)] {
		var o models.Op = op.Copy(net.Inputs())
		if i > 0 {
			o = net.Node(i).Op
		}
		coding, coded := net.Coding(i)
		_, connected := o.(models.Connected)
		if patch := op.WeightsPerUnit(o); patch > 0 && rng.IntN(3) > 0 {
			weights, connections := o.Parameters()[0], connected && rng.IntN(3) == 0
			for _, k := range sites(len(weights.Values)) {
				h := changes.Hit{Node: int32(i), To: int32(k / patch), From: int32(k % patch), Value: corrupt(weights.Coding(k), weights.Values[k])}
				if in, _ := net.Coding(net.Node(i).From[0]); connections {
					h.Kind, h.Value = changes.SetConnection, corrupt(in, 0.5)
				}
				hits = append(hits, h)
			}
		}
		for _, k := range op.Biases(o) {
			p := o.Parameters()[k]
			for _, j := range sites(len(p.Values))[:rng.IntN(2)] {
				hits = append(hits, changes.Hit{Kind: changes.SetBias, Node: int32(i), Parameter: uint8(k), To: int32(j), Value: corrupt(p.Coding(j), p.Values[j])})
			}
		}
		if net.Integer() && !coded && o.Role() != models.Adjusts && i > 0 || len(hits) > 0 && rng.IntN(2) == 0 {
			continue
		}
		h, plane := changes.Hit{Node: int32(i), Kind: changes.SetNeuron}, 1
		if i > 0 && net.Node(i).Plane > 1 && rng.IntN(2) == 0 {
			h.Channel, plane = true, net.Node(i).Plane
		}
		if rng.IntN(2) == 0 && (coded || !flips) {
			h.Kind = []changes.Kind{changes.ShiftNeuron, changes.FlipNeuron}[count(flips)]
		}
		for _, j := range sites(net.Width(i) / plane) {
			h.To, h.Flips, h.Value = int32(j), 1<<rng.IntN(8), corrupt(coding, 0.5)
			hits = append(hits, h)
		}
	}
	return hits
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// struckOp gives faulty connections their values, and lets sums overflow.
type struckOp struct {
	models.Op
	connections []changes.Hit
	overflows   bool
}

func (o struckOp) Eval(dst, src []float64) {
	o.Op.Eval(dst, src)
	for j := range dst {
		carried := src
		for _, h := range o.connections {
			if int(h.To) == j {
				carried = slices.Clone(carried)
				carried[h.From] = h.Value
			}
		}
		if &carried[0] != &src[0] {
			dst[j] = o.Op.(models.Connected).Sum(j, carried)
		}
		if o.overflows && math.Abs(dst[j]) > math.MaxFloat32 {
			dst[j] *= math.Inf(1)
		}
	}
}

// plainly returns every node's values under the hits.
func plainly(net *models.Network, input []float64, hits []changes.Hit, overflows bool) [][]float64 {
	faulty := op.Clone(net)
	for i := range faulty.Nodes {
		struck := struckOp{Op: faulty.Nodes[i].Op, overflows: overflows}
		for _, h := range hits {
			switch {
			case int(h.Node) != i+1:
			case h.Kind == changes.SetWeight:
				struck.Parameters()[0].Values[int(h.To)*op.WeightsPerUnit(struck.Op)+int(h.From)] = h.Value
			case h.Kind == changes.SetBias:
				struck.Parameters()[h.Parameter].Values[h.To] = h.Value
			case h.Kind == changes.SetConnection:
				struck.connections = append(struck.connections, h)
			}
		}
		faulty.Nodes[i].Op = struck
	}
	edit := func(node int, _, values []float64) {
		coding, _ := net.Coding(node)
		for _, h := range hits {
			for j, end := h.Neurons(net); j < end && int(h.Node) == node && h.OnNeuron(); j++ {
				values[j] = map[changes.Kind]float64{
					changes.SetNeuron: h.Value, changes.ShiftNeuron: values[j] + h.Value, changes.FlipNeuron: coding.Flip(values[j], h.Flips),
				}[h.Kind]
			}
		}
	}
	input = slices.Clone(input)
	edit(0, nil, input)
	return faulty.Run(input, edit)
}

func prepare(t testing.TB, net *models.Network, options byrow.Options) *byrow.Evaluator {
	prepared, err := byrow.Prepare(net, options)
	if err != nil {
		t.Fatal(err)
	}
	return prepared.NewEvaluator()
}

func TestIntegerNetworksMatchThePlainEvaluationExactly(t *testing.T) {
	changed := 0
	for seed := range networks {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		net, rows := integerNetwork(t, rng, seed)
		e := prepare(t, net, byrow.Options{})
		for set := range setsPerNetwork {
			input, hits := rows.Row(set%rows.Rows), drawHits(rng, net, set%6 > 0)
			healthy := e.Enter(input)
			if want := testnet.IntegerEval(net, input); !slices.Equal(healthy, want) {
				t.Fatalf("seed %d: the healthy logits are %v, not %v", seed, healthy, want)
			}
			got, want := e.Run(hits), plainly(net, input, hits, false)[len(net.Nodes)]
			if slices.Equal(want, healthy) {
				want = nil
			}
			if !slices.EqualFunc(got, want, same) {
				t.Fatalf("seed %d, set %d: got %v, want %v, for %+v", seed, set, got, want, hits[:min(len(hits), 5)])
			}
			changed += count(got != nil)
		}
	}
	if changed < networks*setsPerNetwork/3 {
		t.Errorf("only %d sets changed a logit", changed)
	}
}

func same(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }

func TestFloatNetworksMatchThePlainEvaluation(t *testing.T) {
	broken := 0
	for seed := range networks {
		rng := rand.New(rand.NewPCG(uint64(seed), 2))
		net, rows := floatNetwork(rng, seed)
		single := prepare(t, net, byrow.Options{Float32: true})
		double := prepare(t, net, byrow.Options{Codings: make([]models.Coding, len(net.Nodes)+1)})
		for set := range setsPerNetwork {
			flips := set%2 == 0
			input, hits := rows.Row(set%rows.Rows), drawHits(rng, net, flips)
			values := plainly(net, input, hits, true)
			want, size := values[len(net.Nodes)], 1.0
			for _, value := range slices.Concat(values...) {
				if models.Finite(value) {
					size = max(size, math.Abs(value))
				}
			}
			check := func(e *byrow.Evaluator, tolerance float64) {
				got := e.Enter(input)
				if faulty := e.Run(hits); faulty != nil {
					got = faulty
				}
				if !slices.EqualFunc(got, want, func(a, b float64) bool { return same(a, b) || math.Abs(a-b) <= tolerance*size }) {
					t.Fatalf("seed %d, set %d, within %g: got %v, want %v, for %+v", seed, set, tolerance, got, want, hits[:min(len(hits), 5)])
				}
			}
			check(double, 1e-10)
			if !flips {
				check(single, 2e-4)
			}
			broken += count(!models.Finite(want[0]))
		}
	}
	if broken == 0 {
		t.Error("no set made a logit infinite or NaN")
	}
}

func TestWidespreadFaultsMatchThePlainEvaluation(t *testing.T) {
	defer byrow.EvaluateAfresh()()
	t.Run("integers", TestIntegerNetworksMatchThePlainEvaluationExactly)
	t.Run("floats", TestFloatNetworksMatchThePlainEvaluation)
}

// The kernels are chosen as a program starts, so each narrower level needs a process of its own.
func TestNarrowerKernelsMatchThePlainEvaluation(t *testing.T) {
	for _, level := range []string{"cpu.avx512f=off", "cpu.avx2=off"} {
		again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=NetworksMatch")
		again.Env = append(os.Environ(), "GODEBUG="+level)
		if output, err := again.CombinedOutput(); err != nil {
			t.Errorf("with %s: %v\n%s", level, err, output)
		}
	}
}

func TestANeuronGivesWhatItsFaultsDo(t *testing.T) {
	still, moved := 0, 0
	for seed := range 30 {
		net, rows := testnet.Integer(rand.New(rand.NewPCG(uint64(seed), 3)))
		e, other := prepare(t, net, byrow.Options{}), prepare(t, net, byrow.Options{})
		e.Enter(rows.Row(0))
		other.Enter(rows.Row(0))
		for _, h := range everyDenseFlip(net) {
			change, ok := e.SumChange(&h)
			neuron := e.Neuron(int(h.Node), int(h.To))
			if h.Kind == changes.SetWeight {
				change *= neuron.Input(int(h.From))
			}
			got, want := neuron.Logits(neuron.Code(change)), other.Run([]changes.Hit{h})
			isStill := neuron.Still(max(int64(change), -int64(change)))
			if !ok || !slices.Equal(got, want) || isStill && want != nil {
				t.Fatalf("seed %d, %+v: got %v, want %v", seed, h, got, want)
			}
			still, moved = still+count(isStill), moved+count(want != nil)
		}
	}
	if still == 0 || moved == 0 {
		t.Errorf("%d flips left a neuron still, and %d moved a logit", still, moved)
	}
}

func everyDenseFlip(net *models.Network) (hits []changes.Hit) {
	for i, node := range net.Nodes {
		d, dense := node.Op.(*op.Dense)
		for k := 0; dense && k < len(d.Weights.Values)*8; k++ {
			value := d.Weights.Coding(k/8).Flip(d.Weights.Values[k/8], 1<<(k%8))
			hits = append(hits, changes.Hit{Node: int32(i + 1), To: int32(k / 8 / d.In), From: int32(k / 8 % d.In), Value: value})
		}
		for k := 0; dense && k < d.Out*32; k++ {
			value := d.Bias.Coding(k/32).Flip(d.Bias.Values[k/32], 1<<(k%32))
			hits = append(hits, changes.Hit{Kind: changes.SetBias, Node: int32(i + 1), Parameter: 1, To: int32(k / 32), Value: value})
		}
	}
	return hits
}

func TestFloatArithmeticAmongCodesIsRefused(t *testing.T) {
	net, _ := testnet.IntegerMLP(rand.New(rand.NewPCG(1, 4)), models.DoubleRounding, 3, 4, 2)
	net.Node(net.Layers()[0].Weights).Op.Parameters()[0].Values[0] += 1e-5
	if _, err := byrow.Prepare(net, byrow.Options{}); err == nil {
		t.Error("a weight between two codes was taken")
	}
}
