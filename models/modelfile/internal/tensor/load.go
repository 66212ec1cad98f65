package tensor

import (
	"errors"
	"io"
	"math"
	"slices"
	"sync/atomic"

	"ftnet/internal/parallel"
	"ftnet/models/modelfile/internal/refusal"
)

const (
	chunkNumbers = 1 << 15 // read at once: the bytes stay in cache until they are decoded
	jobNumbers   = 1 << 20 // for one core at a time, so that two seldom fault on one huge page
)

// Values returns the elements in row order, in memory that the caller owns.
func (t *Tensor) Values() []float64 {
	values, _ := t.load(false)
	return values
}

// Finite is [Tensor.Values] for weights, which must be finite floats.
func (t *Tensor) Finite() []float64 {
	if !t.Type.Float() {
		refusal.Raise("tensor %.80q holds %s, not floats: save the float model, or export a quantised one to ONNX",
			t.Name, t.Type)
	}
	values, finite := t.load(true)
	if !finite {
		at := FirstNotFinite(values)
		refusal.Raise("tensor %.80q holds %v at element %d, and every weight must be finite: use a checkpoint from before training diverged",
			t.Name, values[at], at)
	}
	return values
}

// Ints returns the elements of a short list of sizes or indices.
func (t *Tensor) Ints() []int {
	var ints []int
	for _, v := range t.Values() {
		if v != math.Trunc(v) {
			refusal.Damaged("%v is used as a size or an index", v)
		}
		ints = append(ints, int(min(max(v, -1<<62), 1<<62)))
	}
	return ints
}

// Uniform returns the one value that all elements have, if they do.
func (t *Tensor) Uniform() (float64, bool) {
	values := t.Values()
	if len(values) == 0 || slices.Min(values) != slices.Max(values) {
		return 0, false
	}
	return values[0], true
}

// load reads the elements. Those that the network keeps may share a slab of memory.
func (t *Tensor) load(kept bool) (values []float64, finite bool) {
	if t.Count() == 0 {
		return nil, true
	}
	if t.storage.Open == nil {
		values = t.budget.allocate(t.Count(), kept)
		t.walk(func(element, index int) { values[element] = t.storage.computed[t.offset+index] })
		return values, FirstNotFinite(values) < 0
	}
	size := t.stored.Size()
	if size == 0 {
		refusal.Raise("tensor %.80q has the type %.40s, which is not supported: save the model with float weights", t.Name, t.Type)
	}
	part := t.storage.Open()
	span := t.span(int(part.Size()) / size)
	values = t.budget.allocate(t.Count(), kept)
	switch {
	case t.contiguous():
		return values, t.stream(part, values, 0)
	case t.Rank() == 2 && t.Transpose().contiguous():
		return values, t.stream(part, values, t.Shape[0])
	}
	t.budget.Spend(span / 64)
	raw := make([]byte, span*size)
	refusal.Check(t.read(part, raw, 0))
	decode := encodings[t.stored].decode
	t.walk(func(element, index int) { values[element] = decode(raw[index*size:]) })
	return values, FirstNotFinite(values) < 0
}

// read fills raw with little-endian elements, starting this far into the view's storage.
func (t *Tensor) read(part *io.SectionReader, raw []byte, first int) error {
	size := t.stored.Size()
	if n, err := part.ReadAt(raw, int64((t.offset+first)*size)); n < len(raw) {
		return err
	}
	if t.storage.BigEndian {
		for number := range slices.Chunk(raw, size) {
			slices.Reverse(number)
		}
	}
	return nil
}

// stream decodes a storage in chunks on all cores, so that its bytes are never held whole. With
// a column height, the storage holds a matrix by column.
func (t *Tensor) stream(part *io.SectionReader, values []float64, height int) (finite bool) {
	type scratch struct {
		raw     []byte
		columns []float64
		err     error
	}
	scratches := make([]scratch, parallel.Workers())
	chunk := min(chunkNumbers, len(values))
	decode := t.stored.decoder(len(values))
	var notFinite atomic.Bool
	parallel.For((len(values)+jobNumbers-1)/jobNumbers, func(worker, job int) {
		s := &scratches[worker]
		if s.raw == nil {
			s.raw, s.columns = make([]byte, chunk*t.stored.Size()), make([]float64, chunk*min(height, 1))
		}
		for first := job * jobNumbers; first < min((job+1)*jobNumbers, len(values)) && s.err == nil; first += chunk {
			decoded := values[first:min(first+chunk, len(values))]
			if height > 0 {
				decoded = s.columns[:len(decoded)]
			}
			raw := s.raw[:len(decoded)*t.stored.Size()]
			s.err = t.read(part, raw, first)
			if !decode(decoded, raw) {
				notFinite.Store(true)
			}
			if height > 0 {
				scatterColumns(values, decoded, first, height)
			}
		}
	})
	var err error
	for _, s := range scratches {
		err = errors.Join(err, s.err)
	}
	refusal.Check(err)
	return !notFinite.Load()
}

// scatterColumns puts a run of a matrix stored by column, which starts at first, into its rows.
func scatterColumns(rows, run []float64, first, height int) {
	width := len(rows) / height
	for start := range min(height, len(run)) {
		at := (first+start)%height*width + (first+start)/height
		for i := start; i < len(run); i += height {
			rows[at] = run[i]
			at++
		}
	}
}
