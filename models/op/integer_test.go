package op_test

import (
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestIntegerNetworksEvaluateAsIntegersDo(t *testing.T) {
	for seed := range uint64(400) {
		rng := testnet.Rand(seed)
		net, rows := testnet.Integer(rng)
		if seed%5 == 0 {
			net, rows = testnet.IntegerMLP(rng, models.Roundings()[seed%3], 3, 5, 4, 2)
		}
		if err := net.Validate(); err != nil || !net.Integer() {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for trial := range 12 {
			changed := op.Clone(net)
			for _, node := range changed.Nodes {
				for _, p := range node.Op.Parameters() {
					if at := rng.IntN(len(p.Values)); p.Codings != nil && trial > 0 && rng.IntN(3) == 0 {
						p.Values[at] = p.Coding(at).Flip(p.Values[at], 1<<rng.IntN(p.Format.Bits()))
					}
				}
			}
			row := trial % rows.Rows
			if got, want := batch.Outputs(changed, rows, nil).Row(row), testnet.IntegerEval(changed, rows.Row(row)); !slices.Equal(got, want) {
				t.Fatalf("seed %d: a batch gives %v, and integers %v", seed, got, want)
			}
			struck, code := net.HiddenLayers()[rng.IntN(net.Depth())].Node, rng.Int32N(op.Codes)
			edit := func(node int, _, values []float64) {
				if c, _ := net.Coding(node); node == struck && trial%2 == 1 {
					least, _ := c.Limits()
					values[trial%len(values)] = c.Value(least + code)
				}
			}
			got, want := changed.Run(rows.Row(row), edit), testnet.IntegerRun(changed, rows.Row(row), edit)
			for node := range got {
				if _, coded := net.Coding(node); (coded || node == len(net.Nodes)) && !slices.Equal(got[node], want[node]) {
					t.Fatalf("seed %d, %s: got %v, and integers give %v", seed, net.NodeLabel(node), got[node], want[node])
				}
			}
		}
	}
}
