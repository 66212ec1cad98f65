package reliability

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
)

// Census sorts the bits that can flip. A bit is critical if its flip alone changes a row's class, or
// takes an output over its budget.
type Census struct {
	Bits int64 `json:"bits"`
	// CriticalBits is proved: it counts every bit that is not shown to be harmless.
	CriticalBits int64 `json:"critical_bits"`
	// WitnessedBits were seen to be critical. BrokenRows sums the rows that each may break, and is 0 on a box.
	WitnessedBits int64 `json:"witnessed_bits"`
	BrokenRows    int64 `json:"broken_rows"`
	// CertifiedFlips is the most flips at once that are proved harmless on every input.
	CertifiedFlips int `json:"certified_flips"`

	Work    int64      `json:"work"`
	Stopped prove.Stop `json:"stopped"`

	// Seen says where the witnessed bits are, and SeenOn at how many inputs they were sought. Neither is stored.
	Seen   protect.Tally `json:"-"`
	SeenOn int           `json:"-"`
}

// Supports reports whether the census shows all that another claims.
func (c Census) Supports(claimed Census, rows int) bool {
	return c.Bits == claimed.Bits && c.CriticalBits <= claimed.CriticalBits && c.WitnessedBits >= claimed.WitnessedBits &&
		c.CertifiedFlips >= claimed.CertifiedFlips && c.spoiled(rows) <= claimed.spoiled(rows)
}

// spoiled bounds the pairs of a flip and a row that it breaks. A box counts as one row.
func (c Census) spoiled(rows int) int64 {
	if rows == 0 {
		return c.CriticalBits
	}
	return c.BrokenRows + (c.CriticalBits-c.WitnessedBits)*int64(rows)
}

// Question is a lint's question. Its labels, accuracy and count play no part, but for how many flips are tried.
type Question struct {
	prove.Question
	// Classifier makes a change of a row's top class a failure, whether or not that class is right.
	Classifier bool
}

// taker takes a census in steps that do not depend on the limits, so a longer run repeats a shorter one.
type taker struct {
	Census
	question Question
	limits   prove.Limits
	deadline time.Time
	tensors  []*fault.Tensor
	// unsettled has the bits that are neither proved harmless nor seen to be critical, as those that can flip.
	unsettled fault.Behaviour
	// effort is the work that a proof gets at first.
	effort int64
}

// Take finds what single flips do. It is sound whenever it stops.
func Take(ctx context.Context, q Question, limits prove.Limits) (Census, error) {
	const leastEffort = 1000
	passes := 200.0 // over the rows
	if q.exact() {
		passes = 20 // a proof that takes more is slower than trying each flip
	}
	t := &taker{question: q, limits: limits, deadline: time.Now().Add(limits.Time), tensors: fault.NewAtlas(q.Network).Tensors()}
	t.effort = leastEffort + int64(passes*float64(q.Rows.Rows)*float64(q.Network.MultiplyAdds())/1e6)
	t.Bits, t.Stopped = int64(fault.Count(q.Sites(q.Network)).Total()), prove.Finished
	t.CriticalBits, t.unsettled, t.Seen = t.Bits, q.Behaviour, protect.Tally{}
	t.unsettled.Protection = t.copyOf(q.Protection)
	if err := q.Fits(q.Network); err != nil && t.Bits > 0 { // as where one flip would be several faults
		return t.Census, err
	}
	t.askAboutHealthyClasses()
	err := t.certifyFlips(ctx, 1)
	if err == nil && t.CertifiedFlips == 0 {
		err = t.sortBits(ctx)
	}
	for flips := 2; err == nil && t.CriticalBits == 0 && t.CertifiedFlips == flips-1 && flips <= mostFlips; flips++ {
		err = t.certifyFlips(ctx, flips)
	}
	if asked := q.Count.Total(); err == nil && t.CertifiedFlips == mostFlips && asked > mostFlips {
		err = t.certifyFlips(ctx, asked)
	}
	return t.Census, err
}

// mostFlips is how many are tried unasked. More at once hardly ever happen.
const mostFlips = 4

func (t *taker) askAboutHealthyClasses() {
	q := &t.question
	q.Labels, q.MinAccuracy = nil, nil
	if !q.Classifier {
		return
	}
	logits := batch.Outputs(q.Network, q.Rows, nil)
	for row := range logits.Rows {
		q.Labels = append(q.Labels, models.TopClass(logits.Row(row)))
	}
	q.MinAccuracy = new(1.0)
}

// left is the limits of a step that may take so much work, or any if that is 0. It is false once they are spent.
func (t *taker) left(ctx context.Context, work int64) (prove.Limits, bool) {
	limits := prove.Limits{Time: t.limits.Time, Work: work, Progress: t.limits.Progress}
	if t.limits.Time != prove.NoTimeLimit {
		limits.Time = time.Until(t.deadline)
	}
	if rest := t.limits.Work - t.Work; t.limits.Work > 0 {
		limits.Work = min(cmp.Or(work, rest), rest)
	}
	t.noteLimits(ctx)
	return limits, t.Stopped == prove.Finished
}

// noteLimits stops the census if a limit has been reached.
func (t *taker) noteLimits(ctx context.Context) {
	switch {
	case ctx.Err() != nil:
		t.Stopped = prove.Interrupted
	case t.limits.Time != prove.NoTimeLimit && !time.Now().Before(t.deadline):
		t.Stopped = prove.OutOfTime
	case t.limits.Work > 0 && t.Work >= t.limits.Work:
		t.Stopped = prove.OutOfWork
	}
}

// harmless asks whether so many flips outside a protection are. more says that more work might decide it.
func (t *taker) harmless(ctx context.Context, flips int, safe *fault.Protection, work int64) (proved, more bool, _ error) {
	limits, allowed := t.left(ctx, work)
	if !allowed {
		return false, false, nil
	}
	q := t.question.Question
	q.Count, q.Protection = fault.Count{flips}, safe
	answer, effort, err := prove.Decide(ctx, q, limits)
	t.Work += effort.Work + 1
	more = answer.Verdict == prove.Unknown && effort.Stopped != prove.Finished
	if more {
		t.noteLimits(ctx)
	}
	return err == nil && answer.Verdict == prove.Certified, more, err
}

func (t *taker) certifyFlips(ctx context.Context, flips int) error {
	work := t.effort
	if flips > 1 {
		work *= 10 // no search follows that could do as well
	}
	proved, _, err := t.harmless(ctx, flips, t.question.Protection, work)
	if proved {
		t.CertifiedFlips, t.CriticalBits = flips, 0
	}
	return err
}

// exact reports whether trying each flip settles the matter: on all the inputs, in the device's own arithmetic.
func (q *Question) exact() bool {
	head := q.Network.Head
	floatHead := q.Budget != nil && !head.None() && (head.Integer == nil || head.Scaled())
	return q.Network.Integer() && q.Rows.Rows > 0 && !floatHead && !q.Rectified
}

// sortBits finds the critical bits. Unless that is exact, trying flips only shows some to be critical
// and the others need a proof, so the two take turns, with more work each time.
func (t *taker) sortBits(ctx context.Context) error {
	const mostEffort = 64
	if t.question.exact() {
		untried, err := t.search(ctx, 0)
		if err == nil {
			t.CriticalBits = t.WitnessedBits + untried
		}
		return err
	}
	for work := t.effort; t.Stopped == prove.Finished; work *= 4 {
		untried, err := t.search(ctx, work)
		if err != nil {
			return err
		}
		more, err := t.proveGroups(ctx, min(work, mostEffort*t.effort))
		if err != nil || t.CriticalBits == t.WitnessedBits || untried == 0 && (!more || work >= mostEffort*t.effort) {
			return err
		}
	}
	return nil
}

// search tries the flips that are not yet settled, and counts those that it does not get to.
func (t *taker) search(ctx context.Context, work int64) (untried int64, _ error) {
	q, inputs := t.question, t.inputs()
	limits, allowed := t.left(ctx, work)
	if !allowed {
		return t.CriticalBits - t.WitnessedBits, nil
	}
	if inputs.Rows == 0 {
		return 0, nil
	}
	found, err := protect.Search(ctx, protect.Question{Network: q.Network, Rows: inputs, Behaviour: t.unsettled, Classifier: q.Classifier, Budget: q.Budget, CountRows: q.exact()}, limits)
	if err != nil {
		return 0, err
	}
	t.Work, t.WitnessedBits = t.Work+found.Work, t.WitnessedBits+int64(len(found.Bits))
	t.Seen.Add(found.Bits)
	t.SeenOn = inputs.Rows
	for _, bit := range found.Bits {
		if q.exact() {
			t.BrokenRows += int64(bit.Rows)
			continue
		}
		t.BrokenRows += int64(q.Rows.Rows) // how many it breaks is not proved
		t.settle(bit)
	}
	if found.Undecided > 0 {
		t.noteLimits(ctx)
	}
	return found.Undecided, nil
}

// inputs is the rows, or else points of the box: its centre, and as many corners as inner points.
func (t *taker) inputs() models.Matrix {
	const points = 17
	box := t.question.Box
	if t.question.Rows.Rows > 0 || box == nil || !box.Bounded() {
		return t.question.Rows
	}
	rows, rng := models.Matrix{Rows: points, Cols: len(box), Values: box.Centre()}, rand.New(rand.NewPCG(0, 0))
	for range points / 2 {
		rows.Values = append(rows.Values, box.Sample(rng)...)
		for _, input := range box {
			rows.Values = append(rows.Values, []float64{input.Lo, input.Hi}[rng.IntN(2)])
		}
	}
	return rows
}
