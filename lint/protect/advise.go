package protect

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
)

// Advice is a little memory to protect, and what is then proved.
type Advice struct {
	// What has the items to add to --protect. Protection and Share include what was protected before.
	What       []string          `json:"what"`
	Protection *fault.Protection `json:"-"`
	Share
	// ChosenOn counts the rows, or points of the box, on which flips were measured to choose it. At 0 it is the usual choice for the formats.
	ChosenOn int `json:"chosen_on"`
	// Proof is nil if no bit is left to flip, or no time was left.
	Proof *Proof `json:"proof"`
}

// Proof is what the prover found under some protection.
type Proof struct {
	Rows int `json:"rows"` // none of which was measured; 0 for the box
	// Rejected counts the smaller choices that failed on these rows before. At 0 they had no part in the choice.
	Rejected int           `json:"rejected"`
	Verdict  prove.Verdict `json:"verdict"` // on those rows alone
	// With a required accuracy: the rows that are right with no fault, those that are proved to stay so,
	// and those that no witness broke.
	Right     *int `json:"right_rows"`
	Certified *int `json:"certified_rows"`
	Unbroken  *int `json:"unbroken_rows"`
	// Bound is on the change of any output. It is nil without a budget, or if it is not finite.
	Bound   *float64   `json:"proved_bound"`
	Stopped prove.Stop `json:"stopped"`

	witnesses []fault.Set
}

// adviser holds one call of [Advise].
type adviser struct {
	prove.Question
	memory
	left int64 // work

	survey   *survey // nil where there was too little work for one
	spare    int     // the surveyed rows that may be lost
	caution  float64
	chosen   masks
	chosenOn int
}

// workPerSecond is about what one core does.
const workPerSecond = 10_000

// Advise looks for the least memory whose protection meets a question's threshold under flips of stored
// values. It chooses on half of the rows, and proves on the others. More work measures more flips and
// rows. The result is nil where protection cannot help, and with a limit on work alone it is the same everywhere.
func Advise(ctx context.Context, q prove.Question, limits prove.Limits) (*Advice, error) {
	if q.Model != fault.WeightBitFlip || q.Count.Total() == 0 || q.Budget == nil && q.MinAccuracy == nil || q.Budget != nil && slices.Min(q.Budget) <= 0 {
		return nil, nil
	}
	a := &adviser{Question: q, memory: memoryOf(q.Network), left: math.MaxInt32}
	if limits.Work > 0 {
		a.left = limits.Work
	}
	if limits.Time != prove.NoTimeLimit {
		a.left = min(a.left, int64(limits.Time.Seconds()*workPerSecond))
	}
	if q.MinAccuracy == nil {
		a.Labels = nil
	}
	ctx, cancel := within(ctx, limits)
	defer cancel()
	choosing, others := a.halves()
	if err := a.choose(ctx, choosing); err != nil {
		return nil, err
	}
	if a.survey == nil {
		a.chosen, others = a.structural(q.Behaviour), slices.Concat(others, choosing)
	}
	if len(a.chosen) == 0 {
		return nil, nil
	}
	work := a.left
	if a.survey != nil && !a.exact() {
		work /= 2 // to be able to ask again
	}
	affordable, err := a.affordable(ctx, others, work)
	if err != nil {
		return nil, err
	}
	proof, err := a.prove(ctx, others[:affordable], others[affordable:], a.left, len(others) == 0)
	advice := &Advice{What: a.spell(a.chosen), Protection: a.chosen.onTopOf(q.Protection), ChosenOn: a.chosenOn, Proof: proof}
	advice.Share = a.share(advice.Protection)
	return advice, err
}

// halves deals the rows at random, since files are often sorted.
func (a *adviser) halves() (choosing, others []int) {
	order := rand.New(rand.NewPCG(1, 1)).Perm(a.Rows.Rows)
	return order[:len(order)/2], order[len(order)/2:]
}

// choose surveys some rows, or points of the box. Unless the survey says all, the prover then has a say on them.
func (a *adviser) choose(ctx context.Context, rows []int) error {
	const boxPoints, leastEvaluations, surveyShare, confirmShare = 256, 200, 0.4, 0.4
	q := Question{Network: a.Network, Behaviour: a.Behaviour, Classifier: a.Labels != nil, Budget: a.Budget}
	spare := 0.0
	switch {
	case a.left*workUnit < leastEvaluations*int64(a.Network.MultiplyAdds()):
	case a.Rows.Rows == 0 && a.Box != nil && a.Box.Bounded():
		q.Rows = models.NewMatrix(boxPoints, a.Network.Inputs())
		rng := rand.New(rand.NewPCG(1, 1))
		for row := range boxPoints {
			copy(q.Rows.Row(row), a.Box.Sample(rng))
		}
	case a.Labels != nil && len(rows) > 0:
		part := a.on(rows[:min(len(rows), max(int(a.left*workUnit/16)/max(a.Network.MultiplyAdds(), 1), 1))])
		right := part.RightRows(batch.Outputs(a.Network, part.Rows, nil))
		q.Rows, spare = part.Rows.Pick(right), 1-*a.MinAccuracy*float64(part.Rows.Rows)/float64(len(right))
	default:
		q.Rows = a.Rows.Pick(rows)
	}
	if q.Rows.Rows == 0 {
		return nil
	}
	s, err := newSearch(q)
	if err != nil {
		return nil //nolint:nilerr // a network that is too large to measure still gets the usual choice
	}
	a.survey = newSurvey(ctx, s, int64(surveyShare*float64(a.left)))
	a.left -= s.work()
	if a.survey == nil {
		return nil
	}
	// Other rows will differ. So lose fewer than may be lost and, where none may be, leave a bit's headroom.
	mayLose := max(spare, 0) * float64(a.survey.rows)
	a.spare, a.caution = int(max(mayLose-math.Sqrt(mayLose*(1-spare)), 0)), float64(a.Count.Total())
	if mayLose < 1 || a.Budget != nil {
		a.caution *= 1.5
	}
	a.chosen, a.chosenOn = a.survey.choose(a.caution, a.spare), a.survey.rows
	if len(a.chosen) == 0 {
		a.raise()
	}
	if a.Rows.Rows == 0 || a.exact() {
		return nil
	}
	work := int64(confirmShare * float64(a.left))
	end := a.left - work
	affordable, err := a.affordable(ctx, rows, work/2) // to be able to ask again
	if affordable > pilotRows || affordable == len(rows) {
		_, err = a.prove(ctx, rows[:affordable], nil, a.left-end, true)
		a.chosenOn = max(a.chosenOn, affordable)
	}
	return err
}

// exact reports whether the survey tried every fault set on its rows.
func (a *adviser) exact() bool { return a.survey.complete && a.Count.Total() == 1 }

// raise takes the next more cautious choice, and reports whether there is one.
func (a *adviser) raise() bool {
	const step, mostCaution = 1.5, 1 << 24
	for a.survey != nil && a.caution < mostCaution {
		a.caution *= step
		next := masks(a.survey.choose(a.caution, a.spare).onTopOf(&fault.Protection{Tensors: a.chosen}).Tensors)
		if !maps.Equal(next, a.chosen) {
			a.chosen = next
			return true
		}
	}
	return false
}

// blame protects the bit positions that the witnesses flip most often, and reports whether there are any.
func (a *adviser) blame(witnesses []fault.Set) bool {
	type position struct {
		fault.TensorID
		mask uint32
	}
	counts, most := map[position]int{}, 0
	for _, f := range slices.Concat(witnesses...) {
		for rest := f.Flips; rest != 0; rest &= rest - 1 {
			at := position{f.TensorID(), rest & -rest}
			counts[at]++
			most = max(most, counts[at])
		}
	}
	for at, count := range counts {
		if 2*count > most {
			a.chosen[at.TensorID] |= at.mask
		}
	}
	return most > 0
}

// on is the question for some of the rows, under the present choice.
func (a *adviser) on(rows []int) *prove.Question {
	q := a.Question
	q.Protection, q.Labels = a.chosen.onTopOf(a.Protection), nil
	if len(rows) > 0 {
		q.Rows = a.Rows.Pick(rows)
	}
	for i := 0; i < len(rows) && a.Labels != nil; i++ {
		q.Labels = append(q.Labels, a.Labels[rows[i]])
	}
	return &q
}
