package constraint

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/sugarme/gotch/ts"
	"gonum.org/v1/gonum/floats"

	"ftnet/constraint/objective"
	"ftnet/internal/torch"
	"ftnet/models"
)

// Forward gives the fault-free outputs for rows of inputs.
func (g *Guard) Forward(inputs *ts.Tensor) (*ts.Tensor, error) {
	defer runtime.KeepAlive(inputs)
	return g.compute(func(net *objective.Network) (torch.Tensor, error) {
		rows, err := g.rows(net, inputs)
		if err != nil {
			return rows, err
		}
		return net.On(objective.Batch{Inputs: rows}).Healthy(), nil
	})
}

// Loss is the whole loss of a batch: the plain one, mixed as the config says with its worst case
// and its expectation under faults. Floating-point targets get the mean squared error, and int64
// classes the cross-entropy. Gradients reach the layers, and whatever computed the inputs.
func (g *Guard) Loss(inputs, targets *ts.Tensor) (*ts.Tensor, error) {
	defer runtime.KeepAlive([]*ts.Tensor{inputs, targets})
	return g.compute(func(net *objective.Network) (torch.Tensor, error) {
		batch, err := g.batch(net, inputs, targets)
		if err := cmp.Or(err, g.untracked); err != nil {
			return torch.Tensor{}, err
		}
		loss := net.On(batch).Loss(g.faults, g.mix(), g.rng)
		g.steps++
		return loss, nil
	})
}

// Penalty is weight × T, the bound of Theorem 2, to add to a loss. Its maxima are smoothed, which
// makes it a little larger than the T that ftlint shows.
func (g *Guard) Penalty(weight float64) (*ts.Tensor, error) {
	return g.compute(func(net *objective.Network) (torch.Tensor, error) {
		if err := cmp.Or(g.untracked, g.faults.Validate(g.form, objective.Mix{}, true)); err != nil {
			return torch.Tensor{}, err
		}
		return net.Penalty(g.faults, nil).Times(weight), nil
	})
}

// Project clips the layers' weights to Config.MaxWeight. Call it after each optimiser step.
func (g *Guard) Project() error {
	return g.borrow(func(net *objective.Network) error {
		s := net.Layers[0].Weight.Scope()
		for l, linear := range g.layers {
			net.Layers[l] = objective.Layer{Weight: s.Borrow(linear.Ws.Ctensor())} // as trained, with no gain
		}
		limits := slices.Clone(g.config.MaxWeight)
		if g.config.K > 0 {
			floats.Scale(1-0x1p-22, limits) // folding K in rounds each weight, and must not take it past
		}
		net.Project(limits)
		return nil
	})
}

// compute hands a result over to gotch.
func (g *Guard) compute(work func(*objective.Network) (torch.Tensor, error)) (result *ts.Tensor, err error) {
	err = g.borrow(func(net *objective.Network) error {
		t, err := work(net)
		if err == nil {
			result = ts.FromCtensor(t.Share())
		}
		return err
	})
	return result, err
}

func present(t *ts.Tensor) bool { return t != nil && t.Ctensor() != nil }

func (g *Guard) rows(net *objective.Network, inputs *ts.Tensor) (torch.Tensor, error) {
	if !present(inputs) {
		return torch.Tensor{}, errors.New("the inputs are nil, or were dropped")
	}
	s := net.Layers[0].Weight.Scope()
	rows := s.Borrow(inputs.Ctensor())
	if shape := rows.Shape(); len(shape) != 2 || shape[0] == 0 || shape[1] != g.form.Inputs() {
		return rows, fmt.Errorf("the inputs have the shape %v, and the first layer takes [rows %d]", shape, g.form.Inputs())
	}
	return rows.As(s.Kind), nil
}

func (g *Guard) batch(net *objective.Network, inputs, targets *ts.Tensor) (batch objective.Batch, err error) {
	batch.Inputs, err = g.rows(net, inputs)
	if err != nil {
		return batch, err
	}
	if !present(targets) {
		return batch, errors.New("the targets are nil, or were dropped")
	}
	s, rows := batch.Inputs.Scope(), batch.Inputs.Shape()[0]
	given := s.Borrow(targets.Ctensor())
	classes, width := given.Kind() == torch.Int64, g.form.Outputs()
	if classes {
		width = 1
	}
	if shape := given.Shape(); !slices.Equal(shape, []int{rows, width}) && (width > 1 || !slices.Equal(shape, []int{rows})) {
		return batch, fmt.Errorf("the targets have the shape %v: give [%d %d] numbers, or [%d] int64 classes", shape, rows, g.form.Outputs(), rows)
	}
	if !classes {
		g.task, batch.Targets = models.Regression, given.As(s.Kind).View(rows, width)
		return batch, nil
	}
	for row, class := range given.Float64s() {
		if class < 0 || class >= float64(g.form.Classes()) {
			return batch, fmt.Errorf("row %d has the class %v, and the last layer has classes 0 to %d", row, class, g.form.Classes()-1)
		}
		batch.Labels = append(batch.Labels, int(class))
	}
	g.task = models.Classification
	return batch, nil
}
