package harden

import (
	"math"
	"testing"

	"ftnet/lint/prove"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func TestALoadIsTheWorstReplayedCrashOfItsNeurons(t *testing.T) {
	for seed := range uint64(100) {
		rng := testnet.Rand(seed)
		q := prove.Question{Network: testnet.Graph(rng)}
		q.Count, q.Unit = fault.Count{1}, []fault.Unit{fault.NeuronUnit, fault.ChannelUnit}[seed%2]
		rows := testnet.Rows(rng, testnet.Box(rng, q.Network.Inputs()), 35)
		s := newSample(&q, rows, nil)
		for l, layer := range s.layers {
			node, unit := q.Network.Node(layer.Node), rng.IntN(layer.units)
			sites := layer.plane / q.NeuronsPerSite(node)
			for row, load := range s.loads(0, Neuron{Layer: l + 1, Neuron: unit}, 1) {
				worst := 0.0
				for site := range sites {
					worst = max(worst, fault.Set{q.Site(node, l+1, unit*sites+site)}.Deviation(q.Network, rows.Row(row)))
				}
				if math.Abs(float64(load)-worst) > 1e-6*(1+worst) {
					t.Fatalf("seed %d, layer %d, row %d: the load is %v, and the worst crash gives %v", seed, l+1, row, load, worst)
				}
			}
		}
	}
}
