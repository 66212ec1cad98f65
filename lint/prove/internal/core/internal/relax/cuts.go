package relax

import (
	"cmp"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// This file shows where the last tuned bound is loose, to whoever divides its case. It proves nothing.

// lead is the best pass for a clause.
type lead struct {
	bound             float64
	weights, settings []float64
	corner            []float64 // the input at which it peaks
	met               []float64 // by knob, the coefficient on its neuron's output
}

// take keeps the last pass if it is the best so far.
func (best *lead) take(b *Bounder, bound float64, weights []float64) {
	t := b.tuner
	if !(bound < best.bound) {
		return
	}
	best.bound, best.settings, best.met = bound, append(best.settings[:0], t.settings.Values...), zeroed(best.met, len(t.knobs))
	best.corner = append(best.corner[:0], b.descent.values[0]...)
	copy(best.weights, weights)
	for l := range len(t.first) - 1 {
		first, knobs := t.of(l)
		for n := 0; n < len(knobs) && len(t.met[l]) > 0; n++ {
			best.met[first+n] = t.met[l][knobs[n].neuron]
		}
	}
}

// Corner is the input at which the worst clause's bound peaks, or nil.
func (b *Bounder) Corner() []float64 { return b.tuner.lead.corner }

// NeuronCut is a point at which to cut a pre-activation's range.
type NeuronCut struct {
	Node, Neuron int
	At           float64

	knob  int
	score float64
}

// BestCut picks the bent neuron whose halves promise the lowest bounds for the worst clause. It tries the
// few whose lines give most away, each half in one pass. It reports false if no neuron is bent.
func (b *Bounder) BestCut(tries int) (NeuronCut, bool) {
	t, best := b.tuner, &b.tuner.lead
	var cuts []NeuronCut
	for l := 1; l < len(t.first)-1 && best.corner != nil; l++ {
		first, knobs := t.of(l)
		a, s := b.net.Node(l).Activation, b.faulty.stages[l]
		for n := range knobs {
			k, met := &knobs[n], best.met[first+n]
			if k.upTo == 0 || met == 0 {
				continue
			}
			z := at(s.z, k.neuron)
			line, _ := t.line(k, best.settings[first+n], met)
			cut := NeuronCut{Node: l, Neuron: k.neuron, At: cutPoint(a, z), knob: first + n}
			line.Offset -= line.Slope * at(s.rest, k.neuron).Mid()
			gap := func(x float64) float64 { return met * (line.Slope*x + line.Offset - a.Eval(x)) }
			cut.score = gap(cut.At)
			if k.upTo-k.from > 2 { // its line may touch it there
				cut.score += (gap(z.Lo) + gap(z.Hi)) / 10
			}
			if z.Lo < cut.At && cut.At < z.Hi && models.Finite(cut.score) {
				cuts = append(cuts, cut)
			}
		}
	}
	if cuts == nil {
		return NeuronCut{}, false
	}
	b.meter.Charge(len(cuts) * prepared.CostInterval)
	byScore := func(x, y NeuronCut) int { return cmp.Compare(y.score, x.score) }
	slices.SortStableFunc(cuts, byScore)
	cuts = cuts[:min(len(cuts), tries, b.pass.rows(b.space.Groups)/2)]
	if len(cuts) > 1 {
		b.try(cuts)
	}
	return slices.MinFunc(cuts, byScore), true
}

// cutPoint is the corner of an activation that has one, and otherwise the middle of the range.
func cutPoint(a models.Activation, z models.Interval) float64 {
	for _, corner := range [2]float64{a.Min, a.Max} { // both are 0 unless it clips
		if margin := z.Width() / 4; a.PiecewiseStraight() && z.Lo < corner && corner < z.Hi || z.Widen(-margin).Contains(corner) {
			return corner
		}
	}
	return z.Mid()
}

// try scores cuts by the bounds of their halves, with all other settings as they are.
func (b *Bounder) try(cuts []NeuronCut) {
	t, best := b.tuner, &b.tuner.lead
	b.startSettings(2*len(cuts), nil)
	rows := b.pass.startOnOutputs(2*len(cuts), b.net.Last(), b.space.Groups)
	for r := range rows.Rows {
		cut := cuts[r/2]
		half := at(b.faulty.stages[cut.Node].z, cut.Neuron)
		if r%2 == 0 {
			half.Hi = cut.At
		} else {
			half.Lo = cut.At
		}
		lines := b.net.Node(cut.Node).Activation.Relax(half, half.Mid())
		t.trials = append(t.trials, halfLines{cut.knob, b.foldedLines(cut.Node, cut.Neuron, lines)})
		copy(rows.Row(r), best.weights)
		copy(t.settings.Row(r), best.settings)
	}
	upper := b.tunedPass()
	t.trials = nil
	for n := range cuts {
		cuts[n].score = -sane(upper[2*n] + upper[2*n+1])
	}
}
