package fault

import (
	"math"

	"ftnet/models"
)

// Effect is what a fault does to the value at its site.
type Effect uint8

// The effects.
const (
	Zero     Effect = iota // the value is 0
	AnyValue               // it is any value within a limit
	Stuck                  // it is one given value
	Flip                   // some of its bits are inverted
	Noise                  // a random amount is added to it
	Drift                  // it is off by at most a share of itself
)

// Enclose holds every number that the effect can make of a healthy value in a range. AnyValue stays
// within ±capacity, or at a capacity of 0 within that range. The other effects, whose results depend
// on their particulars, get no limit.
func (e Effect) Enclose(healthy models.Interval, capacity float64) models.Interval {
	switch {
	case e == Zero:
		return models.Point(0)
	case e != AnyValue:
		return models.Interval{Lo: math.Inf(-1), Hi: math.Inf(1)}
	case capacity > 0:
		return models.Interval{Lo: -capacity, Hi: capacity}
	default:
		return healthy
	}
}
