package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"ftnet/models"
)

func TestBlockKernelsMatchThePortableOnes(t *testing.T) {
	var want []float64
	atEachLevel(t, func(t *testing.T) {
		got := slices.Concat(runBlocks[float32](), runBlocks[float64](), runBlocks[int32]())
		if inUse == portable {
			want = got
		}
		if !sameBits(got, want) {
			t.Error("the results differ from the portable ones")
		}
	})
}

// smallBlocks holds whole numbers, which make every order of summing exact.
func smallBlocks[T Cell](rng *rand.Rand, n int, convert func(T) T) []Block[T] {
	blocks := NewBlocks[T](n)
	for i := range Cells(blocks) {
		Cells(blocks)[i] = convert(T(rng.IntN(9) - 4))
	}
	return blocks
}

func runBlocks[T Cell]() (results []float64) {
	const places, taps = 5, 4
	rng, same := seeded(9), func(x T) T { return x }
	keep := func(blocks []Block[T]) {
		for _, x := range Cells(blocks) {
			results = append(results, float64(x))
		}
	}
	for _, targets := range TargetCounts() {
		channels := 1 + rng.IntN(64)
		signal := NewSparse[T](places, (channels+BlockCells-1)/BlockCells)
		blocks := len(signal.Extents)
		for b := range blocks {
			signal.Extents[b] = []Extent{Nowhere(), {0, places}, {1, 3}, {2, 3}}[rng.IntN(4)]
		}
		extents, size := slices.Clone(signal.Extents), (places+1)*blocks
		sums, healthy := smallBlocks(rng, size, same), smallBlocks(rng, size, same)
		clear(sums[blocks:][:blocks])
		if !Whole[T]() {
			sums[2*blocks][0] = T(math.NaN())
		}
		if NewClamp[T](channels, -1, 3, 9).Settle(&signal, sums, smallBlocks(rng, size, same), healthy) {
			keep(signal.Blocks)
		}
		for _, extent := range signal.Extents {
			results = append(results, float64(extent.From), float64(extent.To))
		}
		var jobs []int32
		windows := &Windows{Taps: taps, PlaceStep: taps * rng.IntN(2), BlockStep: taps * places}
		for place := range places {
			jobs = append(jobs, int32(place*blocks))
			for range targets {
				jobs = append(jobs, rng.Int32N(int32(size)))
			}
			for range taps {
				windows.Sources = append(windows.Sources, rng.Int32N(places+1)*int32(blocks))
			}
		}
		weights := smallBlocks(rng, 64*targets, same) // in integers, the high halves are weights too
		results = append(results, float64(Scatter(sums, &signal, 0, channels, weights, jobs, targets)))
		weights = smallBlocks(rng, blocks*places*taps, func(x T) (cell T) {
			SetWeight(&cell, 0, x)
			return cell
		})
		Combine(sums, signal.Blocks, weights, extents, windows)
		keep(sums)
		Largest(sums, healthy, signal.Blocks, extents, windows)
		keep(sums)
		signal.Clear()
		keep(signal.Blocks)
		results = append(results, float64(slices.Max(signal.Masks)), float64(signal.Extents[0].From))
	}
	return results
}

// The sums are near ties, near the ends of 32 bits, and of every size.
func TestRequantisingIsTheMultipliersOwn(t *testing.T) {
	const places, channels = 64, 2*BlockCells - 3
	atEachLevel(t, func(t *testing.T) {
		rng := seeded(10)
		for round := range 300 {
			rounding, multipliers := models.Roundings()[round%3], make([]models.Multiplier, channels)
			for c := range multipliers {
				fraction, shift := []float64{0.5, 0.75, 1 - 0x1p-31, 0.5 + rng.Float64()/2}[rng.IntN(4)], rng.IntN(40)-34
				if rounding != models.FloatRounding {
					shift = min(shift, -1)
				}
				multipliers[c] = rounding.Multiplier(math.Ldexp(fraction, shift))
			}
			lo, codes := -128*int32(round%2), NewSparse[int32](places, 2)
			sums, zeros := NewBlocks[int32](2*places), NewBlocks[int32](2*places)
			for i := range Cells(sums) {
				tie := (float64(rng.IntN(200)-100) + 0.5) / max(multipliers[i%32%channels].Factor(), 0x1p-40)
				Cells(sums)[i] = []int32{int32(int64(tie)), math.MinInt32, int32(rng.Uint32()) >> rng.IntN(32)}[rng.IntN(3)] + rng.Int32N(3) - 1
			}
			copy(codes.Extents, []Extent{{0, places}, {0, places}})
			NewRequantiser(multipliers, lo, 127).Settle(&codes, sums, zeros, zeros)
			for i, sum := range Cells(sums) {
				if c := i % 32; c < channels && Cells(codes.Blocks)[i] != min(max(multipliers[c].Apply(sum), lo), 127) {
					t.Fatalf("%+v makes %d of %d", multipliers[c], Cells(codes.Blocks)[i], sum)
				}
			}
		}
	})
}

func TestASumTableGivesEveryEntry(t *testing.T) {
	const blocks, firstZero, secondZero = tableRow * tableRow / BlockCells, 3, 140
	a, b, zeros, got := NewBlocks[int32](blocks), NewBlocks[int32](blocks), NewBlocks[int32](blocks), NewSparse[int32](blocks, 1)
	origins, entries := slices.Repeat([]int32{firstZero + tableRow*secondZero}, BlockCells), make([]int16, tableRow*tableRow)
	atEachLevel(t, func(t *testing.T) {
		// The last of each is how far the stated factor is from the true one.
		for _, factors := range [][3]float64{{0.4137, 0.9213, 0}, {0.5, -0.25, 0}, {0.4137, 0.9213, 1e-4}, {0.7, 0.2, 0.3}, {1e6, 1, 0}} {
			for i := range entries {
				x, y := int32(i%tableRow-firstZero), int32(i/tableRow-secondZero)
				Cells(a)[i], Cells(b)[i] = x, y
				entries[i] = int16(min(max(math.RoundToEven(float64(x)*factors[0]+float64(y)*factors[1]), -100), 155))
			}
			table := NewSumTable(entries, origins, factors[0]+factors[2], factors[1])
			table.Settle(got.Reshaped(blocks, 1), &Operand{a, zeros}, &Operand{zeros, b}, zeros)
			if !slices.EqualFunc(Cells(got.Blocks[:blocks]), entries, func(x int32, y int16) bool { return x == int32(y) }) {
				t.Errorf("with %v, some result is not its entry", factors)
			}
		}
	})
}
