// Package start draws starting weights from which a network can become fault tolerant.
//
// Each hidden neuron is a step between two rows of the data, and pairs of rows whose targets differ
// more get more neurons. Every change in the target then has many neurons to share it, so that no
// weight needs to grow large. Gradient descent does not find that from a random start.
package start

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"ftnet/constraint/objective"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/op"
)

const (
	sampleRows = 2048 // that pairs are drawn from
	spreadRows = 128  // that a neuron's spread is measured on
	neighbours = 16   // a first-layer pair is a row and the nearest of so many others
	stepsAlong = 8    // about so many steps overlap where there are few inputs
	// A classifier's pairs point in few directions, so its neurons get this much that is random.
	classifierNoise = 2
	// A direction that the data hardly spreads along counts as having this spread.
	leastSpread = 1.0 / 6
)

// Rows is the data, with Targets for regression or Labels for a classifier, and how the network
// is to see it.
type Rows struct {
	Inputs, Targets models.Matrix
	Labels          []int
	InputScaling    objective.Scaling
	TargetScaling   objective.Scaling
}

// Draw replaces the weights and biases of a chain of dense nodes. limits are as for
// [objective.Network.Project]. The result is in the scalings' units.
func Draw(rng *rand.Rand, net *models.Network, rows Rows, limits []float64) {
	d := newDrawing(rng, rows, net.Classes())
	scaling, depth := rows.InputScaling, net.Depth()
	for l, node := range net.Nodes[:depth] {
		d.hidden(&node, l == 0)
		shrinkToLimit(node.Op.(*op.Dense), objective.StoredLimit(limits, l, node.Gain), scaling)
		d.signals, scaling = batch.Outputs(op.Chain(node), d.signals, nil), objective.Scaling{}
	}
	output := net.Nodes[depth].Op.(*op.Dense)
	clear(output.Weights.Values)
	clear(output.Bias.Values)
	if rows.Labels == nil {
		d.vote(output, objective.StoredLimit(limits, depth, 0), rows.TargetScaling)
	} else if output.Out > 1 {
		copy(output.Bias.Values, logPriors(rows.Labels, output.Out))
	}
}

// DrawBlindly is [Draw] without the data, as a baseline. It is PyTorch's default: each weight and
// bias is uniform within ±1/√inputs, before the gain.
func DrawBlindly(rng *rand.Rand, net *models.Network) {
	for _, node := range net.Nodes {
		layer := node.Op.(*op.Dense)
		for _, values := range [][]float64{layer.Bias.Values, layer.Weights.Values} {
			for i := range values {
				values[i] = (2*rng.Float64() - 1) * node.FoldedGain() / math.Sqrt(float64(layer.In))
			}
		}
	}
}

type drawing struct {
	rng     *rand.Rand
	noise   float64
	signals models.Matrix // what a sample of the rows sends to the layer being drawn
	chosen  [][2]int      // the pair of rows of each neuron that sends them
	targets models.Matrix // rescaled, or 1 for the true class and 0 for the others
}

func newDrawing(rng *rand.Rand, rows Rows, classes int) *drawing {
	sample := rng.Perm(rows.Inputs.Rows)[:min(rows.Inputs.Rows, sampleRows)]
	rescaled := func(m models.Matrix, scaling objective.Scaling) models.Matrix {
		m = m.Pick(sample)
		for i, x := range m.Values {
			m.Values[i] = scaling.Apply(i%m.Cols, x)
		}
		return m
	}
	d := &drawing{rng: rng, signals: rescaled(rows.Inputs, rows.InputScaling)}
	if rows.Labels == nil {
		d.targets = rescaled(rows.Targets, rows.TargetScaling)
		return d
	}
	d.noise, d.targets = classifierNoise, models.NewMatrix(len(sample), classes)
	for i, row := range sample {
		d.targets.Row(i)[rows.Labels[row]] = 1
	}
	return d
}

// Spread is the natural size of a hidden layer's sums, and so of its weights. It grows with a K
// that was asked for, and an activation that was not tuned counts as having K = 1.
func Spread(layer *models.Node) float64 {
	spread := 1.0
	if possible := layer.Activation.Range(); possible.Bounded() {
		spread = possible.Width() / (4 * layer.Activation.K())
	}
	if layer.Gain != 0 {
		spread *= layer.Activation.K() * layer.Gain
	}
	return spread
}

func (d *drawing) hidden(node *models.Node, first bool) {
	layer := node.Op.(*op.Dense)
	// A deeper layer's near rows differ in few signals, which its neurons would then rely on.
	spread, candidates, a := Spread(node), 1, node.Activation
	if first {
		candidates = min(neighbours, 1+d.signals.Rows/8)
		if a.Range().Bounded() { // steps over few inputs lie close together, and must stay local
			spread *= max(1, math.Pow(float64(layer.Out)/stepsAlong, 1/float64(layer.In)))
		}
	}
	pairs, changes := d.pairs(candidates)
	d.chosen = nil
	for i := range layer.Out {
		// One draw from each slice of the total spreads the neurons more evenly than free draws.
		share := (float64(i) + d.rng.Float64()) / float64(layer.Out)
		pair := pairs[sort.SearchFloat64s(changes, share*changes[len(changes)-1])]
		from, to, weights := d.signals.Row(pair[0]), d.signals.Row(pair[1]), layer.Into(i)
		d.aim(weights, from, to, spread)
		between := d.rng.Float64() // so that neurons that share a pair still differ
		layer.Bias.Values[i] = (a.Min+a.Max)/2 - between*floats.Dot(weights, from) - (1-between)*floats.Dot(weights, to)
		d.chosen = append(d.chosen, pair)
	}
}

// aim points the weights from one row to another, and sizes them to give sums of this spread.
func (d *drawing) aim(weights, from, to []float64, spread float64) {
	floats.SubTo(weights, to, from)
	noise := d.noise * floats.Norm(weights, 2) / math.Sqrt(float64(len(weights)))
	for j := range weights {
		weights[j] += noise * d.rng.NormFloat64()
	}
	sums := make([]float64, min(d.signals.Rows, spreadRows))
	for row := range sums {
		sums[row] = floats.Dot(weights, d.signals.Row(row))
	}
	if found := stat.PopStdDev(sums, nil); found > 1e-9 {
		floats.Scale(spread/max(found, leastSpread*floats.Norm(weights, 2)), weights)
	}
}

// pairs matches each row with the nearest of some others, in the order of the first signal. It
// also gives the running total of how much their targets differ.
func (d *drawing) pairs(candidates int) (pairs [][2]int, changes []float64) {
	for i := range max(sampleRows/d.signals.Rows, 1) * d.signals.Rows {
		row := i % d.signals.Rows
		partner, nearest := row, math.Inf(1)
		for tried := 0; tried < candidates || partner == row && tried < neighbours; tried++ {
			other := d.rng.IntN(d.signals.Rows)
			if distance := floats.Distance(d.signals.Row(row), d.signals.Row(other), 1); distance > 0 && distance < nearest {
				partner, nearest = other, distance
			}
		}
		pairs = append(pairs, [2]int{row, partner})
	}
	slices.SortStableFunc(pairs, func(a, b [2]int) int { return cmp.Compare(d.signals.Row(a[0])[0], d.signals.Row(b[0])[0]) })
	for _, pair := range pairs {
		changes = append(changes, 1e-6+floats.Distance(d.targets.Row(pair[0]), d.targets.Row(pair[1]), 1))
	}
	return pairs, floats.CumSum(changes, changes)
}

// shrinkToLimit flattens each neuron that is over the limit, which leaves its step where it is.
func shrinkToLimit(layer *op.Dense, limit float64, inputs objective.Scaling) {
	for i := range layer.Out {
		largest := 0.0
		for j, w := range layer.Into(i) {
			_, scale := inputs.Column(j)
			largest = max(largest, math.Abs(w)/scale)
		}
		if largest > limit {
			floats.Scale(limit/largest, layer.Into(i))
			layer.Bias.Values[i] *= limit / largest
		}
	}
}

// vote gives each neuron the same output weight, with the sign of the target's change across its
// step, and finds that weight by least squares. From weights of 0, the first steps of training
// would drag every neuron towards the largest change, and leave the small ones unfitted.
func (d *drawing) vote(output *op.Dense, limit float64, targetScaling objective.Scaling) {
	votes, targets := make([]float64, d.signals.Rows), make([]float64, d.signals.Rows)
	for k := range output.Out {
		weights := output.Into(k)
		for i, pair := range d.chosen {
			weights[i] = float64(cmp.Compare(d.targets.Row(pair[1])[k], d.targets.Row(pair[0])[k]))
		}
		for row := range votes {
			votes[row], targets[row] = floats.Dot(weights, d.signals.Row(row)), d.targets.Row(row)[k]
		}
		size := 0.0
		if _, scale := targetScaling.Column(k); stat.PopStdDev(votes, nil) > 1e-3 {
			_, size = stat.LinearRegression(votes, targets, nil, false)
			size = min(max(size, -limit/scale), limit/scale)
		}
		floats.Scale(size, weights)
		output.Bias.Values[k] = stat.Mean(targets, nil) - size*stat.Mean(votes, nil)
	}
}

func logPriors(labels []int, classes int) []float64 {
	priors := slices.Repeat([]float64{1}, classes)
	for _, label := range labels {
		priors[label]++
	}
	for class, count := range priors {
		priors[class] = math.Log(count * float64(classes) / float64(len(labels)+classes))
	}
	return priors
}
