package op

import (
	"errors"
	"math"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// Mean32 turns the means of an [AvgPool] into codes as ONNX Runtime does, which sums the values in
// float32. The last bit of that sum decides every tie, so it takes the pool's inputs too, after the
// means. It computes with those alone, and the means are what its tangents lean on.
type Mean32 struct {
	Pool     *AvgPool
	From, To models.Coding
	Lo, Hi   int32 // the codes that it clips to
	// Early is added before rounding and taken off after it. Kernels differ in where they add the zero point.
	Early int32
	// ByColumns sums each column of a window first. Otherwise there is one sum, row by row.
	ByColumns bool
}

func (m *Mean32) Kind() string                    { return "requantise" }
func (m *Mean32) Role() models.Role               { return models.Routes }
func (m *Mean32) Parameters() []*models.Parameter { return nil }
func (m *Mean32) Coding() models.Coding           { return m.To }
func (m *Mean32) Gain() float64                   { return 1 }

func (m *Mean32) Size() (in, out int) {
	in, out = m.Pool.Size()
	return out + in, out
}

func (m *Mean32) Range() models.Interval {
	return models.Interval{Lo: m.To.Value(m.Lo), Hi: m.To.Value(m.Hi)}
}

func (m *Mean32) Validate() error {
	if lo, hi := m.To.Limits(); m.Lo < lo || m.Lo > m.Hi || m.Hi > hi {
		return errors.New("it clips to codes that its output does not have")
	}
	if !(float64(area(m.Pool.Kernel))*m.From.Range().Magnitude() < rounding.Float32.Largest/2) {
		return errors.New("its sums overflow float32")
	}
	return errors.Join(m.Pool.Validate(), validateOutput(m.From), validateOutput(m.To))
}

func (m *Mean32) Row(terms []models.Term, i int) []models.Term {
	_, means := m.Size()
	first := len(terms) + 1
	terms = m.Pool.Row(append(terms, models.Term{At: i}), i)
	for k := range terms[first:] {
		terms[first+k] = models.Term{At: means + terms[first+k].At}
	}
	return terms
}

// window is the terms of a place in the first channel, how many of them make a row if columns are
// summed first, and what their sum is divided by.
type window struct {
	terms  []models.Term
	across int
	count  float32
}

func (m *Mean32) window(room []models.Term, place int) window {
	w := window{terms: m.Pool.Row(room[:0], place), across: 1}
	for m.ByColumns && w.across < len(w.terms) && w.terms[w.across].At/m.Pool.Map[1] == w.terms[0].At/m.Pool.Map[1] {
		w.across++
	}
	w.count = float32(math.Round(1 / w.terms[0].Weight))
	return w
}

// of is the output for one channel's map. It never falls as one of the inputs rises.
func (m *Mean32) of(w window, inputs []float64) float64 {
	sum := float32(0)
	for column := range w.across {
		part := float32(0)
		for k := column; k < len(w.terms); k += w.across {
			part += float32(inputs[w.terms[k].At])
		}
		sum += part
	}
	steps := sum/w.count/float32(m.To.Scale) + float32(m.Early)
	code := int32(math.RoundToEven(float64(min(max(steps, -1024), 1024)))) - m.Early + m.To.Zero
	return m.To.Value(min(max(code, m.Lo), m.Hi))
}

func (m *Mean32) single() func(int, []float64) float64 {
	_, means := m.Size()
	return func(i int, src []float64) float64 {
		var room [32]models.Term
		places := means / m.Pool.Channels
		return m.of(m.window(room[:], i%places), src[means+i/places*area(m.Pool.Map):])
	}
}

func (m *Mean32) Eval(dst, src []float64) {
	var w window
	places := len(dst) / m.Pool.Channels
	for place := range places {
		w = m.window(w.terms, place)
		for channel := range m.Pool.Channels {
			dst[channel*places+place] = m.of(w, src[len(dst)+channel*area(m.Pool.Map):])
		}
	}
}

// noise is half a step, and float32's rounding of the sum and of up to 1,024 steps.
func (m *Mean32) noise() float64 {
	terms := float64(area(m.Pool.Kernel))
	return (0.5+0x1p-12)*m.To.Scale + (terms+2)*(2*rounding.Float32.Unit*m.From.Range().Magnitude()+rounding.Float32.Tiny)
}

func (m *Mean32) Enclose(dst, x []models.Interval) {
	ends, lo, hi, all := make([]float64, len(x)), make([]float64, len(dst)), make([]float64, len(dst)), m.From.Range()
	for j, v := range x {
		ends[j] = all.Clamp(v.Lo)
	}
	m.Eval(lo, ends)
	for j, v := range x {
		ends[j] = all.Clamp(v.Hi)
	}
	m.Eval(hi, ends)
	for i := range dst {
		dst[i] = models.Interval{Lo: lo[i], Hi: hi[i]}
	}
}

func (m *Mean32) Linearise(dst []models.Tangent, x []models.Interval) {
	images := make([]models.Interval, len(dst))
	m.Enclose(images, x)
	for i, image := range images {
		dst[i] = stairs(i, x[i], image, 1, m.Range(), m.noise())
	}
}

// Spread allows for a tie that tips though the mean stays.
func (m *Mean32) Spread(dst, off []float64, x []models.Interval) {
	images := make([]models.Interval, len(dst))
	m.Enclose(images, x)
	var terms []models.Term
	for i, image := range images {
		terms = m.Row(terms[:0], i)
		moved := 0.0
		for _, t := range terms {
			moved = max(moved, off[t.At])
		}
		dst[i] = spreadUnlessStill(min(image.Width(), off[i]+2*m.noise()), moved)
	}
}

// Rounding is none, since the operator is the runtime's own arithmetic.
func (m *Mean32) Rounding(dst []float64, _ []models.Interval, _ rounding.Format) { clear(dst) }
