package inject

import (
	"context"
	"math"

	"ftnet/models/changes"
	"ftnet/models/kernel"
)

// shallow scores a [changes.Shallow], a bundle of tiles at a time. The score takes them for the
// outputs of one tile.
type shallow[T kernel.Float] struct {
	*changes.Shallow[T]
	bundles []kernel.Expected[T]
}

const bundleTiles = 32

func newShallow[T kernel.Float](c *campaign[T]) *shallow[T] {
	if !c.net.Head.None() || c.Classifier || c.PerRow || c.tiles == 1 || len(c.cache) < c.tiles {
		return nil
	}
	var tiles []*changes.Tile[T]
	for _, t := range c.cache {
		tiles = append(tiles, t.Tile)
	}
	s := &shallow[T]{Shallow: c.setup.Shallow(tiles)}
	if s.Shallow == nil {
		return nil
	}
	for i, t := range c.cache {
		want := grow(&s.bundles, i/bundleTiles)
		if want.Margins == nil {
			*want = kernel.Expected[T]{Tile: i, Margins: kernel.NewNeurons[T](bundleTiles), Residuals: kernel.NewNeurons[float64](bundleTiles)}
			for lane := range lanes {
				want.Classes.Live[lane] = 1
			}
		}
		want.Residuals[i%bundleTiles] = t.want.Residuals[0]
	}
	return s
}

// runShallow scores and records groups of one span each.
func (w *worker[T]) runShallow(ctx context.Context, groups []*group[T]) {
	for i := 0; i < len(w.shallow.bundles) && ctx.Err() == nil; i++ {
		for _, g := range groups {
			g.score.Add(w.bundleChanges(i, g), &w.shallow.bundles[i])
		}
	}
	for _, g := range groups {
		o := w.harvest(g, 0)
		if w.tally.mayKeep(o) {
			o.row = w.worstRow(g, o.largest)
		}
		w.record(o, g.spans[0].Hits)
	}
}

// bundleChanges gives the output's change in each tile of a bundle, with 0 in the padding.
func (w *worker[T]) bundleChanges(index int, g *group[T]) []kernel.Neuron[T] {
	if w.bundleScratch == nil {
		w.bundleScratch = kernel.NewNeurons[T](bundleTiles)
	}
	changes := w.bundleScratch[:min(bundleTiles, w.tiles-index*bundleTiles)]
	w.shallow.Run(changes, index*bundleTiles, &g.spans[0])
	values := kernel.Flat(changes)
	clear(values[min(len(values), w.rows-index*bundleTiles*lanes):])
	return changes
}

// worstRow looks for the largest change, of which the score knows only the bundle.
func (w *worker[T]) worstRow(g *group[T], largest float64) (row int) {
	for lane, first := range g.score.Counts.LargestAt {
		if float64(g.score.Counts.Largest[lane]) != largest {
			continue
		}
		changes := w.bundleChanges(int(first)/bundleTiles, g)
		for i := range changes {
			if math.Abs(float64(changes[i][lane])) == largest {
				row, _ = w.row(int(first)+i, lane)
				return row
			}
		}
	}
	return row
}
