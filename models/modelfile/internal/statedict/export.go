package statedict

import (
	"strconv"

	"ftnet/models"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// Arrays lists a chain of dense or radial layers as the state dict of an nn.Sequential, in which
// every dense hidden layer is followed by its activation. Any [op.Ends] keep their own names.
func Arrays(chain *models.Network, kind tensor.Type) (arrays []tensor.Array) {
	add := func(name string, p models.Parameter, shape ...int) {
		arrays = append(arrays, tensor.Array{Name: name, Type: kind, Shape: shape, Values: p.Values})
	}
	index := 0
	for _, node := range chain.Nodes {
		prefix := strconv.Itoa(index) + "."
		switch o := node.Op.(type) {
		case *op.Scale:
			add(o.By.Name, o.By, o.Width)
		case *op.Radial:
			add(prefix+"centres", o.Centres, o.Out, o.In)
			add(prefix+"sigma", o.Sigma, o.Out)
			index++
		case *op.Dense:
			add(prefix+"weight", o.Weights, o.Out, o.In)
			add(prefix+"bias", o.Bias, o.Out)
			index += 2
		}
	}
	return arrays
}
