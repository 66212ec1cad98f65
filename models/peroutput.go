package models

import (
	"encoding/json"
	"fmt"
	"strings"
)

// PerOutput is one figure for all outputs, or one for each. Nil is "not set".
type PerOutput []float64

// Of is the figure of output k.
func (p PerOutput) Of(k int) float64 { return p[k%len(p)] }

// Validate checks that the figures, if there are any, suit the number of outputs.
func (p PerOutput) Validate(outputs int) error {
	if p != nil && len(p) != 1 && len(p) != outputs {
		return fmt.Errorf("it has %d values for %d outputs: give one for all, or one for each", len(p), outputs)
	}
	return nil
}

// String has commas between the figures, which are in full precision.
func (p PerOutput) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]float64(p)), "[]"), " ", ",")
}

// MarshalJSON writes null, one number, or a list.
func (p PerOutput) MarshalJSON() ([]byte, error) {
	if len(p) == 1 {
		return json.Marshal(p[0])
	}
	return json.Marshal([]float64(p))
}

// UnmarshalJSON reads what MarshalJSON writes.
func (p *PerOutput) UnmarshalJSON(data []byte) error {
	if data[0] == '[' || data[0] == 'n' {
		return json.Unmarshal(data, (*[]float64)(p))
	}
	*p = PerOutput{0}
	return json.Unmarshal(data, &(*p)[0])
}
