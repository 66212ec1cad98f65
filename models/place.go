package models

// Place says where a parameter's values are in the file that it was read from.
type Place struct {
	Tensor string // the file's name for the tensor
	// Format is that of the bytes from Start on, which are little-endian. It is empty where the
	// model's file does not hold the tensor as it is.
	Format Precision
	Start  int64
	// Views leads from the file's own order to the parameter's, one step after another.
	Views []View
}

// View puts values in another order. Value i is number Listed[i] of those before or, without that
// list, the one reached by a walk in row order over axes with these sizes and strides.
type View struct{ Shape, Strides, Listed []int }

// Through is the place of a view of the values. It is nil for nil.
func (p *Place) Through(v View) *Place {
	if p == nil {
		return nil
	}
	viewed := *p
	viewed.Views = append(p.Views[:len(p.Views):len(p.Views)], v)
	return &viewed
}

func (v *View) source(i int) (index int) {
	if v.Listed != nil {
		return v.Listed[i]
	}
	for axis := len(v.Shape) - 1; axis >= 0; axis-- {
		index += i % v.Shape[axis] * v.Strides[axis]
		i /= v.Shape[axis]
	}
	return index
}

// FileName is the name of the file's tensor that the values come from.
func (p *Parameter) FileName() string {
	if p.Place == nil || p.Place.Tensor == "" {
		return p.Name
	}
	return p.Place.Tensor
}

// FileIndex is the place of value i in the file's own order of its tensor.
func (p *Parameter) FileIndex(i int) int {
	if p.Place != nil {
		for step := len(p.Place.Views) - 1; step >= 0; step-- {
			i = p.Place.Views[step].source(i)
		}
	}
	return i
}

// Offset is the first byte of value i in the file. There is none for a value that is compressed,
// computed or in another file, or whose bits flip in another format than the file's.
func (p *Parameter) Offset(i int) (int64, bool) {
	if p.Place == nil || p.Place.Format == "" || p.Place.Format != p.Format || p.Format == Float64 {
		return 0, false
	}
	return p.Place.Start + int64(p.FileIndex(i))*int64(p.Format.Bits()/8), true
}
