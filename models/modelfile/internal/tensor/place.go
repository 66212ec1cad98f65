package tensor

import (
	"bytes"
	"io"
	"reflect"

	"ftnet/models"
)

// Place is [models.Parameter.Place] for the elements in row order. It is nil for computed ones.
func (t *Tensor) Place() *models.Place {
	place := t.storage.origin
	if t.storage.Open != nil {
		place = &models.Place{Tensor: t.Name}
		if start, within := t.budget.locate(t.storage.Open()); within && !t.storage.BigEndian {
			place.Format, place.Start = models.Precision(t.stored), start+int64(t.offset*t.stored.Size())
		}
	}
	if t.contiguous() {
		return place
	}
	return place.Through(models.View{Shape: t.Shape, Strides: t.strides})
}

// follow is derive, for values of which each stands for the element in its place.
func (t *Tensor) follow(values []float64) *Tensor {
	derived := t.derive(values, t.Shape)
	derived.storage.origin = t.Place()
	return derived
}

// locate gives the first byte of a part of the model's file.
func (b *Budget) locate(part io.ReaderAt) (start int64, within bool) {
	for {
		switch inner := part.(type) {
		case *Loaded:
			part = inner.from
		case *io.SectionReader:
			if inner == b.File {
				return start, true
			}
			outer, offset, _ := inner.Outer()
			part, start = outer, start+offset
		default:
			return 0, false
		}
	}
}

// Loaded is a part of a file that has been read into memory.
type Loaded struct {
	*bytes.Reader
	content []byte
	from    *io.SectionReader
}

// NewLoaded takes all the content of a part of a file.
func NewLoaded(content []byte, from *io.SectionReader) *Loaded {
	return &Loaded{bytes.NewReader(content), content, from}
}

// Section is [Section], and keeps the place in the file of bytes that are a slice of the content.
func (l *Loaded) Section(slice []byte) *io.SectionReader {
	if at := reflect.ValueOf(slice).Pointer() - reflect.ValueOf(l.content).Pointer(); at < uintptr(len(l.content)) {
		return io.NewSectionReader(l, int64(at), int64(len(slice)))
	}
	return Section(slice)
}
