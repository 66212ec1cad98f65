package onnx

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
	"ftnet/models/quantise"
)

// CheckInteger says why [WriteInteger] cannot write an activation.
func CheckInteger(a models.Activation) error {
	if a.Kind == models.Gaussian || a.Exact() && !quantise.Saturates(a) {
		return errors.New("it has no int8 form")
	}
	return nil
}

// WriteInteger writes a chain with QGemm on int8 values and weights, which ONNX Runtime sums exactly on
// any processor. It would turn the QDQ form into uint8 values, whose sums saturate without VNNI.
func WriteInteger(w io.Writer, chain *quantise.Chain, ownRecord []byte) error {
	inputs := []int{chain.Layers[0].In}
	g := newWriter(tensor.Float32, inputs)
	g.scale(chain.Before)
	held := g.coding("input", chain.Input)
	g.add("QuantizeLinear", held)
	for l, layer := range chain.Layers {
		name := fmt.Sprint(2 * l) // as in a state dict
		weights, sums := g.coding(name+".weight", layer.Weights.Codings[0]), g.coding(name+".sums", layer.Sums)
		g.add(microsoft+"QGemm", []string{
			held[0], held[1],
			g.array(name+".weight", "int8", quantise.Codes(layer.Weights), layer.Out, layer.In), weights[0], weights[1],
			g.array(name+".bias", "int32", quantise.Codes(layer.Bias), layer.Out), sums[0], sums[1],
		}, integerAttribute("transB", 1))
		held, g.shape = sums, []int{layer.Out}
		if !quantise.Saturates(layer.Activation) {
			g.add("DequantizeLinear", held)
			g.activate(layer.Activation, "")
			held = g.coding(name+".sent", layer.Sent)
			g.add("QuantizeLinear", held)
		}
	}
	g.add("DequantizeLinear", held)
	g.scale(chain.After)
	domain := message{}.withText(opsetDomain, strings.TrimSuffix(microsoft, ".")).withInteger(opsetVersion, 1)
	return g.writeGraph(w, message{}.with(modelOpset, domain), tensor.Float32, inputs, ownRecord)
}

// coding stores a scale and a zero point, and returns their names.
func (g *writer) coding(of string, c models.Coding) []string {
	return []string{g.array(of+"_step", tensor.Float32, []float64{c.Scale}), g.array(of+"_zero_point", "int8", []float64{float64(c.Zero)})}
}

func (g *writer) scale(steps []*op.Scale) {
	for _, step := range steps {
		g.add(arithmetic[step.Arithmetic], []string{g.array(step.By.Name, g.kind, step.By.Values, step.Width)})
	}
}
