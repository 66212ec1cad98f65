package relax

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// This file looks for good settings of a tuner. A mistake here leaves a bound looser, never false.

// descent is the state of Adam's method for each row and knob.
type descent struct {
	gradient, mean, square, moves []float64
	values                        [][]float64 // by node, its outputs where the last pass peaks
	sums, joined                  []float64
	steps                         int
}

func (d *descent) start(n int) {
	d.gradient, d.mean, d.square, d.steps = zeroed(d.gradient, n), zeroed(d.mean, n), zeroed(d.square, n), 0
}

// peak follows the last pass's lines forward, from the corner of the box at which it peaks, up to node
// top. That gives the derivative of each row's bound by each setting. It leaves out the free faults.
func (b *Bounder) peak(top int) {
	t, d, rows := b.tuner, &b.descent, b.tuner.settings.Rows
	clear(d.gradient)
	for l := 0; l <= top; l++ {
		s, met := b.faulty.stages[l], t.met[l]
		width := len(s.size)
		d.values[l] = zeroed(d.values[l], rows*width)
		if len(met) == 0 {
			continue
		}
		if l == 0 || !s.passable {
			for r := range rows {
				values := d.values[l][r*width:][:width]
				for j, a := range met[r*width:][:width] {
					values[j] = s.y.Lo[j]
					if a > 0 {
						values[j] = s.y.Hi[j]
					}
				}
			}
			b.meter.Charge(len(met) * 2 * prepared.CostScalar)
			continue
		}
		b.sumsAtPeak(l, rows)
		for r := range rows {
			b.linesAtPeak(l, r, d.values[l][r*width:][:width], met[r*width:][:width])
		}
	}
}

// sumsAtPeak sets node l's values to Σ w·y, without the rest.
func (b *Bounder) sumsAtPeak(l, rows int) {
	d, facts, from := &b.descent, b.net.At(l), b.net.Node(l).From
	received, sums := d.values[from[0]], d.values[l]
	if len(from) > 1 {
		d.joined = d.joined[:0]
		for r := range rows {
			for _, source := range from {
				d.joined = append(d.joined, d.values[source][r*b.net.Width(source):][:b.net.Width(source)]...)
			}
		}
		received = d.joined
	}
	if b.tuner.mostlySilent(l) {
		for _, i := range b.tuner.living[l] {
			sums[i] = floats.Dot(facts.Dense.Into(i), received)
		}
		b.meter.Charge(prepared.CostCall + len(b.tuner.living[l])*facts.In*prepared.CostStreamed + len(sums)*2*prepared.CostScalar)
		return
	}
	b.meter.Charge(prepared.CostCall + max(rows, prepared.CostStreamed)*facts.MultiplyAdds + len(sums)*2*prepared.CostScalar)
	if facts.Linear != nil {
		b.net.Kernel(l)(sums, received, rows)
		for r := range rows {
			floats.Sub(sums[r*facts.Width:][:facts.Width], facts.Offsets)
		}
		return
	}
	for r := range rows {
		x := received[r*facts.In:]
		for i, tangent := range b.faulty.stages[l].tangents {
			sums[r*facts.Width+i] = tangent.Slope*x[tangent.From] + tangent.Also.Weight*x[tangent.Also.At]
		}
	}
}

// linesAtPeak turns one row of node l's sums into its outputs, and notes the derivatives by its knobs.
func (b *Bounder) linesAtPeak(l, r int, values, met []float64) {
	t, d, s := b.tuner, &b.descent, b.faulty.stages[l]
	first, knobs := t.of(l)
	settings, gradient := t.settings.Row(r)[first:], d.gradient[r*len(t.knobs)+first:]
	d.sums = d.sums[:0]
	for n := range knobs {
		d.sums = append(d.sums, values[knobs[n].neuron])
	}
	for i, a := range met {
		if a > 0 {
			values[i] = s.slope.Hi[i]*values[i] + s.offset.Hi[i]
		} else {
			values[i] = s.slope.Lo[i]*values[i] + s.offset.Lo[i]
		}
	}
	for n := range knobs {
		k, sum := &knobs[n], d.sums[n]
		if k.upTo > 0 {
			line, turn := t.line(k, settings[n], met[k.neuron])
			values[k.neuron], gradient[n] = line.Slope*sum+line.Offset, met[k.neuron]*(turn.Slope*sum+turn.Offset)
			continue
		}
		z := at(s.z, k.neuron)
		sum += at(s.rest, k.neuron).Mid()
		switch {
		case settings[n] > 0:
			gradient[n] = sum - z.Lo
		case settings[n] < 0:
			gradient[n] = sum - z.Hi
		default:
			gradient[n] = sum - z.Clamp(sum)
		}
	}
	b.meter.Charge(len(knobs) * 2 * costKnob)
}

const (
	momentum, memory = 0.6, 0.95
	multiplierStride = 3
)

// descend moves every setting against its derivative by about the stride, or by less if that promises to lower the
// bound by enough. A multiplier stops at 0 before it changes sides.
func (b *Bounder) descend(stride, enough float64) {
	t, d := b.tuner, &b.descent
	b.findMoves()
	if promised := floats.Dot(d.moves, d.gradient); promised*stride > enough {
		stride = enough / promised
	}
	for first := 0; first < len(d.moves); first += len(t.knobs) {
		for n := range t.knobs {
			setting := &t.settings.Values[first+n]
			switch next := *setting - stride*d.moves[first+n]; {
			case !models.Finite(next):
			case t.knobs[n].upTo > 0:
				*setting = min(max(next, 0), 1)
			case next**setting < 0:
				*setting = 0
			default:
				*setting = next
			}
		}
	}
	b.meter.Charge(len(d.moves) * costKnob)
}

// findMoves sets how far each setting would fall in a stride of 1. A multiplier moves in units of its node's coefficients.
func (b *Bounder) findMoves() {
	t, d := b.tuner, &b.descent
	d.steps++
	d.moves = zeroed(d.moves, len(d.gradient))
	unbiased := math.Sqrt(1-math.Pow(memory, float64(d.steps))) / (1 - math.Pow(momentum, float64(d.steps)))
	for l := range len(t.first) - 1 {
		first, knobs := t.of(l)
		for r := 0; r < t.settings.Rows && len(knobs) > 0 && len(t.met[l]) > 0; r++ {
			met, unit := t.met[l][r*b.net.Width(l):][:b.net.Width(l)], 0.0
			if knobs[len(knobs)-1].upTo == 0 {
				unit = floats.Norm(met, 1) / float64(len(met))
			}
			for n := range knobs {
				at := r*len(t.knobs) + first + n
				gradient, setting := d.gradient[at], t.settings.Values[at]
				d.mean[at] = momentum*d.mean[at] + (1-momentum)*gradient
				d.square[at] = memory*d.square[at] + (1-memory)*gradient*gradient
				switch move := unbiased * d.mean[at] / math.Sqrt(d.square[at]); {
				case !models.Finite(move):
				case knobs[n].upTo > 0:
					if move > 0 && setting > 0 || move < 0 && setting < 1 {
						d.moves[at] = move
					}
				case setting != 0 || move*gradient > 0:
					d.moves[at] = move * multiplierStride * (unit + math.Abs(met[knobs[n].neuron]))
				}
			}
		}
	}
}
