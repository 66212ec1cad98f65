package relax

import (
	"iter"
	"math/bits"
	"slices"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// effect is what free faults of one group can add to the outputs of a layer's neurons.
type effect struct {
	group int
	plane int // how many values in a row one fault strikes
	// ranks[k] is what a neuron's fault number k+1 adds, and is never more than the one before.
	// A neuron fails once, but many of its connections can.
	ranks []ranges
	// A fault adds less to a bound that already takes the neuron at its worst. direct is for a pass
	// that ends on the neuron's range, and through for one that takes its lines.
	direct, through []ranges
}

// sitesIn returns the group's spans that lie in node l.
func sitesIn(g space.Group, l int) []space.Span {
	first := slices.IndexFunc(g.Spans, func(span space.Span) bool { return span.Node == l })
	if first < 0 {
		return nil
	}
	last := first
	for last < len(g.Spans) && g.Spans[last].Node == l {
		last++
	}
	return g.Spans[first:last]
}

func (b *Bounder) pin(s *stage, l int) {
	for _, p := range b.space.Pinned {
		if p.Node == l {
			s.pinned = append(s.pinned, p)
		}
	}
}

// struck lists the values of its node that a known neuron fault strikes.
func (b *Bounder) struck(p space.Pinned) iter.Seq[int] {
	return func(yield func(int) bool) {
		from, to := p.Neurons(b.net.Node(p.Node))
		for p.OnNeuron() && from < to && yield(from) {
			from++
		}
	}
}

// failNeurons puts node l's neuron faults on a stage of the faulty track or of the difference.
// A free fault replaces ŷ by a value v, so on either track it adds v − ŷ.
func (b *Bounder) failNeurons(t *track, l int) {
	s, faulty := t.stages[l], b.faulty.stages[l]
	b.pin(s, l)
	for _, p := range s.pinned {
		for j := range b.struck(p) {
			values := p.Values
			if p.Flips != 0 {
				values = at(faulty.y, j)
			}
			for rest := p.Flips; rest != 0 && t == b.faulty; rest &= rest - 1 {
				values = b.flipped(l, values, rest&-rest)
			}
			set(s.y, j, b.asTracked(t, l, j, values))
		}
	}
	carried, plane := b.net.Emitted(l), b.net.NeuronsPerSite(l)
	open, furthest := uint32(0), models.Everything()
	if b.net.Model == fault.BitFlip && b.net.At(l).Sites > 0 {
		open = b.net.OpenBits(b.net.Atlas, b.net.Site(l, 0))
		if held := b.net.Node(l).Held(); held.Format.Integer() {
			furthest = outward(models.Interval{}.Widen(held.Scale * float64(open)))
		}
	}
	for g, group := range b.space.Groups {
		spans := sitesIn(group, l)
		if spans == nil {
			continue
		}
		added, direct := b.pool.ranges(len(s.size)), b.pool.ranges(len(s.size))
		for _, span := range spans {
			for j := span.From * plane; j < span.To*plane; j++ {
				if open != 0 {
					carried = at(faulty.y, j)
					for range min(group.Count, bits.OnesCount32(open)) {
						carried = carried.Hull(b.flipped(l, carried, open))
					}
				}
				set(added, j, overlap(minus(carried, at(faulty.y, j)), furthest))
				failed := b.asTracked(t, l, j, carried)
				direct.Lo[j], direct.Hi[j] = failed.Lo-s.y.Lo[j], failed.Hi-s.y.Hi[j]
			}
		}
		kinds := []ranges{added, direct}
		s.effects = append(s.effects, effect{group: g, plane: plane, ranks: kinds[:1], direct: kinds[1:], through: kinds[:1]})
	}
}

// asTracked is what a track holds for a value of node l that lies in a range.
func (b *Bounder) asTracked(t *track, l, j int, values models.Interval) models.Interval {
	if t == b.change {
		return outward(minus(values, at(b.healthy.stages[l].y, j)))
	}
	return values
}

// flipped gives up the bound where a flip has no limit. No later activation can be trusted to take a NaN away.
func (b *Bounder) flipped(l int, v models.Interval, mask uint32) models.Interval {
	all := b.net.Flipped(l, v, mask)
	b.meter.Charge(bits.OnesCount32(mask) * prepared.CostInterval / 4)
	b.unbounded = b.unbounded || !all.Bounded()
	return all
}

// failLines cuts the neurons that are known to fail off from their inputs, and measures each
// free neuron fault from the lines.
func (b *Bounder) failLines(s *stage) {
	for k, e := range s.effects {
		if b.net.OnSums() {
			break
		}
		added, direct, through := e.ranks[0], e.direct[0], b.pool.ranges(len(s.size))
		for j := range s.size {
			through.Lo[j] = max(added.Lo[j], s.y.Lo[j]+direct.Lo[j]-s.inner.Lo[j])
			through.Hi[j] = min(added.Hi[j], s.y.Hi[j]+direct.Hi[j]-s.inner.Hi[j])
		}
		s.effects[k].through = []ranges{through}
	}
	for _, p := range s.pinned {
		for j := range b.struck(p) {
			set(s.slope, j, models.Interval{})
			set(s.offset, j, at(s.y, j))
		}
	}
}

// sent holds what neuron j of a finished stage sends on, whichever free faults occur.
func (s *stage) sent(j int) models.Interval {
	sent := at(s.y, j)
	for _, e := range s.effects {
		for _, rank := range e.direct {
			sent.Lo, sent.Hi = sent.Lo+min(rank.Lo[j], 0), sent.Hi+max(rank.Hi[j], 0)
		}
	}
	return sent
}
