package prepared

import "sync/atomic"

// What steps cost, in multiply-adds of a large product. Work is counted and not timed, so that
// a limit on it stops every machine at the same point.
const (
	CostStreamed   = 4    // one entry of a matrix that is read once
	CostActivation = 24   // one vectorised activation
	CostScalar     = 16   // one step of a plain loop
	CostSettled    = 96   // one value that a crash changes, with its activation
	CostInterval   = 600  // one neuron's ranges
	CostRelaxation = 5000 // one curved neuron's lines
	CostCall       = 2000 // a step's fixed overhead
)

// Meter counts the work of one goroutine, and says when to wrap up.
type Meter struct {
	Spent     int64
	Allowance int64
	Stop      *atomic.Bool
}

// Charge counts work.
func (m *Meter) Charge(work int) { m.Spent += int64(work) }

// Halted reports whether a step should end as soon as it soundly can.
func (m *Meter) Halted() bool { return m.Spent > m.Allowance || m.Stop.Load() }
