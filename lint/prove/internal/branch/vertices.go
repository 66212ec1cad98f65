package branch

import (
	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
)

// Alone reports whether a crash needs lines of its own. They cost fifty times as much as a share in the
// healthy network's, so they pay only where halving the box could not make up for what the crash adds.
func Alone(s core.Shared) bool { return s.Added > s.Loose/2 }

// mostPaired is the most sites for which a case for each still leaves time to divide their boxes.
const mostPaired = 400

// FirstOfPair splits one site off two free crashes. Where that site crashes, one relaxation at vertices serves all the others.
func FirstOfPair(s space.Space) (core.Split, bool) {
	if s.Free() != 2 || s.Groups[0].Size() > mostPaired {
		return core.Split{}, false
	}
	first := s.Groups[0].Spans[0]
	first.To = first.From + 1
	return core.Split{Cut: core.CutGroup, Chosen: []space.Span{first}}, true
}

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
