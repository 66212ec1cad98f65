package vertices

import (
	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
)

// weighTuned weighs a track and, if a margin or a property stays open, tries the lower lines that
// suit the input at which it is worst. An error has two networks and many rows to suit, and gains nothing.
func (b *Bounder) weighTuned(t *track) {
	b.weigh(t)
	before := b.harm(noSite)
	if b.goal.Relative() || before <= b.enough || !b.findMisfits(t) {
		return
	}
	for range 2 { // the second turn takes back a change for the worse
		for _, site := range b.misfits {
			s := t.stages[site.Node]
			s.setLower(site.Neuron, 1-s.slope.Lo[s.place[site.Neuron]])
		}
		b.weigh(t)
		if b.harm(noSite) < before {
			return
		}
	}
}

// findMisfits lists the neurons whose range at the worst input asks for the other lower line, and reports whether there are any.
func (b *Bounder) findMisfits(t *track) bool {
	mixture := b.worstMixture(b.worstRow())
	b.misfits = b.misfits[:0]
	for l := 1; l < b.net.Last(); l++ {
		s := t.stages[l]
		for place, i := range s.live[:s.bent] {
			ends := s.ceilings.atVertices[s.row[i]*b.count:]
			if lower, _ := slopes(-floats.Dot(mixture, ends[b.count:][:b.count]), floats.Dot(mixture, ends[:b.count]), pointAnchor); lower != s.slope.Lo[place] {
				b.misfits = append(b.misfits, Site{l, i})
			}
			b.meter.Charge(prepared.CostInterval)
		}
	}
	return len(b.misfits) > 0
}
