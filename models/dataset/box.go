package dataset

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"ftnet/internal/bounded"
	"ftnet/models"
)

// FromBox draws inputs from a bounded box, with no targets. Its hash is that of its numbers.
//
// Errors peak on the faces and in the corners, which uniform draws never reach. So in every other row,
// each input is at an end of its range with a chance that is itself drawn for the row.
func FromBox(box models.Box, rows int, rng *rand.Rand) *Set {
	set := &Set{Inputs: models.NewMatrix(rows, len(box)), Task: models.Regression}
	numbers := make([]byte, 0, 8*len(set.Inputs.Values))
	for i := range rows {
		pinned := float64(i%2) * rng.Float64()
		for j, input := range box {
			share := rng.Float64()
			if rng.Float64() < pinned {
				share = math.Round(share)
			}
			x := input.Clamp(input.Lo*(1-share) + input.Hi*share)
			set.Inputs.Row(i)[j], numbers = x, binary.LittleEndian.AppendUint64(numbers, math.Float64bits(x))
		}
	}
	set.SHA256 = bounded.Hash(numbers)
	return set
}
