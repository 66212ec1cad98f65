package statedict

import (
	"strconv"

	"ftnet/models"
	"ftnet/models/op"
)

// Array is one entry of a state dict that is being written.
type Array struct {
	Name   string
	Shape  []int
	Values []float64
}

// Arrays lists a chain of dense or radial layers as the state dict of an nn.Sequential, in which
// every dense hidden layer is followed by its activation. Any [op.Ends] keep their own names.
func Arrays(chain *models.Network) []Array {
	var arrays []Array
	index := 0
	for _, node := range chain.Nodes {
		prefix := strconv.Itoa(index) + "."
		switch o := node.Op.(type) {
		case *op.Scale:
			arrays = append(arrays, Array{o.By.Name, []int{o.Width}, o.By.Values})
		case *op.Radial:
			arrays = append(arrays, Array{prefix + "centres", []int{o.Out, o.In}, o.Centres.Values}, Array{prefix + "sigma", []int{o.Out}, o.Sigma.Values})
			index++
		case *op.Dense:
			arrays = append(arrays, Array{prefix + "weight", []int{o.Out, o.In}, o.Weights.Values}, Array{prefix + "bias", []int{o.Out}, o.Bias.Values})
			index += 2
		}
	}
	return arrays
}
