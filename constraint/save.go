package constraint

import (
	"fmt"

	"ftnet/constraint/objective"
	"ftnet/internal/version"
	"ftnet/models"
	"ftnet/models/modelfile"
)

// Network copies the layers out as plain data, with K folded into the weights.
func (g *Guard) Network() (net *models.Network, err error) {
	err = g.borrow(func(tensors *objective.Network) error {
		net = tensors.Export()
		return net.Validate()
	})
	return net, err
}

// Save writes a .pt, .safetensors or .onnx file that records the activations, the box and the
// requirement, so that ftlint needs only the data. If it fails, an existing file stays as it was.
func (g *Guard) Save(path string) error {
	net, err := g.Network()
	if err != nil {
		return err
	}
	c := g.config
	record := models.Record{
		Task: g.task, Box: c.Box,
		Requirement: g.faults.Requirement(),
		Provenance:  &models.Provenance{Tool: "ftnet/constraint", Version: version.Number},
	}
	record.Requirement.Epsilon = c.epsilon()
	if err := modelfile.Write(path, net, record); err != nil {
		return fmt.Errorf("constraint: %w", err)
	}
	return nil
}
