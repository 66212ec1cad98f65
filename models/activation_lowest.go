package models

// LowestAt is where an activation that is not monotone, such as GELU, takes its least value.
func (a Activation) LowestAt() (z float64, ok bool) { return dips[a.Kind].at, a.dips() }
