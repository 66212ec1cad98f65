package inject

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/fault"
)

// rowCampaign is what the workers of a run on one row at a time share.
type rowCampaign struct {
	*Subject
	*sampler
	analysis

	prepared *byrow.Network
	single   bool
	ranking  *ranking
	head     models.Head  // without its shift, which no change has
	cache    []*byrow.Row // the first rows
	expected []expectation
	workers  []*rowWorker
}

// expectation is what a row's faulty outputs are judged against.
type expectation struct {
	logits, returned []float64
	residuals        []float64 // from the targets, if there are any
	top, label       int
}

func newRowCampaign(ctx context.Context, subject *Subject, s *sampler, single bool) (*rowCampaign, error) {
	prepared, err := byrow.Prepare(s.net, byrow.Options{Float32: single, Codings: s.scope().Codings})
	if err != nil {
		return nil, err
	}
	rows := subject.Rows.Rows
	c := &rowCampaign{
		Subject: subject, sampler: s, prepared: prepared, single: single, ranking: newRanking(s.atlas, &s.Plan), head: s.net.Head,
		cache: make([]*byrow.Row, min(rows, max(1, cacheBytes/prepared.RowBytes()))), expected: make([]expectation, rows), workers: make([]*rowWorker, parallel.Workers()),
	}
	c.head.Shift = nil
	parallel.For(rows, func(id, row int) {
		switch e := c.worker(id).evaluator; {
		case ctx.Err() != nil:
		case row < len(c.cache):
			c.cache[row] = e.NewRow(c.Rows.Row(row))
			c.expect(row, c.cache[row].Logits())
		default:
			c.expect(row, slices.Clone(e.Enter(c.Rows.Row(row))))
		}
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c.analyse()
	return c, nil
}

func (c *rowCampaign) expect(row int, logits []float64) {
	want := &c.expected[row]
	*want = expectation{logits: logits, returned: slices.Clone(logits), top: models.TopClass(logits)}
	c.head.Apply(want.returned)
	want.label = want.top
	if c.Labels != nil {
		want.label = c.Labels[row]
	}
	for k := 0; k < len(logits) && c.Targets.Rows > 0; k++ {
		want.residuals = append(want.residuals, want.returned[k]+c.net.Head.ShiftOf(k)-c.Targets.Row(row)[k])
	}
}

func (c *rowCampaign) analyse() {
	c.margins = make([]float64, c.net.Outputs())
	for _, want := range c.expected {
		lead := 0.0
		if len(want.logits) > 1 {
			lead = want.logits[want.top]
		}
		for k, y := range want.logits {
			c.margins[k], c.overflowed = max(c.margins[k], math.Abs(y-lead)), c.overflowed || !models.Finite(y-lead)
		}
		c.Right += count(want.top == want.label)
		c.SquaredError.addFloat(floats.Dot(want.residuals, want.residuals))
	}
}

// wellConditioned looks at the sums of the first rows only, since each has very many.
func (c *rowCampaign) wellConditioned() bool {
	const mostRows = 8
	var margins []float64
	if c.Classifier {
		margins = c.margins
	}
	largest := 0.0
	for _, want := range c.expected {
		largest = max(largest, floats.Norm(want.logits, math.Inf(1)))
	}
	return c.outputsFitFloat32(c.Subject, largest) && c.prepared.WellConditioned(c.cache[:min(len(c.cache), mostRows)], margins)
}

func (c *rowCampaign) needsPilot() bool { return !c.Has(fault.Flip) }

func (c *rowCampaign) pilot(ctx context.Context) (outcomes []outcome) {
	w, trials := c.worker(0), min(pilotTrials, c.Trials)
	w.record = func(o *outcome, _ []changes.Hit) { outcomes = append(outcomes, *o) }
	w.runBatch(ctx, 0, c.Trials/trials, int(trials))
	return outcomes
}

func (c *rowCampaign) finish(ctx context.Context, options Options) (*Totals, error) {
	totals, err := c.newTotals(c.Subject, c.sampler, c.ranking, options.Shard, c.single)
	if err != nil {
		return nil, err
	}
	// A batch goes through one row before the next, and is best where it has all faults of a neuron.
	const mostHits, smallRow = 1 << 16, 64 << 10
	batches := int64(8 * len(c.workers)) // enough to keep all cores busy
	if c.prepared.RowBytes() < smallRow {
		batches /= 4
	}
	_, _, n := trialsOf(options.Shard, c.Trials)
	s := schedule{workers: len(c.workers), most: max(1, min(n/batches, int64(mostHits/(1+c.expectedHits()))))}
	if c.Exhaustive {
		s.most = min(s.most, max(256, n/256)) // the time left is judged from the first of many blocks
	}
	s.least = max(1, s.most/64)
	if len(c.cache) < c.Rows.Rows {
		s.least = max(s.least, min(s.most, 64)) // each batch pays for working out healthy rows
	}
	if c.runsWhole() {
		s.least = 1
	}
	s.runBatch = func(id int, first, step int64, trials int) *tally {
		w := c.worker(id)
		w.options = options
		w.runBatch(ctx, first, step, trials)
		return &w.tally
	}
	totals.Tally, err = s.run(ctx, c.Trials, options)
	return totals, err
}
