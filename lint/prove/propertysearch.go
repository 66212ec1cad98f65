package prove

import (
	"fmt"
	"math"
	"slices"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/property"
)

// region is one of the property's, as the searches for all counts share it.
type region struct {
	*core.Region
	goal     *prepared.Goal
	storable models.Box // where breaches lie
}

func (s *prover) setRegions() {
	goals := map[*property.Unsafe]*prepared.Goal{}
	for _, r := range s.question.Property.Regions {
		if goals[r.Unsafe] == nil {
			goals[r.Unsafe] = s.problem.NewGoal(r.Unsafe)
		}
		s.regions = append(s.regions, region{s.problem.NewRegion(r.Box), goals[r.Unsafe], s.net.Storable(r.Box)})
	}
}

// replayed is a find after a plain evaluation.
type replayed struct {
	closest *Breach // nil for none
	harm    float64 // to the region's goal, which tells apart outputs that a ReLU head leaves level
	broken  bool    // whether it is in the unsafe set
}

// propertySearch decides whether the property holds under one count.
type propertySearch struct {
	*prover
	pacer
	count fault.Count

	covers   []*core.Cover // of the regions that are begun
	regionOf map[*core.Cover]int
	proved   int // the regions before this one are certified
	frontier frontier
	hand     core.Hand // in a shard
	replayed

	attackRounds int
	attackWork   int64
}

// propertySearchFor returns the one search for a count, so that no work on it is done twice.
func (s *prover) propertySearchFor(count fault.Count) *propertySearch {
	if count.Total() == 0 {
		count = fault.Count{0}
	}
	for _, p := range s.propertySearches {
		if p.count.Covers(count) && count.Covers(p.count) && !p.dealt() {
			return p
		}
	}
	p := &propertySearch{prover: s, count: count, regionOf: map[*core.Cover]int{}, frontier: newFrontier()}
	for _, other := range s.propertySearches {
		p.offer(other.replayed)
	}
	s.propertySearches, s.holders = append(s.propertySearches, p), append(s.holders, p)
	return p
}

// certified reports whether the search's own covers prove the property.
func (p *propertySearch) certified() bool {
	for p.proved < len(p.covers) && p.covers[p.proved].Bound() <= strictlyAhead {
		p.proved++
	}
	return p.proved == len(p.regions)
}

func (p *propertySearch) verdict() Verdict {
	switch {
	case p.broken:
		return Violated
	case slices.ContainsFunc(p.propertySearches, func(wider *propertySearch) bool {
		return wider.count.Covers(p.count) && (wider == p || !wider.dealt()) && wider.certified()
	}):
		return Certified
	default:
		return Unknown
	}
}

func (p *propertySearch) refinable() bool {
	return len(p.covers) < len(p.regions) || p.frontier.open.Len() > 0
}

func (p *propertySearch) done() bool {
	return p.verdict() != Unknown || !p.refinable() && p.attackWork > lastAttackWork
}

func (p *propertySearch) status() string {
	return fmt.Sprintf("faults %s: %d cases of the property are open", p.count, p.frontier.open.Len()+len(p.regions)-len(p.covers))
}

func (p *propertySearch) depth() float64 {
	if p.closest == nil {
		return math.Inf(-1)
	}
	return p.harm
}

func (p *propertySearch) aim(index int) aim {
	return aim{goal: p.regions[index].goal, count: p.count, enough: strictlyAhead, known: p.depth(), within: p.regions[index].storable}
}

func (p *propertySearch) advance() {
	if !p.refinable() || p.attackIsDue() {
		p.attackRegions()
		return
	}
	cases := p.take(p.batch())
	p.keepHealthy(cases)
	finds := make([]regionFind, len(cases))
	p.record(len(cases), p.spread(len(cases), func(w *worker, i int) {
		index := p.regionOf[cases[i].Cover()]
		a := p.aim(index)
		a.curious = i%probeEvery == 0
		finds[i] = regionFind{w.step(cases[i], a), index}
	}))
	for _, c := range cases {
		p.frontier.put(p.net, c, strictlyAhead)
	}
	p.replay(finds)
}

// take picks the cases of a round: regions that are not begun, or else the worst open cases.
func (p *propertySearch) take(most int) (cases []*openCase) {
	for len(p.covers) < len(p.regions) && len(cases) < most {
		r := p.regions[len(p.covers)]
		cover, all := p.problem.NewRegionCover(r.Region, r.goal, p.count)
		p.regionOf[cover], p.covers = len(p.covers), append(p.covers, cover)
		cases = append(cases, &openCase{Case: all, next: useLinear})
	}
	for len(cases) < most && p.frontier.open.Len() > 0 {
		cases = append(cases, p.frontier.next(roomForProperty))
	}
	return cases
}

// regionFind is what an attack found in one region.
type regionFind struct {
	attack.Found
	region int
}

// replay offers the deepest find to every search that allows it. One that breaks the property is first taken deeper.
func (p *propertySearch) replay(finds []regionFind) {
	best := regionFind{Found: attack.Nothing()}
	for _, found := range finds {
		if found.Input != nil && found.Harm > best.Harm {
			best = found
		}
	}
	if !(best.Harm > p.depth()) {
		return
	}
	candidates := []attack.Found{best.Found}
	if best.Harm >= 0 {
		candidates = append(candidates, p.deepen(best, p.regions[best.region].storable)...)
		if onCodes := p.breachesOnCodes(best); onCodes != nil {
			candidates = onCodes
		}
	}
	for _, found := range candidates {
		breach := p.breachOf(found, best.region)
		for _, other := range p.propertySearches {
			other.offer(breach)
		}
	}
}

// breachOf replays a find at the nearest input that the file can take.
func (s *prover) breachOf(found attack.Found, index int) replayed {
	r, net := s.regions[index], s.question.Network
	b := &Breach{Region: index, Input: s.net.Store(found.Input, r.storable), Faults: found.Faults.Sorted()}
	b.Outputs = b.Faults.Eval(net, b.Input)
	returned := prepared.Goal{Unsafe: s.question.Property.Regions[index].Unsafe, Head: net.Head}
	harm := r.goal.Harm(b.Outputs, nil)
	b.Depth = returned.Harm(b.Outputs, nil)
	net.Head.Apply(b.Outputs)
	s.work += int64(s.net.MultiplyAdds * prepared.CostScalar)
	return replayed{closest: b, harm: harm, broken: returned.Unsafe.Contains(b.Outputs)}
}

func (p *propertySearch) offer(r replayed) {
	if r.closest != nil && p.net.Allows(p.count, r.closest.Faults) && (r.broken && !p.broken || r.broken == p.broken && r.harm > p.depth()) {
		p.replayed = r
	}
}

// roomForProperty is the memory that a search keeps within by the order of its cases.
const roomForProperty = 16 << 20

// heldBytes leaves that out, since a case that is shed ends all hope of a proof.
func (p *propertySearch) heldBytes() int { return max(p.frontier.bytes-2*roomForProperty, 0) }

// shed gives up the cases of least bound. The search can then still find a breach.
func (p *propertySearch) shed() {
	for _, c := range p.frontier.open.dropLastHalf() {
		p.frontier.bytes -= c.bytes()
	}
}

// mostFaults is the largest total under which the property is proved, and the smallest that breaks it.
func (s *prover) mostFaults() (tolerated, broken *int) {
	for _, p := range s.propertySearches {
		if n := slices.Min(p.count); p.verdict() == Certified && (tolerated == nil || n > *tolerated) {
			tolerated = &n
		}
		if !p.broken {
			continue
		}
		if n := p.closest.Faults.Size(); broken == nil || n < *broken {
			broken = &n
		}
	}
	return tolerated, broken
}
