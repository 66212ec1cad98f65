package lint

import (
	"fmt"
	"math"
	"slices"

	"ftnet/internal/batch"
	"ftnet/internal/figure"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
)

var outlierWeight = Rule{
	ID: "FT004", Name: "outlier-weight", Severity: Warning,
	Summary: "A few weights set a layer's bound",
	Reason: "The theorem bound grows with each layer's largest weight. It is reported when, in a matrix that enters the bound, " +
		"at most three weights (and at most one in eight) are over a fifth of the largest.",
	Fix: "Retrain with `loss.max_weight`, or split the neuron that sends the weight with `ftlint harden`.",
	Fixture: Fixture{
		About:   "One output weight is 20 times the others.",
		Flags:   "--input-range=-1:1",
		network: uniform(models.Sigmoid, 1, func(net *models.Network) { net.Output().Weights[3] *= 20 }),
	},
	check: func(a *audit) (messages []string) {
		for i := range a.net.Layers {
			layer := &a.net.Layers[i]
			if layer.Radial() || i == 0 && !a.Terms.Model.OnSynapses() {
				continue
			}
			gain := layer.FoldedGain()
			if at, rest := outlier(layer.Weights, a.shape.Layers[i].WeightMax*gain); rest > 0 {
				messages = append(messages, fmt.Sprintf("The weight of connection %d:%d:%d is %s, which is %s times the largest ordinary weight into layer %[1]d, and sets its bound.",
					i+1, at/layer.In, at%layer.In, figure.Near(layer.Weights[at]/gain), figure.Down(math.Abs(layer.Weights[at])/rest)))
			}
		}
		return messages
	},
}

// outlier gives the largest weight's index and the largest of the ordinary weights, which is 0
// unless only a few stand out. An ordinary matrix is told apart after a few of its weights.
func outlier(weights []float64, largest float64) (at int, rest float64) {
	allowed := min(3, len(weights)/8)
	for i, w := range weights {
		size := math.Abs(w)
		if size <= largest/5 {
			if size > rest {
				rest = size
			}
			continue
		}
		if allowed--; allowed < 0 {
			return 0, 0
		}
		if size > math.Abs(weights[at]) {
			at = i
		}
	}
	return at, rest
}

var steepActivation = Rule{
	ID: "FT005", Name: "k-above-recommendation", Severity: Warning,
	Summary: "K is above the recommended K",
	Reason: "Each later layer multiplies a fault's effect by its K. The recommended K is the largest at which the theorem bound " +
		"meets the budget with today's weight maxima. A network that a tighter proof certifies is not reported.",
	Fix: "Retrain with `model.k` and `loss.max_weight` as ftlint prints them. If the network then fits poorly, train with " +
		"`loss.certified`, which aims at the tighter proof. Changing K in a trained network changes its function.",
	Fixture: Fixture{
		About: "The second layer of tanh neurons passes on a crash in the first at full strength.",
		Flags: "--input-range=-1:1 --faults 2,0 --epsilon 0.01", network: uniform(models.Tanh, 2),
	},
	check: func(a *audit) []string {
		if a.Requirement == nil || a.Requirement.RecommendedK == nil || a.Verdict() == prove.Certified {
			return nil
		}
		recommended, steepest, at := *a.Requirement.RecommendedK, 0.0, 0
		for i, layer := range a.net.Hidden() {
			if !layer.Radial() && (i > 0 || a.shape.Synapses) && layer.K() > steepest {
				steepest, at = layer.K(), i+1
			}
		}
		if steepest <= recommended {
			return nil
		}
		return message("Layer %d has K = %s. With today's weight maxima, the theorem bound meets the budget up to K = %s.",
			at, figure.Near(steepest), figure.Down(recommended))
	},
}

// The shares of a layer from which dead neurons are reported. Training leaves a few in most networks.
const (
	constantShare = 0.05
	silentShare   = 0.25
	fewestRows    = 100 // on fewer, silence says little
)

var deadNeurons = Rule{
	ID: "FT006", Name: "dead-neurons", Severity: Warning,
	Summary: "Part of a layer does no work",
	Reason: "A neuron whose output never changes shares none of the load, yet it can fail. It is reported when 5% of a layer is " +
		"constant over the whole input box by interval arithmetic (tried on the first 8 million weights), or when 25% of it is " +
		"constant on 100 rows or more.",
	Fix: "`ftlint harden` removes neurons that are proved constant over `--input-range` or the recorded box, and spends their places " +
		"on copies. When retraining, lower the learning rate or use an activation with no flat part.",
	Fixture: Fixture{
		About:   "Four of 16 ReLUs have a bias that no input in the box overcomes.",
		Flags:   "--input-range=-1:1",
		network: uniform(models.ReLU, 1, func(net *models.Network) { copy(net.Layer(1).Bias, []float64{-2, -2, -3, -3}) }),
	},
	check: checkDeadNeurons,
}

func checkDeadNeurons(a *audit) (messages []string) {
	proved, seen := a.rangesOnBox(), a.rangesOnRows()
	for i, layer := range a.net.Hidden() {
		var dead []string
		where := "over the whole input box"
		if a.Terms.BoxSource == Measured {
			where = "over the data's whole extent"
		}
		if i < len(proved) {
			dead = constantNeurons(proved[i], constantShare)
		}
		if dead == nil && seen != nil {
			dead, where = constantNeurons(seen[i], silentShare), "on all "+figure.Count(a.Data.Rows, "row")
		}
		if dead != nil {
			const named = 6
			messages = append(messages, fmt.Sprintf("In layer %d, the output of %d of %s is constant %s, such as %s.",
				i+1, len(dead), figure.Count(layer.Out, "neuron"), where, list(dead[:min(len(dead), named)])))
		}
	}
	return messages
}

// constantNeurons lists the neurons that hardly move, if they are at least the share of the layer.
func constantNeurons(ranges []models.Interval, share float64) (neurons []string) {
	const hardly = 1e-9
	for neuron, output := range ranges {
		if output.Width() <= hardly {
			neurons = append(neurons, fmt.Sprint(neuron))
		}
	}
	if float64(len(neurons)) < share*float64(len(ranges)) {
		return nil
	}
	return neurons
}

// rangesOnBox gives the hidden neurons' ranges, as far into the network as is near-free.
func (a *audit) rangesOnBox() [][]models.Interval {
	const mostWeights = 8_000_000
	if a.Terms.Box == nil {
		return nil
	}
	depth, weights := 0, len(a.net.Layer(1).Weights)
	for depth < a.net.Depth() && weights <= mostWeights {
		depth++
		weights += len(a.net.Layers[depth].Weights)
	}
	return bound.Ranges(&models.Network{Layers: a.net.Layers[:depth+1]}, a.Terms.Box)
}

// rangesOnRows gives each hidden neuron's outputs on the data. It gives nil as soon as too few are constant.
func (a *audit) rangesOnRows() [][]models.Interval {
	if a.Data == nil || a.Data.Rows < fewestRows {
		return nil
	}
	const chunk = 256
	ranges := make([][]models.Interval, a.net.Depth())
	for from := 0; from < a.Data.Rows; from += chunk {
		values := a.job.Data.Inputs.Slice(from, min(from+chunk, a.Data.Rows))
		for i := range ranges {
			values = batch.Layer(&a.net.Layers[i], values)
			extent := values.Extent()
			for neuron, before := range ranges[i] {
				extent[neuron] = extent[neuron].Hull(before)
			}
			ranges[i] = extent
		}
		if !slices.ContainsFunc(ranges, func(layer []models.Interval) bool { return constantNeurons(layer, silentShare) != nil }) {
			return nil
		}
	}
	return ranges
}

var cancellingWeights = Rule{
	ID: "FT010", Name: "cancelling-rbf-weights", Severity: Warning,
	Summary: "RBF weights cancel one another",
	Reason: "An unregularised fit can build a small output from large terms of opposite sign, and one crash uncovers such a term. " +
		"It is reported when an output weight is over three times the most that the network gives at the centres.",
	Fix: "Fit with the multi-node objective (`loss.multi_node: 1` and `faults.rate`), or use fewer or narrower centres.",
	Fixture: Fixture{
		About: "Two Gaussians nearly coincide and have weights of 10 and −10.",
		Flags: "--input-range=-1:1",
		network: func() *models.Network {
			return &models.Network{Layers: []models.Layer{
				{In: 1, Out: 2, Weights: []float64{0, 0.125}, Sigma: []float64{1, 1}, Activation: models.NewActivation(models.Gaussian)},
				{In: 2, Out: 1, Weights: []float64{10, -10}, Bias: []float64{0}, Activation: models.NewActivation(models.Identity)},
			}}
		},
	},
	check: checkCancelling,
}

func checkCancelling(a *audit) []string {
	radial := a.net.Layer(1)
	if !radial.Radial() {
		return nil
	}
	const tooLarge, chunk = 3, 256
	next := *a.net.Layer(2)
	next.Activation, next.Bias = models.NewActivation(models.Identity), make([]float64, next.Out)
	sums := &models.Network{Layers: []models.Layer{*radial, next}}
	weight, largest := models.Interval{Lo: slices.Min(next.Weights), Hi: slices.Max(next.Weights)}.Magnitude(), 0.0
	centres := models.Matrix{Rows: radial.Out, Cols: radial.In, Values: radial.Weights}
	for from := 0; from < centres.Rows; from += chunk {
		for _, sum := range batch.Outputs(sums, centres.Slice(from, min(from+chunk, centres.Rows)), nil).Values {
			largest = max(largest, math.Abs(sum))
		}
		if weight <= tooLarge*largest {
			return nil
		}
	}
	return message("The Gaussians' weights reach %s, but their sum is at most %s at the centres: they cancel until one fails.",
		figure.Near(weight), figure.Up(largest))
}
