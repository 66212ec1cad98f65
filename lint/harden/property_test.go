package harden

import (
	"errors"
	"math"
	"testing"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/property"
	"ftnet/models/testnet"
)

// highest is the most that output 0 leads output 1 by, on a grid and by brute force.
func highest(net *models.Network, box models.Box, b fault.Behaviour, count int) float64 {
	grid, most := testnet.Grid(box, 5), math.Inf(-1)
	testnet.EachSet(net, box, b, fault.Count{count}, 2, func(faults fault.Set) {
		for i := range grid.Rows {
			y := faults.Eval(net, grid.Row(i))
			most = max(most, y[0]-y[1])
		}
	})
	return most
}

func leadOf(limit float64, box models.Box) *property.Property {
	unsafe := &property.Unsafe{Conditions: []property.Condition{{Weights: []float64{1, -1}, Limit: limit}}, Clauses: [][]int{{0}}}
	return &property.Property{Regions: []property.Region{{Box: box, Unsafe: unsafe}}}
}

func TestRepairsMeetTheProperty(t *testing.T) {
	box := models.Box{{Lo: 0, Hi: 0.3}, {Lo: -0.5, Hi: -0.2}}
	unproved := 0
	for seed := range uint64(12) {
		activation := []models.Activation{models.NewActivation(models.ReLU), models.NewActivation(models.Tanh)}[seed%2]
		net, count := testnet.MLP(testnet.Rand(seed), activation, 2, 5, 4, 2), 1+int(seed/2%2)
		b := []fault.Behaviour{{Model: fault.Crash}, {Model: fault.Byzantine, Capacity: 1}, {Model: fault.SynapseCrash}}[seed%3]
		if b.Model.OnConnections() {
			count = 1
		}
		healthy, faulty := highest(net, box, b, 0), highest(net, box, b, count)
		if faulty-healthy < 0.05 {
			continue
		}
		q := prove.Question{Network: net, Hypothesis: fault.Hypothesis{Behaviour: b, Count: fault.Count{count}}, Box: box, Property: leadOf(0.4*healthy+0.6*faulty, box)}
		if seed%4 == 0 {
			q.Budget = models.PerOutput{0.7 * testnet.Worst(net, box, b, q.Count, testnet.Grid(box, 3))}
		}
		repair := mustHarden(t, Request{Question: q})
		sameFunction(t, net, repair.Network, testnet.Grid(models.Box{{Lo: -3, Hi: 3}, {Lo: -3, Hi: 3}}, 4), 1e-4)
		if repair.Shortfall != "" {
			unproved++
		}
		if after := highest(repair.Network, box, b, count); after >= 0.4*healthy+0.6*faulty {
			t.Errorf("seed %d: %d more neurons took %v to %v, from a healthy %v. %s", seed, repair.Added, faulty, after, healthy, repair.Shortfall)
		}
		q.Property = leadOf(healthy-0.01, box)
		if _, err := Harden(t.Context(), Request{Question: q, Store: inFloat32, Limits: limits}); !errors.Is(err, ErrCannotHelp) {
			t.Errorf("seed %d: a network that is unsafe when healthy gave %v", seed, err)
		}
	}
	if unproved > 1 {
		t.Errorf("%d repairs were not proved", unproved)
	}
}

func TestAPropertyGetsTheFewestCopies(t *testing.T) {
	// At x = 1 the neurons give 1, 2.5 and 6.5 of a lead of 10, so a room of 2 takes 1, 2 and 4 copies.
	net := op.Chain(op.DenseNode([]float64{1, 1, 1}, make([]float64, 3), models.NewActivation(models.ReLU)),
		op.DenseNode([]float64{0, 0, 0, 1, 2.5, 6.5}, make([]float64, 2), models.NewActivation(models.Identity)))
	box := models.Box{{Lo: 1, Hi: 2}}
	q := prove.Question{Network: net, Hypothesis: fault.Hypothesis{Behaviour: fault.Behaviour{Model: fault.Crash}, Count: fault.Count{1}}, Box: box, Property: leadOf(-8, box)}
	if repair := mustHarden(t, Request{Question: q}); repair.Added != 4 || repair.Shortfall != "" {
		t.Errorf("got %v. %s", repair.Splits, repair.Shortfall)
	}
}

func TestRepairsSeeEachClauseAndCondition(t *testing.T) {
	// Both outputs are about 1, and a crash takes one of them to 0.
	net := op.Chain(op.DenseNode([]float64{1e-3, 1e-3}, []float64{1, 1}, models.NewActivation(models.ReLU)),
		op.DenseNode([]float64{1, 0, 0, 1}, make([]float64, 2), models.NewActivation(models.Identity)))
	box := models.Box{{Lo: 0, Hi: 1}}
	// One clause is near but out of the faults' way. The other takes two crashes, one for each condition.
	unsafe := &property.Unsafe{
		Conditions: []property.Condition{{Weights: []float64{1, 0}, Limit: 1.01}, {Weights: []float64{-1, 0}, Limit: -0.2}, {Weights: []float64{0, -1}, Limit: -0.2}},
		Clauses:    [][]int{{0}, {1, 2}},
	}
	q := prove.Question{
		Network: net, Hypothesis: fault.Hypothesis{Behaviour: fault.Behaviour{Model: fault.Crash}, Count: fault.Count{2}},
		Box: box, Property: &property.Property{Regions: []property.Region{{Box: box, Unsafe: unsafe}}},
	}
	if repair := mustHarden(t, Request{Question: q}); repair.Added != 1 || repair.Shortfall != "" {
		t.Errorf("got %v. %s", repair.Splits, repair.Shortfall)
	}
}

func TestRepairsMeetAnAccuracyWithinARadius(t *testing.T) {
	rng := testnet.Rand(2)
	net := testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 8, 3)
	q := prove.Question{Network: net, Hypothesis: fault.Hypothesis{Behaviour: fault.Behaviour{Model: fault.Crash}, Count: fault.Count{1}}, Radius: 0.03, MinAccuracy: new(0.85)}
	q.Rows = testnet.Grid(models.Box{{Lo: -1, Hi: 1}, {Lo: -1, Hi: 1}}, 6)
	for row := range q.Rows.Rows {
		q.Labels = append(q.Labels, models.TopClass(net.Eval(q.Rows.Row(row))))
	}
	repair, right := mustHarden(t, Request{Question: q}), 0
	for row, class := range q.Labels {
		x, kept := q.Rows.Row(row), true
		near := testnet.Grid(models.Box{models.Point(x[0]).Widen(q.Radius), models.Point(x[1]).Widen(q.Radius)}, 3)
		testnet.EachSet(repair.Network, models.UnlimitedBox(2), q.Behaviour, q.Count, 1, func(faults fault.Set) {
			for i := range near.Rows {
				kept = kept && models.TopClass(faults.Eval(repair.Network, near.Row(i))) == class
			}
		})
		if kept {
			right++
		}
	}
	if repair.Added == 0 || float64(right) < 0.85*float64(q.Rows.Rows) {
		t.Errorf("%d more neurons keep %d rows right. %s", repair.Added, right, repair.Shortfall)
	}
	q.Radius = 2
	if _, err := Harden(t.Context(), Request{Question: q, Store: inFloat32, Limits: limits}); !errors.Is(err, ErrCannotHelp) {
		t.Errorf("a radius that alone breaks the rows gave %v", err)
	}
}
