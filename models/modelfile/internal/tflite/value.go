package tflite

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"

	flatbuffers "github.com/google/flatbuffers/go"
)

const fullInteger = "convert it with a representative_dataset and supported_ops = [TFLITE_BUILTINS_INT8], or without quantisation"

// value is one of the graph's tensors.
type value struct {
	entry  table
	name   string
	kind   tensor.Type
	scales []float64
	zeros  []int

	// held is a flow in real units, or a constant as it is stored.
	held chain.Value
	// planar is the same flow with its channels first, if it was computed so.
	planar *chain.Flow
	// err says why it is not held. That counts only if something needs it.
	err error

	source  *node   // that computes it
	readers []*node // one for each operand that it is, and nil for each of the model's outputs
	curve   *curve  // if each element is a function of one earlier code
}

func (r *reader) declare(index int) *value {
	r.Spend(costOfAValue)
	entry := r.graph.item(graphTensors, index, "tensor")
	quantisation := entry.child(tensorQuantisation)
	v := &value{entry: entry, kind: typeOf(entry.small(tensorType)),
		name:   r.tensorNames.distinct(cmp.Or(entry.text(tensorName), fmt.Sprintf("tensor_%d", index))),
		scales: list(r.Budget, quantisation, quantisationScales, 4, func(b []byte) float64 { return float64(flatbuffers.GetFloat32(b)) }),
		zeros:  list(r.Budget, quantisation, quantisationZeros, 8, func(b []byte) int { return int(flatbuffers.GetInt64(b)) }),
	}
	r.Spend(len(v.name))
	if len(v.zeros) == 1 { // one may stand for all
		v.zeros = slices.Repeat(v.zeros, len(v.scales))
	}
	r.values[index] = v
	return v
}

func (v *value) requireKnownType() {
	switch {
	case v.kind == "int16" || v.kind == "int4" || v.kind == "uint16":
		refusal.Raise("tensor %.80q holds %s, and only 8-bit quantisation is supported: %s", v.name, v.kind, fullInteger)
	case v.kind.Size() == 0:
		refusal.Raise("tensor %.80q holds %s, which is not supported", v.name, v.kind)
	case v.entry.child(tensorQuantisation).flag(quantisationDetails):
		refusal.Raise("tensor %.80q has a custom or blockwise quantisation, which is not supported: %s", v.name, fullInteger)
	case slices.ContainsFunc(v.zeros, func(zero int) bool { return zero != int(int32(zero)) }):
		refusal.Damaged("tensor %.80q has a zero point of over 32 bits", v.name)
	}
}

// coded reports whether it holds 8-bit codes.
func (v *value) coded() bool { return (v.kind == "int8" || v.kind == "uint8") && len(v.scales) > 0 }

// coding is the one coding of all its elements.
func (v *value) coding() models.Coding {
	if !v.coded() || len(v.scales) != 1 || len(v.zeros) != 1 {
		refusal.Raise("tensor %.80q holds %s with %d scales and %d zero points, where 8-bit codes with one of each are needed: %s",
			v.name, v.kind, len(v.scales), len(v.zeros), fullInteger)
	}
	coding := models.Coding{Format: models.Precision(v.kind), Scale: v.scales[0], Zero: int32(v.zeros[0])}
	if err := coding.Validate(); err != nil {
		refusal.Damaged("tensor %.80q: %w", v.name, err)
	}
	if coding.Scale < 0x1p-100 || coding.Scale > 0x1p100 {
		refusal.Raise("tensor %.80q has the scale %v, on which float32 overflows", v.name, float32(coding.Scale))
	}
	return coding
}

// unheld carries a value's error past the operators that pass it on.
type unheld struct{ error }

func (u unheld) Unwrap() error { return u.error }

func (v *value) get() chain.Value {
	if v.err != nil {
		refusal.Raise("%w", unheld{v.err})
	}
	return v.held
}

func (v *value) flow() *chain.Flow        { return chain.AsFlow(v.get()) }
func (v *value) constant() *tensor.Tensor { return chain.Required(v.get()) }
func (v *value) shape() []int             { return chain.ShapeOf(v.get()) }

func (v *value) isConstant() bool {
	_, ok := v.held.(*tensor.Tensor)
	return ok
}

// number is the value of a constant that has one element.
func (v *value) number() (float64, bool) {
	if !v.isConstant() || v.constant().Count() != 1 {
		return math.NaN(), false
	}
	return v.constant().Values()[0], true
}

// decoded is what a constant's codes stand for.
func (v *value) decoded() *tensor.Tensor {
	if !v.coded() {
		return v.constant()
	}
	return v.constant().Dequantise(v.scales, v.zeros, v.axis())
}

// axis is the one along which its scales differ.
func (v *value) axis() int { return v.entry.child(tensorQuantisation).integer(quantisationAxis) }

var toPlanar, fromPlanar = []int{0, 3, 1, 2}, []int{0, 2, 3, 1}

// maps is a flow of images with its channels first, as package chain takes them.
func (v *value) maps() *chain.Flow {
	if len(v.shape()) != len(toPlanar) {
		refusal.Damaged("tensor %.80q of shape %v is used as a batch of images", v.name, v.shape())
	}
	if v.planar == nil {
		v.planar = v.flow().Permute(toPlanar)
	}
	return v.planar
}

func (v *value) holdMaps(planar *chain.Flow) { v.planar, v.held = planar, planar.Permute(fromPlanar) }
