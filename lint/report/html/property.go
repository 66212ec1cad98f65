package html

import (
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
)

// propertyTiles brackets the number of faults under which a property holds.
func (e Entry) propertyTiles(s *audit.Safety) []Tile {
	faults := func(n int) string {
		switch {
		case e.OnlyDrifts() && n > 0:
			return "the drift"
		case n == 0 && e.Terms.Drift > 0 && !e.OnlyDrifts():
			return "the drift alone"
		case n == 0:
			return "no fault"
		}
		return figure.Count(n, "fault")
	}
	proved, broken := Tile{"proved", "The property holds", "not proved", "not even with no fault"}, Tile{"witnessed", "The property breaks", "never seen", "a case may have been missed"}
	if s.Tolerated != nil {
		proved.Value, proved.Note = "with "+faults(*s.Tolerated), "at every input of its regions"
	}
	if s.Broken != nil {
		broken.Value, broken.Note = "with "+faults(*s.Broken), "at one input of its regions"
	}
	return []Tile{proved, broken, {"required", "The property holds", "with " + faults(e.Terms.Count.Total()), "no output may reach the unsafe set"}}
}

// Breached reports whether the closest case lies in the unsafe set.
func (e Entry) Breached() bool { return e.Safety().Verdict == prove.Violated }

// Shortfall says how far the closest case stays from the unsafe set.
func (e Entry) Shortfall() string {
	if depth := e.Safety().Closest.Depth; depth != nil {
		return figure.Up(0 - *depth)
	}
	return ""
}
