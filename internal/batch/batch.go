// Package batch evaluates a network on many rows at once, in float64 and on all cores.
// A row's result does not depend on the other rows or on the number of cores.
package batch

import (
	"ftnet/internal/kernel"
	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/fault"
)

// tileRows is how many rows go through all the layers together.
const tileRows = 48

// Outputs returns, for each row, the outputs before the head under the faults of a valid set.
func Outputs(net *models.Network, rows models.Matrix, faults fault.Set) models.Matrix {
	return run(net.Layers, rows, faults)
}

// Layer returns the outputs of the layer's neurons for each row.
func Layer(layer *models.Layer, rows models.Matrix) models.Matrix {
	return run([]models.Layer{*layer}, rows, nil)
}

func run(layers []models.Layer, rows models.Matrix, faults fault.Set) models.Matrix {
	packed, widest := make([]kernel.Layer[float64], len(layers)), 0
	parallel.For(len(layers), func(_, i int) { packed[i].Pack(&layers[i]) })
	for _, layer := range layers[:len(layers)-1] {
		widest = max(widest, layer.Out)
	}
	outputs := models.NewMatrix(rows.Rows, layers[len(layers)-1].Out)
	scratch := make([][2][]float64, parallel.Workers())
	parallel.For((rows.Rows+tileRows-1)/tileRows, func(worker, tile int) {
		from, to := tile*tileRows, min(rows.Rows, (tile+1)*tileRows)
		in := rows.Slice(from, to)
		for i := range layers {
			out := outputs.Slice(from, to)
			if i < len(layers)-1 {
				buffer := &scratch[worker][i%2]
				if *buffer == nil {
					*buffer = make([]float64, min(rows.Rows, tileRows)*widest)
				}
				out = models.Matrix{Rows: in.Rows, Cols: layers[i].Out, Values: (*buffer)[:in.Rows*layers[i].Out]}
			}
			packed[i].PreActivate(out.Values, in.Values, in.Rows)
			breakSynapses(&layers[i], i+1, faults, in, out)
			kernel.Activate(layers[i].Activation, out.Values, out.Values)
			breakNeurons(i+1, faults, out)
			in = out
		}
	})
	return outputs
}

// breakSynapses sums each affected neuron afresh: subtracting the lost term could cancel.
func breakSynapses(layer *models.Layer, l int, faults fault.Set, in, sums models.Matrix) {
	byNeuron := map[int]fault.Set{}
	for _, f := range faults {
		if f.Layer == l && f.Synapse {
			byNeuron[f.Neuron] = append(byNeuron[f.Neuron], f)
		}
	}
	var received []float64
	for neuron, broken := range byNeuron {
		for row := range in.Rows {
			received = append(received[:0], in.Row(row)...)
			for _, f := range broken {
				received[f.From] = f.Value
			}
			sums.Row(row)[neuron] = layer.PreActivation(neuron, received)
		}
	}
}

func breakNeurons(l int, faults fault.Set, outputs models.Matrix) {
	for _, f := range faults {
		if f.Layer == l && !f.Synapse {
			for row := range outputs.Rows {
				outputs.Row(row)[f.Neuron] = f.Value
			}
		}
	}
}
