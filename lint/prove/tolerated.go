package prove

import (
	"fmt"
	"slices"
	"sort"

	"ftnet/models/fault"
)

// toleranceSearch finds how many faults one layer takes or, as layer 0, the whole network: it doubles the count, then bisects.
type toleranceSearch struct {
	*prover
	layer, layers, sites int

	certified int // the largest count proved; −1 for none
	violated  int // the smallest count broken; sites+1 for none
	ceiling   int // counts from here up are broken, or proved too hard for now

	probe    *query
	spent    int64 // on the probe
	total    int64 // on all probes
	patience int64
	stuck    bool
	learntAt int64 // the run's work when a probe was last certified
}

const firstPatience = 100 * workUnit

func (s *prover) newToleranceSearch(layer int) *toleranceSearch {
	sites := s.sites()
	t := &toleranceSearch{prover: s, layer: layer, layers: len(sites), sites: sites[layer-1], certified: -1, patience: firstPatience}
	t.violated, t.ceiling = t.sites+1, t.sites+1
	if q := s.question; q.MinAccuracy == nil && q.Property == nil {
		t.certified = sort.Search(t.sites+1, func(n int) bool {
			return !(s.problem.Theorem(s.budgeted, fault.InLayer(t.layers, layer, n)) <= s.threshold)
		}) - 1
	}
	return t
}

func (s *prover) newMostFaultsSearch() *toleranceSearch {
	sites := fault.Count(s.sites()).Total()
	return &toleranceSearch{prover: s, sites: sites, certified: -1, violated: sites + 1, ceiling: sites + 1, patience: firstPatience, stuck: s.net.Model == fault.WeightDrift}
}

func (t *toleranceSearch) newProbe(n int) *query {
	if t.layer == 0 {
		return &query{count: fault.Count{n}, safety: t.propertySearchFor(fault.Count{n})}
	}
	return t.newQuery(fault.InLayer(t.layers, t.layer, n), false)
}

// weight is high at first, since most of a layer's count is usually proved with little work.
func (t *toleranceSearch) weight() float64 {
	const headStart = 4000 * workUnit
	if t.total < headStart {
		return weightDeciding / float64(2*t.layers)
	}
	return 1
}

func (t *toleranceSearch) done() bool { return t.stuck || t.certified+1 >= t.violated }

func (t *toleranceSearch) status() string {
	if t.layer == 0 {
		return fmt.Sprintf("the property holds under at least %d faults", max(t.certified, 0))
	}
	return fmt.Sprintf("layer %d tolerates at least %d faults", t.layer, max(t.certified, 0))
}

func (t *toleranceSearch) advance() {
	if t.probe == nil {
		n := min(max(2*t.certified, 1), (t.certified+t.ceiling)/2)
		t.probe, t.spent = t.newProbe(max(n, t.certified+1)), 0
	}
	if open := t.probe.open(); open != nil {
		before := t.work
		open.advance()
		t.spent, t.total = t.spent+t.work-before, t.total+t.work-before
	}
	n, next := t.probe.count.In(t.layer), t.certified+1
	switch {
	case t.probe.decided():
		t.learn(t.probe)
		t.patience = max(t.patience, 3*t.spent)
	case n > next && (t.probe.open() == nil || t.spent > t.patience && t.probe.begun()):
		t.ceiling = n
	case t.probe.open() == nil:
		t.stuck = true
	default:
		return
	}
	t.probe.retire()
	t.probe = nil
}

// learn takes in what the verdict on any count says about this layer alone.
func (t *toleranceSearch) learn(in *query) {
	n := min(in.count.In(t.layer), t.sites)
	if in.verdict() == Certified {
		t.certified, t.learntAt = max(t.certified, n), t.work
	}
	alone := in.count.Total() == in.count.In(t.layer) && (!in.count.IsTotal() || t.layers <= 1)
	if in.verdict() == Violated && alone {
		t.violated = min(t.violated, n)
	}
	t.ceiling = min(t.ceiling, t.violated)
	if t.ceiling <= t.certified {
		t.ceiling = t.violated
	}
}

// learnFromProperty takes in what the property's searches have found, whoever asked for them.
func (t *toleranceSearch) learnFromProperty() {
	for _, p := range t.propertySearches {
		switch {
		case p.broken && !slices.ContainsFunc(p.closest.Faults, func(f fault.Fault) bool { return f.Layer != t.layer || f.Drifts() }):
			t.violated = min(t.violated, p.closest.Faults.Size())
		case !p.broken && t.question.Budget == nil && t.question.MinAccuracy == nil:
			t.learn(&query{count: p.count, safety: p})
		}
	}
}

func (t *toleranceSearch) fill(layer *Layer) {
	if t.certified >= 0 {
		layer.Tolerated = &t.certified
	}
	if t.violated <= t.sites {
		layer.Broken = &t.violated
	}
}
