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

// at is output i, given the pool's inputs. It never falls as one of them rises.
func (m *Mean32) at(i int, input func(j int) float64) float64 {
	var room [32]models.Term
	terms, sum := m.Pool.Row(room[:0], i), float32(0)
	across := 1
	for m.ByColumns && across < len(terms) && terms[across].At/m.Pool.Map[1] == terms[0].At/m.Pool.Map[1] {
		across++
	}
	for column := range across {
		part := float32(0)
		for k := column; k < len(terms); k += across {
			part += float32(input(terms[k].At))
		}
		sum += part
	}
	steps := sum/float32(math.Round(1/terms[0].Weight))/float32(m.To.Scale) + float32(m.Early)
	code := int32(math.RoundToEven(float64(min(max(steps, -1024), 1024)))) - m.Early + m.To.Zero
	return m.To.Value(min(max(code, m.Lo), m.Hi))
}

func (m *Mean32) single() func(int, []float64) float64 {
	_, means := m.Size()
	return func(i int, src []float64) float64 { return m.at(i, func(j int) float64 { return src[means+j] }) }
}

func (m *Mean32) Eval(dst, src []float64) {
	for i := range dst {
		dst[i] = m.at(i, func(j int) float64 { return src[len(dst)+j] })
	}
}

func (m *Mean32) image(i int, inputs []models.Interval) models.Interval {
	all := m.From.Range()
	return models.Interval{
		Lo: m.at(i, func(j int) float64 { return all.Clamp(inputs[j].Lo) }),
		Hi: m.at(i, func(j int) float64 { return all.Clamp(inputs[j].Hi) }),
	}
}

// noise is half a step, and float32's rounding of the sum and of up to 1,024 steps.
func (m *Mean32) noise() float64 {
	terms := float64(area(m.Pool.Kernel))
	return (0.5+0x1p-12)*m.To.Scale + (terms+2)*(2*rounding.Float32.Unit*m.From.Range().Magnitude()+rounding.Float32.Tiny)
}

func (m *Mean32) Enclose(dst, x []models.Interval) {
	for i := range dst {
		dst[i] = m.image(i, x[len(dst):])
	}
}

func (m *Mean32) Linearise(dst []models.Tangent, x []models.Interval) {
	for i := range dst {
		dst[i] = stairs(i, x[i], m.image(i, x[len(dst):]), 1, m.Range(), m.noise())
	}
}

// Spread allows for a tie that tips though the mean stays.
func (m *Mean32) Spread(dst, off []float64, x []models.Interval) {
	var terms []models.Term
	for i := range dst {
		terms = m.Row(terms[:0], i)
		moved := 0.0
		for _, t := range terms {
			moved = max(moved, off[t.At])
		}
		dst[i] = spreadUnlessStill(min(m.image(i, x[len(dst):]).Width(), off[i]+2*m.noise()), moved)
	}
}

// Rounding is none, since the operator is the runtime's own arithmetic.
func (m *Mean32) Rounding(dst []float64, _ []models.Interval, _ rounding.Format) { clear(dst) }
