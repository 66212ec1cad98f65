package chain

import (
	"cmp"
	"errors"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
	"ftnet/models/quantise"
)

// A quantised ONNX graph computes in floats, with marks where values are rounded to codes. Package
// quantise turns such a network into an integer one.

type (
	marking quantise.Mark
	// product multiplies two marked flows.
	product struct{}
)

// QuantiseCure is the advice for a graph that is quantised in a way that cannot be read.
const QuantiseCure = "quantise the whole model to 8 bits with onnxruntime.quantization.quantize_static, after quant_pre_process"

// Mark says that every element is rounded to a code here.
func (f *Flow) Mark(to models.Coding, kernel quantise.Kernel) *Flow {
	return f.then(marking{op.Quantise{To: to}, kernel})
}

// Marked reports whether the flow holds the values of codes, straight from a mark.
func (f *Flow) Marked() bool {
	for ; f.parent != nil; f = f.parent {
		f.graph.Spend(1)
		switch f.op.(type) {
		case nil, permutation:
		case marking:
			return true
		default:
			return false
		}
	}
	return false
}

// Product multiplies two marked flows.
func (f *Flow) Product(g *Flow) *Flow {
	f, g = f.alike(g)
	return f.then(product{}).with(g)
}

func (m marking) lower(b *builder, f *Flow) layout {
	from := b.whole(f.parent)
	m.Width, b.marked = b.width(from.nodes), true
	b.graph.Spend(costOfATable)
	return b.addInPlace(f, (*quantise.Mark)(&m), from)
}

// costOfATable is what a mark may come to, in numbers of the budget.
const costOfATable = op.Codes * op.Codes / 32

func (product) lower(b *builder, f *Flow) layout {
	first, second := b.addends(f)
	return b.addInPlace(f, quantise.Product(tensor.Count(f.sample)), first, second)
}

// unmarkHead takes the marks off a final softmax or activation of codes, which can then be the head,
// and returns the one that rounds its results.
func unmarkHead(output *Flow) *quantise.Mark {
	var marked []*Flow
	for f := output; f.parent != nil; f = f.parent {
		switch o := f.op.(type) {
		case nil, permutation, selection, decision, bothClasses:
			continue
		case scaling:
			if marked == nil {
				continue
			}
		case marking:
			if marked == nil || marked[0].op.(marking).To == o.To {
				marked = append(marked, f)
				continue
			}
		}
		_, final := f.op.(softmax)
		if a, activates := f.function(); activates {
			final = f.parent.Marked() && models.Head{Activation: a}.Monotone()
		}
		if !final || marked == nil {
			return nil
		}
		first := quantise.Mark(marked[len(marked)-1].op.(marking))
		for _, mark := range marked {
			mark.op = nil
		}
		return &first
	}
	return nil
}

// toIntegers replaces a marked network by the integer one that it stands for.
func (b *builder) toIntegers(head *quantise.Mark) {
	if !b.marked && head == nil {
		return
	}
	net, err := quantise.Marked(&b.net, cmp.Or(b.graph.Rounding, models.FloatRounding))
	if err == nil && head != nil {
		err = markHead(net, head)
	}
	if errors.Is(err, quantise.ErrFloat) {
		refusal.Raise("%w: %s", err, QuantiseCure)
	} else if err != nil {
		refusal.Raise("%w", err)
	}
	if slices.ContainsFunc(b.net.Nodes, hasFloatBias) {
		b.graph.Assume("Biases that the file holds as floats are rounded to int32, as an integer kernel needs them.")
	}
	if slices.ContainsFunc(net.Nodes, b.maySaturate) && net.Rounding() == models.FloatRounding {
		b.graph.Assume("Sums are taken in 32 bits. On an x86 processor without VNNI, ONNX Runtime may saturate parts of them at 16 bits, " +
			"unless the model is quantised with reduce_range.")
	}
	last := len(net.Nodes)
	if table, ok := net.Node(last).Op.(*op.Lookup); ok && table.By.Values == nil { // as a head would be, it is no layer of neurons
		table.Part = models.Adjusts
	}
	if _, coded := net.Coding(last); coded && head == nil {
		floats := *net.Node(last)
		floats.Op, floats.From, floats.Gain, floats.File.Rounding = op.ToFloat32(net.Outputs()), []int{last}, 0, ""
		net.Nodes = append(net.Nodes, floats)
	}
	b.net = *net
}

func markHead(net *models.Network, mark *quantise.Mark) error {
	function, err := quantise.Head(net, mark)
	from, _ := net.Coding(len(net.Nodes))
	head := newIntegerHead(from, mark.To, function)
	copy(head.returned[:], tensor.Float32.Rounded(head.returned[:]))
	net.Head.Integer = head
	return err
}

func hasFloatBias(node models.Node) bool {
	return node.Op.Role() == models.Weighs && !node.Op.Parameters()[1].Absent && node.Op.Parameters()[1].Codings == nil
}

// maySaturate reports whether two of a layer's products with uint8 codes can add up to over 16 bits.
func (b *builder) maySaturate(node models.Node) bool {
	const safe = 64
	if node.Op.Role() != models.Weighs || node.Op.Parameters()[0].Format != models.Int8 {
		return false
	}
	weights := node.Op.Parameters()[0]
	if slices.Contains(b.graph.SignedSums, weights.Name) {
		return false
	}
	for i, value := range weights.Values {
		if code := weights.Coding(i).Code(value); code > safe || code < -safe {
			return true
		}
	}
	return false
}
