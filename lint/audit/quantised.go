package audit

import (
	"fmt"
	"strings"

	"ftnet/internal/figure"
	"ftnet/models"
)

// Quantised says what --number-format made of a float model. Its figures are with no fault, on the
// rows that are judged: before is the file, and after is the copy.
type Quantised struct {
	Format          models.Precision `json:"number_format"`
	CalibrationRows int              `json:"calibration_rows,omitempty"` // that set the scales of int8

	AccuracyBefore *float64 `json:"accuracy_before"` // nil without labels
	AccuracyAfter  *float64 `json:"accuracy_after"`
	MSEBefore      *float64 `json:"mse_before"` // nil without targets
	MSEAfter       *float64 `json:"mse_after"`
	LargestChange  *float64 `json:"largest_change"` // of any output; nil without rows
}

// Describe names the copy and what quantising it cost.
func (q *Quantised) Describe() string {
	text := fmt.Sprintf("a copy quantised to %s, not the file", q.Format)
	var costs []string
	if q.AccuracyBefore != nil {
		costs = append(costs, fmt.Sprintf("the accuracy from %s to %s", figure.PercentDown(*q.AccuracyBefore), figure.PercentDown(*q.AccuracyAfter)))
	}
	if q.MSEBefore != nil && q.MSEAfter != nil {
		costs = append(costs, fmt.Sprintf("the MSE from %s to %s", figure.Near(*q.MSEBefore), figure.Near(*q.MSEAfter)))
	}
	switch {
	case costs != nil:
		return fmt.Sprintf("%s: with no fault, that takes %s", text, strings.Join(costs, " and "))
	case q.LargestChange != nil:
		return fmt.Sprintf("%s: with no fault, that moves an output by up to %s on the rows", text, figure.Up(*q.LargestChange))
	}
	return text
}
