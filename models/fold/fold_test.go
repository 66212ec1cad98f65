package fold_test

import (
	"math"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/fold"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestFoldingChangesNoFaultsEffect(t *testing.T) {
	merged := 0
	for seed := range 1500 {
		rng := testnet.Rand(uint64(seed))
		net := testnet.Graph(rng)
		digest := net.Digest()
		for _, b := range []fault.Behaviour{{}, {Unit: fault.ChannelUnit}, {Model: fault.SynapseByzantine}} {
			if b.Fits(net) != nil {
				continue
			}
			folded := fold.Network(net, b.Model.OnConnections())
			merged += len(net.Nodes) - len(folded.Nodes)
			if err := folded.Validate(); err != nil || !slices.Equal(b.Sites(folded), b.Sites(net)) || len(folded.Layers()) != len(net.Layers()) {
				t.Fatalf("seed %d: %v, with the sites %v for %v", seed, err, b.Sites(folded), b.Sites(net))
			}
			if fold.Network(folded, b.Model.OnConnections()) != folded {
				t.Fatalf("seed %d: a second folding finds more", seed)
			}
			var set fault.Set
			for l, sites := range b.Sites(net) {
				node := net.Layers()[l].Node
				if b.Model.OnConnections() {
					node = net.Layers()[l].Weights
				}
				if sites > 0 {
					f := b.Site(net.Node(node), l+1, rng.IntN(sites))
					f.Value = rng.NormFloat64()
					set = append(set, f)
				}
			}
			input := make([]float64, net.Inputs())
			for i := range input {
				input[i] = rng.NormFloat64()
			}
			got, want := set.Eval(folded, input), set.Eval(net, input)
			if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-9*(1+math.Abs(b)) }) {
				t.Fatalf("seed %d, %s: got %v, want %v", seed, set, got, want)
			}
		}
		if net.Digest() != digest {
			t.Fatalf("seed %d: the stored network changed", seed)
		}
	}
	if merged < 1000 {
		t.Errorf("only %d nodes merged", merged)
	}
}

// chain joins the operators in float32, with a ReLU after the one at the given place.
func chain(inputs, relu int, ops ...models.Op) *models.Network {
	net := &models.Network{InputShape: []int{inputs}}
	for i, o := range ops {
		net.Nodes = append(net.Nodes, models.Node{Op: o, From: []int{i}, Activation: models.NewActivation(models.Identity), File: models.Computation{Sums: models.Float32}})
	}
	net.Nodes[relu].Activation = models.NewActivation(models.ReLU)
	return net
}

func scale(arithmetic op.Arithmetic, by ...float64) models.Op {
	return &op.Scale{Repeat: op.Repeat{Width: len(by)}, Arithmetic: arithmetic, By: models.Parameter{Values: by}}
}

func dense(bias float64, weights ...float64) models.Op { return op.NewDense(weights, []float64{bias}) }

func TestTheAccountOfRoundingByHand(t *testing.T) {
	net := chain(2, 4, &op.Select{In: 2, From: []int{1, 0}}, scale(op.Minus, 1, -3), scale(op.Over, 4, 2), dense(-1, 8, 2), scale(op.Times, -0.5), dense(0, 1))
	net.Node(2).File.Sums = models.Float16
	folded := fold.Network(net, false)
	first := folded.Node(1)
	if d := first.Op.(*op.Dense); len(folded.Nodes) != 2 || !slices.Equal(d.Weights.Values, []float64{-0.5, -1}) || d.Bias.Values[0] != 0 {
		t.Fatalf("got %+v in %d nodes", d, len(folded.Nodes))
	}
	if f := first.File; f.Sums != models.Float16 || f.Folded != 4 || f.Swing != 8 || !slices.Equal(f.Constants, []float64{3}) {
		t.Errorf("got %+v", f)
	}
	if folded.Node(2).Op != net.Node(6).Op || len(fold.Network(net, true).Nodes) != 5 {
		t.Error("an untouched node was copied, or a connection's value was scaled")
	}
}

func TestAFactorOfZeroHidesNoOverflow(t *testing.T) {
	for name, sums := range map[string]models.Op{"weight": dense(0, 1e30), "bias": dense(1e30, 1)} {
		file := fold.Network(chain(1, 2, sums, scale(op.Times, 1e10), scale(op.Times, 0), dense(0, 1)), false).Node(1).File
		if file.Swing < math.MaxFloat32 {
			t.Errorf("a large %s overflows on the input 1, but the swing is %v", name, file.Swing)
		}
	}
}

func TestWhatCannotMergeStays(t *testing.T) {
	huge := chain(1, 1, dense(0, 1e200), scale(op.Times, 1e200), dense(0, 1))
	mixed := chain(1, 1, dense(0, 1), scale(op.Times, 2), dense(0, 1))
	mixed.Node(1).File.Sums, mixed.Node(2).File.Sums = models.Float16, models.BFloat16
	for _, net := range []*models.Network{huge, mixed} {
		if fold.Network(net, false) != net {
			t.Errorf("%+v merged", net.Node(2))
		}
	}
}
