package inject

import (
	"errors"
	"fmt"
	"sync"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
	"ftnet/models/fold"
	"ftnet/models/kernel"
)

// Subject is a network and the rows to run it on. Campaigns on one Subject share its weights'
// layout, so none of its fields may change after the first.
type Subject struct {
	// Network's head, if it has one, comes before deviations and errors. Classes are of the logits.
	Network *models.Network
	Rows    models.Matrix
	// Classifier says that the outputs pick a class. Labels, if given, are the true classes.
	Classifier bool
	Labels     []int
	// Targets, if it has rows, holds the true outputs of a regression.
	Targets models.Matrix

	once   sync.Once
	stored *form
	folded func() *form
}

// form is one way to write a network, laid out in either arithmetic when that is first needed.
type form struct {
	net    *models.Network
	single func() *changes.Layout[float32]
	double func() *changes.Layout[float64]
}

func newForm(net *models.Network) *form {
	return &form{
		net:    net,
		single: sync.OnceValue(func() *changes.Layout[float32] { return changes.NewLayout[float32](net) }),
		double: sync.OnceValue(func() *changes.Layout[float64] { return changes.NewLayout[float64](net) }),
	}
}

func layoutOf[T kernel.Float](f *form) *changes.Layout[T] {
	if double, ok := any(f.double).(func() *changes.Layout[T]); ok {
		return double()
	}
	return any(f.single()).(*changes.Layout[T])
}

func (s *Subject) validate() error {
	switch {
	case s.Rows.Rows == 0:
		return errors.New("there are no rows to inject faults on")
	case s.Rows.Cols != s.Network.Inputs():
		return fmt.Errorf("the rows have %d inputs and the network takes %d", s.Rows.Cols, s.Network.Inputs())
	case s.Labels != nil && len(s.Labels) != s.Rows.Rows:
		return fmt.Errorf("there are %d labels for %d rows", len(s.Labels), s.Rows.Rows)
	case s.Targets.Rows > 0 && (s.Targets.Rows != s.Rows.Rows || s.Targets.Cols != s.Network.Outputs()):
		return fmt.Errorf("the targets are %d × %d, for %d rows and %d outputs", s.Targets.Rows, s.Targets.Cols, s.Rows.Rows, s.Network.Outputs())
	}
	return changes.CheckSize(s.Network)
}

// formFor is the fastest form that has the plan's sites. Folding keeps all but the stored values and the sums.
func (s *Subject) formFor(plan *Plan) *form {
	s.once.Do(func() {
		stored := newForm(s.Network)
		s.stored, s.folded = stored, sync.OnceValue(func() *form {
			if folded := fold.Network(stored.net, true); folded != stored.net {
				return newForm(folded)
			}
			return stored
		})
	})
	if plan.Aims(fault.OnWeight) || plan.Aims(fault.OnSum) {
		return s.stored
	}
	return s.folded()
}

// withRows is the same network, already laid out, on some of the rows. formFor must have run.
func (s *Subject) withRows(rows []int) *Subject {
	part := &Subject{Network: s.Network, Rows: s.Rows.Pick(rows), stored: s.stored, folded: s.folded}
	if s.Targets.Rows > 0 {
		part.Targets = s.Targets.Pick(rows)
	}
	part.once.Do(func() {})
	return part
}

// sampler checks the subject and the plan, and draws faults in the form that serves the plan.
func (s *Subject) sampler(plan Plan) (*sampler, error) {
	err := s.validate()
	for i := 0; i < len(plan.Sources) && err == nil; i++ {
		err = plan.Sources[i].Model.Validate()
	}
	if err != nil {
		return nil, err
	}
	return newSampler(s.formFor(&plan).net, s.Rows, plan)
}
