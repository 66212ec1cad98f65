package relax

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// tuner gives each row of a pass its own lines for the bent neurons, and its own Lagrange multipliers for
// the limited ones. Any settings give a sound bound. The descent in descent.go only looks for good ones.
type tuner struct {
	knobs []knob
	first []int // node l has the knobs from first[l] up to first[l+1]
	lines []folded
	// living lists, for each dense node, the neurons that have a slope or a knob. It is nil unless most have neither.
	living [][]int

	settings models.Matrix // for each row of the pass, and each knob
	// trials, if set, gives each row one knob with lines that hold for only a part of its range. Such a pass proves nothing.
	trials []halfLines
	// met has, by node, the coefficients on its outputs in the last pass. It is empty where that had none.
	met  [][]float64
	lead lead // of the worst clause
}

// knob is one number to choose for a neuron. With lines, it is a place among them, from 0 to 1. Without, it is
// the multiplier of the constraint that the neuron's sum stays in its range.
type knob struct {
	neuron     int
	from, upTo int // its lines
	kept       int // the place of its setting in a hint
}

// folded is a pair of lines as a stage holds them.
type folded struct{ slope, offset models.Interval }

type halfLines struct {
	knob  int
	lines folded
}

// side picks the line that bounds a·y from above.
func (f *folded) side(a float64) (slope, offset float64) {
	if a > 0 {
		return f.slope.Hi, f.offset.Hi
	}
	return f.slope.Lo, f.offset.Lo
}

// line mixes two neighbouring lines of a knob. Both hold, so the mixture does. turn is how it changes with the setting.
func (t *tuner) line(k *knob, setting, a float64) (line, turn models.Line) {
	gaps := k.upTo - k.from - 1
	place := min(max(setting, 0), 1) * float64(gaps)
	before := min(int(place), gaps-1)
	share := place - float64(before)
	slope0, offset0 := t.lines[k.from+before].side(a)
	slope1, offset1 := t.lines[k.from+before+1].side(a)
	return models.Line{Slope: (1-share)*slope0 + share*slope1, Offset: (1-share)*offset0 + share*offset1}, models.Line{Slope: slope1 - slope0, Offset: offset1 - offset0}
}

func (t *tuner) of(l int) (first int, knobs []knob) {
	if l+1 >= len(t.first) {
		return 0, nil
	}
	return t.first[l], t.knobs[t.first[l]:t.first[l+1]]
}

// note keeps the coefficients on node l's outputs.
func (t *tuner) note(l int, own []float64) { t.met[l] = append(t.met[l][:0], own...) }

// throughLines turns coefficients on node l's outputs into coefficients on its sums, by each row's own settings.
func (p *pass) throughLines(s *stage, l int, own []float64) {
	t, width := p.tuner, len(s.size)
	t.note(l, own)
	first, knobs := t.of(l)
	for r := range p.upper {
		for n := range knobs {
			if knobs[n].upTo > 0 {
				own[r*width+knobs[n].neuron] = 0
			}
		}
	}
	p.add(s.offset, own)
	s.slope.Scale(own, own)
	for r := range p.upper {
		row, met, settings, sum := own[r*width:][:width], t.met[l][r*width:][:width], t.settings.Row(r)[first:], 0.0
		for n := range knobs {
			k, setting := &knobs[n], settings[n]
			i, a := k.neuron, met[k.neuron]
			switch {
			case k.upTo == 0: // m·z less its least value over the range is not negative
				z, rest := at(s.z, i), at(s.rest, i)
				row[i] += setting
				sum += rest.Times(setting).Hi - z.Times(setting).Lo + p.net.ProofRounding(math.Abs(setting)*(s.size[i]+rest.Magnitude()+z.Magnitude()), p.faults)
			case a != 0:
				line, _ := t.line(k, setting, a)
				if t.trials != nil && t.trials[r].knob == first+n {
					line.Slope, line.Offset = t.trials[r].lines.side(a)
				}
				row[i] += a * line.Slope
				sum += a * line.Offset
			}
		}
		p.upper[r] += sum
	}
	p.meter.Charge(len(p.upper) * (len(knobs)*costKnob + width*prepared.CostStreamed))
}

// mostlySilent reports whether a pass does better to take node l's living neurons one by one. A single row
// gains nothing from a product of matrices.
func (t *tuner) mostlySilent(l int) bool { return t.settings.Rows == 1 && t.living[l] != nil }

func (p *pass) throughLiving(l int, received, own []float64) {
	clear(received)
	for _, i := range p.tuner.living[l] {
		floats.AddScaled(received, own[i], p.net.At(l).Dense.Into(i))
	}
	p.meter.Charge(prepared.CostCall + len(p.tuner.living[l])*len(received)*prepared.CostStreamed)
}

func (b *Bounder) findLiving(l int) {
	s, living := b.faulty.stages[l], []int{}
	_, knobs := b.tuner.of(l)
	for _, k := range knobs {
		living = append(living, k.neuron)
	}
	for i := range s.size {
		if at(s.slope, i) != (models.Interval{}) {
			living = append(living, i)
		}
	}
	slices.Sort(living)
	living = slices.Compact(living)
	if b.net.At(l).Dense == nil || 2*len(living) > len(s.size) {
		living = nil
	}
	b.tuner.living[l] = living
}

const costKnob = 6 * prepared.CostScalar

// linesPerCurve is how many pairs of lines a neuron with a smooth activation chooses among.
const linesPerCurve = 5

// addKnobs gives knobs to node l of the faulty track, whose lines are drawn. first is the place of its first value in a hint.
func (b *Bounder) addKnobs(l, first int, limits []Limit) {
	t, s, a := b.tuner, b.faulty.stages[l], b.net.Node(l).Activation
	pairs := linesPerCurve
	if a.Kind == models.ReLU || a.Kind == models.LeakyReLU {
		pairs = 2
	}
	for i := 0; i < len(s.size) && s.passable && a.Kind != models.Identity; i++ {
		z := at(s.z, i)
		if a.Kind == models.ReLU && (z.Lo >= 0 || z.Hi <= 0) || a.StraightOn(z) || !b.moves(l, z, stillForError) || b.replaceable(s, i) {
			continue
		}
		t.knobs = append(t.knobs, knob{neuron: i, from: len(t.lines), upTo: len(t.lines) + pairs, kept: first + i})
		for n := range pairs {
			t.lines = append(t.lines, b.foldedLines(l, i, a.Relax(z, z.Clamp(z.Lo+z.Width()*float64(n)/float64(pairs-1)))))
		}
		if pairs > 2 {
			b.meter.Charge(pairs * prepared.CostRelaxation)
		}
	}
	for n, limit := range limits {
		if limit.Node == l && s.passable {
			t.knobs = append(t.knobs, knob{neuron: limit.Neuron, kept: b.net.Values + n})
		}
	}
	t.first = append(t.first, len(t.knobs))
	b.findLiving(l)
}

// replaceable reports whether a fault may take the place of a neuron's output. Its effect is measured from the stage's own lines, so those stay.
func (b *Bounder) replaceable(s *stage, i int) bool {
	for _, p := range s.pinned {
		if from, to := p.Neurons(b.net.Node(p.Node)); p.OnNeuron() && from <= i && i < to {
			return true
		}
	}
	return !b.net.OnSums() && slices.ContainsFunc(s.effects, func(e effect) bool { return at(e.ranks[0], i) != models.Interval{} })
}

// foldedLines is what [Bounder.drawLines] would keep of these lines. It leaves the stage as it is.
func (b *Bounder) foldedLines(l, i int, lines models.Relaxation) folded {
	s := b.faulty.stages[l]
	z, y, slope, offset, inner := at(s.z, i), at(s.y, i), at(s.slope, i), at(s.offset, i), at(s.inner, i)
	b.fold(b.faulty, l, i, lines, b.net.ProofActivationRounding(l, z, y)+b.net.Target.ActivationError(l, z, y))
	f := folded{at(s.slope, i), at(s.offset, i)}
	set(s.slope, i, slope)
	set(s.offset, i, offset)
	set(s.inner, i, inner)
	return f
}

// tunedPass finishes a pass that has been started, with the tuner's settings.
func (b *Bounder) tunedPass() []float64 {
	for l := range b.tuner.met {
		b.tuner.met[l] = b.tuner.met[l][:0]
	}
	b.pass.tuner, b.pass.faults = b.tuner, b.faults
	upper := b.pass.finish(b.faulty, 0)
	b.pass.tuner = nil
	return upper
}

// startSettings gives some rows the same settings: a hint's, or else those nearest to the stages' own lines.
func (b *Bounder) startSettings(rows int, hint []float32) {
	t := b.tuner
	t.settings = models.Matrix{Rows: rows, Cols: len(t.knobs), Values: zeroed(t.settings.Values, rows*len(t.knobs))}
	settings := t.settings.Row(0)
	for l := range len(t.first) - 1 {
		first, knobs := t.of(l)
		for n, k := range knobs {
			switch {
			case k.kept < len(hint):
				settings[first+n] = float64(hint[k.kept])
			case k.upTo-k.from > 2:
				settings[first+n] = 0.5
			case k.upTo > 0 && b.faulty.stages[l].z.Hi[k.neuron] > -b.faulty.stages[l].z.Lo[k.neuron]:
				settings[first+n] = 1
			}
		}
	}
	if floats.HasNaN(settings) {
		clear(settings)
	}
	for r := 1; r < rows; r++ {
		copy(t.settings.Row(r), settings)
	}
}
