package models

// Matrix is a table of numbers stored by row, such as the inputs of a data set.
type Matrix struct {
	Rows, Cols int
	Values     []float64
}

// NewMatrix returns a matrix of zeros.
func NewMatrix(rows, cols int) Matrix { return Matrix{rows, cols, make([]float64, rows*cols)} }

// Row returns row i, which shares the matrix's memory.
func (m Matrix) Row(i int) []float64 { return m.Values[i*m.Cols : (i+1)*m.Cols : (i+1)*m.Cols] }

// Slice returns rows from…to−1, which share the matrix's memory.
func (m Matrix) Slice(from, to int) Matrix {
	return Matrix{to - from, m.Cols, m.Values[from*m.Cols : to*m.Cols]}
}

// Pick copies the listed rows, in that order.
func (m Matrix) Pick(rows []int) Matrix {
	picked := NewMatrix(len(rows), m.Cols)
	for i, row := range rows {
		copy(picked.Row(i), m.Row(row))
	}
	return picked
}

// Extent is the smallest box that holds every row. The matrix must have one.
func (m Matrix) Extent() Box {
	box := make(Box, m.Cols)
	for j, x := range m.Row(0) {
		box[j] = Point(x)
	}
	for i := 1; i < m.Rows; i++ {
		for j, x := range m.Row(i) {
			if x < box[j].Lo {
				box[j].Lo = x
			} else if x > box[j].Hi {
				box[j].Hi = x
			}
		}
	}
	return box
}
