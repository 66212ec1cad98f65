package quantise

import (
	"math"

	"ftnet/models"
	"ftnet/models/op"
)

// binary is a runtime's function of two codes, before it clips.
type binary func(a, b int32) int32

// inFloat32 computes on the values of two codes, and quantises the result.
func inFloat32(from [2]models.Coding, t target, function func(x, y float32) float32) binary {
	return func(a, b int32) int32 {
		return t.Code(float64(function(float32(from[0].Value(a)), float32(from[1].Value(b)))))
	}
}

func (l *lowering) adder(sign float64, from [2]models.Coding, t target) binary {
	switch {
	case l.rounding != models.FloatRounding:
		return op.AddCodes(l.rounding, sign, from, t.To)
	case t.Float:
		return inFloat32(from, t, func(x, y float32) float32 { return x + float32(sign)*y })
	}
	first, up := t.held(from[0])
	second, upSecond := t.held(from[1])
	to, down := t.held(t.To)
	if t.Swapped {
		sum := op.AddCodes(l.rounding, sign, [2]models.Coding{second, first}, to)
		return func(a, b int32) int32 { return sum(b+upSecond, a+up) - down }
	}
	sum := op.AddCodes(l.rounding, sign, [2]models.Coding{first, second}, to)
	return func(a, b int32) int32 { return sum(a+up, b+upSecond) - down }
}

func (l *lowering) multiplier(from [2]models.Coding, t target) binary {
	product := func(a, b int32) int32 { return (a - from[0].Zero) * (b - from[1].Zero) }
	factor := from[0].Scale * from[1].Scale / t.To.Scale
	switch {
	case l.rounding != models.FloatRounding && factor < 1<<14: // beyond which the product could wrap
		m := l.rounding.Multiplier(factor)
		return func(a, b int32) int32 { return m.Apply(product(a, b)) + t.To.Zero }
	case t.Float || !(factor < 1<<14):
		return inFloat32(from, t, arithmetic[op.Times])
	}
	to, down := t.held(t.To)
	ratio := float32(from[0].Scale*from[1].Scale) / float32(to.Scale)
	return func(a, b int32) int32 {
		return int32(math.RoundToEven(float64(float32(float32(product(a, b))*ratio)+float32(to.Zero)))) - down
	}
}

// clipped holds a function's results within the target's limits.
func (t target) clipped(function binary) binary {
	lo, hi := t.ends()
	return func(a, b int32) int32 { return min(max(function(a, b), lo), hi) }
}

// rational is x·p(x²)/q(x²) for x within a limit, with the highest coefficients first.
type rational struct {
	limit float32
	p, q  []float32
}

// These are the approximations that ONNX Runtime has from Eigen. Now and then, a table made of the
// true function would differ in a code.
var (
	centredLogistic = rational{18,
		[]float32{4.37031012579801e-11, 1.15627324459942e-07, 6.08574864600143e-05, 8.51377133304701e-03, 2.48287947061529e-01},
		[]float32{6.10247389755681e-13, 5.76102136993427e-09, 6.29106785017040e-06, 1.70198817374094e-03, 1.16817656904453e-01, 9.93151921023180e-01}}
	tanh = rational{9,
		[]float32{-2.76076847742355e-16, 2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08, 1.48572235717979e-05, 6.37261928875436e-04, 4.89352455891786e-03},
		[]float32{1.19825839466702e-06, 1.18534705686654e-04, 2.26843463243900e-03, 4.89352518554385e-03}}
)

func (r rational) at(x float32) float32 {
	x = min(max(x, -r.limit), r.limit)
	square := float64(float32(x * x))
	horner := func(coefficients []float32) (sum float32) {
		for _, c := range coefficients {
			sum = float32(float64(sum)*square + float64(c)) // fused
		}
		return sum
	}
	return horner(r.p) * x / horner(r.q)
}

func activate32(a models.Activation, x float32) float32 {
	switch a.Kind {
	case models.Sigmoid:
		return max(centredLogistic.at(x)+0.5, 0)
	case models.Tanh:
		return tanh.at(x)
	case models.LeakyReLU:
		return leak(x, float32(a.Alpha))
	default:
		return float32(a.Eval(float64(x)))
	}
}

var arithmetic = map[op.Arithmetic]func(x, by float32) float32{
	op.Plus:  func(x, by float32) float32 { return x + by },
	op.Minus: func(x, by float32) float32 { return x - by },
	op.Times: func(x, by float32) float32 { return x * by },
	op.Over:  func(x, by float32) float32 { return x / by },
}

func leak(x, slope float32) float32 {
	if x < 0 {
		return x * slope
	}
	return x
}
