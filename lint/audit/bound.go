package audit

import (
	"encoding/json"
	"math"

	"ftnet/models"
)

// Bound is an upper bound. Where there is none it is +Inf, and null in JSON.
type Bound float64

// Finite reports whether anything is bounded.
func (b Bound) Finite() bool { return models.Finite(float64(b)) }

// MarshalJSON writes a number, or null.
func (b Bound) MarshalJSON() ([]byte, error) { return json.Marshal(Finite(float64(b))) }

// UnmarshalJSON reads what MarshalJSON writes.
func (b *Bound) UnmarshalJSON(data []byte) error {
	*b = Bound(math.Inf(1))
	return json.Unmarshal(data, (*float64)(b))
}

// Finite is nil for a figure that overflowed, which JSON cannot hold.
func Finite(x float64) *float64 {
	if !models.Finite(x) {
		return nil
	}
	return &x
}
