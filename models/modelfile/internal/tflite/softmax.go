package tflite

import (
	"math"
	"math/bits"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/op"
)

// ending reads the operators that turn scores into probabilities or a class.
func (n *node) ending() bool {
	switch n.op {
	case "SOFTMAX":
		n.out().held = n.softmax()
	case "LOG_SOFTMAX":
		if n.in(0).coded() {
			refusal.Raise("a log-softmax on codes is not supported: end the model with a softmax, or with its logits")
		}
		n.out().held = n.in(0).flow().SoftmaxAlong(models.LogSoftmaxHead, -1)
	case "ARG_MAX":
		top := n.in(0).flow().ArgMax(n.setting(1))
		n.out().held = top.Reshape(chain.Squeezed(top.Shape(), n.list(1)))
	default:
		return false
	}
	return true
}

func (n *node) softmax() *chain.Flow {
	x, beta := n.in(0), float64(n.options.float(0))
	if !(beta > 0) || beta != 1 && n.integer {
		refusal.Raise("it has the beta %v, which is not supported: fold that into the last layer", beta)
	}
	if !x.coded() {
		n.requireAlike(x)
		return x.flow().Times(beta).SoftmaxAlong(models.SoftmaxHead, -1)
	}
	from, to := x.coding(), n.out().coding()
	if first, _ := to.Limits(); to.Zero != first || math.Abs(to.Scale*op.Codes-1) > 1e-3 {
		refusal.Raise("its probabilities are not in steps of 1/256 from 0, on which runtimes differ")
	}
	return x.flow().IntegerSoftmax(from, to, softmaxCodes(n.rounding, from.Scale))
}

// Fixed-point numbers here have 31 bits after the point, less the whole bits that a comment gives.

// times is the rounded product, whose whole bits are those of both factors.
func times(a, b int64) int64 { return (a*b + 1<<30) >> 31 }

func fixed(x float64, wholeBits int) int64 { return int64(math.Round(math.Ldexp(x, 31-wholeBits))) }

// softmaxCodes is the runtime's softmax, from places among the codes of a scale to 256ths.
func softmaxCodes(rounding models.Rounding, scale float64) func(places []int) {
	const wholeBits, sumBits = 5, 12
	largest := float64(math.MaxInt32)
	if rounding == models.SingleRounding {
		largest = 1<<30 - 1
	} else {
		rounding = models.DoubleRounding
	}
	m := rounding.Multiplier(min(math.Ldexp(scale, 31-wholeBits), largest))
	if m.Factor() <= 1 {
		refusal.Raise("its input's scale is too small for the runtime")
	}
	var powers [op.Codes]int64 // e^−d, for each distance d below the top code
	for d := 0; d < op.Codes && d <= (1<<wholeBits-1)<<(31-wholeBits)>>m.Shift; d++ {
		powers[d] = exponential(times(int64(-d)<<m.Shift, int64(m.Mantissa)))
	}
	return func(places []int) {
		top, sum := slices.Max(places), int64(0)
		for _, place := range places {
			sum += dividedByPower(powers[top-place], sumBits)
		}
		length := bits.Len64(uint64(sum))
		inverse := reciprocal(sum<<32>>length - 1<<31)
		for i, place := range places {
			places[i] = int(min(dividedByPower(times(inverse, powers[top-place]), length+sumBits-9), op.Codes-1))
		}
	}
}

// exponential is e^x for an x ≤ 0 of 5 whole bits: a series around −1/8, and a factor for each higher bit.
func exponential(x int64) int64 {
	const quarter = 1 << 24
	if x == 0 {
		return math.MaxInt32
	}
	rest := x&(quarter-1) - quarter
	t := rest<<5 + 1<<28
	square := times(t, t)
	higher := dividedByPower(times(dividedByPower(times(square, square), 2)+times(square, t), fixed(1.0/3, 0))+square, 1)
	centre := fixed(math.Exp(-0.125), 0)
	result := centre + times(centre, t+higher)
	for bit := range 7 {
		if (rest-x)&(quarter<<bit) != 0 {
			result = times(result, fixed(math.Exp(-math.Ldexp(0.25, bit)), 0))
		}
	}
	return result
}

// reciprocal is 1/(1 + x) for an x from 0 to 1, by three of Newton's steps with 2 whole bits.
func reciprocal(x int64) int64 {
	half := (x + 1<<31) / 2
	guess := fixed(48.0/17, 2) + times(half, fixed(-32.0/17, 2))
	for range 3 {
		guess += times(guess, fixed(1, 2)-times(half, guess)) << 2
	}
	return min(guess<<1, math.MaxInt32)
}
