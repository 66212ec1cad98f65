package fault

import (
	"fmt"
	"strconv"
	"strings"

	"ftnet/models"
)

// Spread is the standard deviation of Gaussian noise.
type Spread struct {
	Size float64 `json:"size"`
	// Relative makes Size a share: of each stored value, of each input's range, or of the range of a layer's sums.
	Relative bool `json:"relative,omitempty"`
}

// ParseSpread reads a number, or a percentage for a share.
func ParseSpread(text string) (Spread, error) {
	number, relative := strings.CutSuffix(strings.TrimSpace(text), "%")
	size, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !(size > 0) || !models.Finite(size) {
		return Spread{}, fmt.Errorf("%q is not a positive standard deviation: write one such as 0.01, or 5%% for a share", text)
	}
	if relative {
		size /= 100
	}
	return Spread{size, relative}, nil
}
