package chain

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// tracer makes float32 constants that differ from one another.
type tracer struct {
	*Graph
	last float64
}

func newTracer() *tracer { return &tracer{Graph: &Graph{Budget: tensor.NewBudget(0)}} }

func (g *tracer) floats(shape ...int) *tensor.Tensor {
	values := make([]float64, tensor.Count(shape))
	for i := range values {
		g.last += 0.125
		values[i] = g.last
	}
	return g.Of(tensor.Float32, values, shape...).Named("stored")
}

func (g *tracer) in(shape ...int) *Flow { return g.Input(shape, tensor.Float32) }

func (g *tracer) dense(f *Flow, out int) *Flow {
	return f.Linear("dense", g.floats(out, f.shape[len(f.shape)-1]), nil)
}

func (g *tracer) conv(f *Flow, kernel int) *Flow {
	return f.Conv("conv", g.floats(3, f.shape[1], kernel, kernel), nil, Window{}, 1)
}

// end flattens a flow, and gives it an output layer.
func (g *tracer) end(f *Flow) *Flow { return g.dense(f.Reshape([]int{f.shape[0], -1}), 2) }

func relu(f *Flow) *Flow { return f.Clip(0, models.Everything().Hi) }

func tanh(f *Flow) *Flow { return f.Activate(models.NewActivation(models.Tanh)) }

func by(operator Operator, f *Flow, other Value) *Flow { return AsFlow(Binary(operator, f, other)) }

func outline(net *models.Network) string {
	var words []string
	for _, node := range net.Nodes {
		word := node.Op.Kind()
		if node.Activation.Kind != models.Identity {
			word += "+" + node.Activation.Name()
		}
		if node.Plane > 0 {
			word += "/maps"
		}
		words = append(words, word)
	}
	return strings.TrimSpace(strings.Join(words, " ") + " " + net.Head.Name())
}

func TestNodesAreAddedOnlyWhereTheyCompute(t *testing.T) {
	first, last := []int{0, 3, 1, 2}, []int{0, 2, 3, 1}
	for want, trace := range map[string]func(g *tracer) *Flow{
		"select conv/maps multiply+relu/maps conv/maps add/maps avg_pool dense": func(g *tracer) *Flow { // channels last
			z := g.conv(g.in(Batch, 4, 4, 2).Permute(first), 2).Permute(last)
			h := relu(by(Multiply, by(Add, z, g.floats(3)), g.floats(3)))
			return g.end(by(Add, h, g.conv(h.Permute(first), 1).Permute(last)).Reduce(Mean, []int{1, 2}, false))
		},
		"conv+relu/maps dense+relu dense": func(g *tracer) *Flow { // padding, and a kernel that covers its map
			return g.end(relu(g.conv(relu(g.conv(g.in(1, 1, 2, 2).Pad(2, 1, 1, Constant, 0).Pad(3, 0, 2, Constant, 0), 2)), 3)))
		},
		"dense select+relu add dense": func(g *tracer) *Flow { // the sums have a second reader
			z := g.dense(g.in(Batch, 2), 3)
			return g.end(by(Add, z, relu(z)))
		},
		"dense+relu dense": func(g *tracer) *Flow { // parts that join up again, and an unused input
			a, _, b := g.in(Batch, 2), g.in(Batch, 7), g.in(Batch, 3)
			return g.end(AsFlow(Join(g.Split(relu(g.dense(AsFlow(Join([]Value{a, b}, 1)), 4)), 1, []int{1, 3}), 1)))
		},
		"select conv+relu/maps conv+tanh/maps select dense": func(g *tracer) *Flow {
			return g.end(tanh(g.dense(relu(g.dense(g.in(Batch, 3, 2), 4)), 2)))
		},
		"clip dense layer_norm prelu dense select tanh": func(g *tracer) *Flow {
			x := by(Minimum, by(Maximum, g.in(Batch, 2), g.floats(2)), g.floats(2))
			z := g.dense(x, 3)
			centred := by(Subtract, z, z.Reduce(Mean, []int{-1}, true))
			deviation := Unary("sqrt", by(Add, by(Multiply, centred, centred).Reduce(Mean, []int{-1}, true), g.floats()))
			h := by(Add, by(Multiply, by(Divide, centred, deviation), g.floats(3)), g.floats(3)).PReLU(g.floats(3))
			return AsFlow(g.Slice(by(Multiply, tanh(g.dense(h, 4)), g.floats(4)), 1, 1, 3, 1))
		},
		"dense+softsign dense+hardswish dense+mish dense+selu dense softmax": func(g *tracer) *Flow {
			z := g.dense(g.in(Batch, 2), 2)
			z = g.dense(by(Divide, z, Binary(Add, Unary("abs", z), g.Scalar(1))), 2)
			z = g.dense(by(Divide, by(Multiply, z, by(Add, z, g.Scalar(3)).Clip(0, 6)), g.Scalar(6)), 2)
			z = g.dense(by(Multiply, z, tanh(z.Softplus(1, 20))), 2)
			z = g.dense(z.ELU(models.SELUAlpha, 1, 1).Times(models.SELUScale), 2)
			return by(Subtract, z, z.Reduce(LogSumExp, []int{1}, true)).SoftmaxAlong(models.SoftmaxHead, 1)
		},
		"dense+tanh dense softmax": func(g *tracer) *Flow {
			z := g.end(tanh(g.dense(g.in(Batch, 2), 2)))
			e := AsFlow(Unary("exp", by(Subtract, z, z.Reduce(Largest, []int{1}, true))))
			return by(Divide, e, Sum(e, []int{1}, true))
		},
	} {
		g := newTracer()
		net := g.Build(trace(g))
		if err := net.Validate(); err != nil || outline(net) != want {
			t.Errorf("got %q (%v), want %q", outline(net), err, want)
		}
	}
}

func TestParametersSayWhatTheFileStores(t *testing.T) {
	g := newTracer()
	bias := g.Of("float16", []float64{1, 2, 3}, 3, 1, 1).Named("bias").Cast(tensor.Float32)
	net := g.Build(g.end(relu(by(Add, g.conv(g.in(Batch, 2, 3, 3), 2), bias))))
	added, missing := net.Node(1).Op.Parameters()[1], net.Node(2).Op.Parameters()[1]
	if added.Name != "bias" || added.Format != models.Float16 || added.Absent || len(added.Values) != 3 || !missing.Absent {
		t.Errorf("the biases are %+v and %+v", added, missing)
	}
	if !slices.Equal(net.InputShape, []int{2, 3, 3}) || net.Node(1).Name != "conv" || net.Node(1).Plane != 4 {
		t.Errorf("the input has the shape %v, and the first node is %+v", net.InputShape, net.Node(1))
	}
}

func TestRowsMayNotMeet(t *testing.T) {
	for name, mix := range map[string]func(g *tracer, h *Flow) *Flow{
		"a mean":      func(_ *tracer, h *Flow) *Flow { return by(Subtract, h, h.Reduce(Mean, []int{0}, true)) },
		"a slice":     func(g *tracer, h *Flow) *Flow { return AsFlow(g.Slice(h, 0, -1, -9, -1)) },
		"a transpose": func(_ *tracer, h *Flow) *Flow { return by(Add, h, h.Permute([]int{1, 0})) },
		"a reshape":   func(_ *tracer, h *Flow) *Flow { return h.Permute([]int{1, 0}).Reshape([]int{2, 8}) },
		"a join":      func(_ *tracer, h *Flow) *Flow { return AsFlow(Join([]Value{h, h}, 0)) },
		"a constant":  func(g *tracer, h *Flow) *Flow { return by(Multiply, h, g.floats(4, 1)) },
		"a pool":      func(_ *tracer, h *Flow) *Flow { return h.Permute([]int{1, 0}).MaxPool(Window{Kernel: []int{2}}) },
		"a LayerNorm": func(_ *tracer, h *Flow) *Flow { return h.LayerNorm(Norm{Eps: 1}, []int{4, 4}) },
	} {
		g := newTracer()
		err := refusal.Catch(func() { g.Build(g.end(mix(g, relu(g.dense(g.in(4, 2), 4))))) })
		if err == nil || !strings.Contains(err.Error(), "the rows") {
			t.Errorf("%s over a batch: %v", name, err)
		}
	}
}

func TestOpenSizesNeedAnInputShape(t *testing.T) {
	for _, declared := range [][]int{nil, {Batch, 2, Batch, AnyWidth}, {1, 2, Batch, AnyWidth}, {Batch, 2, 3, AnyWidth}} {
		var net *models.Network
		read := func(given ...int) error {
			g := newTracer()
			g.InputShape = given
			return refusal.Catch(func() {
				net = g.Build(g.end(relu(g.in(declared...).Conv("conv", g.floats(1, 2, 2, 2), nil, Window{}, 1))))
			})
		}
		if err := read(); !errors.Is(err, ErrNoInputShape) {
			t.Errorf("%v without a shape: %v", declared, err)
		}
		if err := read(2, 3, 4); err != nil || !slices.Equal(net.InputShape, []int{2, 3, 4}) {
			t.Errorf("%v with a shape: %v", declared, err)
		}
		if read(3, 3, 4) == nil {
			t.Errorf("%v is read with three channels", declared)
		}
	}
}

func TestHugeMapsAreRefusedBeforeTheyAreMade(t *testing.T) {
	for want, trace := range map[string]func(g *tracer) *Flow{
		"numbers for each sample": func(g *tracer) *Flow { return relu(g.conv(g.in(1, 1, 1<<19, 1<<19), 1)) },
		"values for each sample": func(g *tracer) *Flow {
			f := g.in(1, 1, 2000, 2000)
			for range 20 {
				f = relu(g.conv(f, 1))
			}
			return f
		},
		"multiply-adds": func(g *tracer) *Flow { return relu(g.conv(g.in(1, 1, 2000, 2000), 100)) },
		"claims more":   func(g *tracer) *Flow { return relu(g.conv(g.in(1, 1, 2200, 2200).Permute([]int{0, 1, 3, 2}), 1)) },
	} {
		g := newTracer()
		if err := refusal.Catch(func() { g.Build(trace(g)) }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
