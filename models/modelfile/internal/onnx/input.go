package onnx

import (
	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/quantise"
)

// defineInput declares an input at once, which keeps them in order. A fault in it counts only if it is used.
func (s *scope) defineInput(name string, input message) {
	var value chain.Value
	err := refusal.Catch(func() {
		declared := input.get(valueType).get(typeTensor)
		shape, kind := s.shapeOf(declared), typeOf(declared.integer(typeElement))
		if (kind == "int8" || kind == "uint8") && s.holdsCodes(name) {
			value = newCodes(s.Input(shape, tensor.Float32), &models.Coding{Format: models.Precision(kind)}, quantise.Kernel{})
		} else {
			value = s.Input(shape, kind)
		}
		label(value, name)
	})
	s.inputs++
	s.InputNames = append(s.InputNames, name)
	s.define(name, func() chain.Value {
		if err != nil {
			refusal.Raise("input %.80q: %w", name, err)
		}
		return value
	})
}

func (s *scope) shapeOf(declared message) (shape []int) {
	for dim := range declared.get(typeShape).all(shapeDim) {
		size := dim.integer(dimValue)
		if size <= 0 {
			size = chain.Batch
		}
		shape = append(shape, size)
		if len(shape) > tensor.MaxRank {
			refusal.Raise("it has more than the limit of %d axes", tensor.MaxRank)
		}
	}
	// After other inputs, a single open axis is their batch.
	if last := len(shape) - 1; last >= 0 && shape[last] == chain.Batch && (last > 0 || s.inputs == 0) {
		shape[last] = chain.AnyWidth
	}
	return shape
}
