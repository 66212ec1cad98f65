package modelfile

import (
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// scalars builds a float32 graph with one neuron in each layer.
type scalars struct {
	*chain.Graph
	value chain.Value
}

func newScalars() *scalars {
	g := &chain.Graph{Budget: tensor.NewBudget(0)}
	return &scalars{g, g.Input([]int{chain.Batch, 1}, tensor.Float32)}
}

func (s *scalars) constant(v float64, shape ...int) *tensor.Tensor {
	return s.Of(tensor.Float32, []float64{v}, shape...)
}

func (s *scalars) then(operator chain.Operator, v float64) *scalars {
	s.value = chain.Binary(operator, s.value, s.constant(v))
	return s
}

func (s *scalars) flow(step func(*chain.Flow) *chain.Flow) *scalars {
	s.value = step(chain.AsFlow(s.value))
	return s
}

func (s *scalars) layer(weight, bias float64) *scalars {
	return s.flow(func(f *chain.Flow) *chain.Flow { return f.Linear("", s.constant(weight, 1, 1), s.constant(bias, 1)) })
}

func (s *scalars) relu() *scalars { return s.then(chain.Maximum, 0) }

func (s *scalars) apply(function string) *scalars {
	s.value = chain.Unary(function, s.value)
	return s
}

func (s *scalars) network() *models.Network {
	return fold.Network(s.Build(chain.AsFlow(s.value)), false)
}

func TestLayersSayWhatWasFolded(t *testing.T) {
	celu := func(f *chain.Flow) *chain.Flow { return f.CELU(0.5) }
	gelu := func(z *chain.Flow) *chain.Flow {
		gate := newScalars()
		gate.value = z
		return chain.AsFlow(chain.Binary(chain.Multiply, z, gate.then(chain.Divide, math.Sqrt2).apply("erf").then(chain.Add, 1).value))
	}
	type file = models.Computation
	for name, c := range map[string]struct {
		graph *scalars
		want  [2]file
	}{
		"nothing": {newScalars().then(chain.Subtract, 0).layer(2, 3).then(chain.Multiply, 1).relu().layer(1, 0), [2]file{}},
		"constants that cancel": {newScalars().layer(2, 1000).then(chain.Subtract, 1000).then(chain.Multiply, -4).relu().layer(1, 0),
			[2]file{{Folded: 2, Constants: []float64{8000}, Swing: 4}}},
		"a second bias": {newScalars().layer(2, 8).then(chain.Add, -8).relu().layer(1, 0), [2]file{{Folded: 1, Constants: []float64{16}, Swing: 1}}},
		"factors that cancel": {newScalars().layer(1, 0).relu().then(chain.Add, 1).then(chain.Multiply, 64).then(chain.Divide, 64).then(chain.Subtract, 1).layer(-3, 1),
			[2]file{1: {Folded: 5, Constants: []float64{7}, Swing: 64}}},
		"inputs": {newScalars().then(chain.Subtract, 10).then(chain.Multiply, 0.5).layer(-3, -15).relu().layer(1, 0),
			[2]file{{Folded: 2, Constants: []float64{30}, Swing: 2}}},
		"CELU": {newScalars().layer(1, 1).flow(celu).layer(1, 0), [2]file{}},
		"head": {newScalars().layer(1, 0).relu().layer(1, -1).relu().then(chain.Add, 5).then(chain.Subtract, 5).then(chain.Multiply, 2),
			[2]file{1: {Folded: 3, Constants: []float64{1}, Swing: 2, HeadConstants: []float64{20}}}},
		"spelt GELU": {newScalars().layer(1, 0).flow(gelu).then(chain.Multiply, 0.5).layer(1, 0), [2]file{}},
		"spelt softplus": {newScalars().layer(1, 0).then(chain.Multiply, 2).apply("exp").then(chain.Add, 1).apply("log").then(chain.Divide, 2).layer(1, 0),
			[2]file{{Steepest: math.Log(math.MaxFloat32/2) / 2}}},
	} {
		for i, layer := range c.graph.network().Nodes {
			want := c.want[i]
			want.Sums, want.Activation = models.Float32, models.Float32
			if !reflect.DeepEqual(layer.File, want) {
				t.Errorf("%s, layer %d: %+v, want %+v", name, i+1, layer.File, want)
			}
		}
	}
}

// The oracle runs each step in float32, with a weight and constants that it computes as the file would.
func TestFoldedLayersCoverTheRoundingOfTheirSteps(t *testing.T) {
	rng := testnet.Rand(3)
	draw := func() float32 { return float32(rng.NormFloat64() * math.Pow(10, float64(rng.IntN(5)-1))) }
	operators := []chain.Operator{chain.Add, chain.Subtract, chain.Multiply, chain.Divide}
	compute := func(operator int, a, b float32) float32 { return [...]float32{a + b, a - b, a * b, a / b}[operator] }
	for range 3000 {
		s, input := newScalars(), draw()
		value := input
		computed := func(shape ...int) (*tensor.Tensor, float32) { // a·b + c, which cancels in part
			a, b := draw(), draw()
			c := -a * b * (1 + float32(0.01+rng.Float64()/10))
			product := chain.Binary(chain.Multiply, s.constant(float64(a), shape...), s.constant(float64(b)))
			return chain.Required(chain.Binary(chain.Add, product, s.constant(float64(c)))), float32(a*b) + c
		}
		steps := func() {
			for range rng.IntN(4) {
				operator, v := rng.IntN(4), draw()
				constant := s.constant(float64(v))
				if rng.IntN(4) == 0 {
					constant, v = computed()
				}
				s.value, value = chain.Binary(operators[operator], s.value, constant), compute(operator, value, v)
			}
		}
		steps()
		weights, weight := computed(1, 1)
		bias := -weight * value
		s.value, value = chain.AsFlow(s.value).Linear("", weights, s.constant(float64(bias), 1)), float32(weight*value)+bias
		steps()
		layer := s.relu().layer(1, 0).network().Nodes[0]
		dense := layer.Op.(*op.Dense)
		size := math.Abs(dense.Weights.Values[0]*float64(input)) + math.Abs(dense.Bias.Values[0])
		if layer.File.Constants != nil {
			size += layer.File.Constants[0] - math.Abs(dense.Bias.Values[0])
		}
		allowed := models.Float32.Format().Gamma(2+layer.File.Folded) * size
		if off := math.Abs(dense.Sum(0, []float64{float64(input)}) - float64(value)); !(off <= allowed) {
			t.Fatalf("the file is off by %v, and %+v allows %v", off, layer.File, allowed)
		}
	}
}

func TestFloat64GraphsOfOursComputeSomeActivationsInFloat32(t *testing.T) {
	for _, name := range []string{"tanh", "leaky_relu:0.25", "elu", "gelu", "silu", "softplus:3"} {
		net := testnet.MLP(testnet.Rand(1), must(models.ParseActivation(name)), 2, 3, 3, 1)
		for i, layer := range must(Read(write(t, "model.onnx", net, models.Record{}), Options{})).Network.Nodes {
			want := models.Computation{Sums: models.Float64, Activation: models.Float32}
			if name == "tanh" || i == net.Depth() {
				want.Activation = models.Float64
			}
			if !reflect.DeepEqual(layer.File, want) {
				t.Errorf("%s, layer %d: %+v", name, i+1, layer.File)
			}
		}
	}
}

func TestOutputNameAndInputClip(t *testing.T) {
	folders := ownCorpus(t)
	folder := folders[slices.IndexFunc(folders, func(path string) bool { return filepath.Base(path) == "converted" })]
	read := func(name string) *Model { return must(Read(filepath.Join(folder, name), Options{})) }
	if model := read("swish.onnx"); model.OutputName != "y" {
		t.Errorf("the output is %q", model.OutputName)
	}
	model := read("plain.nnet")
	if _, clip := op.Unclipped(model.Network); !slices.Equal(clip, slices.Repeat(models.Box{{Lo: -2, Hi: 2}}, 4)) || model.Network.Precision() != models.Float32 {
		t.Errorf("the clip is %v, in %s", clip, model.Network.Precision())
	}
}
