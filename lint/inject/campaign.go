package inject

import (
	"context"
	"errors"
	"fmt"

	"ftnet/internal/parallel"
	"ftnet/models/changes"
	"ftnet/models/kernel"
)

// cacheBytes is the most memory kept for healthy tiles. Further ones are worked out when needed.
var cacheBytes = 512 << 20

// campaign is what the workers of one run share.
type campaign[T kernel.Float] struct {
	*Subject
	*sampler
	layout
	analysis

	setup   *changes.Setup[T]
	ranking *ranking
	atOnce  int // see setsAtOnce
	cache   []*tile[T]
	shallow *shallow[T] // set where that way applies
	workers []*worker[T]

	outputsTie bool // often, as codes and faulty outputs do
}

// newCampaign runs the healthy network on every row.
func newCampaign[T kernel.Float](ctx context.Context, subject *Subject, s *sampler) (*campaign[T], error) {
	c := &campaign[T]{Subject: subject, sampler: s, layout: newLayout(subject.Rows.Rows, subject.Labels), workers: make([]*worker[T], parallel.Workers())}
	c.atOnce = s.setsAtOnce(c.rows)
	c.copies = min(c.copies, c.atOnce)
	c.setup, c.ranking = layoutOf[T](subject.formFor(&s.Plan)).Setup(s.scope()), newRanking(s.atlas, &s.Plan)
	c.outputsTie = c.setup.Neurons[len(s.net.Nodes)] || s.net.Integer()
	c.analyseRows(ctx)
	return c, ctx.Err()
}

// Shard is part Index of Count, from 1. The zero value is the whole campaign.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// trials returns the shard's share of the trials: first, first + step, and so on, n in all.
// Dealing them round evens out exhaustive campaigns, whose early trials cost most.
func (s Shard) trials(total int64) (first, step, n int64) {
	first, step = int64(max(s.Index, 1)-1), int64(max(s.Count, 1))
	return first, step, (total - first + step - 1) / step
}

// Options says how to run a campaign. They do not change which faults a trial has.
type Options struct {
	Shard Shard
	// State, if set, is where the campaign starts from, and is kept up to date. It may be read
	// during a call of Progress, and after the run, even one that was interrupted.
	State *State
	// Progress, if set, is given the share that is done: as the trials start, and then several
	// times a second. Calls come one at a time.
	Progress func(done float64)
}

// Run carries out a campaign, or one shard of it.
func Run(ctx context.Context, subject *Subject, plan Plan, options Options) (*Totals, error) {
	if shard := options.Shard; shard != (Shard{}) && (shard.Index < 1 || shard.Index > shard.Count) {
		return nil, fmt.Errorf("there is no shard %d of %d", shard.Index, shard.Count)
	}
	s, err := subject.sampler(plan)
	if err != nil {
		return nil, err
	}
	totals, err := run(ctx, subject, s, options)
	if err != nil {
		return nil, err
	}
	return totals, subject.describe(s, totals)
}

func run(ctx context.Context, subject *Subject, s *sampler, options Options) (*Totals, error) {
	if !s.Float64 && worthFloat32(s, subject.Rows.Rows) {
		c, err := newCampaign[float32](ctx, subject, s)
		if err != nil {
			return nil, err
		}
		if c.wellConditioned() && (!c.needsPilot() || pilotAgrees(ctx, subject, s)) {
			return c.finish(ctx, options)
		}
	}
	c, err := newCampaign[float64](ctx, subject, s)
	if err != nil {
		return nil, err
	}
	return c.finish(ctx, options)
}

func (c *campaign[T]) finish(ctx context.Context, options Options) (*Totals, error) {
	if c.overflowed {
		return nil, errors.New("the network's outputs overflow on these rows even with no faults: check the scale of the inputs")
	}
	totals := &Totals{
		Plan: c.Plan, Shard: options.Shard, Rows: c.rows, Outputs: c.net.Outputs(), Float32: sizeOf[T]() == 4,
		Classifier: c.Classifier, HasLabels: c.Labels != nil, HasTargets: c.Targets.Rows > 0, Head: c.Network.Head.Name(), Baseline: c.baseline,
		Channels: c.ranking.channels(),
	}
	c.groupSimilarRows(ctx)
	c.shallow = newShallow(c)
	var err error
	totals.Tally, err = c.runTrials(ctx, options)
	return totals, err
}

// runTrials gives each worker a batch of trials at a time. A batch goes through one tile
// before the next, so the tile stays in cache.
func (c *campaign[T]) runTrials(ctx context.Context, options Options) (tally, error) {
	_, _, n := options.Shard.trials(c.Trials)
	const mostGroups = 256
	groups := max(1, min(n/int64(8*len(c.workers)*c.copies), mostGroups)) // small enough to keep all cores busy
	s := schedule{workers: len(c.workers), least: 4 * int64(c.copies), most: min(groups, int64(max(1, c.atOnce/c.copies))) * int64(c.copies)}
	if len(c.cache) < c.tiles {
		s.least *= 16 // each batch pays for working out healthy tiles
	}
	s.runBatch = func(id int, first, step int64, trials int) *tally {
		w := c.worker(id)
		w.runBatch(ctx, first, step, trials)
		return &w.tally
	}
	return s.run(ctx, c.Trials, options)
}
