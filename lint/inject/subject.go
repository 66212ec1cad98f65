package inject

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"ftnet/internal/kernel"
	"ftnet/models"
)

// Subject is a network and the rows to run it on. Campaigns on one Subject share its weights'
// layout, so none of its fields may change after the first.
type Subject struct {
	// Network's head, if it has one, comes before deviations and errors. Classes are of the logits.
	Network *models.Network
	Rows    models.Matrix
	// Classifier says that the outputs pick a class. Labels, if given, are the true classes.
	Classifier bool
	Labels     []int
	// Targets, if it has rows, holds the true outputs of a regression.
	Targets models.Matrix

	once   sync.Once
	radial kernel.Layer[float64]
	layers []preparedLayer
	all    []int32 // 0, 1, 2… up to the widest layer
}

type preparedLayer struct {
	single func() *kernel.Weights[float32]
	double func() *kernel.Weights[float64]
	reach  func() []float64 // each sender's largest outgoing weight, in magnitude
}

func (s *Subject) validate() error {
	switch {
	case s.Rows.Rows == 0:
		return errors.New("there are no rows to inject faults on")
	case s.Rows.Cols != s.Network.Inputs():
		return fmt.Errorf("the rows have %d inputs and the network takes %d", s.Rows.Cols, s.Network.Inputs())
	case s.Labels != nil && len(s.Labels) != s.Rows.Rows:
		return fmt.Errorf("there are %d labels for %d rows", len(s.Labels), s.Rows.Rows)
	case s.Targets.Rows > 0 && (s.Targets.Rows != s.Rows.Rows || s.Targets.Cols != s.Network.Outputs()):
		return fmt.Errorf("the targets are %d × %d, for %d rows and %d outputs", s.Targets.Rows, s.Targets.Cols, s.Rows.Rows, s.Network.Outputs())
	}
	return nil
}

func (s *Subject) prepare() {
	s.once.Do(func() {
		for i := range s.Network.Layers {
			layer := &s.Network.Layers[i]
			s.layers = append(s.layers, preparedLayer{packer[float32](layer), packer[float64](layer), sync.OnceValue(func() []float64 { return reach(layer) })})
			if layer.Radial() {
				s.radial.Pack(layer)
			}
			for len(s.all) < max(layer.In, layer.Out) {
				s.all = append(s.all, int32(len(s.all)))
			}
		}
	})
}

// withRows is the same network, already laid out, on some of the rows.
func (s *Subject) withRows(rows []int) *Subject {
	s.prepare()
	part := &Subject{Network: s.Network, Rows: s.Rows.Pick(rows), radial: s.radial, layers: s.layers, all: s.all}
	if s.Targets.Rows > 0 {
		part.Targets = s.Targets.Pick(rows)
	}
	part.once.Do(func() {})
	return part
}

func packer[T kernel.Float](layer *models.Layer) func() *kernel.Weights[T] {
	return sync.OnceValue(func() *kernel.Weights[T] {
		var w kernel.Weights[T]
		w.Pack(layer.Weights, layer.In, layer.Out)
		return &w
	})
}

func weightsOf[T kernel.Float](layer *preparedLayer) *kernel.Weights[T] {
	if double, ok := any(layer.double).(func() *kernel.Weights[T]); ok {
		return double()
	}
	return any(layer.single()).(*kernel.Weights[T])
}

func reach(layer *models.Layer) []float64 {
	largest := make([]float64, layer.In)
	for j := range layer.Out {
		for k, w := range layer.Row(j) {
			// Magnitudes are in the order of their bits, and integers compare with no branch.
			largest[k] = math.Float64frombits(max(math.Float64bits(largest[k]), math.Float64bits(w)&^(1<<63)))
		}
	}
	return largest
}
