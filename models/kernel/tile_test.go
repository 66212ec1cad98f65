package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// wholeNumbers makes every order of summing exact, so that all levels must agree to the bit.
func wholeNumbers[T Float](rng *rand.Rand, n int) []Neuron[T] {
	neurons := NewNeurons[T](n)
	for i := range Flat(neurons) {
		Flat(neurons)[i] = T(rng.IntN(9) - 4)
	}
	return neurons
}

func TestTileKernelsMatchThePortableOnes(t *testing.T) {
	var single []float32
	var double []float64
	atEachLevel(t, func(t *testing.T) {
		gotSingle, gotDouble := runTiles[float32](), runTiles[float64]()
		if inUse == portable {
			single, double = gotSingle, gotDouble
		}
		if !sameBits(gotSingle, single) || !sameBits(gotDouble, double) {
			t.Error("the results differ from the portable ones")
		}
	})
}

func runTiles[T Float]() (results []T) {
	rng := seeded(5)
	for _, shape := range [][2]int{{1, 1}, {2, 2}, {3, 5}, {9, 6}, {4, 7}, {5, 13}, {300, 4}} {
		in, out := shape[0], shape[1]
		var w Weights[T]
		w.Pack(Flat(wholeNumbers[float64](rng, in*out/Lanes+1)), in, out)
		senders, healthy := wholeNumbers[T](rng, in), wholeNumbers[T](rng, out)
		sums, changes := NewNeurons[T](out), NewNeurons[T](out)
		many, one := Signal[T]{senders, indices(rng, in, in*2/3), false}, Signal[T]{senders, indices(rng, in, 1), true}
		copy(healthy[0][:], slices.Repeat([]T{-900}, Lanes)) // a neuron that stays silent
		for _, signal := range []Signal[T]{many, one} {
			moved := NewFlags(out)
			w.Rectify(changes, healthy, signal, moved)
			results = append(append(results, Flat(changes)...), T(slices.Index(moved, true)), T(slices.Index(moved, false)))
		}
		w.Add(sums, healthy, many)
		w.Add(sums, sums, one)
		var terms []Term[T]
		for range 6 {
			terms = append(terms, Term[T]{int32(rng.IntN(out)), int32(rng.IntN(in)), T(rng.IntN(5)), T(rng.IntN(3))})
		}
		AddTerms(sums, senders, terms)
		AddSquares(sums, senders, terms[:3])
		overTiles := NewNeurons[T](2)
		SumOverTiles(overTiles, [][]Neuron[T]{senders, wholeNumbers[T](rng, in)}, terms)
		Peak(overTiles[:1], sums)
		results = append(results, Flat(overTiles)...)
		sums[out/2] = healthy[out/2]
		for _, j := range Changes(changes, sums, healthy, indices(rng, out, out), -4, make([]int32, out)) {
			results = append(results, T(j))
		}
		results = slices.Concat(results, Flat(sums), Flat(changes), runScore(rng, changes))
	}
	return results
}

func indices(rng *rand.Rand, n, count int) []int32 {
	var picked []int32
	for _, i := range rng.Perm(n)[:count] {
		picked = append(picked, int32(i))
	}
	return picked
}

func runScore[T Float](rng *rand.Rand, changes []Neuron[T]) []T {
	outputs := len(changes)
	var s Score[T]
	for tile, wild := range []float64{7, math.NaN(), math.Inf(-1), 1e39} {
		want := Expected[T]{Tile: tile, Margins: wholeNumbers[T](rng, outputs), Residuals: wholeNumbers[float64](rng, outputs)}
		for lane := range Lanes - 3 {
			c := &want.Classes
			c.Live[lane], c.Top[lane], c.Label[lane], c.Right[lane] = 1, T(rng.IntN(2)), T(rng.IntN(2)), T(rng.IntN(2))
		}
		changes[rng.IntN(outputs)][rng.IntN(Lanes)] = T(wild)
		s.Add(changes, &want)
	}
	c := &s.Counts
	results := slices.Concat(c.Largest[:], c.LargestAt[:], c.Changed[:], c.Lost[:], c.Broken[:], c.BrokenAt[:])
	for _, sum := range slices.Concat(s.Sums.Squares[:], s.Sums.Magnitudes[:], s.Sums.Products[:]) {
		results = append(results, T(sum))
	}
	return results
}
