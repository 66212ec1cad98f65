package kernel

// Larger sets dst[i] to the larger of a·x[i] + b and c·y[i] + d. Every value must be finite.
func Larger(dst, x []float64, a, b float64, y []float64, c, d float64) {
	if apply(opLarger, [4]float64{a, b, c, d}, dst, x, y) {
		return
	}
	for i := range dst {
		dst[i] = max(a*x[i]+b, c*y[i]+d)
	}
}
