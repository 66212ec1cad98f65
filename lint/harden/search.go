package harden

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/internal/batch"
	"ftnet/lint/prove"
	"ftnet/models"
)

// search finds an order in which to add copies, and how many of them are needed.
type search struct {
	Request        // its Network has the constants folded away
	start   copies // 0 for a constant neuron, else 1
	places  int    // the most copies to add

	probes, expected models.Matrix // inputs, and the given network's outputs for them
	chosenOn         models.Matrix
	labels           []int // of chosenOn, while the classes are the goal
	heldOut          []int

	planner    *planner
	order      []Neuron
	slowProofs bool
	shortfall  string
}

const (
	boxPoints     = 2000
	heldOutShare  = 5 // one row in this many
	fewestHeldOut = 10
	// The sample is cut so that measuring every neuron on it takes about this many multiply-adds.
	sampleWork                 = 6e10
	fewestSampled, mostSampled = 32, 4000
	defaultPlacesPerNeuron     = 20
	defaultPlacesForAnyNetwork = 2000
	mostRoundsWithoutProgress  = 4
)

func newSearch(r Request) *search {
	s, rng := &search{Request: r, probes: r.Rows}, rand.New(rand.NewPCG(1, 1))
	if r.Rows.Rows == 0 {
		s.probes = pointsOf(rng, r.Box)
	}
	s.expected = batch.Outputs(r.Network, s.probes, nil)
	rows := rng.Perm(s.probes.Rows)
	if r.Labels != nil && (r.MinAccuracy != nil || r.Budget == nil) {
		if held := len(rows) / heldOutShare; held >= fewestHeldOut {
			s.heldOut, rows = slices.Sorted(slices.Values(rows[:held])), rows[held:]
		}
		right := r.rightRows()
		rows = slices.DeleteFunc(rows, func(row int) bool {
			_, isRight := slices.BinarySearch(right, row)
			return !isRight
		})
		s.labels = []int{}
	}
	rows = rows[:min(len(rows), sampleSize(r.Network))]
	if s.chosenOn = s.probes.Pick(rows); s.labels != nil {
		for _, row := range rows {
			s.labels = append(s.labels, r.Labels[row])
		}
	}

	if s.labels != nil {
		s.blend(rng)
	}
	s.Network, s.start = foldConstants(r.Network, r.ConstantOver)
	s.places = max(defaultPlacesPerNeuron*r.Network.Neurons(), defaultPlacesForAnyNetwork)
	if r.ExtraNeurons != nil {
		s.places = *r.ExtraNeurons + r.Network.Neurons() - rewrite(s.Network, s.start).Neurons()
	}
	return s
}

func sampleSize(net *models.Network) int {
	perInput, after := 0, 0
	for l := net.Depth(); l >= 1; l-- {
		after += 24 * net.Layer(l+1).Out
		perInput += net.Layer(l).Out * after
		after += len(net.Layer(l + 1).Weights)
	}
	return min(max(int(sampleWork)/perInput, fewestSampled), mostSampled)
}

// pointsOf draws inputs from a box, many of them on its faces, where errors tend to peak.
func pointsOf(rng *rand.Rand, box models.Box) models.Matrix {
	points := models.NewMatrix(boxPoints, len(box))
	for i := range points.Rows {
		copy(points.Row(i), box.Sample(rng))
	}
	return points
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
		q.Budget = new(*q.Budget - 2*change)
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
	actual := min(a.Proved, 2**s.Budget)
	if a.Verdict == prove.Violated {
		actual = a.Witness.Error
	}
	target := stress * *s.Budget / actual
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

const blendedShare = 0.2

// blend fills the sample up with rows moved part of the way to other rows. They stand in for the
// unseen rows, so that the choice does not fit these few too closely.
func (s *search) blend(rng *rand.Rand) {
	given := s.chosenOn
	blends := models.NewMatrix(max(min(sampleSize(s.Network), 5*given.Rows)-given.Rows, 0), given.Cols)
	for i := range blends.Rows {
		from, to, share := given.Row(i%given.Rows), given.Row(rng.IntN(given.Rows)), blendedShare*rng.Float64()
		for j := range from {
			blends.Row(i)[j] = from[j] + share*(to[j]-from[j])
		}
	}
	outputs := batch.Outputs(s.Network, blends, nil)
	for i := range blends.Rows {
		if class := s.labels[i%given.Rows]; models.Margin(outputs.Row(i), class) > 0 {
			s.chosenOn.Values = append(s.chosenOn.Values, blends.Row(i)...)
			s.chosenOn.Rows, s.labels = s.chosenOn.Rows+1, append(s.labels, class)
		}
	}
}
