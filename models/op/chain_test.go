package op_test

import (
	"reflect"
	"testing"

	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestChangingACloneLeavesTheOriginal(t *testing.T) {
	for seed := range uint64(50) {
		net := testnet.Graph(testnet.Rand(seed))
		clone := op.Clone(net)
		if !reflect.DeepEqual(clone.Nodes, net.Nodes) {
			t.Fatalf("seed %d: the clone differs", seed)
		}
		for i := range clone.Nodes {
			node := &clone.Nodes[i]
			node.From[0], node.Gain = -1, 2
			for _, p := range node.Op.Parameters() {
				p.Name = "changed"
				clear(p.Values)
			}
		}
		if !reflect.DeepEqual(net, testnet.Graph(testnet.Rand(seed))) {
			t.Fatalf("seed %d: the original changed", seed)
		}
	}
}

func TestAChainEvaluatesItsNodesInOrder(t *testing.T) {
	net := op.Chain(
		op.DenseNode([]float64{1, 2, -3, -4}, []float64{1, 0}, models.NewActivation(models.ReLU)),
		op.DenseNode([]float64{2, 5}, []float64{1}, models.NewActivation(models.Identity)))
	if err := net.Validate(); err != nil {
		t.Fatal(err)
	}
	if got := net.Eval([]float64{1, 1}); got[0] != 9 || net.MultiplyAdds() != 6 {
		t.Errorf("got %v in %d multiply-adds, want 9 in 6", got, net.MultiplyAdds())
	}
}
