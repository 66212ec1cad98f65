package models

// Place says where a parameter's values are in the file that it was read from.
type Place struct {
	// The values are a walk, in row order, over axes of these sizes. Each step along an axis moves
	// by its stride in the file's own order of the tensor, starting from First.
	Shape, Strides []int
	First          int
	// Start is the first byte of the file's tensor, and Size the bytes of one value. Size is 0 where
	// the model's file does not hold the values as they are.
	Start int64
	Size  int
}

// FileIndex is the place of value i in the file's own order of its tensor.
func (p *Parameter) FileIndex(i int) int {
	if p.Place == nil {
		return i
	}
	index := p.Place.First
	for axis := len(p.Place.Shape) - 1; axis >= 0; axis-- {
		index += i % p.Place.Shape[axis] * p.Place.Strides[axis]
		i /= p.Place.Shape[axis]
	}
	return index
}

// Offset is the first byte of value i in the file, which holds it little-endian. There is none for a
// value that is compressed, computed or in another file, or whose bits flip in another format.
func (p *Parameter) Offset(i int) (int64, bool) {
	if p.Place == nil || 8*p.Place.Size != p.Format.Bits() {
		return 0, false
	}
	return p.Place.Start + int64(p.FileIndex(i))*int64(p.Place.Size), true
}
