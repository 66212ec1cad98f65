package objective

import (
	"math"
	"strings"
	"testing"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestAGraphIsLoadedAsTheSameFunctionOrRefused(t *testing.T) {
	folded := 0
	for seed := range uint64(1500) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		chain, err := Trainable(net)
		if err != nil {
			continue
		}
		if len(chain.Nodes) < len(net.Nodes) {
			folded++
		}
		row := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 1).Values
		err = torch.Run(func(s *torch.Scope) error {
			s.Kind = torch.Float64
			got := Load(s, chain, Scaling{}, Scaling{}).On(Batch{Inputs: s.Floats(row, 1, len(row))}).Healthy().Float64s()
			for k, want := range net.Eval(row) {
				if !(math.Abs(got[k]-want) <= 1e-7) {
					t.Errorf("seed %d: output %d is %v, want %v", seed, k, got[k], want)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	if folded < 10 {
		t.Errorf("only %d graphs were folded to a chain", folded)
	}
}

func TestARefusalNamesTheNode(t *testing.T) {
	identity, one := models.NewActivation(models.Identity), [2]int{1, 1}
	mlp := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 2, 1)
	between := func(o models.Op, from ...int) *models.Network {
		net := op.Chain(mlp.Nodes[0], models.Node{Name: "middle", Op: o, Activation: identity}, mlp.Nodes[1])
		net.Node(2).From = from
		return net
	}
	window := op.Window{Map: [2]int{1, 2}, Kernel: one, Stride: one, Dilation: one}
	for want, net := range map[string]*models.Network{
		"is on a branch":            between(&op.Add{Width: 2, Signs: []float64{1, 1}}, 0, 1),
		"is not fully connected":    between(&op.Conv{Window: window, Channels: 1, Filters: 1, Groups: 1, Weights: op.Ones(1), Bias: op.Zeros(1)}, 1),
		"does not fold":             between(&op.LayerNorm{Width: 2, Weight: op.Ones(2), Bias: op.Zeros(2), Eps: 1e-5}, 1),
		"is not a first layer of G": between(op.NewRadial([]float64{1, 2, 3, 4}, []float64{1, 1}), 1),
	} {
		if _, err := Trainable(net); err == nil || !strings.Contains(err.Error(), `"middle" `+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
