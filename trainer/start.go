package trainer

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"ftnet/configs"
	"ftnet/constraint/objective"
	"ftnet/internal/batch"
	"ftnet/internal/dataset"
	"ftnet/models"
)

const (
	startRows  = 2048 // the sample that the start is fitted to
	neighbours = 16   // a first-layer pair is a row and the nearest of so many others
)

// starter draws the starting weights, in standardised units.
//
// Each hidden neuron is a step between two rows, and pairs whose targets differ more get more
// neurons. The output weights are 0. Every change in the target then has many neurons to share it,
// so that no weight needs to grow large: gradient descent does not find that from a random start.
type starter struct {
	rng     *rand.Rand
	signals models.Matrix // what the sample's rows send to the layer being drawn
	targets models.Matrix // standardised, or one for the true class and zeros for the others
}

func freshNetwork(p plan, model configs.TrainModel, data Data, inputs, outputs objective.Scaling) *models.Network {
	s := newStarter(p.random(forStart, 0), data.Train, data.outputs(), inputs, outputs)
	net := &models.Network{}
	for i, width := range model.Hidden {
		layer := models.Layer{In: s.signals.Cols, Out: width, Activation: configs.ForLayer(model.Activation, i+1)}
		if k := configs.ForLayer(model.K, i+1); k > 0 {
			layer.Gain = layer.Activation.GainFor(k)
		}
		s.draw(&layer, i == 0)
		shrinkToLimit(&layer, p.limit(i+1, &layer), inputs)
		s.signals, inputs = batch.Layer(&layer, s.signals), objective.Scaling{}
		net.Layers = append(net.Layers, layer)
	}
	last := models.Layer{In: s.signals.Cols, Out: s.targets.Cols, Activation: models.NewActivation(models.Identity)}
	last.Weights, last.Bias = make([]float64, last.In*last.Out), make([]float64, last.Out)
	if data.Train.Labels != nil {
		last.Bias = logPriors(data.Train.Labels, last.Out)
	}
	net.Layers = append(net.Layers, last)
	return net
}

func newStarter(rng *rand.Rand, set *dataset.Set, width int, inputs, outputs objective.Scaling) *starter {
	rows := rng.Perm(set.Inputs.Rows)[:min(set.Inputs.Rows, startRows)]
	s := &starter{rng, set.Inputs.Pick(rows), models.NewMatrix(len(rows), width)}
	for i, row := range rows {
		for j, x := range s.signals.Row(i) {
			s.signals.Row(i)[j] = inputs.Apply(j, x)
		}
		if set.Labels != nil {
			s.targets.Row(i)[set.Labels[row]] = 1
			continue
		}
		for k, y := range set.Targets.Row(row) {
			s.targets.Row(i)[k] = outputs.Apply(k, y)
		}
	}
	return s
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

// steepness is the spread that a layer's sums start with, and so the scale of its weights. Steps
// over few inputs lie close together, and are steep enough for each to stay local.
func steepness(layer *models.Layer, first bool) float64 {
	spread := 1.0
	if possible := layer.Activation.Range(); possible.Bounded() {
		spread = possible.Width() / (4 * layer.Activation.K()) * knob("SPREAD", 1)
		if first {
			spread *= max(1, math.Pow(float64(layer.Out)/knob("STEEP", 8), 1/float64(layer.In)))
		}
	}
	if layer.Gain != 0 {
		spread *= layer.K()
	}
	return spread
}

func (s *starter) draw(layer *models.Layer, first bool) {
	layer.Weights, layer.Bias = make([]float64, layer.In*layer.Out), make([]float64, layer.Out)
	candidates := 1 // a deeper layer's near rows differ in few signals, which it would then rely on
	if first {
		candidates = min(int(knob("NEAR", neighbours)), 1+s.signals.Rows/8)
	}
	pairs, changes := s.pairs(candidates)
	centre := 0.0 // where the activation is halfway through its step
	if a := layer.Activation; a.Range().Bounded() {
		centre = (a.Min + a.Max) / 2
	}
	sums := make([]float64, min(s.signals.Rows, 128))
	for i := range layer.Out {
		// One draw from each slice of the total spreads the neurons more evenly than free draws.
		share := (float64(i) + s.rng.Float64()) / float64(layer.Out)
		pair := pairs[sort.SearchFloat64s(changes, share*changes[len(changes)-1])]
		from, to, weights := s.signals.Row(pair[0]), s.signals.Row(pair[1]), layer.Row(i)
		floats.SubTo(weights, to, from)
		for row := range sums {
			sums[row] = floats.Dot(weights, s.signals.Row(row))
		}
		if spread := stat.PopStdDev(sums, nil); spread > 1e-9 {
			floats.Scale(steepness(layer, first)/max(spread, floats.Norm(weights, 2)/furthestValue), weights)
		}
		between := s.rng.Float64() // and neurons that share a pair still differ
		layer.Bias[i] = centre - between*floats.Dot(weights, from) - (1-between)*floats.Dot(weights, to)
	}
}

// pairs matches each row with the nearest of some others, in the order of the first signal. It
// also gives the running total of how much their targets differ.
func (s *starter) pairs(candidates int) (pairs [][2]int, changes []float64) {
	for range divideUp(startRows, s.signals.Rows) {
		for row := range s.signals.Rows {
			partner, nearest := row, math.Inf(1)
			for range candidates {
				other := s.rng.IntN(s.signals.Rows)
				if d := floats.Distance(s.signals.Row(row), s.signals.Row(other), 1); d > 0 && d < nearest {
					partner, nearest = other, d
				}
			}
			pairs = append(pairs, [2]int{row, partner})
		}
	}
	sort.SliceStable(pairs, func(a, b int) bool { return s.signals.Row(pairs[a][0])[0] < s.signals.Row(pairs[b][0])[0] })
	for _, pair := range pairs {
		changes = append(changes, 1e-6+floats.Distance(s.targets.Row(pair[0]), s.targets.Row(pair[1]), 1))
	}
	return pairs, floats.CumSum(changes, changes)
}

// shrinkToLimit flattens each neuron that is over the limit, which leaves its step where it is.
func shrinkToLimit(layer *models.Layer, limit float64, inputs objective.Scaling) {
	for i := range layer.Out {
		largest := 0.0
		for j, w := range layer.Row(i) {
			_, scale := inputs.Column(j)
			largest = max(largest, math.Abs(w)/scale)
		}
		if largest > limit {
			floats.Scale(limit/largest, layer.Row(i))
			layer.Bias[i] *= limit / largest
		}
	}
}
