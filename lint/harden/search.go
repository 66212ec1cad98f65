package harden

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/batch"
	"ftnet/lint/prove"
	"ftnet/models"
)

// search finds an order in which to add copies, and how many of them are needed.
type search struct {
	Request        // removeConstants changes its Network
	start   copies // 0 for a constant neuron, else 1
	places  int    // the most copies to add

	probes, expected models.Matrix // inputs, and the given network's outputs for them
	right            []int         // the rows of a classifier that are right with no fault
	rng              *rand.Rand
	chosenOn         models.Matrix
	labels           []int // of chosenOn, while the classes are the goal
	heldOut          []int

	planner    *planner
	order      []Neuron
	slowProofs bool
	shortfall  string
}

const (
	defaultPlacesPerNeuron     = 20
	defaultPlacesForAnyNetwork = 2000
	mostRoundsWithoutProgress  = 4
)

func newSearch(r Request) *search {
	s := &search{Request: r, probes: r.Rows, rng: rand.New(rand.NewPCG(1, 1))}
	if r.Rows.Rows == 0 {
		s.probes = pointsOf(s.rng, r.Box)
	}
	s.expected = batch.Outputs(r.Network, s.probes, nil)
	s.right = models.RightRows(s.expected, r.Labels)
	return s
}

// removeConstants folds them away, and works out the places, theirs included.
func (s *search) removeConstants() {
	s.Network, s.start = foldConstants(s.Network, s.ConstantOver)
	if s.ExtraNeurons == nil {
		s.places = max(defaultPlacesPerNeuron*s.Network.Neurons(), defaultPlacesForAnyNetwork)
		return
	}
	s.places = *s.ExtraNeurons
	for _, count := range slices.Concat(s.start...) {
		s.places += 1 - count
	}
}

func (s *search) copiesAfter(added int) copies {
	c := make(copies, len(s.start))
	for l := range c {
		c[l] = slices.Clone(s.start[l])
	}
	for _, n := range s.order[:added] {
		*c.of(n)++
	}
	return c
}

// replan measures the sample afresh, with the copies so far.
func (s *search) replan() {
	s.planner = newPlanner(newSample(&s.Question, s.chosenOn, s.labels), s.copiesAfter(len(s.order)))
}

// grow adds copies for as long as more says so, there are places, and any copy helps.
func (s *search) grow(ctx context.Context, more func() bool) {
	for len(s.order) < s.places && ctx.Err() == nil && more() {
		n, helps := s.planner.next()
		if !helps {
			return
		}
		s.order = append(s.order, n)
	}
}

// run returns how many copies of the order to use.
func (s *search) run(ctx context.Context) (added int, err error) {
	if s.hasThreshold() {
		added, err = s.fewestThatCertify(ctx)
	} else if s.chosenOn.Rows > 0 {
		s.replan()
		s.grow(ctx, func() bool { return true })
		added = len(s.order)
	}
	if ctx.Err() != nil {
		return 0, errors.New("interrupted, so nothing was written")
	}
	return added, err
}

// try proves the network with so many copies. Its budget allows for the rounding of the weights,
// which also moves a measured ε′.
func (s *search) try(ctx context.Context, added int) (prove.Answer, error) {
	q, limits := s.Question, s.Limits
	var change float64
	if q.Network, change = s.build(s.copiesAfter(added)); q.Budget != nil {
		q.Budget = slices.Clone(q.Budget)
		floats.AddConst(-2*change, q.Budget)
	}
	if show := s.Limits.Progress; show != nil {
		limits.Progress = func(p prove.Progress) {
			p.Status = fmt.Sprintf("with %d copies, %s", added, p.Status)
			show(p)
		}
	}
	answer, effort, err := prove.Decide(ctx, q, limits)
	s.slowProofs = s.slowProofs || effort.Work > slowProof
	return answer, err
}

// fewestThatCertify grows the order until it certifies, then bisects it.
func (s *search) fewestThatCertify(ctx context.Context) (int, error) {
	failing, stalled, best := -1, 0, math.Inf(1)
	for ctx.Err() == nil {
		added := len(s.order)
		answer, err := s.try(ctx, added)
		if err != nil {
			return 0, err
		}
		if answer.Verdict == prove.Certified {
			return s.bisect(ctx, failing, added)
		}
		if distance := s.distance(answer); distance < 0.98*best || answer.Verdict == prove.Violated {
			best, stalled = min(best, distance), 0
		} else {
			stalled++
		}
		if failing = added; stalled < mostRoundsWithoutProgress {
			s.respond(ctx, answer)
		}
		if len(s.order) == added {
			s.shortfall = s.explain(answer)
			return added, nil
		}
	}
	return 0, nil
}

// distance says how far the proof is from the threshold.
func (s *search) distance(a prove.Answer) float64 {
	if s.labels != nil {
		return *s.MinAccuracy - float64(a.Rows.Certified)/float64(s.Rows.Rows)
	}
	return a.Proved
}

// respond adds copies after a failed proof.
func (s *search) respond(ctx context.Context, a prove.Answer) {
	before := len(s.order)
	if s.labels != nil && s.distance(a) <= 0 {
		s.labels, s.planner = nil, nil // the classes hold, and only the error is left
	}
	if s.labels != nil {
		if s.planner == nil {
			s.replan()
		}
		s.grow(ctx, func() bool { return len(s.order) < before+max(before/2, 8) })
		return
	}
	if a.Witness != nil {
		s.chosenOn = models.Matrix{Rows: s.chosenOn.Rows + 1, Cols: s.chosenOn.Cols, Values: slices.Concat(s.chosenOn.Values, a.Witness.Input)}
	}
	s.replan()
	// The sample misses what faults do together, and what the proof cannot rule out. Scaling the
	// budget by how far it fell short this time makes up for both.
	stress, _ := s.planner.worstCase()
	actual := min(a.Proved, 2*s.Budget[0])
	if a.Verdict == prove.Violated {
		actual = a.Witness.Error
	}
	target := stress * s.Budget[0] / actual
	s.grow(ctx, func() bool {
		stress, _ := s.planner.worstCase()
		return stress > target || len(s.order) <= before+before/50
	})
}

// Proofs get slower as the bound nears the budget. Once one takes about half a second, the last
// few in a hundred copies are not worth saving.
const (
	slowProof     = 10_000
	closeEnoughIn = 25
)

func (s *search) settled(failing, certified int) bool {
	return certified-failing <= 1 || s.slowProofs && closeEnoughIn*(certified-failing) <= certified
}

func (s *search) bisect(ctx context.Context, failing, certified int) (int, error) {
	// The sample usually stops at the right count, so one less is tried first.
	for added := certified - 1; !s.settled(failing, certified) && ctx.Err() == nil; added = (failing + certified) / 2 {
		answer, err := s.try(ctx, added)
		if err != nil {
			return 0, err
		}
		if answer.Verdict == prove.Certified {
			certified = added
		} else {
			failing = added
		}
	}
	return certified, nil
}

func (s *search) explain(a prove.Answer) string {
	switch {
	case len(s.order) == s.places && s.ExtraNeurons != nil && s.places < mostPlaces(s.Network):
		return "The extra neurons ran out: raise --extra-neurons, or leave it out."
	case len(s.order) == s.places:
		return fmt.Sprintf("%d copies were not enough: ask for less, or retrain.", s.places)
	case a.Verdict == prove.Unknown:
		return "No fault set was found that breaks the requirement, but more copies no longer tighten the proof: raise --time-limit, or narrow the input range."
	default:
		return "More copies do not soften the faults that break the requirement: ask for less, or retrain."
	}
}
