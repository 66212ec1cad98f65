package inject

import (
	"context"
	"encoding/json"
	"math"
	"sync/atomic"
	"testing"

	"ftnet/internal/shard"
)

func TestTheOrderHasEveryTrialOnce(t *testing.T) {
	for trials := range int64(200) {
		for _, block := range []int64{1, 2, 7, 64} {
			o, seen := newOrder(trials, block), map[int64]bool{}
			for turn := range trials {
				if trial := o.at(turn); trial >= 0 && trial < trials {
					seen[trial] = true
				}
			}
			if int64(len(seen)) != trials {
				t.Fatalf("blocks of %d reach %d of %d trials", block, len(seen), trials)
			}
		}
	}
}

func TestTheFirstTrialsPredictTheCostOfAll(t *testing.T) {
	const block = 256
	for _, trials := range []int64{618_880, 2_475_520, 1 << 21, MaxTrials} {
		o, cost, blocks := newOrder(trials, block), 0.0, min(trials/block/10, 10_000)
		for i := range blocks {
			cost++
			if o.at(i*block) < trials/10 {
				cost += 99
			}
		}
		if mean := cost / float64(blocks); math.Abs(mean/10.9-1) > 0.1 {
			t.Errorf("of %d trials, the first cost %.2f each, and all 10.9", trials, mean)
		}
	}
}

// A kill leaves gaps, where one worker had handed its trials in and another had not.
func TestAResumedScheduleRunsJustTheMissingTrials(t *testing.T) {
	const trials, block = 1000, 16
	part := shard.Shard{Index: 2, Count: 3}
	first, step, n := trialsOf(part, trials)
	earlier := State{Block: block, Done: []turns{{0, 5}, {9, 40}, {41, 42}, {n - 3, n}}}
	var runs [trials]atomic.Int32
	for _, done := range earlier.Done {
		for turn := done.From; turn < done.To; turn++ {
			runs[first+newOrder(n, block).at(turn)*step].Add(1)
			earlier.Tally.All.Sets++
		}
	}
	var state State
	stored, _ := json.Marshal(earlier)
	if err := json.Unmarshal(stored, &state); err != nil {
		t.Fatal(err)
	}
	var tallies [3]tally
	s := schedule{workers: len(tallies), least: 3, most: 11, runBatch: func(worker int, first, step int64, trials int) *tally {
		for i := range int64(trials) {
			runs[first+i*step].Add(1)
			tallies[worker].All.Sets++
		}
		return &tallies[worker]
	}}
	whole, err := s.run(t.Context(), trials, Options{Shard: part, State: &state})
	if err != nil || whole.All.Sets != n || len(state.Done) != 1 || state.Trials() != n {
		t.Errorf("%d sets and the turns %v, of %d: %v", whole.All.Sets, state.Done, n, err)
	}
	for trial := range runs {
		if got, ours := runs[trial].Load(), trial%3 == 1; got > 1 || (got == 1) != ours {
			t.Errorf("trial %d ran %d times", trial, got)
		}
	}
}

func TestABatchThatWasCutShortIsNotKept(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := schedule{workers: 1, least: 1, most: 1, runBatch: func(int, int64, int64, int) *tally {
		cancel()
		return &tally{All: class{Sets: 1}}
	}}
	var state State
	if _, err := s.run(ctx, 10, Options{State: &state}); err == nil || state.Trials() != 0 || state.Tally.All.Sets != 0 {
		t.Errorf("the state is %+v: %v", state, err)
	}
}
