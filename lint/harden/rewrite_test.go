package harden

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// silence makes some neurons and channels of a network ignore their inputs.
func silence(rng *rand.Rand, net *models.Network) {
	for _, node := range net.Nodes {
		if parameters := node.Op.Parameters(); node.Op.Role() == models.Weighs {
			rows := len(parameters[1].Values)
			size := len(parameters[0].Values) / rows
			clear(parameters[0].Values[rng.IntN(rows)*size:][:size])
		}
	}
}

func TestRewritingKeepsTheFunctionAndTheLayers(t *testing.T) {
	removed, split := 0, 0
	for seed := range uint64(1500) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		if seed%2 == 0 {
			silence(rng, net)
		}
		box, layers := testnet.Box(rng, net.Inputs()), layersOf(net)
		c, constants := findConstants(net, layersOf(net), box)
		widths := net.Widths()
		for l, counts := range c {
			for i, count := range counts {
				if count == 0 {
					removed++
				} else if layers[l].whole == "" && rng.IntN(3) == 0 {
					counts[i], split = 2+rng.IntN(4), split+1
				}
				widths[l+1] += (counts[i] - 1) * layers[l].plane
			}
		}
		rewritten := rewrite(net, c, constants)
		if err := rewritten.Validate(); err != nil || !slices.Equal(rewritten.Widths(), widths) {
			t.Fatalf("seed %d: the widths are %v, want %v: %v", seed, rewritten.Widths(), widths, err)
		}
		for l, layer := range layersOf(rewritten) {
			if layer.plane != layers[l].plane {
				t.Fatalf("seed %d: the channels of layer %d went from %d neurons to %d", seed, l+1, layers[l].plane, layer.plane)
			}
		}
		sameFunction(t, net, rewritten, testnet.Rows(rng, box, 4), 1e-9)
	}
	if removed < 500 || split < 500 {
		t.Errorf("only %d were removed and %d split", removed, split)
	}
}

// With every activation off and no other curved operator, a crash of one of r copies does exactly 1/r of the harm.
func TestEachCopyCarriesAnEqualShare(t *testing.T) {
	tried := 0
	for seed := range uint64(1500) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		for i := range net.Nodes {
			net.Nodes[i].Activation = models.NewActivation(models.Identity)
		}
		if slices.ContainsFunc(net.Nodes, func(n models.Node) bool { _, curved := n.Op.(models.Curved); return curved }) {
			continue
		}
		tried++
		layers, x := layersOf(net), testnet.Box(rng, net.Inputs()).Sample(rng)
		l, c := rng.IntN(len(layers)), oneOfEach(layers)
		unit := rng.IntN(layers[l].units)
		c[l][unit] = 3
		crash := func(net *models.Network, unit int) float64 {
			return fault.Set{{Layer: l + 1, Neuron: unit, Channel: layers[l].plane > 1}}.Deviation(net, x)
		}
		whole := crash(net, unit)
		for _, copied := range []int{unit, layers[l].units, layers[l].units + 1} {
			if share := crash(rewrite(net, c, nil), copied); math.Abs(3*share-whole) > 1e-9 {
				t.Fatalf("seed %d: copy %d does %v of harm, and the whole did %v", seed, copied, share, whole)
			}
		}
	}
	if tried < 300 {
		t.Errorf("only %d graphs were linear", tried)
	}
}

func TestCopiesPassThroughPoolingWithoutExtraNodes(t *testing.T) {
	one := [2]int{1, 1}
	conv := &op.Conv{Window: op.Window{Map: [2]int{1, 4}, Kernel: one, Stride: one, Dilation: one}, Channels: 1, Filters: 2, Groups: 1}
	conv.Weights.Values, conv.Bias.Values = []float64{1, -2}, []float64{0, 1}
	none := models.NewActivation(models.Identity)
	net := op.Chain(
		models.Node{Op: conv, Plane: 4, Activation: models.NewActivation(models.ReLU)},
		models.Node{Op: &op.MaxPool{Window: op.Window{Map: [2]int{1, 4}, Kernel: [2]int{1, 2}, Stride: [2]int{1, 2}, Dilation: one}, Channels: 2}, Activation: none},
		models.Node{Op: &op.Scale{Repeat: op.Repeat{Width: 4, Plane: 2}, Arithmetic: op.Plus, By: models.Parameter{Values: []float64{3, 4}}}, Activation: none},
		models.Node{Op: &op.Select{In: 4, From: []int{0, 2, 1, 3}}, Activation: none},
		op.DenseNode([]float64{1, 2, 3, 4}, []float64{0}, none))
	rewritten := rewrite(net, copies{{1, 3}}, nil)
	if len(rewritten.Nodes) != len(net.Nodes) {
		t.Errorf("%d nodes became %d", len(net.Nodes), len(rewritten.Nodes))
	}
	rng := testnet.Rand(1)
	sameFunction(t, net, rewritten, testnet.Rows(rng, testnet.Box(rng, 4), 10), 1e-12)
}

// The reader must find the same sites in the file, or a claim about it would be about other faults.
func TestRewrittenGraphsKeepTheirSitesInAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.onnx")
	for seed := range uint64(300) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		silence(rng, net)
		if err := modelfile.Write(path, net, models.Record{}); err != nil {
			t.Fatal(err)
		}
		model, err := modelfile.Read(path, modelfile.Options{})
		if err != nil {
			t.Fatal(err)
		}
		revision, err := modelfile.Revise(path, model, modelfile.Options{}, path)
		if err != nil {
			t.Fatal(err)
		}
		box := testnet.Box(rng, net.Inputs())
		c, constants := findConstants(model.Network, layersOf(model.Network), box)
		for l, layer := range layersOf(model.Network) {
			if unit := rng.IntN(layer.units); layer.whole == "" {
				c[l][unit] *= 1 + rng.IntN(5)
			}
		}
		draft, err := revision.Draft(rewrite(model.Network, c, constants), models.Record{})
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
			continue
		}
		sameFunction(t, model.Network, draft.Network, testnet.Rows(rng, box, 3), 1e-6)
	}
}
