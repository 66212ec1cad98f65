package prove

import (
	"time"

	"ftnet/models"
	"ftnet/models/fault"
)

// Precision is the arithmetic that a claim is about.
type Precision string

// The precisions. The empty one means Exact.
const (
	Exact   Precision = "exact"   // real arithmetic on the stored weights
	Float32 Precision = "float32" // also any float32 evaluation, summed in any order
)

// Question asks how much harm faults can do to a network.
type Question struct {
	Network *models.Network
	fault.Behaviour
	Count     fault.Count
	Precision Precision

	// Box is the domain, unless there are Rows. It also limits what a Byzantine connection from
	// an input can carry. Nil is unlimited.
	Box models.Box
	// Rows, if it has any, is the domain.
	Rows models.Matrix
	// Labels, the true class of each row, makes it a question about a classifier.
	Labels []int

	// The threshold is MinAccuracy with Labels, Budget, or both: then both must be met.
	Budget      *float64 // ε − ε′
	MinAccuracy *float64
}

// NoTimeLimit as [Limits.Time] lets refinement run until it finishes or its work is spent.
const NoTimeLimit time.Duration = -1

// Limits says when to stop refining. Cancelling the context stops it too.
type Limits struct {
	// Time is for all of a run. At 0 only the theorem and other near-free bounds are used.
	Time time.Duration
	// Work, if positive, is counted in millions of multiply-adds, about 5,000 a second on one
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
