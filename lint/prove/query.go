package prove

import (
	"math"
	"slices"

	"ftnet/lint/prove/internal/core"
	"ftnet/models/fault"
)

// query is the searches that answer the question for one count. Any may be nil.
type query struct {
	count   fault.Count
	errors  *errorSearch // for the budget
	classes *classSearch
	safety  *propertySearch
	// These only inform: the largest change, which is errors unless the outputs' budgets differ,
	// and each output's own.
	largest *errorSearch
	outputs []*errorSearch
}

// newQuery makes the searches that the threshold needs and, if full, those that only inform.
func (s *prover) newQuery(count fault.Count, full bool) *query {
	q, in := &s.question, &query{count: count}
	if full || q.Budget != nil {
		in.errors = s.newErrorSearch(count, s.budgeted)
	}
	in.largest = in.errors
	if full && s.budgeted != s.largest {
		in.largest = s.newErrorSearch(count, s.largest)
	}
	if q.Labels != nil && (full || q.MinAccuracy != nil) {
		in.classes = s.newClassSearch(count)
	}
	if q.Property != nil {
		in.safety = s.propertySearchFor(count)
	}
	return in
}

// judge is a search with a threshold.
type judge interface {
	task
	verdict() Verdict
}

func (in *query) judges() []judge {
	var judges []judge
	if in.safety != nil {
		judges = append(judges, in.safety)
	}
	if in.classes != nil && in.classes.question.MinAccuracy != nil {
		judges = append(judges, in.classes)
	}
	if in.errors != nil && in.errors.judged {
		judges = append(judges, in.errors)
	}
	return judges
}

// verdict is Certified only if every threshold is met, and empty if there is none.
func (in *query) verdict() Verdict {
	var verdict Verdict
	for _, j := range in.judges() {
		switch own := j.verdict(); {
		case own == Violated:
			return Violated
		case verdict != Unknown:
			verdict = own
		}
	}
	return verdict
}

func (in *query) decided() bool { return in.verdict() == Certified || in.verdict() == Violated }

// open returns a search that could still decide the query, or nil.
func (in *query) open() judge {
	for _, j := range in.judges() {
		if !in.decided() && j.verdict() == Unknown && !j.done() {
			return j
		}
	}
	return nil
}

func (in *query) answer() Answer {
	var outputs []Bracket
	searches := append([]*errorSearch{in.errors, in.largest}, in.outputs...)
	var covers []*core.Cover
	for _, e := range searches {
		covers = append(covers, e.cover)
	}
	in.errors.cover.InheritOutputs(covers)
	in.largest.cover.InheritOutputs(covers)
	for k := range in.errors.net.Outputs() {
		output := Bracket{Proved: math.Inf(1)}
		for _, e := range searches {
			output.Proved = min(output.Proved, e.cover.BoundOn(k))
			if e.witness != nil && (output.Witness == nil || e.witness.Changes[k] > output.Witness.Changes[k]) {
				output.Witness = e.witness
			}
		}
		if output.Witness != nil {
			output.Proved = max(output.Proved, output.Witness.Changes[k]) // as in bracket
		}
		outputs = append(outputs, output)
	}
	answer := Answer{Bracket: in.largest.bracket(), Outputs: outputs, Verdict: in.verdict()}
	if e := in.errors; e.judged && e.witness != nil && e.witness.Breaks(e.question.Budget) {
		answer.Witness = e.witness // it may change an output with a small budget by less than the largest change
	}
	if in.classes != nil {
		answer.Rows = &in.classes.rows
	}
	if in.safety != nil {
		answer.Safety = &Safety{Verdict: in.safety.verdict(), Closest: in.safety.closest}
	}
	return answer
}

// The weights of tasks in a run. A layer's one-fault bracket has 1.
const (
	weightDeciding = 40
	weightRows     = 40 // certified accuracy is a classifier's main figure, threshold or none
	// Rows that are still being decided get nine tenths of the work, unless another threshold is open.
	weightProductive = 400
	weightError      = 4
	weightCurve      = 0.3
	weightOutputs    = 1.0 // for all outputs' own brackets together
)

// shares gives the requirement's searches most of the work for as long as they can decide it.
func (in *query) shares() []*share {
	if in.safety == nil {
		return in.sharesOfOutputs()
	}
	return append([]*share{{task: in.safety, weight: func() float64 {
		if in.decided() {
			return weightError
		}
		return weightDeciding
	}}}, in.sharesOfOutputs()...)
}

// putPropertyFirst has what only informs wait for the verdict on a property, and then, if that takes long, get little.
func (in *query) putPropertyFirst(shares []*share) []*share {
	const headStart, discount = 10_000 * workUnit, 16
	for _, informs := range shares {
		if in.safety == nil || slices.ContainsFunc(in.judges(), func(j judge) bool { return task(j) == informs.task }) {
			continue
		}
		pending := func() bool { return !in.decided() && !in.safety.done() }
		waits, weight := informs.waits, informs.weight
		informs.waits = func() bool { return pending() && in.safety.spent < headStart || waits != nil && waits() }
		informs.weight = func() float64 {
			if pending() {
				return weight() / discount
			}
			return weight()
		}
	}
	return shares
}

func (in *query) sharesOfOutputs() []*share {
	errors := &share{task: in.errors, weight: func() float64 {
		switch {
		case in.errors.judged && !in.decided() && in.errors.verdict() == Unknown:
			return weightDeciding
		case in.classes != nil:
			return 1
		case in.errors.parts != nil: // they have shares of their own, which favour the loosest
			return 0.25
		default:
			return weightError
		}
	}}
	if in.classes == nil {
		return []*share{errors}
	}
	return []*share{{task: in.classes, weight: func() float64 {
		switch {
		case in.classes.productive() && (in.open() == nil || len(in.judges()) == 1 && in.open() == judge(in.classes)):
			return weightProductive
		case in.decided() && in.classes.begunAll():
			return weightError
		default:
			return weightRows
		}
	}}, errors}
}

func weighted(t task, weight float64) *share {
	return &share{task: t, weight: func() float64 { return weight }}
}

func (in *query) rowsBegun() bool { return in.classes == nil || in.classes.begunAll() }

// begun reports whether every row has had its first step.
func (in *query) begun() bool {
	return in.rowsBegun() && (in.errors == nil || in.errors.nextRow == in.errors.question.Rows.Rows)
}

// retire frees a query's cases. Its bound and witness go on informing other counts.
func (in *query) retire() {
	if e := in.errors; e != nil {
		e.cover.Retire()
		e.frontier = newFrontier()
	}
}
