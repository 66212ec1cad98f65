package batch

import (
	"math"
	"testing"

	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func near(t *testing.T, got, want []float64) {
	t.Helper()
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= 1e-12*(1+math.Abs(want[i]))) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestMatchesThePlainReference(t *testing.T) {
	for seed := range uint64(200) {
		rng := testnet.Rand(seed)
		net := testnet.Small(rng)
		rows := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), rng.IntN(3*48))
		faults := fault.Set{
			{Layer: 1, Neuron: rng.IntN(net.Width(1)), Synapse: true, From: rng.IntN(net.Inputs()), Value: 0.5},
			{Layer: net.Depth(), Neuron: rng.IntN(net.Width(net.Depth())), Value: -1},
			{Layer: net.Depth() + 1, Synapse: true, From: rng.IntN(net.Width(net.Depth()))},
		}[:seed%4]
		outputs, first := Outputs(net, rows, faults), Values(net, 1, rows, nil)
		for i := range rows.Rows {
			near(t, outputs.Row(i), faults.Eval(net, rows.Row(i)))
			near(t, first.Row(i), net.Run(rows.Row(i), nil)[1])
		}
	}
}
