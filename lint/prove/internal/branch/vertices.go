package branch

import (
	"ftnet/lint/prove/internal/core"
	"ftnet/models"
)

// Alone reports whether a crash needs lines of its own. They cost fifty times as much as a share in the
// healthy network's, so they pay only where halving the box could not make up for what the crash adds.
func Alone(s core.Shared) bool { return s.Added > s.Loose/2 }

// Shrank reports whether a box has lost so much that it should be relaxed again before it is divided.
func Shrank(before, now models.Box) bool {
	const share = 0.3
	left := 1.0
	for j, v := range now {
		if divisible(before[j]) {
			left *= v.Width() / before[j].Width()
		}
	}
	return left < share
}

// Input picks the input that is most to blame, in a box that may have shrunk since.
func Input(blame []float64, before, now models.Box) core.Split {
	var best Choice
	for j, v := range now {
		if divisible(v) {
			best.consider(core.CutInput, j, blame[j]*v.Width()/before[j].Width())
		}
	}
	return best.Split
}
