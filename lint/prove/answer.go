package prove

import (
	"time"

	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
)

// Verdict is the answer to a question that has a threshold. It is empty where there is none.
type Verdict string

// The verdicts.
const (
	Certified Verdict = "certified" // proved
	Violated  Verdict = "violated"  // a witness breaks the threshold
	Unknown   Verdict = "unknown"
)

// Witness is an input and a fault set that, replayed by [fault.Set.Deviation], give Error.
type Witness struct {
	Input   []float64
	Row     int // the input's row in the question's Rows, or −1 for a point of the box
	Faults  fault.Set
	Error   float64   // the largest of Changes
	Changes []float64 // the size of each output's change
}

// Breaks reports whether some output changes by more than its budget.
func (w *Witness) Breaks(budget models.PerOutput) bool {
	for k, change := range w.Changes {
		if change > budget.Of(k) {
			return true
		}
	}
	return false
}

// Bracket holds the true worst error between a proof and a witness.
type Bracket struct {
	Proved  float64  // no fault set does worse; +Inf where nothing is proved
	Witness *Witness // nil where none was looked for
}

// RowVerdicts says, for a classifier, which rows keep their class under every fault set.
type RowVerdicts struct {
	// Verdicts has one entry for each row. A row that is wrong with no fault is Violated.
	Verdicts []Verdict
	// Attacks has, for each Violated row, the faults that break it: none if it is wrong anyway.
	Attacks []fault.Set
	// Inputs has, under a radius, the input near each such row at which they do. It is nil where that is the row itself.
	Inputs [][]float64

	Right     int // rows right with no fault
	Certified int // rows proved right under all fault sets
	Unbroken  int // rows that no witness broke; the truth lies between Certified and this
}

// Safety is what is known about a property under one count.
type Safety struct {
	Verdict Verdict
	// Closest is the input and fault set that came nearest to the unsafe set, or went deepest into it.
	// It may be nil unless the verdict is Violated.
	Closest *Breach
}

// Breach is an input of a property's region, which the file's input type holds exactly, and a fault set.
type Breach struct {
	Region  int
	Input   []float64
	Faults  fault.Set
	Outputs []float64 // what the model returns, by a plain replay
	Depth   float64   // see [property.Unsafe.DepthAt]
}

// Answer is what is known about one [Question].
type Answer struct {
	Bracket // of the largest change of any output
	// Outputs brackets the change of each output alone: see the witness's Changes.
	Outputs []Bracket
	Rows    *RowVerdicts // nil without labels
	Safety  *Safety      // nil without a property
	Verdict Verdict
}

// Stop says why refinement ended.
type Stop string

// The reasons to stop. Every answer is sound whichever it is.
const (
	Finished    Stop = "finished" // decided, or as tight as this method gets
	OutOfTime   Stop = "time limit"
	OutOfWork   Stop = "work limit"
	Interrupted Stop = "interrupted"
)

// Effort is what a run spent.
type Effort struct {
	Work    int64 // in the units of [Limits.Work]
	Elapsed time.Duration
	Stopped Stop
	Shards  int // that were merged, if any. Work is then their sum, and Elapsed the longest.
	// Runs has one for each shard, or one for a whole analysis that was resumed, or else none.
	Runs []Run
}

// Layer is what is known about faults in one layer alone.
type Layer struct {
	OneFault Bracket
	// Tolerated is the largest count proved to meet the threshold, and Broken the smallest that a
	// witness shows to miss it. Each is nil without a threshold, or if there is no such count.
	Tolerated, Broken *int
}

// Critical is a site where one fault does much harm.
type Critical struct {
	Witness         // of that one fault
	RowsBroken *int // for a classifier: right rows that this fault alone was seen to break
}

// CurvePoint is what is known about a total number of faults.
type CurvePoint struct {
	Faults int
	Answer
}

// Findings is the result of [Analyse].
type Findings struct {
	Requirement *Answer      // nil if the question has no Count
	Layers      []Layer      // one for each layer that can fail
	Critical    []Critical   // the worst first, ten at most
	Curve       []CurvePoint // by rising count; nil unless asked for
	Shape       bound.Shape  // what the theorem was applied to
	// Tolerated is the most faults in all under which a property is proved, and Broken the fewest that
	// break it. Each is nil without a property, or if no such count is known.
	Tolerated, Broken *int
	Effort
}
