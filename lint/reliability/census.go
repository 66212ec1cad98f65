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
	// effort is the work that a proof gets at first.
	effort int64
}

// Take finds what single flips do. It is sound whenever it stops.
func Take(ctx context.Context, q Question, limits prove.Limits) (Census, error) {
	const leastEffort, passes = 1000, 20
	t := &taker{question: q, limits: limits, deadline: time.Now().Add(limits.Time), tensors: fault.NewAtlas(q.Network).Tensors()}
	t.effort = leastEffort + int64(passes*float64(q.Rows.Rows)*float64(q.Network.MultiplyAdds())/1e6)
	t.Bits, t.Stopped = int64(fault.Count(q.Sites(q.Network)).Total()), prove.Finished
	t.CriticalBits = t.Bits
	if protect.SharesValues(q.Network) { // one flip is then several faults, of which nothing below speaks
		return t.Census, nil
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
	switch {
	case ctx.Err() != nil:
		t.Stopped = prove.Interrupted
	case t.limits.Time != prove.NoTimeLimit && limits.Time <= 0:
		t.Stopped = prove.OutOfTime
	case t.limits.Work > 0 && limits.Work <= 0:
		t.Stopped = prove.OutOfWork
	}
	return limits, t.Stopped == prove.Finished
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
		t.left(ctx, work) // which notes a limit that has been reached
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

// sortBits tries each flip. Where that is in the device's own arithmetic, on all the inputs, it
// settles the matter. Otherwise it only shows bits to be critical, and the rest need a proof.
func (t *taker) sortBits(ctx context.Context) error {
	q := t.question
	onRows := q.Rows.Rows > 0
	found := &protect.Critical{}
	if rows := t.inputs(); rows.Rows > 0 {
		limits, allowed := t.left(ctx, 0)
		if !allowed {
			return nil
		}
		var err error
		found, err = protect.Search(ctx, protect.Question{Network: q.Network, Rows: rows, Behaviour: q.Behaviour, Classifier: q.Classifier, Budget: q.Budget, CountRows: onRows}, limits)
		if err != nil {
			return err
		}
		t.Work, t.Stopped, t.WitnessedBits = t.Work+found.Work, found.Stopped, int64(len(found.Bits))
	}
	for i := 0; i < len(found.Bits) && onRows; i++ {
		t.BrokenRows += int64(found.Bits[i].Rows)
	}
	head := q.Network.Head
	if floatHead := q.Budget != nil && !head.None() && (head.Integer == nil || head.Scaled()); !found.Exact || !onRows || floatHead || q.Rectified {
		t.BrokenRows = t.WitnessedBits * int64(q.Rows.Rows) // how many rows a bit breaks is not proved
		return t.proveTheRest(ctx, found.Bits)
	}
	t.CriticalBits = found.AtMost()
	return nil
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
