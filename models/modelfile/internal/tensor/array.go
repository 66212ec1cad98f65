package tensor

// Array is an entry of a state dict that is being written.
type Array struct {
	Name   string
	Type   Type
	Shape  []int
	Values []float64
}

// Array loads the tensor.
func (t *Tensor) Array() Array {
	if t.Type.Float() && t.Type.Size() == 1 { // no writer has these, and float32 holds them
		return Array{t.Name, Float32, t.Shape, t.Values()}
	}
	return Array{t.Name, t.Type, t.Shape, t.Values()}
}

// Transposed swaps a matrix's axes. Any other array stays as it is.
func (a Array) Transposed() Array {
	if len(a.Shape) != 2 {
		return a
	}
	rows, columns, values := a.Shape[0], a.Shape[1], make([]float64, len(a.Values))
	for at, value := range a.Values {
		values[at%columns*rows+at/columns] = value
	}
	return Array{a.Name, a.Type, []int{columns, rows}, values}
}
