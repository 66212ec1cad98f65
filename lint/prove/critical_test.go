package prove

import (
	"reflect"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// A neuron has one place in a tally, and many stored values that can fail.
func TestCriticalSitesDoNotDependOnWhoSweptWhichRow(t *testing.T) {
	net, rows := testnet.IntegerMLP(testnet.Rand(1), models.Roundings()[0], 6, 3, 2)
	q := Question{Network: net, Rows: rows, Hypothesis: fault.Hypothesis{Behaviour: fault.Behaviour{Model: fault.WeightBitFlip}, Count: fault.Count{1}}}
	suspects := func(workers int) []suspect {
		s := newProver(q)
		s.workers = make([]*worker, workers)
		for i := range s.workers {
			s.workers[i] = newWorker(s)
			s.workers[i].meter.Allowance = 1 << 60
		}
		for row := range rows.Rows {
			s.workers[row%workers].sweep(row, false)
		}
		c := s.newCriticalSearch()
		c.collectSweeps()
		return c.worst(mostSuspects)
	}
	if alone, shared := suspects(1), suspects(5); len(alone) == 0 || !reflect.DeepEqual(alone, shared) {
		t.Errorf("one worker finds %d sites, and five find %d or others", len(alone), len(shared))
	}
}
