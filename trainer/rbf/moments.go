package rbf

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// Moments is all that a squared error needs to know of the rows. The features φ are the
// Gaussians, followed by a constant 1 if there is a bias.
type Moments struct {
	Rows, Centres int
	Gram          *mat.SymDense // H, the mean of φφᵀ
	Cross         *mat.Dense    // the mean of φyᵀ
	Power         float64       // the mean of y², over rows and outputs
}

const (
	tileRows  = 384
	panelSize = 96
	// A Gaussian below e^(−silent) on a whole tile is left out of it: that is under float64's
	// rounding of a Gaussian near its centre.
	silent = 37
	// Exponents stop here, so that no product is a subnormal number, on which processors are slow.
	deepest = 300
)

// Accumulate reads the rows a tile at a time. A tile holds rows that lie close together, so with
// few inputs it meets only a few of the centres.
func Accumulate(ctx context.Context, hidden *op.Radial, bias bool, inputs, targets models.Matrix, progress Progress) (*Moments, error) {
	features := hidden.Out
	if bias {
		features++
	}
	size := features + targets.Cols
	a := accumulator{
		hidden: hidden, features: features, sums: models.NewMatrix(size, size),
		signals: make([]float64, size*tileRows), workers: make([]panel, parallel.Workers()),
	}
	order := neighbourOrder(inputs)
	for from := 0; from < len(order); from += tileRows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		progress.report(from, len(order), "summing over rows")
		rows := order[from:min(len(order), from+tileRows)]
		a.add(inputs.Pick(rows), targets.Pick(rows))
	}
	floats.Scale(1/float64(inputs.Rows), a.sums.Values)
	all := mat.NewSymDense(size, a.sums.Values)
	return &Moments{
		Rows: inputs.Rows, Centres: hidden.Out,
		Gram:  all.SliceSym(0, features).(*mat.SymDense),
		Cross: mat.NewDense(size, size, a.sums.Values).Slice(0, features, features, size).(*mat.Dense),
		Power: mat.Trace(all.SliceSym(features, size)) / float64(targets.Cols),
	}, nil
}

// accumulator sums the products of all signals, features then targets, in an upper triangle.
type accumulator struct {
	hidden   *op.Radial
	features int
	sums     models.Matrix
	signals  []float64
	inputs   kernel.Packed[float64]
	workers  []panel
}

// panel is one core's scratch memory.
type panel struct {
	columns  kernel.Packed[float64]
	products []float64
}

func (a *accumulator) add(inputs, targets models.Matrix) {
	active := a.centresNear(inputs.Extent())
	signals := models.Matrix{Cols: inputs.Rows, Values: a.signals} // one row for each active signal
	a.evaluate(active, inputs, signals)
	for signal := a.hidden.Out; signal < a.sums.Rows; signal++ {
		values := signals.Row(len(active))
		for row := range values {
			values[row] = 1
			if signal >= a.features {
				values[row] = targets.Row(row)[signal-a.features]
			}
		}
		active = append(active, signal)
	}
	// Each sum belongs to one panel and takes the tiles in order, whatever the number of cores.
	inBlocks(len(active), panelSize, func(worker, from, to int) {
		p, width := &a.workers[worker], to-from
		if p.products == nil {
			p.products = make([]float64, a.sums.Rows*panelSize)
		}
		p.columns.Pack(signals.Slice(from, to).Values, inputs.Rows, width, 1, inputs.Rows)
		p.columns.Mul(p.products, width, signals.Values, inputs.Rows, to)
		for i, signal := range active[:to] {
			sums, products := a.sums.Row(signal), p.products[i*width:(i+1)*width]
			for j, other := range active[from:to] {
				sums[other] += products[j]
			}
		}
	})
}

func (a *accumulator) centresNear(box models.Box) []int {
	near := make([]int, 0, a.sums.Rows)
	for centre, sigma := range a.hidden.Sigma.Values {
		distance := 0.0
		for input, c := range a.hidden.Centre(centre) {
			gap := c - box[input].Clamp(c)
			distance += gap * gap
		}
		if distance < silent*sigma {
			near = append(near, centre)
		}
	}
	return near
}

func (a *accumulator) evaluate(centres []int, inputs, signals models.Matrix) {
	const blockSize = 24
	a.inputs.Pack(inputs.Values, inputs.Cols, inputs.Rows, 1, inputs.Cols)
	picked := models.Matrix{Rows: a.hidden.Out, Cols: a.hidden.In, Values: a.hidden.Centres.Values}
	if len(centres) < picked.Rows {
		picked = picked.Pick(centres)
	}
	inBlocks(len(centres), blockSize, func(_, from, to int) {
		block := signals.Slice(from, to)
		a.inputs.SquaredDistances(block.Values, block.Cols, picked.Slice(from, to).Values, picked.Cols, block.Rows)
		for i, centre := range centres[from:to] {
			exponents, inverse := block.Row(i), 1/a.hidden.Sigma.Values[centre]
			for row, distance := range exponents {
				exponents[row] = distance * inverse
				if exponents[row] > deepest {
					exponents[row] = deepest
				}
			}
		}
		kernel.Activate(models.NewActivation(models.Gaussian), block.Values, block.Values)
	})
}

// keyedRow is a row's number, with the input that it is being sorted by.
type keyedRow struct {
	key float64
	row int
}

// neighbourOrder lists the rows as the leaves of a k-d tree, one leaf to a tile.
func neighbourOrder(inputs models.Matrix) []int {
	rows := make([]keyedRow, inputs.Rows)
	for i := range rows {
		rows[i].row = i
	}
	for level := [][]keyedRow{rows}; len(level) > 0; {
		parallel.For(len(level), func(_, i int) { sortAlongWidest(inputs, level[i]) })
		var next [][]keyedRow
		for _, part := range level {
			half := min(len(part), (len(part)/tileRows+1)/2*tileRows)
			next = append(next, part[:half], part[half:])
		}
		level = slices.DeleteFunc(next, func(part []keyedRow) bool { return len(part) <= tileRows })
	}
	order := make([]int, len(rows))
	for i := range rows {
		order[i] = rows[i].row
	}
	return order
}

func sortAlongWidest(inputs models.Matrix, part []keyedRow) {
	const probes = 64
	var probed []int
	for i := 0; i < len(part); i += len(part)/probes + 1 {
		probed = append(probed, part[i].row)
	}
	box, widest := inputs.Pick(probed).Extent(), 0
	for input := range box {
		if box[input].Width() > box[widest].Width() {
			widest = input
		}
	}
	for i := range part {
		part[i].key = inputs.Row(part[i].row)[widest]
	}
	slices.SortFunc(part, func(a, b keyedRow) int { return cmp.Compare(a.key, b.key) })
}
