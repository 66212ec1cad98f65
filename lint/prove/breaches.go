package prove

import (
	"math/bits"
	"math/rand/v2"

	"ftnet/lint/prove/internal/attack"
	"ftnet/models"
)

// This file looks for inputs and faults that reach an unsafe set.

// lastAttackWork is what attacks get in all, at least, where no case is left to divide.
const lastAttackWork = 2000 * workUnit

// attackIsDue gives attacks a share of the work, which shrinks as they go on failing.
func (p *propertySearch) attackIsDue() bool {
	share := int64(2)
	if p.attackWork > lastAttackWork {
		share = 8
	}
	return p.attackWork*share <= p.spent
}

// attackRegions starts by turns from the worst open cases, and from the regions that are not certified.
func (p *propertySearch) attackRegions() {
	var open []int
	for index := p.proved; index < len(p.regions); index++ {
		if index >= len(p.covers) || p.covers[index].Bound() > strictlyAhead {
			open = append(open, index)
		}
	}
	finds := make([]regionFind, min(2+2*p.attackRounds, mostAttacks))
	work := p.spread(len(finds), func(w *worker, i int) {
		rng := rand.New(rand.NewPCG(p.seed(p.attackRounds), uint64(i)))
		index := open[rng.IntN(len(open))]
		from := p.regions[index].storable
		if cases := p.frontier.open.items; i%2 == 1 && len(cases) > 0 {
			c := cases[rng.IntN(min(len(cases), 1<<rng.IntN(10)))]
			index, from = p.regionOf[c.Cover()], c.Region().Box()
		}
		finds[i] = regionFind{w.approach(p.aim(index), from, p.attackRounds*len(finds)+i, rng), index}
	})
	p.attackRounds, p.attackWork, p.spent = p.attackRounds+1, p.attackWork+work, p.spent+work
	p.replay(finds)
}

// approach attacks an unsafe set from the best of some random points of a box. Later attempts also
// try the clauses that are further off, and take more steps.
func (w *worker) approach(a aim, from models.Box, attempt int, rng *rand.Rand) attack.Found {
	const fewestSteps, mostSteps = 12, 60
	w.attacker.Aim(a.goal, a.count)
	start := attack.Nothing()
	if attempt == 0 {
		start = w.attacker.Greedy(from.Centre(), nil)
	}
	for tried := 0; attempt > 0 && tried <= rng.IntN(1+64/len(from)); tried++ {
		start = start.Or(w.attacker.Greedy(from.Sample(rng), nil))
	}
	if start.Input == nil {
		return start
	}
	rank := rng.IntN(1 << rng.IntN(bits.Len(uint(attempt))+1))
	found := start.Or(w.attacker.Approach(start, a.within, rank, min(fewestSteps+attempt, mostSteps)))
	if found.Harm > a.known && attempt > 0 {
		return w.refine(found, a.within)
	}
	return found
}

// deepen takes a find further into the unsafe set, so that it stays there however a runtime rounds.
func (p *propertySearch) deepen(best regionFind, box models.Box) []attack.Found {
	const steps = 40
	a, deeper := p.aim(best.region), make([]attack.Found, 2)
	p.spread(len(deeper), func(w *worker, i int) {
		w.attacker.Aim(a.goal, a.count)
		found := best.Found
		if i > 0 {
			found = found.Or(w.attacker.Approach(found, box, 0, steps))
		}
		deeper[i] = w.refine(found, box)
	})
	return deeper
}

// breachesOnCodes looks near a find for breaches at an integer network's own input codes. An input between two
// codes at a region's edge is a last resort, since a file that takes codes would round it out of the region.
func (p *propertySearch) breachesOnCodes(best regionFind) []attack.Found {
	box := p.net.OnCodes(p.regions[best.region].storable)
	if box == nil {
		return nil
	}
	best.Input = p.net.Store(best.Input, box)
	best.Harm = p.breachOf(best.Found, best.region).harm
	var breaches []attack.Found
	for _, found := range p.deepen(best, box) {
		if p.breachOf(found, best.region).broken {
			breaches = append(breaches, found)
		}
	}
	return breaches
}
