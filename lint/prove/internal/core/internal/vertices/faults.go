package vertices

import (
	"math/bits"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
)

// This file says what one fault can do at a site. A neuron's fault replaces its output by a value, which is 0 for a
// crash. That of a connection or a stored value shifts its sum. Either way it is one interval.

// Site is a neuron that may fail, or into which a connection or a stored value may.
type Site struct{ Node, Neuron int }

// strike is a fault that is known to occur.
type strike struct {
	Site
	by models.Interval
}

func (s *stage) fault(i int) models.Interval {
	return models.Interval{Lo: s.faults.Lo[i], Hi: s.faults.Hi[i]}
}

func (s *stage) setFault(i int, by models.Interval) { s.faults.Lo[i], s.faults.Hi[i] = by.Lo, by.Hi }

// measureShifts notes how far a fault can shift each sum of node l.
func (b *Bounder) measureShifts(t *track, l int) {
	s, sites := t.stages[l], t.sitesIn(l)
	clear(s.faults.Lo)
	clear(s.faults.Hi)
	if !b.net.OnSums() {
		return
	}
	for _, known := range t.known {
		if known.Node == l {
			s.setFault(known.Neuron, known.by)
		}
	}
	if len(sites) == 0 {
		return
	}
	b.received = append(b.received[:0], b.box...)
	if before := t.stages[l-1].sums; l > 1 { // the one fault is here, so the senders are healthy
		b.received = b.received[:0]
		for j, hi := range before.Hi {
			b.received = append(b.received, models.Interval{Lo: max(before.Lo[j], 0), Hi: max(hi, 0)})
		}
	}
	for _, site := range sites {
		if b.net.Model.OnConnections() {
			s.setFault(site.Neuron, b.shiftByConnection(site))
		} else {
			s.setFault(site.Neuron, b.shiftByStored(site))
		}
	}
	b.meter.Charge(len(sites) * len(b.received) * 4 * prepared.CostScalar)
}

func (b *Bounder) shiftByConnection(site Site) (shift models.Interval) {
	facts := b.net.At(site.Node)
	carried := facts.Carried()
	for j, weight := range facts.Dense.Into(site.Neuron) {
		least, most := weight*(carried[j].Lo-b.received[j].Hi), weight*(carried[j].Hi-b.received[j].Lo)
		shift.Lo, shift.Hi = min(shift.Lo, least, most), max(shift.Hi, least, most)
	}
	return shift
}

func (b *Bounder) shiftByStored(site Site) (shift models.Interval) {
	stored, tiny := b.net.At(site.Node).Stored, b.net.Target.Tiny(site.Node)
	for _, t := range stored.Tensors {
		first := site.Neuron * t.PerUnit
		if t.Store != fault.Weight {
			reach := b.net.Reach(t, 1)(first)
			shift = shift.Hull(models.Interval{Lo: reach.Lo - t.Values[first], Hi: reach.Hi - t.Values[first]})
			continue
		}
		steps := stored.Steps[0]()
		if steps.Largest[site.Neuron] >= prepared.Wild {
			return models.Everything()
		}
		for j, x := range b.received { // the target may round a tiny input up
			rise, fall, positive, negative := steps.Rises[first+j], steps.Falls[first+j], max(x.Hi, 0)+tiny, max(-x.Lo, 0)+tiny
			shift.Lo, shift.Hi = min(shift.Lo, -fall*positive, -rise*negative), max(shift.Hi, rise*positive, fall*negative)
		}
	}
	return shift
}

// carriedInto is the most that a faulty connection into node l carries.
func (b *Bounder) carriedInto(l int) (most float64) {
	if b.net.Model == fault.SynapseByzantine {
		for _, v := range b.net.At(l).Carried() {
			most = max(most, v.Magnitude())
		}
	}
	return most
}

// measureValue notes what a site's neuron can send if it fails, once its range is known.
func (b *Bounder) measureValue(s *stage, site Site) {
	switch {
	case b.net.OnSums() || b.net.Model == fault.Crash:
	case b.net.Model == fault.BitFlip:
		sent := models.Interval{Lo: max(s.sums.Lo[site.Neuron], 0), Hi: max(s.sums.Hi[site.Neuron], 0)}
		open := b.net.OpenBits(b.net.Atlas, b.net.Site(site.Node, site.Neuron))
		s.setFault(site.Neuron, sent.Hull(b.net.Flipped(site.Node, sent, open)))
		b.meter.Charge(bits.OnesCount32(open) * prepared.CostInterval / 4)
	default:
		s.setFault(site.Neuron, b.net.Emitted(site.Node))
	}
}

// faultySize is the most that hidden neuron i sends when its own site fails.
func (b *Bounder) faultySize(s *stage, i int) float64 {
	if b.net.OnSums() {
		return max(above(s.sums.Hi[i]+s.faults.Hi[i]), 0)
	}
	return s.fault(i).Magnitude()
}

// idle reports whether a site's neuron is 0 throughout the box, with its fault and without.
func (b *Bounder) idle(site Site) bool {
	s := b.reference.stages[site.Node]
	return site.Node < b.net.Last() && s.sums.Hi[site.Neuron] <= 0 && b.faultySize(s, site.Neuron) == 0
}

// overLines is how far a site's faulty output can lie over its lower line, at least, and over its upper line, at most.
func (b *Bounder) overLines(s *stage, site Site) (least, most float64) {
	i, by := site.Neuron, s.fault(site.Neuron)
	if site.Node == b.net.Last() {
		return by.Lo, by.Hi
	}
	lower, hi := s.slope.Lo[s.place[i]], s.sums.Hi[i]
	if b.net.OnSums() {
		return -lower * max(min(-by.Lo, hi), 0), max(min(by.Hi, hi+by.Hi), 0)
	}
	return by.Lo - lower*hi, by.Hi - max(s.sums.Lo[i], 0)
}

// waysOf lists intervals that hold all that a site's fault can do.
func (b *Bounder) waysOf(site Site) (ways []models.Interval) {
	if b.net.Model != fault.StuckAt {
		return []models.Interval{b.reference.stages[site.Node].fault(site.Neuron)}
	}
	for _, f := range b.net.Choices(b.net.Atlas, b.net.Site(site.Node, site.Neuron), 1) {
		ways = append(ways, b.net.ValuesOf(f))
	}
	return ways
}
