package kernel

import "math"

// Expected is what a tile's outputs are judged against.
type Expected[T Float] struct {
	Tile int
	// Margins is the fault-free outputs less the largest of them, or a single output as it is.
	Margins []Neuron[T]
	// Residuals is the fault-free outputs less their targets.
	Residuals []Neuron[float64]
	Classes   struct {
		Live       Neuron[T] // 1 in a lane that counts, 0 in padding
		Top, Label Neuron[T] // the fault-free class and the true one
		Right      Neuron[T] // 1 in a live lane where those are the same
	}
}

// Score adds up, lane by lane, how far outputs moved. A row is broken if the change of an output
// is NaN or beyond float32's range. Such a row counts as broken and as wrong, and in nothing else.
type Score[T Float] struct {
	Sums struct {
		Squares, Magnitudes Neuron[float64]
		Products            Neuron[float64] // of changes and residuals
	}
	Counts struct {
		Largest, LargestAt Neuron[T] // the largest change, and the first tile that had it
		Changed            Neuron[T] // rows with another top class
		Lost               Neuron[T] // rows that were right, less rows that are
		Broken, BrokenAt   Neuron[T] // broken rows, and the last tile that had one
	}
}

// Add scores one tile, given the change of each output.
func (s *Score[T]) Add(changes []Neuron[T], want *Expected[T]) {
	floor, firstClass := NoFloor[T](), T(0)
	if len(changes) == 1 {
		floor, firstClass = 0, 1 // one output is class 1's lead over class 0
	}
	if inUse == portable {
		for lane, live := range &want.Classes.Live {
			if live != 0 {
				s.addLane(lane, changes, want, floor, firstClass)
			}
		}
		return
	}
	_, _ = &want.Margins[len(changes)-1], &want.Residuals[len(changes)-1]
	scalars := [...]T{T(want.Tile), floor, firstClass}
	addScore(variantOf[T](), address(&s.Sums), address(&s.Counts), address(&want.Classes),
		address(&changes[0]), address(&want.Margins[0]), address(&want.Residuals[0]), len(changes), address(&scalars))
}

func (s *Score[T]) addLane(lane int, changes []Neuron[T], want *Expected[T], best, firstClass T) {
	var largest, top T
	for k := range changes {
		largest = max(largest, changes[k][lane], -changes[k][lane])
		if score := changes[k][lane] + want.Margins[k][lane]; score > best {
			best, top = score, firstClass+T(k)
		}
	}
	counts, classes := &s.Counts, &want.Classes
	counts.Lost[lane] += classes.Right[lane]
	if !(largest < math.MaxFloat32) {
		counts.Broken[lane]++
		counts.BrokenAt[lane] = T(want.Tile)
		return
	}
	if top == classes.Label[lane] {
		counts.Lost[lane]--
	}
	if top != classes.Top[lane] {
		counts.Changed[lane]++
	}
	if largest > counts.Largest[lane] {
		counts.Largest[lane], counts.LargestAt[lane] = largest, T(want.Tile)
	}
	for k := range changes {
		change := float64(changes[k][lane])
		s.Sums.Squares[lane] += change * change
		s.Sums.Magnitudes[lane] += math.Abs(change)
		s.Sums.Products[lane] += change * want.Residuals[k][lane]
	}
}
