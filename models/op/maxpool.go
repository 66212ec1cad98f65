package op

import (
	"math"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/kernel"
)

// MaxPool is the largest value in each window of each channel.
type MaxPool struct {
	Window
	Channels int
}

func (p *MaxPool) Kind() string      { return "max_pool" }
func (p *MaxPool) Role() models.Role { return models.Routes }
func (p *MaxPool) Size() (in, out int) {
	return p.Channels * area(p.Map), p.Channels * area(p.Places())
}
func (p *MaxPool) Parameters() []*models.Parameter { return nil }
func (p *MaxPool) Validate() error                 { return p.validatePool() }

// Copies says that codes pass through it as they are.
func (p *MaxPool) Copies() {}

func (p *MaxPool) Row(terms []models.Term, i int) []models.Term {
	var room [32]tap
	places := area(p.Places())
	for _, t := range p.taps(room[:0], i%places) {
		terms = append(terms, models.Term{At: i/places*area(p.Map) + t.at})
	}
	return terms
}

// eachWindow visits every output, with the start of its channel in the input and its taps there.
func (p *MaxPool) eachWindow(visit func(i, start int, taps []tap)) {
	var room [32]tap
	places, taps := area(p.Places()), room[:0]
	for place := range places {
		taps = p.taps(taps[:0], place)
		for channel := range p.Channels {
			visit(channel*places+place, channel*area(p.Map), taps)
		}
	}
}

func largest[T kernel.Float](values []T, taps []tap) T {
	top := values[taps[0].at]
	for _, t := range taps[1:] {
		top = max(top, values[t.at])
	}
	return top
}

func (p *MaxPool) Eval(dst, src []float64) {
	p.eachWindow(func(i, start int, taps []tap) { dst[i] = largest(src[start:], taps) })
}

func (p *MaxPool) Enclose(dst, x []models.Interval) {
	p.eachWindow(func(i, start int, taps []tap) {
		top := x[start+taps[0].at]
		for _, t := range taps[1:] {
			top = models.Interval{Lo: max(top.Lo, x[start+t.at].Lo), Hi: max(top.Hi, x[start+t.at].Hi)}
		}
		dst[i] = top
	})
}

// Linearise follows the input that is surely largest, plus the most by which another can pass it.
func (p *MaxPool) Linearise(dst []models.Tangent, x []models.Interval) {
	p.eachWindow(func(i, start int, taps []tap) {
		lead, rival := start+taps[0].at, math.Inf(-1)
		for _, t := range taps[1:] {
			other := start + t.at
			if x[other].Lo > x[lead].Lo || x[other].Lo == x[lead].Lo && x[other].Hi > x[lead].Hi {
				lead, other = other, lead
			}
			rival = max(rival, x[other].Hi)
		}
		gap := max(rounding.AddUp(rival, -x[lead].Lo), 0)
		dst[i] = models.Tangent{From: lead, Slope: 1, Rest: models.Interval{Hi: gap}}
		if !(rival < x[lead].Hi || gap == 0) || !models.Finite(gap) {
			dst[i] = models.Tangent{Rest: models.Interval{Lo: x[lead].Lo, Hi: max(rival, x[lead].Hi)}}
		}
	})
}

func (p *MaxPool) Spread(dst, off []float64, _ []models.Interval) { p.Eval(dst, off) }

// Rounding is only that of the inputs, since taking the largest is exact.
func (p *MaxPool) Rounding(dst []float64, x []models.Interval, format rounding.Format) {
	outputs := make([]models.Interval, len(dst))
	p.Enclose(outputs, x)
	for i, output := range outputs {
		dst[i] = format.Value(output.Magnitude())
	}
}

func (p *MaxPool) forward32() Kernel[float32] { return maxPoolForward[float32](p) }
func (p *MaxPool) forward64() Kernel[float64] { return maxPoolForward[float64](p) }

func maxPoolForward[T kernel.Float](p *MaxPool) Kernel[T] {
	all, plane := p.allTaps(), area(p.Map)
	return func(dst, src []T, rows int) {
		for channel := range rows * p.Channels {
			x, y := src[channel*plane:][:plane], dst[channel*len(all):][:len(all)]
			for place, taps := range all {
				y[place] = largest(x, taps)
			}
		}
	}
}

func (p *MaxPool) single() func(int, []float64) float64 {
	all, plane := p.allTaps(), area(p.Map)
	return func(i int, src []float64) float64 { return largest(src[i/len(all)*plane:], all[i%len(all)]) }
}
