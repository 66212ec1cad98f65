package prove

import (
	"fmt"
	"sort"

	"ftnet/models/fault"
)

// toleranceSearch finds how many faults one layer takes: it doubles the count, then bisects.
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
}

const firstPatience = 100 * workUnit

func (s *prover) newToleranceSearch(layer int) *toleranceSearch {
	sites := s.sites()
	t := &toleranceSearch{prover: s, layer: layer, layers: len(sites), sites: sites[layer-1], certified: -1, patience: firstPatience}
	t.violated, t.ceiling = t.sites+1, t.sites+1
	if q := s.question; q.MinAccuracy == nil {
		t.certified = sort.Search(t.sites+1, func(n int) bool {
			return !(s.problem.Theorem(s.budgeted, fault.InLayer(t.layers, layer, n)) <= s.threshold)
		}) - 1
	}
	return t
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
	return fmt.Sprintf("layer %d tolerates at least %d faults", t.layer, max(t.certified, 0))
}

func (t *toleranceSearch) advance() {
	if t.probe == nil {
		n := min(max(2*t.certified, 1), (t.certified+t.ceiling)/2)
		t.probe, t.spent = t.newQuery(fault.InLayer(t.layers, t.layer, max(n, t.certified+1)), false), 0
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
		t.certified = max(t.certified, n)
	}
	alone := in.count.Total() == in.count.In(t.layer) && (!in.count.IsTotal() || t.layers == 1)
	if in.verdict() == Violated && alone {
		t.violated = min(t.violated, n)
	}
	if t.ceiling = min(t.ceiling, t.violated); t.ceiling <= t.certified {
		t.ceiling = t.violated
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
