package prove

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// randomQuestion is small enough for brute force. The rows are the domain, or a grid over it.
func randomQuestion(seed uint64) (q Question, inputs models.Matrix) {
	rng := testnet.Rand(seed)
	q.Network = testnet.Small(rng)
	q.Box = testnet.Box(rng, q.Network.Inputs())
	most := 3
	q.Behaviour, _ = testnet.Faults(testnet.Rand(seed), q.Network, 1)
	if q.Model.OnConnections() {
		most = 2
	}
	q.Behaviour, q.Count = testnet.Faults(testnet.Rand(seed), q.Network, most)
	if rng.IntN(2) == 0 {
		q.Rows = testnet.Rows(rng, q.Box, 2)
		return q, q.Rows
	}
	return q, testnet.Grid(q.Box, 5-len(q.Box))
}

func checkWitness(q Question, count fault.Count, w *Witness) error {
	inDomain := q.Rows.Rows == 0 && w.Row == -1 && (q.Box == nil || q.Box.Contains(w.Input)) || q.Rows.Rows > 0 && slices.Equal(q.Rows.Row(w.Row), w.Input)
	if !inDomain || !count.Allows(w.Faults) || w.Faults.Validate(q.Network) != nil || w.Faults.Conforms(q.Network, q.Box, q.Behaviour) != nil {
		return fmt.Errorf("the witness %+v is not allowed", w)
	}
	if replayed := w.Faults.Deviation(q.Network, w.Input); replayed != w.Error {
		return fmt.Errorf("the witness %+v replays as %v", w, replayed)
	}
	return nil
}

// audit holds the searches' own bounds against
// brute force and against their witnesses. It returns the final bounds over the truth.
func audit(networks uint64, reported func(proved float64) float64) (ratios []float64, err error) {
	for seed := range networks {
		q, inputs := randomQuestion(seed)
		truth := testnet.Worst(q.Network, q.Box, q.Behaviour, q.Count, inputs)
		s := newProver(q)
		e := s.newErrorSearch(q.Count, s.largest)
		s.run(context.Background(), Limits{Time: NoTimeLimit, Work: 20}, []*share{weighted(e, 1)}, func() bool { return false })
		if e.witness == nil {
			return nil, fmt.Errorf("seed %d: no witness", seed)
		}
		if err := checkWitness(q, q.Count, e.witness); err != nil {
			return nil, fmt.Errorf("seed %d: %w", seed, err)
		}
		truth = max(truth, e.witness.Error)
		if proved := reported(e.proved()); testnet.Beats(truth, proved) {
			return nil, fmt.Errorf("seed %d: %v faults %v reach %v, over the proved %v", seed, q.Behaviour, q.Count, truth, proved)
		}
		if truth > 1e-6 && !math.IsInf(e.proved(), 1) {
			ratios = append(ratios, e.proved()/truth)
		}
	}
	slices.Sort(ratios)
	return ratios, nil
}

func TestBruteForceNeverBeatsAProof(t *testing.T) {
	ratios, err := audit(2000, func(proved float64) float64 { return proved })
	if err != nil {
		t.Fatal(err)
	}
	median := ratios[len(ratios)/2]
	t.Logf("%d finite bounds over the truth: median %.4f, 9 in 10 under %.4f, 99 in 100 under %.3f", len(ratios), median, ratios[len(ratios)*9/10], ratios[len(ratios)*99/100])
	if median > 1.1 {
		t.Errorf("the median bound is %v times the truth", median)
	}
}

func TestAuditCatchesAWeakenedBound(t *testing.T) {
	if _, err := audit(200, func(proved float64) float64 { return proved * (1 - 1e-6) }); err == nil {
		t.Error("a bound that is a millionth too low passed")
	}
}

func TestBruteForceNeverBeatsAProofOnAGraph(t *testing.T) {
	var ratios []float64
	for seed := range uint64(400) {
		rng := testnet.Rand(seed)
		q := Question{Network: testnet.Graph(rng), Precision: models.AsFile}
		testnet.Store(q.Network, models.Float32)
		q.Box = testnet.Box(rng, q.Network.Inputs())
		q.Behaviour, q.Count = testnet.Faults(rng, q.Network, 1+int(seed%8/7))
		if !q.Model.OnConnections() && rng.IntN(2) == 0 {
			q.Unit = fault.NeuronUnit
		}
		inputs := testnet.Inputs(rng, q.Box, 2)
		if seed%2 == 0 {
			q.Rows = inputs
		}
		got, truth := decide(t, q, 10), slices.Max(worstChanges(testnet.Machine(seed/2), q, q.Count, inputs))
		if testnet.Beats(truth, got.Proved) {
			t.Fatalf("seed %d: %v faults %v reach %v, over the proved %v", seed, q.Behaviour, q.Count, truth, got.Proved)
		}
		if got.Witness != nil && got.Witness.Error > 1e-3 {
			if err := checkWitness(q, q.Count, got.Witness); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			ratios = append(ratios, got.Proved/got.Witness.Error)
		}
	}
	slices.Sort(ratios)
	median := ratios[len(ratios)/2]
	t.Logf("%d bounds over their witnesses: median %.4f, 3 in 4 under %.3f", len(ratios), median, ratios[len(ratios)*3/4])
	if median > 1.1 {
		t.Errorf("the median bound is %v times its witness", median)
	}
}
