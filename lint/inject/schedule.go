package inject

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	"ftnet/internal/parallel"
)

const (
	batchTime    = time.Second // a batch is cut down so as to take no longer
	handInPeriod = 500 * time.Millisecond
	reportPeriod = 100 * time.Millisecond
)

// State is how far a campaign has come. The zero value is its start. It can be stored as JSON,
// and taken up again on any number of cores.
type State struct {
	Block int64   `json:"block"` // see order
	Done  []turns `json:"done"`  // sorted, and none touches the next
	Tally tally   `json:"tally"` // of exactly those
}

// turns is a range of places in the order in which trials run. To is not in it.
type turns struct{ From, To int64 }

// Trials is the number that are done.
func (s *State) Trials() (n int64) {
	for _, t := range s.Done {
		n += t.To - t.From
	}
	return n
}

// add takes over a tally and the turns that it covers, and leaves the tally empty.
func (s *State) add(t *tally, done []turns) {
	if s.Tally.All.Sets == 0 {
		s.Tally = *t
	} else {
		s.Tally.merge(t)
	}
	*t = tally{}
	all := slices.Concat(s.Done, done)
	slices.SortFunc(all, func(a, b turns) int { return cmp.Compare(a.From, b.From) })
	s.Done = nil
	for _, next := range all {
		if last := len(s.Done) - 1; last >= 0 && s.Done[last].To == next.From {
			s.Done[last].To = next.To
		} else {
			s.Done = append(s.Done, next)
		}
	}
}

func (s *State) fits(trials int64) bool {
	end := int64(-1)
	for _, t := range s.Done {
		if t.From <= end || t.To <= t.From {
			return false
		}
		end = t.To
	}
	return s.Block > 0 && end <= trials
}

// order visits blocks of neighbouring trials, which share what is in the cache, in strides of the
// golden ratio. So the first blocks are a fair sample of all, and their time predicts the rest.
// A short last block comes last.
type order struct{ block, blocks, stride int64 }

func newOrder(trials, block int64) order {
	o := order{block: block, blocks: trials / block}
	o.stride = int64(math.Round(float64(o.blocks) / math.Phi))
	for o.blocks > 1 && gcd(o.stride, o.blocks) != 1 {
		o.stride++
	}
	return o
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// at is the trial that has a turn.
func (o order) at(turn int64) int64 {
	if turn >= o.blocks*o.block {
		return turn
	}
	high, low := bits.Mul64(uint64(turn/o.block), uint64(o.stride))
	block := int64(bits.Rem64(high, low, uint64(o.blocks))) + o.blocks/2 // the middle is a better first guess than an end
	return block%o.blocks*o.block + turn%o.block
}

// schedule deals a campaign's trials out to its workers, and gathers their tallies as they go.
type schedule struct {
	workers int
	// A batch has at most most trials. Where that would take long it has a multiple of least.
	least, most int64
	// runBatch runs some trials, step apart, and returns the worker's tally, which it has added them to.
	runBatch func(worker int, first, step int64, trials int) *tally

	state  *State
	saving sync.Mutex // guards state

	dealing            sync.Mutex // guards the rest
	order              order
	trials, next, done int64
	skipped            []turns // done in an earlier run, and not yet passed
	batch              int64
	slowest            float64 // seconds for a trial
}

// run returns the tally of all the shard's trials, out of total.
func (s *schedule) run(ctx context.Context, total int64, options Options) (tally, error) {
	first, step, trials := trialsOf(options.Shard, total)
	s.state = cmp.Or(options.State, &State{})
	if len(s.state.Done) == 0 {
		*s.state = State{Block: s.most}
	}
	if !s.state.fits(trials) {
		return tally{}, errors.New("the saved state is not of this campaign")
	}
	s.order, s.trials, s.batch = newOrder(trials, s.state.Block), trials, s.least
	s.skipped, s.done = s.state.Done, s.state.Trials()

	stop := s.report(options.Progress)
	parallel.For(s.workers, func(_, id int) { s.work(ctx, id, first, step) })
	stop()

	// Describing the kept trials changes them, and the state may yet be saved.
	whole := s.state.Tally
	whole.Worst, whole.Broken, whole.Weakest = slices.Clone(whole.Worst), slices.Clone(whole.Broken), slices.Clone(whole.Weakest)
	return whole, ctx.Err()
}

// work drops what it has not handed in when the context ends, since a batch may have been cut short.
func (s *schedule) work(ctx context.Context, id int, first, step int64) {
	var own *tally
	var held []turns
	handIn := time.Now().Add(handInPeriod)
	for batch := s.take(); batch.From < batch.To; batch = s.take() {
		start := time.Now()
		own = s.runBatch(id, first+s.order.at(batch.From)*step, step, int(batch.To-batch.From))
		if ctx.Err() != nil {
			return
		}
		now := time.Now()
		held = append(held, batch)
		s.count(batch.To-batch.From, now.Sub(start))
		if now.After(handIn) && s.saving.TryLock() { // a slow disk holds no worker up
			s.state.add(own, held)
			s.saving.Unlock()
			held, handIn = nil, now.Add(max(handInPeriod, 100*time.Since(now)))
		}
	}
	if held != nil {
		s.saving.Lock()
		defer s.saving.Unlock()
		s.state.add(own, held)
	}
}

// take gives the next batch, which lies within one block. It is empty when none is left.
func (s *schedule) take() turns {
	s.dealing.Lock()
	defer s.dealing.Unlock()
	if len(s.skipped) > 0 && s.skipped[0].From == s.next {
		s.next, s.skipped = s.skipped[0].To, s.skipped[1:]
	}
	batch := turns{s.next, min(s.next+min(s.batch, s.most), (s.next/s.order.block+1)*s.order.block, s.trials)}
	if len(s.skipped) > 0 {
		batch.To = min(batch.To, s.skipped[0].From)
	}
	s.next = batch.To
	return batch
}

// count notes a finished batch, and sizes the next ones by the slowest of late.
func (s *schedule) count(trials int64, took time.Duration) {
	s.dealing.Lock()
	defer s.dealing.Unlock()
	s.done += trials
	s.slowest = max(0.99*s.slowest, took.Seconds()/float64(trials))
	s.batch = s.most
	if fitting := batchTime.Seconds() / s.slowest; fitting < float64(s.most) {
		s.batch = max(1, int64(fitting)/s.least) * s.least
	}
}

// report calls progress now, and then every so often until stop is called.
func (s *schedule) report(progress func(done float64)) (stop func()) {
	if progress == nil {
		return func() {}
	}
	call := func() {
		s.dealing.Lock()
		share := float64(s.done) / float64(max(s.trials, 1))
		s.dealing.Unlock()
		s.saving.Lock()
		defer s.saving.Unlock()
		progress(share)
	}
	call()
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(reportPeriod):
				call()
			}
		}
	}()
	return func() { stopped <- struct{}{} }
}
