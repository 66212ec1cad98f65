package job

import (
	"fmt"

	"ftnet/constraint/objective"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/quantise"
)

// checkOutput refuses now a model that could not be written.
func (j *job) checkOutput() error {
	model := j.Config.Model
	if !model.Int8() {
		return modelfile.CheckWritable(j.Config.Output)
	}
	activations := model.Activation
	if j.Network != nil {
		activations = nil
		for _, node := range j.Network.Nodes {
			if !objective.IsRadial(&node) { // which the trainer refuses by name
				activations = append(activations, node.Activation)
			}
		}
	}
	return modelfile.CheckIntegerWritable(j.Config.Output, activations)
}

// store makes the network what its file will be read as, and returns the way to write that file.
func (j *job) store() (write func(models.Record) error, err error) {
	if j.revision != nil {
		return j.writeBack()
	}
	if !j.Config.Model.Int8() {
		j.chooseForm()
		return func(r models.Record) error { return modelfile.Write(j.Config.Output, j.Network, r) }, nil
	}
	chain, err := quantise.NewChain(j.Network, j.rows.train.Inputs)
	if err != nil {
		return nil, fmt.Errorf("model.weights: %w", err)
	}
	file, err := modelfile.NewIntegerFile(j.Config.Output, chain)
	if err != nil {
		return nil, err
	}
	j.Network = file.Network
	return file.Save, nil
}
