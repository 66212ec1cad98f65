package statedict

import (
	"strconv"

	"ftnet/models"
)

// Array is one entry of a state dict that is being written.
type Array struct {
	Name   string
	Shape  []int
	Values []float64
}

// Arrays lists a network as the state dict of an nn.Sequential, in which every dense hidden layer
// is followed by its activation. Each layer has two entries.
func Arrays(net *models.Network) []Array {
	var arrays []Array
	index := 0
	for _, layer := range net.Layers {
		prefix, matrix, vector := strconv.Itoa(index)+".", []int{layer.Out, layer.In}, []int{layer.Out}
		if layer.Radial() {
			arrays = append(arrays, Array{prefix + "centres", matrix, layer.Weights}, Array{prefix + "sigma", vector, layer.Sigma})
			index++
		} else {
			arrays = append(arrays, Array{prefix + "weight", matrix, layer.Weights}, Array{prefix + "bias", vector, layer.Bias})
			index += 2
		}
	}
	return arrays
}
