package kernel

import (
	"math"
	"slices"

	"ftnet/models"
)

// wideKernelsAgree runs every AVX-512 routine on a small case, and compares its bits with the
// answers of the AVX2 routine. It runs as the program starts, before anything uses the package.
func wideKernelsAgree() bool {
	defer func(before level) { inUse = before }(inUse)
	inUse = avx2
	narrow := exerciseAll()
	inUse = avx512
	return narrow == exerciseAll()
}

// digest is a hash of the bits of some results.
type digest uint64

func record[T Cell](d *digest, results ...[]T) {
	for _, values := range results {
		for _, x := range values {
			if !math.IsNaN(float64(x)) {
				*d ^= digest(math.Float64bits(float64(x)))
			}
			*d = (*d ^ *d>>32) * 0x9e3779b97f4a7c15
		}
	}
}

// exerciseAll sums up what the routines in use make of fixed inputs.
func exerciseAll() digest {
	source := make([]float64, 7*Lanes)
	for i := range source {
		source[i] = float64(i*37%101-50) / 7
	}
	d := digest(1)
	exercise[float32](&d, source)
	exercise[float64](&d, source)
	exerciseBlocks[float32](&d, source)
	exerciseBlocks[float64](&d, source)
	exerciseBlocks[int32](&d, source)
	exerciseCodes(&d)
	return d
}

func exercise[T Float](d *digest, source []float64) {
	inputs := NewNeurons[T](len(source) / Lanes)
	for i, x := range source {
		Flat(inputs)[i] = T(x)
	}
	exerciseProducts(d, source, Flat(inputs))
	exerciseElements(d, Flat(inputs))
	exerciseTiles(d, source, inputs)
	exerciseStrips(d, source, Flat(inputs))
}

func exerciseStrips[T Float](d *digest, source []float64, inputs []T) {
	const in, out = 2, 5 * stripStep // a full panel of either width, and a single vector
	outputs, sums, spread := NewStrip[T](in), NewStrip[T](out), NewSpread[T](in)
	base, term := NewRow[T](in), NewRow[T](in)
	copy(base, inputs[1:])
	copy(term, inputs[4:])
	outputs.Rectify(base, &[StripRows][]T{term, base, term, base, term, base}, (*[StripRows]T)(inputs), spread)
	NewFan[T](source, in, out).Weigh(sums, outputs)
	record(d, sums.values, spread.both)
}

func exerciseProducts[T Float](d *digest, source []float64, inputs []T) {
	const k = 2
	n := 64/sizeOf[T]()*5 + 3 // a full panel of either width, and a partial one
	var p Packed[T]
	p.Pack(source, k, n, n, 1)
	c := make([]T, 6*n)
	p.SquaredDistances(c, n, inputs, k, 4)
	for _, m := range []int{1, 4, 6} {
		p.MulAdd(c, n, inputs, k, m)
	}
	record(d, c)
}

func exerciseElements[T Float](d *digest, inputs []T) {
	n := 64/sizeOf[T]()*5 + 3 // interleaved vectors, a single one and a partial one
	var streams [8][]T
	for i := range streams {
		streams[i] = slices.Clone(inputs[i : i+n])
	}
	for op := range operations {
		apply(op, [4]T{0.5, 2, 3, 4}, streams[:]...)
		for i, stream := range streams {
			if !slices.Equal(stream, inputs[i:i+n]) {
				record(d, stream)
				copy(stream, inputs[i:])
			}
		}
	}
}

func exerciseTiles[T Float](d *digest, source []float64, inputs []Neuron[T]) {
	var w Weights[T]
	w.Pack(source, len(inputs), len(inputs))
	sums, changes := NewNeurons[T](len(inputs)), NewNeurons[T](len(inputs))
	for _, signal := range []Signal[T]{{inputs, []int32{1}, true}, {inputs, []int32{0, 2, 6}, false}} {
		moved := NewFlags(len(inputs))
		w.Add(sums, sums, signal)
		w.Rectify(changes, sums, signal, moved)
		record(d, changes[6][:], []T{T(slices.Index(moved, false))})
	}
	SumOverTiles(changes, [][]Neuron[T]{inputs, sums}, []Term[T]{{From: 1, Weight: 0.3}, {From: 4, Weight: -2}})
	record(d, changes[1][:])
	AddSquares(sums, inputs, []Term[T]{{0, 2, 0.3, 1}, {0, 3, -2, 0}})
	AddTerms(sums, inputs, []Term[T]{{1, 2, 0.3, 1}, {1, 3, -2, 0}, {4, 0, 1, 1}})
	sums[1], sums[2][5] = inputs[1], T(math.Inf(1))
	for _, j := range Changes(changes, sums, inputs, []int32{0, 1, 2}, -8, make([]int32, 3)) {
		record(d, []T{T(j)}, sums[j][:])
	}

	var s Score[T]
	want := Expected[T]{Tile: 3, Margins: inputs, Residuals: NewNeurons[float64](3)}
	copy(Flat(want.Residuals), source)
	for lane := range Lanes - 1 {
		want.Classes.Live[lane], want.Classes.Top[lane], want.Classes.Label[lane] = 1, T(lane%3), T(lane%2)
	}
	s.Add(changes[:3], &want)
	c := &s.Counts
	record(d, c.Largest[:], c.LargestAt[:], c.Changed[:], c.Lost[:], c.Broken[:], c.BrokenAt[:])
	record(d, s.Sums.Squares[:], s.Sums.Magnitudes[:], s.Sums.Products[:])
}

func exerciseBlocks[T Cell](d *digest, source []float64) {
	const places = 2
	inputs, weights, sums := NewBlocks[T](places+1), NewBlocks[T](3*TargetCounts()[0]), NewBlocks[T](places)
	for i := range Cells(weights) {
		SetWeight(&Cells(weights)[i], 0, T(source[i%len(source)]))
		Cells(inputs)[i%(places*BlockCells)] = T(source[i%len(source)])
	}
	signal, all := NewSparse[T](places, 1), []Extent{{0, places}}
	copy(signal.Extents, all)
	NewClamp[T](BlockCells-1, -5, 6, 7).Settle(&signal, inputs, weights, inputs[1:])
	if !Whole[T]() {
		NewClamp[T](BlockCells, -5, 6, 7).SettlePair(&signal, signal.Blocks, inputs, weights, inputs[1:])
	}
	for _, targets := range TargetCounts() {
		record(d, []T{T(Scatter(sums, &signal, 0, 3, weights, slices.Repeat([]int32{1, 0}, 10)[:1+targets], targets))})
	}
	windows := &Windows{Taps: 4, Sources: []int32{0, 1, 1, 2, 1, 0, 2, 0}, PlaceStep: 4}
	Combine(sums, signal.Blocks, weights, all, windows)
	record(d, Cells(sums), []T{T(signal.Masks[0]), T(signal.Masks[1]), T(signal.Extents[0].To)})
	Largest(sums, inputs, signal.Blocks, all, windows)
	signal.Clear()
	record(d, Cells(sums), Cells(signal.Blocks))
}

func exerciseCodes(d *digest) {
	sums, zeros, codes, all := NewBlocks[int32](1), NewBlocks[int32](1), NewSparse[int32](1, 1), []Extent{{0, 1}}
	entries, multipliers := make([]int16, BlockCells), make([]models.Multiplier, BlockCells)
	for i, rounding := range append(models.Roundings(), models.DoubleRounding) {
		for lane := range BlockCells {
			sums[0][lane], entries[lane] = int32(lane*lane*lane-900), int16(100-lane*lane)
			multipliers[lane] = rounding.Multiplier(0.4 / float64(1+lane))
		}
		copy(codes.Extents, all)
		NewRequantiser(multipliers, int32(-100*(i%2)), 100).Settle(&codes, sums, zeros, zeros)
		record(d, codes.Blocks[0][:])
	}
	for lane := range BlockCells {
		sums[0][lane] = int32(lane)
	}
	table := NewTable(entries, zeros[0][:])
	for _, own := range []line{table.line, {first: 77, offset: -300, shift: 3, lo: -20, hi: 50}} {
		table.line = own
		copy(codes.Extents, all)
		table.Settle(&codes, &Operand{sums, zeros}, &Operand{zeros, zeros}, sums)
		record(d, codes.Blocks[0][:])
	}
}
