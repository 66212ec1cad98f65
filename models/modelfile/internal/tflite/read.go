// Package tflite reads TensorFlow Lite models, and writes int8 chains. Integer ones compute as the
// reference kernels of TensorFlow 2.19 do, bit for bit.
package tflite

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Format names the format.
const Format = "TensorFlow Lite"

const (
	maxSize      = 2<<30 - 1
	maxOperators = 20_000
	maxEnds      = 1000 // inputs, and outputs
	costOfAValue = 64   // in numbers of the budget
)

type reader struct {
	*chain.Graph
	file         *io.SectionReader
	model, graph table
	values       map[int]*value // by tensor
	rounding     models.Rounding
	integer      bool // some computed value is held as codes

	layerNames, tensorNames names
}

// Starts reports whether a file's first bytes are those of a model.
func Starts(head []byte) bool { return string(head[4:8]) == identifier }

// Trace reads a model's first graph, which is the one that runtimes run.
func Trace(g *chain.Graph, file *io.SectionReader) *chain.Flow {
	g.Format = Format
	g.Earn(file.Size()) // a weight of one byte is loaded as a code, a value and a coding
	r := &reader{Graph: g, file: file, values: map[int]*value{},
		rounding: cmp.Or(g.Rounding, models.DoubleRounding), layerNames: names{}, tensorNames: names{}}
	r.model = table{file: tensor.ReadAll(file, "the TensorFlow Lite model", maxSize)}.tableAt(0)
	if version := r.model.integer(modelVersion); version != schemaVersion {
		refusal.Damaged("the model claims version %d of the TensorFlow Lite format, and not %d", version, schemaVersion)
	}
	r.graph, g.OwnRecord = r.model.item(modelGraphs, 0, "graph"), r.ownRecord()
	if r.model.count(modelSignatures) > 1 {
		g.Assume("The file has several signatures, and only its first graph is read.")
	}
	inputs, outputs := r.ints(r.graph, graphInputs), r.ints(r.graph, graphOutputs)
	if max(len(inputs), len(outputs)) > maxEnds || r.graph.count(graphOperators) > maxOperators {
		refusal.Raise("the graph has more than the limit of %d operators, or of %d inputs or outputs", maxOperators, maxEnds)
	}
	for _, index := range inputs {
		r.declareInput(r.define(index))
	}
	nodes := make([]*node, r.graph.count(graphOperators))
	for i := range nodes {
		nodes[i] = r.node(r.graph.item(graphOperators, i, "operator"))
	}
	for _, index := range outputs {
		r.operand(index).readers = append(r.operand(index).readers, nil)
	}
	nameLayers(nodes)
	for _, n := range nodes {
		n.run()
	}
	return g.Output(r.outputNames(outputs), func(i int) chain.Value {
		output := r.operand(outputs[i])
		if f, ok := output.get().(*chain.Flow); ok && output.coded() && len(g.Selections()) > 1 { // their codings may differ
			return f.ToFloat32()
		}
		return output.get()
	})
}

// ownRecord is ftnet's entry in the metadata, or nil.
func (r *reader) ownRecord() []byte {
	for i := range min(r.model.count(modelMetadata), maxEnds) {
		if entry := r.model.item(modelMetadata, i, "metadata"); entry.text(metadataName) == record.Key {
			return r.model.part(r.content(entry.integer(metadataBuffer)))
		}
	}
	return nil
}

// content finds the bytes of a buffer.
func (r *reader) content(index int) (at, size int) {
	buffer := r.model.item(modelBuffers, index, "buffer")
	at, size = buffer.vector(bufferData, 1)
	if buffer.long(bufferOffset) > 1 { // the bytes follow the FlatBuffer
		at, size = buffer.long(bufferOffset), buffer.long(bufferSize)
		buffer.part(at, size)
	}
	return at, size
}

// outputNames prefers the signature's names, which are the ones that the model's author chose.
func (r *reader) outputNames(outputs []int) []string {
	aliases := map[int]string{}
	if r.model.count(modelSignatures) > 0 {
		signature := r.model.item(modelSignatures, 0, "signature")
		for i := range min(signature.count(signatureOutputs), maxEnds) {
			if alias := signature.item(signatureOutputs, i, "output"); signature.integer(signatureGraph) == 0 {
				aliases[alias.integer(aliasTensor)] = alias.text(aliasName)
			}
		}
	}
	taken, listed := names{}, make([]string, len(outputs))
	for i, index := range outputs {
		name := r.operand(index).name
		if !slices.Contains(r.Selections(), name) {
			name = cmp.Or(aliases[index], name)
		}
		listed[i] = taken.distinct(name)
	}
	return listed
}

// define declares a tensor that an input or an operator fills.
func (r *reader) define(index int) *value {
	if r.values[index] != nil {
		refusal.Damaged("tensor %.80q is written twice, or after it is read", r.values[index].name)
	}
	v := r.declare(index)
	r.integer = r.integer || v.coded()
	return v
}

// operand is a tensor that has been defined, or else a stored one.
func (r *reader) operand(index int) *value {
	if v := r.values[index]; v != nil {
		return v
	}
	v := r.declare(index)
	v.err = refusal.Catch(func() { v.held = r.stored(v) })
	return v
}

func (r *reader) stored(v *value) *tensor.Tensor {
	at, size := r.content(v.entry.integer(tensorBuffer))
	shape := r.ints(v.entry, tensorShape)
	switch {
	case v.entry.flag(tensorVariable):
		refusal.Raise("tensor %.80q keeps a state between runs, as a recurrent layer does, which is not supported", v.name)
	case v.entry.has(tensorSparsity):
		refusal.Raise("tensor %.80q is sparse, which is not supported: convert the model without EXPERIMENTAL_SPARSITY", v.name)
	case v.entry.integer(tensorExternal) != 0:
		refusal.Raise("tensor %.80q is kept in another file, which is not supported: convert the model with its weights inside", v.name)
	}
	v.requireKnownType()
	return r.Stored(v.name, io.NewSectionReader(r.file, int64(at), int64(size)), v.kind, shape)
}

// declareInput keeps the batch that the file states, as runtimes do. A fault in an input counts only if it is used.
func (r *reader) declareInput(v *value) {
	r.InputNames = append(r.InputNames, v.name)
	v.err = refusal.Catch(func() {
		v.requireKnownType()
		shape, signature := r.ints(v.entry, tensorShape), r.ints(v.entry, tensorSignature)
		tensor.Count(shape)
		for axis := 1; axis < len(shape) && len(signature) == len(shape); axis++ {
			if signature[axis] < 0 && shape[axis] == 1 {
				shape[axis] = r.openSize(axis, len(shape))
			}
		}
		kind := v.kind
		if v.coded() {
			kind = tensor.Float32
		}
		f := r.Input(append([]int{}, shape...), kind)
		chain.Label(f, v.name)
		if v.coded() {
			f = f.Quantise(v.coding(), r.rounding != models.FloatRounding)
			chain.Label(f, r.layerNames.distinct("quantize"))
			r.Assume("The input %.80q holds %s codes, with a scale of %v and a zero point of %d. Rows are in real units: scale × (code − zero point).",
				v.name, v.kind, float32(v.coding().Scale), v.coding().Zero)
		}
		v.held = f
	})
	if v.err != nil {
		v.err = fmt.Errorf("input %.80q: %w", v.name, v.err)
	}
}

// openSize is the user's size for an axis that the file leaves open.
func (r *reader) openSize(axis, rank int) int {
	if len(r.InputShape) != rank-1 {
		refusal.Raise("%w", chain.ErrNoInputShape)
	}
	return r.InputShape[axis-1]
}
