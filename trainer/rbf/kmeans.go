package rbf

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/kernel"
)

// k-means runs on a sample, so that its cost does not grow with the rows. Centres need only
// cover the data: the output weights are then fitted on every row.
const (
	leastSample      = 20_000
	samplePerCentre  = 25
	leastSeedSample  = 2000
	seedRowsPerMean  = 4
	mostKMeansRounds = 12
)

func kMeans(ctx context.Context, inputs models.Matrix, k int, rng *rand.Rand, progress Progress) (models.Matrix, error) {
	rows := sample(inputs, max(leastSample, samplePerCentre*k), rng)
	centres := spreadSeeds(ctx, sample(rows, max(leastSeedSample, seedRowsPerMean*k), rng), k, rng)
	for round := range mostKMeansRounds {
		progress.report(round, mostKMeansRounds, "placing centres")
		if ctx.Err() != nil || !moveToMeans(centres, rows) {
			break
		}
	}
	return centres, ctx.Err()
}

func sample(rows models.Matrix, most int, rng *rand.Rand) models.Matrix {
	if rows.Rows <= most {
		return rows
	}
	return rows.Pick(rng.Perm(rows.Rows)[:most])
}

// spreadSeeds is k-means++: each seed is a row, drawn by its squared distance from the seeds so far.
func spreadSeeds(ctx context.Context, rows models.Matrix, k int, rng *rand.Rand) models.Matrix {
	var packed kernel.Packed[float64]
	packed.Pack(rows.Values, rows.Cols, rows.Rows, 1, rows.Cols)
	closest := slices.Repeat([]float64{math.Inf(1)}, rows.Rows)
	distances, running := make([]float64, rows.Rows), make([]float64, rows.Rows)
	seeds := models.NewMatrix(k, rows.Cols)
	for i, pick := 0, rng.IntN(rows.Rows); i < k && ctx.Err() == nil; i++ {
		copy(seeds.Row(i), rows.Row(pick))
		packed.SquaredDistances(distances, rows.Rows, seeds.Row(i), rows.Cols, 1)
		for row, distance := range distances {
			closest[row] = min(closest[row], distance)
		}
		pick = rng.IntN(rows.Rows) // once every distinct row is a seed, the rest are spares
		if total := floats.CumSum(running, closest)[rows.Rows-1]; total > 0 {
			pick, _ = slices.BinarySearch(running, (1-rng.Float64())*total)
		}
	}
	return seeds
}

// moveToMeans is one of Lloyd's rounds. It reports whether any centre moved.
func moveToMeans(centres, rows models.Matrix) (moved bool) {
	sums, counts := models.NewMatrix(centres.Rows, centres.Cols), make([]int, centres.Rows)
	for row, match := range nearest(centres, rows) {
		floats.Add(sums.Row(match.centre), rows.Row(row))
		counts[match.centre]++
	}
	for centre, count := range counts {
		if count > 0 {
			floats.Scale(1/float64(count), sums.Row(centre))
			moved = moved || !slices.Equal(sums.Row(centre), centres.Row(centre))
			copy(centres.Row(centre), sums.Row(centre))
		}
	}
	return moved
}

type match struct {
	centre   int
	distance float64 // squared
}

func nearest(centres, rows models.Matrix) []match {
	matches := make([]match, rows.Rows)
	eachDistance(centres, rows, func(row int, distances []float64) {
		best := match{0, distances[0]}
		for centre, distance := range distances {
			if distance < best.distance {
				best = match{centre, distance}
			}
		}
		matches[row] = best
	})
	return matches
}

// eachDistance gives visit, on all cores, each row's squared distances to the centres.
func eachDistance(centres, rows models.Matrix, visit func(row int, distances []float64)) {
	const tileRows = 24
	var packed kernel.Packed[float64]
	packed.Pack(centres.Values, centres.Cols, centres.Rows, 1, centres.Cols)
	scratch := models.NewMatrix(parallel.Workers()*tileRows, centres.Rows)
	inBlocks(rows.Rows, tileRows, func(worker, from, to int) {
		tile := scratch.Slice(worker*tileRows, (worker+1)*tileRows)
		packed.SquaredDistances(tile.Values, tile.Cols, rows.Slice(from, to).Values, rows.Cols, to-from)
		for row := from; row < to; row++ {
			visit(row, tile.Row(row-from))
		}
	})
}

// inBlocks splits 0…n−1 into ranges, and runs them on all cores, the last range first.
func inBlocks(n, size int, job func(worker, from, to int)) {
	blocks := (n + size - 1) / size
	parallel.For(blocks, func(worker, index int) {
		from := (blocks - 1 - index) * size
		job(worker, from, min(n, from+size))
	})
}
