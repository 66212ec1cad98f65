package harden

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
	"ftnet/models/fold"
	"ftnet/models/property"
)

// search finds an order in which to add copies, and how many of them are needed.
type search struct {
	Request   // its Network is as asked about and folded, and removeConstants changes it
	given     *models.Network
	layers    []layer     // of given
	start     copies      // of given's neurons: 0 for a constant one, else 1
	constants [][]float64 // as findConstants gives them
	places    int         // the most neurons to add
	clipping  *Clipping   // what made given, if anything did

	probes, expected models.Matrix // inputs, and the given network's logits for them
	right            []int         // the rows of a classifier that are right with no fault
	rng              *rand.Rand
	chosenOn         models.Matrix
	labels           []int              // of chosenOn, while the classes are the goal
	unsafe           []*property.Unsafe // of chosenOn, with a property
	heldOut          []int

	planner    *planner
	order      []Neuron // numbered without the constant ones
	slowProofs bool
	cutShort   bool // the last proof ran out of time
	unfinished bool // it ran out of time or of work
	swamped    bool // the rounding of the last candidate's weights left no budget
	shortfall  string
}

const (
	defaultPlacesPerNeuron     = 20
	defaultPlacesForAnyNetwork = 2000
	mostRoundsWithoutProgress  = 4
)

func newSearch(r Request) *search {
	s := &search{Request: r, given: r.Network, layers: layersUnder(r.Network, r.Model), probes: r.Rows, rng: rand.New(rand.NewPCG(1, 1))}
	s.Network = s.planned(r.Network)
	if r.Rows.Rows == 0 {
		s.probes = pointsOf(s.rng, r.Box)
	}
	s.expected = batch.Outputs(r.Network, s.probes, nil)
	s.right = r.RightRows(s.expected)
	return s
}

// asked is the part of a network that the question is about.
func (s *search) asked(net *models.Network) *models.Network {
	if s.BeforeHead {
		return net.Headless()
	}
	return net
}

// planned is the network that copies are planned on. It has the same layers, and fewer nodes to run.
func (s *search) planned(net *models.Network) *models.Network {
	return fold.Network(s.asked(net), s.Model.Target() != fault.OnNeuron)
}

// removeConstants takes them out, and works out the places, theirs included.
func (s *search) removeConstants() {
	s.start, s.constants = findConstants(s.given, s.layers, s.ConstantOver)
	s.Network = s.planned(rewrite(s.given, s.start, s.constants))
	if s.ExtraNeurons == nil {
		s.places = max(defaultPlacesPerNeuron*s.given.Neurons(), defaultPlacesForAnyNetwork)
		return
	}
	s.places = min(*s.ExtraNeurons, math.MaxInt32) + s.given.Neurons() - s.Network.Neurons()
}

// room counts the places that the order leaves.
func (s *search) room() int {
	room := s.places
	for _, n := range s.order {
		room -= s.layers[n.Layer-1].plane
	}
	return room
}

// plannedAfter gives the copies of the neurons that are not constant, after a part of the order.
func (s *search) plannedAfter(added int) (c copies) {
	for _, counts := range s.start {
		c = append(c, slices.Repeat([]int{1}, len(layoutOf(counts))))
	}
	for _, n := range s.order[:added] {
		*c.of(n)++
	}
	return c
}

// copiesAfter is plannedAfter for all neurons of the given network.
func (s *search) copiesAfter(added int) copies {
	c := s.plannedAfter(added)
	for l, planned := range c {
		c[l] = make([]int, len(s.start[l]))
		for i, kept := range layoutOf(s.start[l]) {
			c[l][kept] = planned[i]
		}
	}
	return c
}

// replan measures the sample afresh, with the copies so far.
func (s *search) replan(ctx context.Context) {
	sample := newSample(&s.Question, s.chosenOn, s.labels)
	sample.unsafe = s.unsafe
	s.planner = newPlanner(ctx, sample, s.plannedAfter(len(s.order)))
	s.planner.room = s.room()
}

// grow adds copies for as long as more says so, there are places, and any copy helps.
func (s *search) grow(ctx context.Context, more func() bool) {
	for len(s.order) < mostCopies(s.layers, s.given) && s.planner.room > 0 && ctx.Err() == nil && more() {
		n, helps := s.planner.next()
		if !helps {
			return
		}
		s.order = append(s.order, n)
		s.planner.room -= s.layers[n.Layer-1].plane
	}
}

// run returns how many copies of the order to use. It is cut short when the context ends.
func (s *search) run(ctx context.Context) (added int, err error) {
	if s.hasThreshold() {
		return s.fewestThatCertify(ctx)
	}
	if s.chosenOn.Rows > 0 {
		s.replan(ctx)
		s.grow(ctx, func() bool { return true })
	}
	if ctx.Err() != nil && s.room() > 0 {
		s.shortfall = outOfTime
	}
	return len(s.order), nil
}

const outOfTime = "The time ran out before enough copies were chosen: raise --time-limit."

// try proves the network with so many copies. Its budget allows for the rounding of the weights,
// which also moves a measured ε′.
func (s *search) try(ctx context.Context, added int) (prove.Answer, error) {
	_, stored, err := s.store(s.copiesAfter(added))
	if err != nil {
		return prove.Answer{}, err
	}
	q, limits := s.Question, s.Limits
	q.Network = s.asked(stored)
	if q.Budget != nil {
		q.Budget = s.changes(q.Network)
		for k, change := range q.Budget {
			q.Budget[k] = s.Budget.Of(k) - 2*change
		}
		if len(s.Budget) == 1 { // the prover is quicker with one budget for all
			q.Budget = models.PerOutput{slices.Min(q.Budget)}
		}
		s.swamped = slices.Min(q.Budget) <= 0
	}
	if show := s.Limits.Progress; show != nil {
		limits.Progress = func(p prove.Progress) {
			p.Status = fmt.Sprintf("with %d copies, %s", added, p.Status)
			show(p)
		}
	}
	if s.screens() && limits.Time > 0 {
		limits.Time *= screenedProofs
	}
	answer, effort, err := prove.Decide(ctx, q, limits)
	s.cutShort, s.unfinished = effort.Stopped == prove.OutOfTime, effort.Stopped != prove.Finished
	s.slowProofs = s.slowProofs || effort.Work > slowProof
	return answer, err
}

// fewestThatCertify grows the order until it certifies, then bisects it.
func (s *search) fewestThatCertify(ctx context.Context) (int, error) {
	if s.screens() {
		s.growPastSingleFaults(ctx)
	}
	failing, stalled, best := len(s.order)-1, 0, math.Inf(1)
	closest := candidate{distance: math.Inf(1)}
	for ctx.Err() == nil {
		added := len(s.order)
		answer, err := s.try(ctx, added)
		if err != nil {
			return 0, err
		}
		if answer.Verdict == prove.Certified {
			return s.bisect(ctx, failing, added)
		}
		if s.screens() && s.cutShort && answer.Verdict == prove.Unknown {
			s.shortfall = "The proof was cut short, and more copies would only slow it: raise --time-limit."
			return added, nil
		}
		if s.outgrowsProof(answer, added, &closest) {
			s.shortfall = "No fault was seen to break the requirement, but the proof ran out of its limit, and more copies only slowed it: " + s.tighterProof()
			return closest.added, nil
		}
		if distance := s.distance(answer); distance < 0.98*best || answer.Verdict == prove.Violated {
			best, stalled = min(best, distance), 0
		} else {
			stalled++
		}
		failing = added
		switch {
		case stalled >= mostRoundsWithoutProgress || s.swamped:
		case s.Property != nil && answer.Safety.Verdict != prove.Certified && (s.Budget == nil || answer.Safety.Verdict == answer.Verdict):
			if err := s.respondToBreach(ctx, answer.Safety); err != nil {
				return 0, err
			}
		default:
			s.respond(ctx, answer)
		}
		if len(s.order) == added && ctx.Err() == nil {
			s.shortfall = s.explain(answer)
			return added, nil
		}
	}
	s.shortfall = outOfTime
	return len(s.order), nil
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
	full, limited := s.room() < largestPlane(s.layers), len(s.order) == mostCopies(s.layers, s.given)
	switch {
	case s.swamped:
		return fmt.Sprintf("Rounding the copies' weights to %s uses up the budget: raise --epsilon, or export the model in a finer precision.", s.given.Precision())
	case full && !limited && s.ExtraNeurons != nil:
		return "The extra neurons ran out: raise --extra-neurons, or leave it out."
	case full || limited:
		return fmt.Sprintf("%d copies were not enough: ask for less, or retrain.", len(s.order))
	case a.Verdict == prove.Violated && s.unsplit() != nil:
		return "More copies in the layers that can be split do not meet the requirement: ask for less, or retrain."
	case a.Verdict == prove.Unknown:
		return "No fault set was found that breaks the requirement, but more copies no longer tighten the proof: " + s.tighterProof()
	case a.Verdict == prove.Violated && s.outputsFail():
		return "More copies do not soften the faults in the output layer, which cannot be split: add --protect output-layer, ask for less, or retrain."
	default:
		return "More copies do not soften the faults that break the requirement: ask for less, or retrain."
	}
}
