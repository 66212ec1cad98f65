package inject

import (
	"slices"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/kernel"
)

const lanes = kernel.Lanes

// layout deals rows to the lanes of tiles. With few rows, a tile holds them several times over,
// so that several trials share it.
type layout struct {
	rows, tiles, copies int
	order               []int // the rows in the order of the lanes
}

// newLayout puts rows of one class together, since they tend to silence the same neurons.
func newLayout(rows int, labels []int) layout {
	l := layout{rows: rows, tiles: (rows + lanes - 1) / lanes, copies: max(1, lanes/rows)}
	var byClass [64][]int // further classes share these
	for row := range rows {
		class := 0
		if labels != nil {
			class = labels[row] & (len(byClass) - 1)
		}
		byClass[class] = append(byClass[class], row)
	}
	l.order = slices.Concat(byClass[:]...)
	return l
}

// row is the row in a lane. A lane that is not live is padding, and repeats some row.
func (l *layout) row(tile, lane int) (row int, live bool) {
	if l.tiles == 1 {
		return lane % l.rows, lane < l.copies*l.rows
	}
	at := tile*lanes + lane
	return l.order[min(at, l.rows-1)], at < l.rows
}

// tile is some rows' way through the healthy network, and what faulty outputs are judged against.
type tile[T kernel.Float] struct {
	*changes.Tile[T]
	want     kernel.Expected[T]
	returned returned // only with a head
}

func (c *campaign[T]) newTile(values *changes.Tile[T]) *tile[T] {
	t, outputs := &tile[T]{Tile: values}, c.net.Outputs()
	t.want.Margins, t.want.Residuals = kernel.NewNeurons[T](outputs), kernel.NewNeurons[float64](outputs)
	if !c.net.Head.None() {
		t.returned = newReturned(outputs)
	}
	return t
}

// enter works out a tile.
func (w *worker[T]) enter(t *tile[T], index int) {
	w.evaluator.Enter(t.Tile, w.rowsOf(index))
	t.want.Tile = index
	for lane := range lanes {
		w.setup.Logits(w.outputs, t.Tile, lane)
		for k := range t.returned.logits {
			t.returned.logits[k][lane] = w.outputs[k]
		}
		w.expect(&t.want, lane, w.outputs)
	}
	if !w.net.Head.None() {
		t.returned.apply(w.net.Head, w.outputs)
	}
}

// rowsOf gives the inputs in each lane of a tile.
func (c *campaign[T]) rowsOf(tile int) (rows [lanes][]float64) {
	for lane := range rows {
		row, _ := c.row(tile, lane)
		rows[lane] = c.Rows.Row(row)
	}
	return rows
}

// expect notes a lane's class and residuals. It overwrites the logits that it is given.
func (c *campaign[T]) expect(want *kernel.Expected[T], lane int, outputs []float64) {
	row, live := c.row(want.Tile, lane)
	top, lead := models.TopClass(outputs), 0.0
	if len(outputs) > 1 {
		lead = outputs[top]
	}
	for k, y := range outputs {
		want.Margins[k][lane] = T(y - lead)
	}
	if c.Targets.Rows > 0 {
		c.net.Head.Apply(outputs)
		for k, target := range c.Targets.Row(row) {
			want.Residuals[k][lane] = outputs[k] - target
		}
	}
	label, classes := top, &want.Classes
	if c.Labels != nil {
		label = c.Labels[row]
	}
	classes.Top[lane], classes.Label[lane], classes.Live[lane], classes.Right[lane] = T(top), T(label), T(count(live)), T(count(live && label == top))
}

// count compiles to no branch.
func count(yes bool) (n int) {
	if yes {
		n = 1
	}
	return n
}
