package tensor

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
)

// Dequantise gives the float32 tensor that a tensor of codes stands for. It has one scale and zero
// point, or one for each place along an axis. Views of it remember their codings.
func (t *Tensor) Dequantise(scales []float64, zeros []int, axis int) *Tensor {
	codings, run := make([]models.Coding, len(scales)), 1
	if len(scales) > 1 {
		axis = Axis(axis, t.Rank())
		run = Count(t.Shape[axis+1:])
	}
	if len(scales) == 0 || len(zeros) != len(scales) || len(scales) > 1 && len(scales) != t.Shape[axis] {
		refusal.Damaged("tensor %.80q of shape %v has %d scales and %d zero points", t.Name, t.Shape, len(scales), len(zeros))
	}
	for i, scale := range scales {
		codings[i] = models.Coding{Format: models.Precision(t.Type), Scale: scale, Zero: int32(zeros[i])}
		if err := codings[i].Validate(); err != nil {
			refusal.Raise("tensor %.80q of the type %.40s cannot be read: %w", t.Name, t.Type, err)
		}
	}
	values, which := t.Values(), make([]float64, t.Count())
	for i, code := range values {
		at := i / run % len(codings)
		values[i], which[i] = codings[at].Value(int32(code)), float64(at)
	}
	decoded := t.derive(values, t.Shape)
	decoded.Type, decoded.stored, decoded.storage.codings, decoded.storage.which = Float32, Float32, codings, which
	return decoded
}

// whichCodings lists, for each element, the place of its coding in the storage's list.
func (t *Tensor) whichCodings() []float64 {
	if t.storage.codings == nil {
		return nil
	}
	view := *t
	view.storage = &Storage{computed: t.storage.which}
	return view.Values()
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
