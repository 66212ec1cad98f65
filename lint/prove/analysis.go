package prove

import (
	"slices"

	"ftnet/lint/prove/internal/core"
	"ftnet/models/fault"
)

// analysis is the tasks of [Analyse].
type analysis struct {
	*prover
	shares      []*share
	requirement *query
	oneFault    []*errorSearch
	tolerances  []*toleranceSearch
	// mostFaultsSearch is for the property alone, and the faults of all layers.
	mostFaultsSearch *toleranceSearch
	curve            []*query
	critical         *criticalSearch
	// These leave out the probes of tolerated counts, which come and go.
	plannedErrors  []*errorSearch
	plannedClasses []*classSearch
	dividingWork   int64 // the work that a shard's limits stand for
	resumedAt      []int64
}

func newAnalysis(q Question, extras Extras) *analysis {
	s := &analysis{prover: newProver(q)}
	s.plan(extras)
	s.plannedErrors, s.plannedClasses = s.errorSearches, s.classSearches
	return s
}

func (s *analysis) plan(extras Extras) {
	q, layers := s.question, s.net.Counted
	for l := 1; l <= layers; l++ {
		s.oneFault = append(s.oneFault, s.newErrorSearch(fault.InLayer(layers, l, 1), s.largest))
	}
	if q.Count != nil {
		s.requirement = s.queriesByLayer(q.Count)
		s.shares = s.requirement.shares()
		s.planOutputs()
	}
	for _, one := range s.oneFault {
		s.shares = append(s.shares, &share{task: one, weight: func() float64 { return s.urgency(one) }})
	}
	for l := 1; l <= layers && (q.Budget != nil || q.MinAccuracy != nil || q.Property != nil); l++ {
		s.tolerances = append(s.tolerances, s.newToleranceSearch(l))
		s.shares = append(s.shares, &share{task: s.tolerances[l-1], weight: s.tolerances[l-1].weight})
	}
	if q.Property != nil {
		s.mostFaultsSearch = s.newMostFaultsSearch()
		s.shares = append(s.shares, weighted(s.mostFaultsSearch, weightDeciding))
	}
	s.critical = s.newCriticalSearch()
	s.shares = append(s.shares, weighted(s.critical, 0.5))
	if extras.Curve && q.Model != fault.WeightDrift {
		s.planCurve()
	}
	if in := s.requirement; in != nil && in.safety != nil {
		in.putPropertyFirst(s.shares)
	} else if in != nil && !q.AboutError() && s.net.Integer() {
		costly := s.integerSweepCost() > roundWork
		for _, informs := range s.shares[1:] { // one round of theirs could take all the time
			informs.waits = func() bool { return !in.rowsBegun() || costly && !in.classes.done() }
		}
	} else if in != nil && !q.AboutError() && q.Model == fault.WeightDrift {
		for _, informs := range s.shares[2:] {
			informs.waits = func() bool { return !in.begun() }
		}
	}
}

// settled reports whether more work can only tighten the table.
func (s *analysis) settled() bool {
	in := s.requirement
	if in == nil {
		return false
	}
	if s.question.Model == fault.WeightDrift && !in.begun() { // its bound on the error serves every layer
		return false
	}
	gaining := in.classes != nil && in.classes.productive() // the certified accuracy is wanted, whatever the verdict
	return in.decided() && in.rowsBegun() && !gaining || s.handPlayed() || !s.question.Model.Paper() && !s.question.AboutError() && in.classes.done() && in.open() == nil
}

// planOutputs adds the requirement's searches that only inform.
func (s *analysis) planOutputs() {
	in := s.requirement
	if in.largest != in.errors {
		s.shares = append(s.shares, weighted(in.largest, weightOutputs))
	}
	weight := func() float64 {
		// While the largest change is far from known, one output's search would only repeat the work on it.
		if s.question.Budget == nil && in.largest.proved() > 4*in.largest.witnessed() && !in.largest.done() {
			return weightOutputs / 50 / float64(len(s.eachOutput))
		}
		return weightOutputs / float64(len(s.eachOutput))
	}
	for _, goal := range s.eachOutput {
		e := s.newErrorSearch(in.count, goal)
		in.outputs, s.shares = append(in.outputs, e), append(s.shares, &share{task: e, weight: weight})
	}
}

// urgency favours the layers whose bounds are largest, as those set the network's.
func (s *analysis) urgency(layer *errorSearch) float64 {
	loosest := 0.0
	for _, one := range s.oneFault {
		if !one.done() {
			loosest = max(loosest, one.proved())
		}
	}
	if ratio := layer.proved() / loosest; ratio < 1 && layer.nextRow == s.question.Rows.Rows {
		return max(2*ratio, 0.6)
	}
	return 2
}

const curvePoints = 8

// planCurve spreads counts up to twice the requirement's, which is among them.
func (s *analysis) planCurve() {
	required, sites := s.question.Count.Total(), s.singles.Groups[0].Size()
	top := min(max(2*required, curvePoints), sites)
	counts := []int{1, min(max(required, 1), top)}
	for i := 1; i <= curvePoints; i++ {
		counts = append(counts, max(i*top/curvePoints, 1))
	}
	slices.Sort(counts)
	for _, n := range slices.Compact(counts) {
		if s.requirement != nil && slices.Equal(s.requirement.count, fault.Count{n}) {
			s.curve = append(s.curve, s.requirement)
			continue
		}
		in := s.queriesByLayer(fault.Count{n})
		s.curve, s.shares = append(s.curve, in), append(s.shares, weighted(in.largest, weightCurve))
		if in.classes != nil {
			s.shares = append(s.shares, weighted(in.classes, 4*weightCurve))
		}
		if in.safety != nil {
			s.shares = append(s.shares, weighted(in.safety, weightCurve))
		}
	}
}

func (s *analysis) findings(effort Effort) *Findings {
	f := &Findings{Effort: effort, Shape: s.problem.Shape, Critical: s.critical.findings()}
	s.shareBounds()
	s.shareRows()
	if s.requirement != nil {
		answer := s.requirement.answer()
		f.Requirement = &answer
	}
	for _, e := range s.oneFault {
		f.Layers = append(f.Layers, Layer{OneFault: e.bracket()})
	}
	for l, t := range s.tolerances {
		for _, in := range s.queries() {
			t.learn(in)
		}
		t.learnFromProperty()
		if s.question.MinAccuracy == nil && s.question.Property == nil {
			t.learn(&query{count: s.oneFault[l].count, errors: s.oneFault[l]})
		}
		t.fill(&f.Layers[l])
	}
	if s.question.Model != fault.WeightDrift { // which has no count
		f.Tolerated, f.Broken = s.mostFaults()
	}
	for _, in := range s.curve {
		f.Curve = append(f.Curve, CurvePoint{Faults: in.count.Total(), Answer: in.answer()})
	}
	return f
}

// shareBounds lets a bound for more faults serve for fewer.
func (s *analysis) shareBounds() {
	for _, e := range s.errorSearches {
		for _, wider := range s.errorSearches {
			e.cover.Inherit(wider.cover)
		}
	}
}

// shareRows lets a row that fewer faults break stay broken by more, and the reverse for proofs.
func (s *analysis) shareRows() {
	var searches []*classSearch
	for _, in := range s.queries() {
		if in.classes != nil {
			searches = append(searches, in.classes)
		}
	}
	for _, c := range searches {
		for _, other := range searches {
			c.adopt(other)
		}
	}
}

func (s *analysis) queries() []*query {
	if s.requirement == nil {
		return s.curve
	}
	return append(slices.Clip(s.curve), s.requirement)
}

// queriesByLayer is newQuery, but a count of one leaves its work to the layers' own searches.
func (s *analysis) queriesByLayer(count fault.Count) *query {
	in := s.newQuery(count, true)
	var covers []*core.Cover
	var parts []*errorSearch
	for l, one := range s.oneFault {
		covers = append(covers, one.cover)
		if count.In(l+1) > 0 {
			parts = append(parts, one)
		}
	}
	if in.largest.cover.Unite(covers) {
		in.largest.parts = parts
	}
	return in
}
