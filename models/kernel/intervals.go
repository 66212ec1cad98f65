package kernel

// Intervals is a vector of lower and one of upper ends, of which a coefficient's sign picks one: a positive coefficient in column
// j is multiplied by Hi[j], and a negative one by Lo[j]. Where they are the ends of intervals,
// that is the largest value the product can take. Every entry must be finite.
//
// Its methods take whole rows of coefficients, each as long as the vectors.
type Intervals struct{ Lo, Hi []float64 }

// NewIntervals returns two vectors of n zeros.
func NewIntervals(n int) Intervals {
	both := make([]float64, 2*n)
	return Intervals{both[:n:n], both[n:]}
}

func (s Intervals) times(a float64, j int) float64 {
	if a > 0 {
		return a * s.Hi[j]
	}
	return a * s.Lo[j]
}

// Sum adds the products of row r to sums[r]. A NaN coefficient makes its sum NaN.
func (s Intervals) Sum(sums, rows []float64) {
	if s.vectorised(intervalsSum, sums, rows, len(sums)) {
		return
	}
	for r := range sums {
		sum := 0.0
		for j, a := range rows[r*len(s.Hi) : (r+1)*len(s.Hi)] {
			sum += s.times(a, j)
		}
		sums[r] += sum
	}
}

// Peak raises peaks[r], which is not negative, to the largest product of row r.
func (s Intervals) Peak(peaks, rows []float64) {
	if s.vectorised(intervalsPeak, peaks, rows, len(peaks)) {
		return
	}
	for r := range peaks {
		for j, a := range rows[r*len(s.Hi) : (r+1)*len(s.Hi)] {
			if product := s.times(a, j); product > peaks[r] {
				peaks[r] = product
			}
		}
	}
}

// Scale sets products to the products of the rows. They may be the same slice.
func (s Intervals) Scale(products, rows []float64) {
	n := len(s.Hi)
	if s.vectorised(intervalsScale, products[:len(rows)], rows, len(rows)/n) {
		return
	}
	for start := 0; start < len(rows); start += n {
		for j, a := range rows[start : start+n] {
			products[start+j] = s.times(a, j)
		}
	}
}

type intervalsRoutine uint8

const (
	intervalsSum intervalsRoutine = iota
	intervalsPeak
	intervalsScale
)

// vectorised uses AVX2 on wider processors too, so that sums keep one order on every machine.
func (s Intervals) vectorised(routine intervalsRoutine, out, rows []float64, m int) bool {
	if inUse == portable || m == 0 {
		return m == 0
	}
	n := len(s.Hi)
	_, _ = rows[m*n-1], s.Lo[n-1] // the assembly checks no bounds
	to, from, lo, hi := address(&out[0]), address(&rows[0]), address(&s.Lo[0]), address(&s.Hi[0])
	switch routine {
	case intervalsSum:
		sumIntervals(variantAVX2Double, to, from, lo, hi, m, n)
	case intervalsPeak:
		peakIntervals(variantAVX2Double, to, from, lo, hi, m, n)
	default:
		scaleIntervals(variantAVX2Double, to, from, lo, hi, m, n)
	}
	return true
}

// Stretch widens each interval to hold its column of the rows. A NaN is passed over.
func (s Intervals) Stretch(rows []float64) {
	for n := len(s.Hi); len(rows) > 0; rows = rows[n:] {
		if apply(opStretch, [4]float64{}, s.Lo, s.Hi, rows[:n]) {
			continue
		}
		for j, value := range rows[:n] {
			if value < s.Lo[j] {
				s.Lo[j] = value
			}
			if value > s.Hi[j] {
				s.Hi[j] = value
			}
		}
	}
}
