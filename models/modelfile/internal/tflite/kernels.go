package tflite

import (
	"math"
	"math/bits"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/op"
)

// The runtime's integer arithmetic. Where it computes a factor in float32, so does this file.

// nearest rounds halves away from 0, and stops far beyond all codes.
func nearest(x float32) int32 { return int32(min(max(math.Round(float64(x)), -1<<20), 1<<20)) }

// codesOf is the least and the greatest code that an activation leaves.
func codesOf(limits models.Interval, c models.Coding) (lo, hi int32) {
	lo, hi = c.Limits()
	code := func(limit float64) int32 { return c.Zero + nearest(float32(limit)/float32(c.Scale)) }
	return max(lo, code(limits.Lo)), min(hi, code(limits.Hi))
}

func (n *node) multiplier(factor float64) models.Multiplier {
	if !(math.Abs(factor) < 1<<22) { // a code times this would overflow
		refusal.Raise("its scales are so far apart that its products overflow")
	}
	return n.rounding.Multiplier(factor)
}

// meanMultiplier divides a multiplier's mantissa by a count, and keeps what bits it can.
func (n *node) meanMultiplier(factor float64, count int) models.Multiplier {
	if n.rounding == models.FloatRounding {
		return n.multiplier(factor / float64(count))
	}
	m := n.multiplier(factor)
	spare := min(bits.Len(uint(count))-1, 31+m.Shift)
	m.Mantissa, m.Shift = int32(int64(m.Mantissa)<<spare/int64(count)), m.Shift-spare
	return m
}

// ratio is a·b/c in float32.
func ratio(a, b, c float64) float64 { return float64(float32(float32(a)*float32(b)) / float32(c)) }

// rescaled takes codes to another coding by a factor.
func (n *node) rescaled(factor float64, from, to models.Coding) func(code int32) int32 {
	m := n.multiplier(factor)
	return func(code int32) int32 { return m.Apply(code-from.Zero) + to.Zero }
}

// recoded is a flow of codes after a function that only changes their coding.
func (n *node) recoded(f *chain.Flow, from, to models.Coding, function func(code int32) int32) *chain.Flow {
	n.Spend(op.Codes)
	return f.Lookup(chain.Table{Recodes: true, Lookup: op.Lookup{Name: "rescale", Part: models.Adjusts, K: 1, From: from, To: to,
		Table: op.Tabulate(from, models.Coding{}, to, func(code, _ int32) int32 { return function(code) })}}, nil)
}

// copied is a flow whose codes are copied into a tensor that may give them another meaning, and are clipped there.
func (n *node) copied(f *chain.Flow, from, to models.Coding, limits models.Interval) *chain.Flow {
	lo, hi := codesOf(limits, to)
	first, last := to.Limits()
	if from == to && lo == first && hi == last {
		return f
	}
	n.Spend(op.Codes)
	t := chain.Table{Clips: lo > first, Lookup: op.Lookup{Name: "rescale", Part: models.Adjusts, K: to.Scale / from.Scale, From: from, To: to,
		Table: op.Tabulate(from, models.Coding{}, to, func(code, _ int32) int32 { return min(max(code, lo), hi) })}}
	if lo > first || hi < last {
		t.Name, t.Part = "clip", models.Activates
	}
	return f.Lookup(t, nil)
}

// dividedByPower divides by 2^exponent, and rounds halves away from 0.
func dividedByPower(x int64, exponent int) int64 {
	if exponent == 0 {
		return x
	}
	exponent = min(exponent, 62)
	return (x + 1<<(exponent-1) + x>>63) >> exponent
}

// hardswish computes in 16-bit fixed point, whatever the rounding.
func hardswish(from, to models.Coding) func(code int32) int32 {
	narrow := func(factor float64) (mantissa int64, shift int) {
		m := models.DoubleRounding.Multiplier(factor)
		return min((int64(m.Mantissa)+1<<15)>>16, math.MaxInt16), m.Shift
	}
	raised := func(x int64, shift int) int64 { return min(max(x<<min(shift, 32), math.MinInt16), math.MaxInt16) }
	toOutput, outputShift := narrow(ratio(from.Scale, 1.0/128, to.Scale))
	toGate, gateShift := narrow(ratio(from.Scale, 1.0/128, 3.0/32768))
	if outputShift > 0 || min(outputShift, gateShift) < -15 {
		refusal.Raise("its scales are too far apart for the runtime's 16 bits")
	}
	return func(code int32) int32 {
		x := int64(code-from.Zero) << 7
		gate := (raised(x, max(gateShift-1, 0))*toGate + 1<<14) >> 15
		if gateShift > 0 {
			gate = raised(gate, 1)
		}
		gate = (dividedByPower(gate, max(-gateShift, 0)) + 1<<15) >> 1
		return int32(dividedByPower((x*toOutput+1<<14)>>15*gate/(1<<15), -outputShift)) + to.Zero
	}
}
