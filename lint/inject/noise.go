package inject

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
	"ftnet/models/kernel"
)

// addNoise takes a transient source. A share is of each input's range, or of the range of all a layer's healthy sums.
func (s *sampler) addNoise(source fault.Hypothesis, rows models.Matrix, box models.Box) error {
	var blocks []block
	for _, l := range s.ownLayers(&s.Plan, source) {
		if among(s.Layers, l) {
			blocks = append(blocks, s.blocks(&s.Plan, source.Behaviour, l)...)
		}
	}
	if blocks == nil {
		return s.explainNoSites(source)
	}
	var sums []models.Interval
	if source.Model == fault.SumNoise && source.Noise.Relative {
		sums = rangesOfSums(s.net, rows)
	}
	grow(&s.noise, len(s.net.Nodes))
	for _, b := range blocks {
		spreads := &s.noise[b.first.Node]
		for j := range b.size {
			size := source.Noise.Size
			if sums != nil {
				size *= sums[b.first.Node].Width()
			} else if source.Noise.Relative {
				size *= box[j].Width()
			}
			if !models.Finite(size) {
				return fmt.Errorf("layer %d has no finite range for %s to be a share of: give --noise a number", b.layer, source.Model)
			}
			own := grow(spreads, j)
			*own = math.Hypot(*own, size) // independent sources add their variances
		}
	}
	return nil
}

// rangesOfSums holds, by node, what its operator gives on the rows with no faults.
func rangesOfSums(net *models.Network, rows models.Matrix) []models.Interval {
	prepared, size := batch.Prepare[float64](net), batch.TileRows(net)
	ranges := slices.Repeat([]models.Interval{{Lo: math.Inf(1), Hi: math.Inf(-1)}}, len(net.Nodes)+1)
	tiles := make([]*batch.Tile[float64], parallel.Workers())
	var widening sync.Mutex
	parallel.For((rows.Rows+size-1)/size, func(worker, n int) {
		if tiles[worker] == nil {
			tiles[worker] = prepared.NewTile()
		}
		tile := tiles[worker]
		tile.Enter(rows.Slice(n*size, min(rows.Rows, (n+1)*size)).Values)
		for i := 1; i < len(ranges); i++ {
			sums := tile.Sums(i)
			own := models.Interval{Lo: slices.Min(sums), Hi: slices.Max(sums)}
			widening.Lock()
			ranges[i] = ranges[i].Hull(own)
			widening.Unlock()
			kernel.Activate(net.Node(i).Activation, sums, sums)
		}
	})
	return ranges
}

// noiseAt starts the noise of a trial's row, which does not depend on what else is drawn.
func (d *drawer) noiseAt(trial int64, row int) *rand.Rand {
	d.seed(trial, row, 1)
	return d.rng
}

// perturb adds node i's noise to one row of its sums. Without a stream there is none.
func (s *sampler) perturb(i int, sums []float64, noise *rand.Rand) {
	if s.noise == nil || noise == nil {
		return
	}
	for j, spread := range s.noise[i] {
		sums[j] += spread * noise.NormFloat64()
	}
}

// runsWhole reports whether following changes would not serve: noise changes every value, and
// neither evaluator takes faulty weights and faulty connections in one layer.
func (p *Plan) runsWhole() bool {
	return p.Uses(fault.Model.Transient) || p.Aims(fault.OnWeight) && p.Aims(fault.OnConnection)
}

// runWhole is runBatch that evaluates every node.
func (w *rowWorker) runWhole(ctx context.Context, first, step int64, trials int) {
	size, rows := batch.TileRows(w.net), w.Rows.Rows
	if w.PerRow {
		size = 1
	}
	streams, inputs := make([]*drawer, size), models.NewMatrix(size, w.Rows.Cols)
	for k := range streams {
		streams[k] = w.sampler.drawer()
	}
	healthy := batch.Prepare[float64](w.net)
	for trial := first; trial < first+int64(trials)*step; trial += step {
		var struck *struckNetwork
		var tile *batch.Tile[float64]
		var total score
		for from := 0; from < rows; from += size {
			if ctx.Err() != nil {
				return
			}
			if from == 0 || w.PerRow {
				w.sets[0] = w.drawer.draw(w.sets[0], trial, from)
				struck = w.strike(w.sets[0])
				tile = healthy.Edited(struck.faulty).NewTile()
			}
			own := inputs.Slice(0, min(size, rows-from))
			copy(own.Values, w.Rows.Slice(from, from+own.Rows).Values)
			for k := range own.Rows {
				struck.enter(own.Row(k), streams[k].noiseAt(trial, from+k))
			}
			tile.Enter(own.Values)
			logits := struck.runTile(tile, streams)
			for k := range own.Rows {
				s := w.judge(from+k, logits.Row(k))
				total.add(&s)
				if w.PerRow {
					w.recordScore(trial, &s, w.sets[0])
				}
			}
		}
		if !w.PerRow {
			w.recordScore(trial, &total, w.sets[0])
		}
	}
}

// runTile is [struckNetwork.run] on the vector kernels, for rows that have entered. It gives their logits.
func (n *struckNetwork) runTile(tile *batch.Tile[float64], streams []*drawer) (values models.Matrix) {
	for i := 1; i <= len(n.faulty.Nodes); i++ {
		node := n.faulty.Node(i)
		values = models.Matrix{Rows: tile.Rows, Cols: node.Width(), Values: tile.Sums(i)}
		received := tile.Received(i)
		in := len(received) / tile.Rows
		for k := range tile.Rows {
			n.disturb(i, received[k*in:][:in], values.Row(k), streams[k].rng)
		}
		kernel.Activate(node.Activation, values.Values, values.Values)
		for k := range tile.Rows {
			n.misreport(i, values.Row(k))
		}
	}
	return values
}
