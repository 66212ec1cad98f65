package inject

import (
	"context"
	"errors"
	"fmt"

	"ftnet/internal/parallel"
	"ftnet/internal/shard"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/fault"
	"ftnet/models/kernel"
)

// cacheBytes is the most memory kept for healthy tiles or rows. Further ones are worked out when needed.
var cacheBytes = 512 << 20

// campaign is what the workers of a run on tiles share.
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

// trialsOf returns a shard's share of the trials: first, first + step, and so on, n in all.
// Dealing them round evens out exhaustive campaigns, whose early trials cost most.
func trialsOf(s shard.Shard, total int64) (first, step, n int64) {
	first, step = int64(max(s.Index, 1)-1), int64(max(s.Count, 1))
	return first, step, (total - first + step - 1) / step
}

// Options says how to run a campaign. They do not change which faults a trial has.
type Options struct {
	Shard shard.Shard
	// State, if set, is where the campaign starts from, and is kept up to date. It may be read
	// during a call of Progress, and after the run, even one that was interrupted.
	State *State
	// Progress, if set, is given the share that is done: as the trials start, and then several
	// times a second. Calls come one at a time.
	Progress func(done float64)
	// Journal, if set, is given what each fault set did.
	Journal *Journal
	// Broke, if set, is given each fault set that changed the class of some rows or made them NaN, and how
	// many. Calls may come at the same time. After an interruption a set may come again, with more rows.
	Broke func(set fault.Set, rows int)
}

// note passes a fault set's outcome on to whatever the options have for it.
func (o *Options) note(s *sampler, result *outcome, hits []changes.Hit) {
	o.Journal.note(result)
	if rows := result.figures[changedRows] + result.figures[brokenRows]; o.Broke != nil && rows > 0 {
		o.Broke(s.setOf(hits), int(rows))
	}
}

// Run carries out a campaign, or one shard of it.
func Run(ctx context.Context, subject *Subject, plan Plan, options Options) (*Totals, error) {
	if part := options.Shard; part != (shard.Shard{}) && !part.Valid() {
		return nil, fmt.Errorf("there is no shard %d of %d", part.Index, part.Count)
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

// engine is a campaign whose healthy pass is done, on tiles of rows or on one row at a time.
type engine interface {
	wellConditioned() bool
	needsPilot() bool
	// pilot gives the outcomes of a few trials.
	pilot(ctx context.Context) []outcome
	finish(ctx context.Context, options Options) (*Totals, error)
}

func newEngine(ctx context.Context, subject *Subject, s *sampler, single bool) (engine, error) {
	switch {
	case byrow.Suits(s.net) || s.mixesNeurons || s.runsWhole():
		return newRowCampaign(ctx, subject, s, single)
	case single:
		return newCampaign[float32](ctx, subject, s)
	default:
		return newCampaign[float64](ctx, subject, s)
	}
}

func run(ctx context.Context, subject *Subject, s *sampler, options Options) (*Totals, error) {
	if !s.Float64 && !s.net.Integer() && worthFloat32(s, subject.Rows.Rows) {
		c, err := newEngine(ctx, subject, s, true)
		if err != nil {
			return nil, err
		}
		if c.wellConditioned() && (!c.needsPilot() || pilotAgrees(ctx, subject, s)) {
			return c.finish(ctx, options)
		}
	}
	c, err := newEngine(ctx, subject, s, false)
	if err != nil {
		return nil, err
	}
	return c.finish(ctx, options)
}

// newTotals has all but the tally.
func (a *analysis) newTotals(subject *Subject, s *sampler, r *ranking, part shard.Shard, single bool) (*Totals, error) {
	if a.overflowed {
		return nil, errors.New("the network's outputs overflow on these rows even with no faults: check the scale of the inputs")
	}
	if s.MinAccuracy != nil && subject.Labels == nil {
		return nil, errors.New("--min-accuracy needs a classifier, and rows with labels")
	}
	chance := 0.0
	if s.NeverEmpty {
		chance = s.chanceOfAny()
	}
	return &Totals{
		Chance: chance, Plan: s.Plan, Shard: part, Rows: subject.Rows.Rows, Outputs: s.net.Outputs(), Float32: single,
		Classifier: subject.Classifier, HasLabels: subject.Labels != nil, HasTargets: subject.Targets.Rows > 0, Head: subject.Network.Head.Name(),
		Baseline: a.baseline, Channels: r.channels(),
	}, nil
}

func (c *campaign[T]) finish(ctx context.Context, options Options) (*Totals, error) {
	totals, err := c.newTotals(c.Subject, c.sampler, c.ranking, options.Shard, sizeOf[T]() == 4)
	if err != nil {
		return nil, err
	}
	c.groupSimilarRows(ctx)
	c.shallow = newShallow(c)
	totals.Tally, err = c.runTrials(ctx, options)
	return totals, err
}

// runTrials gives each worker a batch of trials at a time. A batch goes through one tile
// before the next, so the tile stays in cache.
func (c *campaign[T]) runTrials(ctx context.Context, options Options) (tally, error) {
	_, _, n := trialsOf(options.Shard, c.Trials)
	const mostGroups = 256
	groups := max(1, min(n/int64(8*len(c.workers)*c.copies), mostGroups)) // small enough to keep all cores busy
	s := schedule{workers: len(c.workers), least: 4 * int64(c.copies), most: min(groups, int64(max(1, c.atOnce/c.copies))) * int64(c.copies)}
	if len(c.cache) < c.tiles {
		s.least *= 16 // each batch pays for working out healthy tiles
	}
	s.runBatch = func(id int, first, step int64, trials int) *tally {
		w := c.worker(id)
		w.options = options
		w.runBatch(ctx, first, step, trials)
		return &w.tally
	}
	return s.run(ctx, c.Trials, options)
}
