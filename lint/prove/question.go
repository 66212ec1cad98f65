package prove

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/property"
)

// Question asks how much harm faults can do to a network. The error is of what the network returns,
// after its head, and classes are judged on the logits.
type Question struct {
	Network *models.Network
	fault.Hypothesis
	// Precision is the arithmetic of the claim: as the file has it, exact or float32. Empty is exact.
	Precision models.Precision
	// FromExact has the bounds hold also for the distance from the exact fault-free outputs. An ε′
	// that was measured on those needs it.
	FromExact bool

	// Box is the domain, unless there are Rows. It also limits what a Byzantine connection from
	// an input can carry. Nil is unlimited.
	Box models.Box
	// Rows, if it has any, is the domain.
	Rows models.Matrix
	// Radius widens each row to a box: every input may be off by this much, as far as Box allows.
	Radius float64
	// Property, if set, is a threshold with a domain of its own. Box must hold its regions.
	Property *property.Property
	// Labels, the true class of each row, makes it a question about a classifier.
	Labels []int
	// Rectified says that a ReLU follows several logits, so a class is only on top while it is above 0.
	Rectified bool

	// The threshold is MinAccuracy with Labels, Budget, Property, or several: then all must be met.
	Budget      models.PerOutput // ε − ε′
	MinAccuracy *float64
}

// NoTimeLimit as [Limits.Time] lets refinement run until it finishes or its work is spent.
const NoTimeLimit time.Duration = -1

// Limits says when to stop refining. Cancelling the context stops it too.
type Limits struct {
	// Time is for all of a run. At 0 only the theorem and other near-free bounds are used.
	Time time.Duration
	// Work, if positive, is counted in millions of multiply-adds, about 10,000 a second on one
	// core. With NoTimeLimit it gives the same answer on any number of cores.
	Work int64
	// Progress, if set, is called a few times a second, on the calling goroutine.
	Progress func(Progress)
}

// Progress describes a run under way.
type Progress struct {
	Done   float64 // the share of the limit that is spent
	Status string  // a few words, such as "layer 2: 0.41 ≤ error ≤ 3.2"
}

func (q *Question) check() error {
	if err := errors.Join(q.Network.Validate(), q.Validate(), q.Fits(q.Network), q.Budget.Validate(q.Network.Outputs())); err != nil {
		return err
	}
	if q.Count != nil {
		if err := q.Count.Validate(q.Network, q.Model); err != nil {
			return err
		}
	}
	if q.Box != nil {
		if err := q.Box.Validate(q.Network.Inputs()); err != nil {
			return err
		}
	}
	if q.Property != nil {
		if err := q.Property.Validate(q.Network.Inputs(), q.Network.Outputs()); err != nil {
			return err
		}
	}
	switch {
	case q.Property != nil && q.Box != nil && !q.Box.Holds(q.Property.Hull()):
		return errors.New("a region of the property reaches outside the input range")
	case !(q.Radius >= 0) || math.IsInf(q.Radius, 1):
		return fmt.Errorf("the radius %v is not a finite number of 0 or more", q.Radius)
	case q.Radius > 0 && q.Rows.Rows == 0:
		return errors.New("a radius needs rows")
	case !slices.Contains([]models.Precision{"", models.Exact, models.AsFile, models.Float32}, q.Precision):
		return fmt.Errorf("%q is not a precision: choose file, exact or float32", q.Precision)
	case q.Rows.Rows > 0 && q.Rows.Cols != q.Network.Inputs():
		return fmt.Errorf("the rows have %d values, but the network takes %d", q.Rows.Cols, q.Network.Inputs())
	case slices.ContainsFunc(q.Rows.Values, func(x float64) bool { return !models.Finite(x) }):
		return errors.New("a row holds a value that is not finite")
	case q.Labels != nil && (len(q.Labels) != q.Rows.Rows || q.Rows.Rows == 0):
		return fmt.Errorf("%d labels for %d rows", len(q.Labels), q.Rows.Rows)
	case slices.ContainsFunc(q.Labels, func(class int) bool { return class < 0 || class >= q.Network.Classes() }):
		return fmt.Errorf("a label is not one of the network's %d classes", q.Network.Classes())
	case q.Rectified && q.Network.Outputs() == 1:
		return errors.New("a ReLU after one logit ties no classes")
	case q.MinAccuracy != nil && q.Labels == nil:
		return errors.New("a certified accuracy needs rows with labels")
	case slices.ContainsFunc(q.Budget, math.IsNaN), q.MinAccuracy != nil && math.IsNaN(*q.MinAccuracy):
		return errors.New("the threshold is not a number")
	}
	return nil
}

// AboutError reports whether the outputs' changes matter in themselves, as they do unless the
// question is only about classes.
func (q *Question) AboutError() bool { return q.Labels == nil || q.Budget != nil }

// Margin is the lead of a row's true class. The row is right only if that is positive,
// which it never is beside a logit that is NaN or infinite.
func (q *Question) Margin(logits []float64, row int) float64 {
	if slices.ContainsFunc(logits, func(y float64) bool { return !models.Finite(y) }) {
		return math.Inf(-1)
	}
	goal := prepared.Goal{Class: q.Labels[row], Rectified: q.Rectified}
	return -goal.Harm(logits, nil)
}

// RightRows lists, in order, the rows that are right with these logits.
func (q *Question) RightRows(logits models.Matrix) (right []int) {
	for row := range q.Labels {
		if q.Margin(logits.Row(row), row) > 0 {
			right = append(right, row)
		}
	}
	return right
}
