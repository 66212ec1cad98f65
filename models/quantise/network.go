package quantise

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"ftnet/models"
	"ftnet/models/op"
)

// Network returns a float network as it would be stored in another format, with the same layers.
//
// A floating-point format rounds every parameter, and sums in float32. Int8 is post-training
// quantisation: weights are symmetric with one scale for each tensor, and activations span their
// values on the rows. Scaling of the inputs and outputs, and any head, stay in floating point. An
// empty rounding is [models.FloatRounding].
func Network(net *models.Network, format models.Precision, rows models.Matrix, rounding models.Rounding) (*models.Network, error) {
	switch {
	case net.Integer():
		return nil, errors.New("the model already computes in integers")
	case format == models.Int8:
		return toInt8(net, rows, cmp.Or(rounding, models.FloatRounding))
	case format == models.Float32 || format == models.Float16 || format == models.BFloat16:
		return toFloat(net, format)
	}
	return nil, fmt.Errorf("a network cannot be stored as %q: choose float32, float16, bfloat16 or int8", format)
}

func toFloat(net *models.Network, format models.Precision) (*models.Network, error) {
	stored := op.Clone(net)
	for i := range stored.Nodes {
		node := &stored.Nodes[i]
		node.File.Sums, node.File.Activation, node.File.Held = models.Float32, models.Float32, format
		for _, p := range node.Op.Parameters() {
			largest := p.Max()
			p.Format, p.Codings = format, nil
			models.FlipAll(models.Coding{Format: format}, p.Values, 0)
			if math.IsInf(p.Max(), 0) {
				return nil, fmt.Errorf("%s has a parameter of %g, which overflows %s", net.NodeLabel(i+1), largest, format)
			}
		}
		if err := node.Op.Validate(); err != nil {
			return nil, fmt.Errorf("%s in %s: %w", net.NodeLabel(i+1), format, err)
		}
	}
	return stored, nil
}
