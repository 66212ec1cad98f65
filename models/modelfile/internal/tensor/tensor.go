// Package tensor holds the arrays of a model file. They stay on disk until their values are needed.
package tensor

import (
	"fmt"
	"io"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
)

// MaxRank is the most axes that a tensor may have.
const MaxRank = 16

// Storage is a run of numbers that several tensors may view.
type Storage struct {
	Open      func() *io.SectionReader // called when values are needed
	BigEndian bool
	computed  []float64 // in place of Open
	slack     []float64 // of each computed number; nil if all are exact
	slip      float64   // in place of slack, one relative bound for all

	codings []models.Coding // of numbers that stand for codes
	which   []float64       // for each of those numbers, the place of its coding

	origin *models.Place // of computed numbers that each stand for a stored one
}

// Tensor is a view of a storage. It is never changed.
type Tensor struct {
	Name      string
	Type      Type
	Shape     []int
	FromBatch bool // computed from a size that only a real input would fix

	stored  Type // which differs from Type after a cast to a wider float
	strides []int
	offset  int
	storage *Storage
	budget  *Budget
}

// View returns a tensor over a storage. Without strides it is stored by row.
func (b *Budget) View(storage *Storage, kind Type, shape, strides []int, offset int) *Tensor {
	Count(shape)
	if strides == nil {
		strides = rowMajor(shape)
	}
	if len(strides) != len(shape) || offset < 0 || slices.ContainsFunc(strides, func(s int) bool { return s < 0 }) {
		refusal.Damaged("a tensor of shape %v has impossible strides or an impossible offset", shape)
	}
	return &Tensor{Type: kind, stored: kind, Shape: shape, strides: strides, offset: offset, storage: storage, budget: b}
}

// Stored returns a tensor that fills a part of a file exactly.
func (b *Budget) Stored(name string, part *io.SectionReader, kind Type, shape []int) *Tensor {
	if size := int64(kind.Size()); size > 0 && (part.Size()%size != 0 || part.Size()/size != int64(Count(shape))) {
		refusal.Damaged("tensor %.80q claims the shape %v of %s but holds %d bytes", name, shape, kind, part.Size())
	}
	return b.View(&Storage{Open: func() *io.SectionReader { return part }}, kind, shape, nil, 0).Named(name)
}

// Of returns a tensor of values that are already in memory.
func (b *Budget) Of(kind Type, values []float64, shape ...int) *Tensor {
	if Count(shape) != len(values) {
		refusal.Damaged("a tensor claims the shape %v but holds %d numbers", shape, len(values))
	}
	return b.View(&Storage{computed: values}, kind, shape, nil, 0)
}

// Scalar returns a tensor of one number and no axes.
func (b *Budget) Scalar(value float64) *Tensor { return b.Of(Float64, []float64{value}) }

// Count is the number of elements in a shape.
func Count(shape []int) int {
	if len(shape) > MaxRank {
		refusal.Raise("a tensor has %d axes, and the limit is %d", len(shape), MaxRank)
	}
	count := 1
	for _, size := range shape {
		if size < 0 || size > 0 && count > math.MaxInt64/16/size {
			refusal.Damaged("a tensor claims the impossible shape %v", shape)
		}
		count *= size
	}
	return count
}

func rowMajor(shape []int) []int {
	strides := make([]int, len(shape))
	for axis, stride := len(shape)-1, 1; axis >= 0; axis-- {
		strides[axis] = stride
		stride *= shape[axis]
	}
	return strides
}

// Count is the number of elements.
func (t *Tensor) Count() int { return Count(t.Shape) }

// Rank is the number of axes.
func (t *Tensor) Rank() int { return len(t.Shape) }

// Format is the precision that the file stores the elements in.
func (t *Tensor) Format() models.Precision {
	if codings := t.storage.codings; codings != nil {
		return codings[0].Format
	}
	return t.stored.Precision()
}

// Named returns the same view under a name, which messages use.
func (t *Tensor) Named(name string) *Tensor {
	named := *t
	named.Name = name
	return &named
}

// Identity is equal for two tensors exactly when they are the same view of the same storage.
type Identity struct {
	storage *Storage
	view    string
}

// Identity tells tied weights from equal ones.
func (t *Tensor) Identity() Identity {
	return Identity{t.storage, fmt.Sprint(t.stored, t.offset, t.Shape, t.strides)}
}

func (t *Tensor) contiguous() bool {
	for axis, stride := range rowMajor(t.Shape) {
		if t.Shape[axis] != 1 && t.strides[axis] != stride {
			return false
		}
	}
	return true
}

// span is the number of stored elements from the view's first to its last, which must lie below limit.
func (t *Tensor) span(limit int) int {
	last := t.offset
	for axis, size := range t.Shape {
		if last >= limit || size > 1 && t.strides[axis] > (limit-1-last)/(size-1) {
			last = limit
			break
		}
		last += t.strides[axis] * (size - 1)
	}
	if last >= limit {
		refusal.Damaged("tensor %.80q of shape %v claims more than the %d numbers that its storage holds", t.Name, t.Shape, limit)
	}
	return last + 1 - t.offset
}

// walk visits the storage index, less the offset, of each element in row order.
func (t *Tensor) walk(visit func(element, index int)) {
	position := make([]int, t.Rank())
	index := 0
	for element := range t.Count() {
		visit(element, index)
		for axis := t.Rank() - 1; axis >= 0; axis-- {
			index += t.strides[axis]
			position[axis]++
			if position[axis] < t.Shape[axis] {
				break
			}
			index -= position[axis] * t.strides[axis]
			position[axis] = 0
		}
	}
}
