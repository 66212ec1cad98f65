package objective

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/fault"
)

// eachHit visits, in order, those of n sites that fail when each does so at the rate.
func eachHit(n int, rate float64, rng *rand.Rand, visit func(site int)) {
	if rate == 0 {
		return
	}
	scale := -1 / math.Log1p(-rate)
	for at := math.Floor(rng.ExpFloat64() * scale); at < float64(n); at += 1 + math.Floor(rng.ExpFloat64()*scale) {
		visit(int(at))
	}
}

// hit is a value that failed: the mask of its flipped bits, or which of the levels it is stuck at.
type hit struct {
	at    int
	flips uint32
	level int
}

// drawHits draws among n values. Where bits flip, each open one is a site of its own.
func (f Faults) drawHits(n int, open uint32, rng *rand.Rand) (hits []hit) {
	switch {
	case open == 0:
	case f.Model.Effect() == fault.Stuck:
		levels := len(f.StuckAt.Values(models.Interval{}, models.Coding{}))
		eachHit(n, f.Rate, rng, func(at int) { hits = append(hits, hit{at: at, level: rng.IntN(levels)}) })
	case f.Model.Effect() == fault.Flip:
		var masks []uint32
		for ; open != 0; open &= open - 1 {
			masks = append(masks, 1<<bits.TrailingZeros32(open))
		}
		eachHit(n*len(masks), f.Rate, rng, func(site int) {
			if at := site / len(masks); len(hits) == 0 || hits[len(hits)-1].at != at {
				hits = append(hits, hit{at: at})
			}
			hits[len(hits)-1].flips |= masks[site%len(masks)]
		})
	}
	return hits
}

// damaged is a tensor after some hits. outcome gives what a hit makes of a value as slope·value + rest,
// which is all that autograd needs to know.
func damaged(t torch.Tensor, hits []hit, outcome func(h hit, value float64) (slope, rest float64)) torch.Tensor {
	if len(hits) == 0 {
		return t
	}
	s, n := t.Scope(), len(hits)
	at := places(s, hits)
	values, slopes, rests := t.Take(at), make([]float64, n), make([]float64, n)
	for i, value := range values.Float64s() {
		slope, rest := outcome(hits[i], value)
		slopes[i], rests[i] = slope-1, rest
	}
	return t.AddAt(at, values.Mul(s.Floats(slopes, n)).Add(s.Floats(rests, n)))
}

func places(s *torch.Scope, hits []hit) torch.Tensor {
	at := make([]int, len(hits))
	for i, h := range hits {
		at[i] = h.at
	}
	return s.Indices(at, len(at))
}

// FillEvenly draws values that are spread evenly within a radius of the centre.
func FillEvenly(values []float32, centre, radius float64, rng *rand.Rand) {
	middle, unit := float32(centre), float32(radius/(1<<15))
	for i := 0; i < len(values); i += 4 {
		bits := rng.Uint64()
		for j := range values[i:min(i+4, len(values))] {
			values[i+j] = middle + unit*float32(int16(bits>>(16*j)))
		}
	}
}

// flipped is the outcome of flips in a value.
func flipped(held models.Coding, value float64, flips uint32) (slope, rest float64) {
	slope = 1
	if !held.Format.Integer() && flips&signBit != 0 {
		slope = -1
	}
	return slope, held.Flip(value, flips) - slope*held.Flip(value, 0)
}

// strikeNeurons draws stuck values or flips, afresh for each row, in what a hidden layer sends.
func (f Faults) strikeNeurons(sent torch.Tensor, a models.Activation, rng *rand.Rand) torch.Tensor {
	held := models.Coding{Format: models.Float32}
	if span := f.sent(a); f.Model == fault.BitFlip && f.Format.Integer() {
		held = models.Coding{Format: models.Int8, Scale: span.Width() / 255}
		held.Zero = math.MinInt8 - int32(math.Round(span.Lo/held.Scale))
	}
	hits := f.drawHits(sent.Elements(), f.Bits.Of(held.Format), rng)
	if f.Model == fault.StuckAt {
		levels := f.StuckAt.Values(a.Range(), held)
		return damaged(sent, hits, func(h hit, _ float64) (float64, float64) { return 0, levels[h.level] })
	}
	return damaged(sent, hits, func(h hit, value float64) (float64, float64) { return flipped(held, value, h.flips) })
}

// strikeStored draws the faults of the values of a tensor. A stuck extreme and an int8 step follow
// from another of its values, which gets their gradient.
func (f Faults) strikeStored(stored torch.Tensor, t *fault.Tensor, rng *rand.Rand) torch.Tensor {
	s, result := stored.Scope(), stored
	if drift := f.drift(t); drift > 0 {
		result = stored.Mul(s.Filled(func(factors []float32) { FillEvenly(factors, 1, drift, rng) }, stored.Shape()...))
	}
	hits, levels := f.drawHits(stored.Elements(), f.open(t), rng), f.StuckAt.Values(models.Everything(), models.Coding{})
	var extremes torch.Tensor
	var ends []float64
	if len(hits) > 0 && (t.Format == models.Int8 || !models.Finite(floats.Norm(levels, 1))) {
		extremes = stored.Extremes()
		ends = extremes.Float64s()
	}
	shares := make([]float64, 0, 2*len(hits)) // of the least and the greatest value, for each hit
	result = damaged(result, hits, func(h hit, value float64) (slope, rest float64) {
		var share [2]float64
		switch level := levels[h.level]; {
		case math.IsInf(level, -1):
			share[0] = 1
		case math.IsInf(level, 1):
			share[1] = 1
		case t.Format == models.Int8:
			side, widest := 1, cmp.Or(ends[1], 1)
			if -ends[0] > ends[1] {
				side, widest = 0, ends[0]
			}
			held := models.Coding{Format: t.Format, Scale: math.Abs(widest) / largestCode}
			change := held.Nearest(level)
			if h.flips != 0 {
				slope, change = flipped(held, value, h.flips)
			}
			share[side] = change / widest
		case h.flips != 0:
			slope, rest = flipped(models.Coding{Format: t.Format}, value, h.flips)
		default:
			rest = level
		}
		shares = append(shares, share[:]...)
		return slope, rest
	})
	if !extremes.Exists() {
		return result
	}
	return result.AddAt(places(s, hits), extremes.Linear(s.Floats(shares, len(hits), 2), torch.Tensor{}))
}

// withStruckValues gives the outputs, before any head, of one faulty network that all the rows share.
func (p *Pass) withStruckValues(f Faults, rng *rand.Rand) torch.Tensor {
	struck := *p.Network
	struck.Layers = slices.Clone(p.Layers)
	inputs := p.Batch.Inputs
	for l := 1; l <= len(p.Layers); l++ {
		if p.Layers[l-1].Radial() {
			continue
		}
		if l == 1 {
			inputs = p.unscaledInputs()
		}
		layer, counted := p.asStored(l), l
		if p.graph != nil {
			counted = p.graph.nodes[p.graph.dense[l-1]].weights
		}
		if counted > 0 {
			layer.Weight = f.strikeStored(layer.Weight, f.tensor(counted, fault.Weight), rng)
			layer.Bias = f.strikeStored(layer.Bias, f.tensor(counted, fault.Bias), rng)
		}
		struck.Layers[l-1] = layer
	}
	outputs := struck.On(Batch{Inputs: inputs, Labels: p.Labels}).Healthy()
	if !p.foldsOutputs() {
		return outputs
	}
	return outputs.Sub(p.eachOutput(func(k int) float64 { return p.Outputs.Shift[k] })).Div(p.eachOutput(p.outputScale))
}
