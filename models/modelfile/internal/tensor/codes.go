package tensor

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
)

// codingsAlong checks one scale and zero point, or one for each place along an axis. Each serves a run
// of elements, and the list then starts again.
func (t *Tensor) codingsAlong(kind Type, scales []float64, zeros []int, axis int) (codings []models.Coding, run int) {
	codings, run = make([]models.Coding, len(scales)), 1
	if len(scales) > 1 {
		axis = Axis(axis, t.Rank())
		run = Count(t.Shape[axis+1:])
	}
	if len(scales) == 0 || len(zeros) != len(scales) || len(scales) > 1 && len(scales) != t.Shape[axis] {
		refusal.Damaged("tensor %.80q of shape %v has %d scales and %d zero points", t.Name, t.Shape, len(scales), len(zeros))
	}
	for i, scale := range scales {
		codings[i] = models.Coding{Format: models.Precision(kind), Scale: scale, Zero: int32(zeros[i])}
		if err := codings[i].Validate(); err != nil {
			refusal.Raise("tensor %.80q of the type %.40s cannot be read: %w", t.Name, kind, err)
		}
	}
	return codings, run
}

// Quantise rounds floats to codes of a type, as ONNX does: it divides in float32, and ties go to even.
func (t *Tensor) Quantise(kind Type, scales []float64, zeros []int, axis int) *Tensor {
	if t.Slip(t.Type) != 0 {
		refusal.Raise("tensor %.80q is computed and then quantised, so its codes depend on how the runtime rounds: store the result instead", t.Name)
	}
	codings, run := t.codingsAlong(kind, scales, zeros, axis)
	values := t.Finite()
	for i, value := range values {
		c := codings[i/run%len(codings)]
		steps := float64(float32(value) / float32(c.Scale))
		c.Scale = 1
		values[i] = float64(c.Code(steps))
	}
	codes := t.follow(values)
	codes.Type, codes.stored = kind, kind
	return codes
}

// Dequantise gives the float32 tensor that a tensor of codes stands for. It has one scale and zero
// point, or one for each place along an axis. Views of it remember their codings.
func (t *Tensor) Dequantise(scales []float64, zeros []int, axis int) *Tensor {
	codings, run := t.codingsAlong(t.Type, scales, zeros, axis)
	values, which := t.Values(), make([]float64, t.Count())
	for i, code := range values {
		at := i / run % len(codings)
		values[i], which[i] = codings[at].Value(int32(code)), float64(at)
	}
	decoded := t.follow(values)
	decoded.Type, decoded.stored, decoded.storage.codings, decoded.storage.which = Float32, Float32, codings, which
	return decoded
}

// whichCodings lists, for each element, the place of its coding in the storage's list.
func (t *Tensor) whichCodings() []float64 {
	if t.storage.codings == nil {
		return nil
	}
	which := make([]float64, t.Count()) // the budget has paid for as many values
	t.walk(func(element, index int) { which[element] = t.storage.which[t.offset+index] })
	return which
}

// Codings is [models.Parameter.Codings] for the elements in row order. It is nil unless the tensor
// is a view of one from [Tensor.Dequantise].
func (t *Tensor) Codings() (codings []models.Coding) {
	which := t.whichCodings()
	run := len(which)
	for i := 1; i < len(which); i++ {
		if which[i] != which[i-1] {
			for rest := i % run; rest != 0; { // the greatest common divisor
				run, rest = rest, run%rest
			}
		}
	}
	for part := range slices.Chunk(which, max(run, 1)) {
		codings = append(codings, t.storage.codings[int(part[0])])
	}
	return codings
}
