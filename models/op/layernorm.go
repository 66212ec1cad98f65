package op

import (
	"errors"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// LayerNorm normalises each run of as many values as it has weights by the run's own statistics:
// (x − mean)/√(variance + Eps)·weight + bias.
type LayerNorm struct {
	Width        int
	Weight, Bias models.Parameter
	Eps          float64
}

func (l *LayerNorm) Kind() string                    { return "layer_norm" }
func (l *LayerNorm) Role() models.Role               { return models.Adjusts }
func (l *LayerNorm) Size() (in, out int)             { return l.Width, l.Width }
func (l *LayerNorm) Parameters() []*models.Parameter { return []*models.Parameter{&l.Weight, &l.Bias} }
func (l *LayerNorm) run() int                        { return len(l.Weight.Values) }
func (l *LayerNorm) MultiplyAdds() int               { return 4 * l.Width }

func (l *LayerNorm) fans() (in, out int) { return l.run(), l.run() }

func (l *LayerNorm) Validate() error {
	if !(l.Eps > 0) || !models.Finite(l.Eps) || len(l.Bias.Values) != l.run() {
		return errors.New("it needs a positive eps, and a bias for each weight")
	}
	return Repeat{Width: l.Width}.validate(l.Parameters())
}

func (l *LayerNorm) Row(terms []models.Term, i int) []models.Term {
	for j := range l.run() {
		terms = append(terms, models.Term{At: i - i%l.run() + j})
	}
	return terms
}

// column is the same list as Row, and spares a table of them all.
func (l *LayerNorm) column(terms []models.Term, j int) []models.Term { return l.Row(terms, j) }

func (l *LayerNorm) Eval(dst, src []float64) {
	n := float64(l.run())
	for start := 0; start < l.Width; start += l.run() {
		x, mean, variance := src[start:][:l.run()], 0.0, 0.0
		for _, v := range x {
			mean += v / n
		}
		for _, v := range x {
			variance += (v - mean) * (v - mean) / n
		}
		for j, v := range x {
			dst[start+j] = (v-mean)/math.Sqrt(variance+l.Eps)*l.Weight.Values[j] + l.Bias.Values[j]
		}
	}
}

// statistics holds a run's figures for all inputs within some intervals.
type statistics struct {
	largest       float64         // of the inputs' magnitudes
	mean, inverse models.Interval // inverse is 1/√(variance + Eps)
	centred       []models.Interval
}

// eachRun visits the statistics of each run, with its first index.
func (l *LayerNorm) eachRun(x []models.Interval, visit func(start int, s *statistics)) {
	n, s := float64(l.run()), &statistics{centred: make([]models.Interval, l.run())}
	for start := 0; start < l.Width; start += l.run() {
		var mean, variance models.Interval
		s.largest = 0
		for _, v := range x[start:][:l.run()] {
			mean.Lo, mean.Hi, s.largest = mean.Lo+v.Lo/n, mean.Hi+v.Hi/n, max(s.largest, v.Magnitude())
		}
		slack := rounding.Proof.Sum(l.run(), 4*s.largest)
		for j, v := range x[start:][:l.run()] {
			// The mean moves with the value itself, so that share of its width is left out.
			d := models.Interval{Lo: v.Lo - mean.Hi + v.Width()/n, Hi: v.Hi - mean.Lo - v.Width()/n}.Widen(slack).Sane()
			s.centred[j] = d
			variance.Lo, variance.Hi = variance.Lo+d.Clamp(0)*d.Clamp(0)/n, variance.Hi+d.Magnitude()*d.Magnitude()/n
		}
		rate := rounding.Proof.Sum(l.run(), 1)
		s.mean = mean.Widen(slack).Sane()
		s.inverse = models.Interval{Lo: (1 - rate) / math.Sqrt(variance.Hi+l.Eps), Hi: (1 + rate) / math.Sqrt(min(variance.Lo, math.MaxFloat64)+l.Eps)}
		visit(start, s)
	}
}

// normal holds value j after normalising, which no input takes beyond √n.
func (s *statistics) normal(j int) models.Interval {
	most := math.Sqrt(float64(len(s.centred)))
	normal, limit := s.centred[j].Times(s.inverse.Lo).Hull(s.centred[j].Times(s.inverse.Hi)), models.Interval{Lo: -most, Hi: most}
	return models.Interval{Lo: limit.Clamp(normal.Lo), Hi: limit.Clamp(normal.Hi)}
}

// finish applies weight and bias j to a value that is made of terms of this size.
func (l *LayerNorm) finish(j int, v models.Interval, size float64) models.Interval {
	weight, bias := l.Weight.Values[j], l.Bias.Values[j]
	v = v.Times(weight)
	return models.Interval{Lo: v.Lo + bias, Hi: v.Hi + bias}.Widen(rounding.Proof.Sum(1, math.Abs(weight)*size+math.Abs(bias))).Sane()
}

func (l *LayerNorm) Enclose(dst, x []models.Interval) {
	l.eachRun(x, func(start int, s *statistics) {
		for j := range s.centred {
			dst[start+j] = l.finish(j, s.normal(j), s.normal(j).Magnitude())
		}
	})
}

// Linearise takes the middle m of the inverse deviation s: s (x − mean) = m x − m mean + (s − m)(x − mean).
func (l *LayerNorm) Linearise(dst []models.Tangent, x []models.Interval) {
	flat(l, dst, x)
	l.eachRun(x, func(start int, s *statistics) {
		m := s.inverse.Mid()
		for j, d := range s.centred {
			rest := l.finish(j, s.mean.Times(-m).Widen(s.inverse.Width()/2*d.Magnitude()), 4*s.inverse.Hi*s.largest)
			if i := start + j; rest.Width() < dst[i].Rest.Width() || x[i].Width() == 0 && rest.Bounded() {
				dst[i] = models.Tangent{From: i, Slope: l.Weight.Values[j] * m, Rest: rest}
			}
		}
	})
}

// Spread bounds the Jacobian, s (I − 11ᵀ/n − x̂x̂ᵀ/n), where the mean of x̂² is under 1.
func (l *LayerNorm) Spread(dst, off []float64, x []models.Interval) {
	l.eachRun(x, func(start int, s *statistics) {
		n, mean, squares := float64(l.run()), 0.0, 0.0
		for _, r := range off[start:][:l.run()] {
			mean, squares = mean+r/n, squares+r*r/n
		}
		rms := math.Sqrt(squares + rounding.Proof.Tiny)
		for j := range s.centred {
			spread := rounding.MulUp(math.Abs(l.Weight.Values[j])*s.inverse.Hi, off[start+j]+mean+rounding.MulUp(s.normal(j).Magnitude(), rms))
			dst[start+j] = spread + rounding.Proof.Sum(l.run(), spread)
		}
	})
}

// Rounding covers a variance that is taken as mean(x²) − mean(x)², and an output that is taken as
// x·s − mean·s. The first errs in proportion to the variance plus the squared mean.
func (l *LayerNorm) Rounding(dst []float64, x []models.Interval, format rounding.Format) {
	l.eachRun(x, func(start int, s *statistics) {
		rate, offCentre := format.Sum(l.run(), 1), s.mean.Magnitude()*s.inverse.Hi
		relative := 3*rate*(1+offCentre*offCentre) + format.Sum(l.run(), 0)*s.inverse.Hi*s.inverse.Hi
		for j := range s.centred {
			normal, weight := s.normal(j).Magnitude(), math.Abs(l.Weight.Values[j])
			// The mean errs by a share of the mean magnitude, which is at most its own size plus the deviation.
			own := 2 * (relative*normal + rate*(1+normal+2*offCentre))
			dst[start+j] = weight*own + format.Sum(1, weight*(normal+own+2*offCentre)+math.Abs(l.Bias.Values[j]))
			if !(relative < 0.5) || !(float64(l.run())*s.largest*s.largest < format.Largest/8) {
				dst[start+j] = math.Inf(1)
			}
		}
	})
}

// HasLayerNorm reports whether a network has one.
func HasLayerNorm(net *models.Network) bool {
	return slices.ContainsFunc(net.Nodes, func(node models.Node) bool {
		_, normalises := node.Op.(*LayerNorm)
		return normalises
	})
}
