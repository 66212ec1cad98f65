package inject

import (
	"context"
	"math"

	"ftnet/internal/kernel"
)

// shallow is a faster way for crashes just before a single regression output, as in most RBFs.
// There a tile is too little work for one call, so a call covers a block of tiles, and the
// score takes them for the outputs of one tile.
type shallow[T kernel.Float] struct {
	blocks []block[T]
}

type block[T kernel.Float] struct {
	senders [][]kernel.Neuron[T] // by tile
	want    kernel.Expected[T]
}

const blockTiles = 32

func newShallow[T kernel.Float](c *campaign[T]) *shallow[T] {
	depth := c.net.Depth()
	if !c.onlyCrashes || c.faulty != depth || c.net.Outputs() > 1 || !c.net.Head.None() ||
		c.Classifier || c.PerRow || c.tiles == 1 || len(c.cache) < c.tiles {
		return nil
	}
	total := 0.0
	for k, weight := range c.net.Output().Weights {
		total += math.Abs(weight) * c.largestValues[depth][k]
	}
	if total > safeMagnitude { // an overflow would spoil a whole lane of the block
		return nil
	}
	s := &shallow[T]{}
	for i, t := range c.cache {
		b := grow(&s.blocks, i/blockTiles)
		if b.senders == nil {
			b.want = kernel.Expected[T]{Tile: i, Margins: kernel.NewNeurons[T](blockTiles), Residuals: kernel.NewNeurons[float64](blockTiles)}
			fill(b.want.Classes.Live[:], 1)
		}
		b.senders, b.want.Residuals[i%blockTiles] = append(b.senders, t.values[depth]), t.want.Residuals[0]
	}
	return s
}

// runShallow scores and records groups of one span each.
func (w *worker[T]) runShallow(ctx context.Context, groups []*group[T]) {
	weights := w.net.Output().Weights
	for _, g := range groups {
		for k, crash := range g.spans[0].terms {
			g.spans[0].terms[k] = kernel.Term[T]{From: crash.To, Weight: T(-weights[crash.To])}
		}
	}
	for i := 0; i < len(w.shallow.blocks) && ctx.Err() == nil; i++ {
		for _, g := range groups {
			g.score.Add(w.blockChanges(i, g), &w.shallow.blocks[i].want)
		}
	}
	for _, g := range groups {
		o := w.harvest(&g.score, &g.spans[0])
		if w.tally.mayKeep(o) {
			o.row = w.worstRow(g, o.largest)
		}
		w.record(o, g.spans[0].hits)
	}
}

// blockChanges gives the output's change in each tile of a block, with 0 in the padding.
func (w *worker[T]) blockChanges(index int, g *group[T]) []kernel.Neuron[T] {
	if w.blockScratch == nil {
		w.blockScratch = kernel.NewNeurons[T](blockTiles)
	}
	senders := w.shallow.blocks[index].senders
	changes := w.blockScratch[:len(senders)]
	kernel.SumOverTiles(changes, senders, g.spans[0].terms)
	values := kernel.Flat(changes)
	clear(values[min(len(values), w.rows-index*blockTiles*lanes):])
	return changes
}

// worstRow looks for the largest change, of which the score knows only the block.
func (w *worker[T]) worstRow(g *group[T], largest float64) (row int) {
	for lane, first := range g.score.Counts.LargestAt {
		if float64(g.score.Counts.Largest[lane]) != largest {
			continue
		}
		changes := w.blockChanges(int(first)/blockTiles, g)
		for i := range changes {
			if math.Abs(float64(changes[i][lane])) == largest {
				row, _ = w.row(int(first)+i, lane)
				return row
			}
		}
	}
	return row
}
