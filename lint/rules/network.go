package rules

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/op"
)

var outlierWeight = Rule{
	ID: "FT004", Name: "outlier-weight", Severity: audit.Warning,
	Summary: "A few weights set a layer's bound",
	Reason: "The theorem bound grows with each layer's largest weight. It is reported when, in a layer whose weights enter the bound, " +
		"at most three weights (and at most one in eight) are over a fifth of the largest.",
	Fix: "Retrain with `loss.max_weight`, or split the neuron that sends the weight with `ftlint harden`.",
	Fixture: Fixture{
		About:   "One output weight is 20 times the others.",
		Flags:   "--input-range=-1:1",
		network: Uniform(models.Sigmoid, 1, func(net *models.Network) { DenseAt(net, 2).Weights.Values[3] *= 20 }),
	},
	check: checkOutliers,
}

// passesFaults reports whether layer l's weights and K enter the theorem's bound.
func passesFaults(a *audit.Case, l int) bool {
	shape := a.Weighed.Shape
	return !shape.None && (shape.Connections || shape.Sources(l) != nil)
}

func checkOutliers(a *audit.Case) (messages []string) {
	for l := 1; l <= len(a.Weighed.All); l++ {
		largest, node := a.Weighed.WeightMax(l), a.Weighed.First(l)
		if largest == nil || !passesFaults(a, l) {
			continue
		}
		weights, gain := node.Op.Parameters()[0].Values, node.FoldedGain()
		at, rest := outlier(weights, *largest*gain)
		if rest == 0 {
			continue
		}
		perRow := len(weights) / len(node.Op.Parameters()[1].Values)
		which := fmt.Sprintf("A weight into channel %d:c%d", l, at/perRow)
		if _, connected := node.Op.(models.Connected); connected {
			which = fmt.Sprintf("The weight of connection %d:%d:%d", l, at/perRow, at%perRow)
		}
		messages = append(messages, fmt.Sprintf("%s is %s, which is %s times the largest ordinary weight into layer %d, and sets its bound.",
			which, figure.Near(weights[at]/gain), figure.Down(math.Abs(weights[at])/rest), l))
	}
	return messages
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
		allowed--
		if allowed < 0 {
			return 0, 0
		}
		if size > math.Abs(weights[at]) {
			at = i
		}
	}
	return at, rest
}

var steepActivation = Rule{
	ID: "FT005", Name: "k-above-recommendation", Severity: audit.Warning,
	Summary: "K is above the recommended K",
	Reason: "Each later layer multiplies a fault's effect by its K. The recommended K is the largest at which the theorem bound " +
		"meets the budget with today's weight maxima. A network that a tighter proof certifies is not reported.",
	Fix: "Run the command that ftlint prints, which aims at the tighter proof. To meet the theorem's own bound, retrain with that K as `model.k`, " +
		"and today's weight maxima as `loss.max_weight`. Changing K in a trained network changes its function.",
	Fixture: Fixture{
		About: "The second layer of tanh neurons passes on a crash in the first at full strength.",
		Flags: "--input-range=-1:1 --faults 2,0 --epsilon 0.01", network: Uniform(models.Tanh, 2),
	},
	check: func(a *audit.Case) []string {
		if a.Requirement == nil || a.Requirement.RecommendedK == nil || a.Verdict() == prove.Certified {
			return nil
		}
		recommended, steepest, at := *a.Requirement.RecommendedK, 0.0, 0
		for i, layer := range a.Layers[:a.Weighed.Shape.Depth()] {
			if !a.Weighed.Shape.Layers[i].Radial && passesFaults(a, i+1) && layer.K != nil && *layer.K > steepest {
				steepest, at = *layer.K, i+1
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
	ID: "FT006", Name: "dead-neurons", Severity: audit.Warning,
	Summary: "Part of a layer does no work",
	Reason: "A neuron whose output never changes shares none of the load, yet it can fail. It is reported when 5% of a layer is " +
		"constant over the whole input box by interval arithmetic (tried on the first 8 million weights), or when 25% of it is " +
		"constant on 100 rows or more. In a convolution it counts whole channels.",
	Fix: "`ftlint harden` removes neurons that are proved constant over `--input-range` or the recorded box, and spends their places " +
		"on copies. When retraining, lower the learning rate or use an activation with no flat part.",
	Fixture: Fixture{
		About:   "Four of 16 ReLUs have a bias that no input in the box overcomes.",
		Flags:   "--input-range=-1:1",
		network: Uniform(models.ReLU, 1, func(net *models.Network) { copy(DenseAt(net, 1).Bias.Values, []float64{-2, -2, -3, -3}) }),
	},
	check: checkDeadNeurons,
}

func checkDeadNeurons(a *audit.Case) (messages []string) {
	proved, seen := rangesOnBox(a), rangesOnRows(a)
	for i, layer := range a.Weighed.All[:a.Weighed.Shape.Depth()] {
		var dead []string
		node, where := a.Weighed.Node(layer.Node), "over the whole input box"
		if a.Terms.BoxSource == audit.Measured {
			where = "over the data's whole extent"
		}
		if layer.Node < len(proved) {
			dead = constantUnits(node, proved[layer.Node], constantShare)
		}
		if dead == nil && seen != nil {
			dead, where = constantUnits(node, seen[i], silentShare), "on all "+figure.Count(a.Data.Rows, "row")
		}
		if dead == nil {
			continue
		}
		units := figure.Count(node.Width(), "neuron")
		if node.Plane > 1 {
			units = figure.Count(node.Width()/node.Plane, "channel")
		}
		const named = 6
		messages = append(messages, fmt.Sprintf("In layer %d, the output of %d of %s is constant %s, such as %s.",
			i+1, len(dead), units, where, figure.List(dead[:min(len(dead), named)])))
	}
	return messages
}

// constantUnits lists a node's neurons that hardly move, if they are at least the share of it. Of
// feature maps it lists only whole ones, since a blank border makes some places of most maps constant.
func constantUnits(node *models.Node, ranges []models.Interval, share float64) (units []string) {
	const hardly = 1e-9
	plane := max(node.Plane, 1)
	for unit := range len(ranges) / plane {
		if !slices.ContainsFunc(ranges[unit*plane:][:plane], func(output models.Interval) bool { return !(output.Width() <= hardly) }) {
			units = append(units, fmt.Sprint(unit))
		}
	}
	if float64(len(units)) < share*float64(len(ranges)/plane) {
		return nil
	}
	return units
}

// rangesOnBox gives the nodes' ranges, as far into the network as is near-free.
func rangesOnBox(a *audit.Case) [][]models.Interval {
	const mostWork = 8_000_000
	if a.Terms.Box == nil || a.Terms.BoxSource == audit.OfProperty { // a neuron that is constant there may work elsewhere
		return nil
	}
	start := &models.Network{InputShape: a.Weighed.InputShape}
	work := 0
	for _, node := range a.Weighed.Nodes[:a.Weighed.All[a.Weighed.Shape.Depth()-1].Node] {
		work += models.MultiplyAdds(node.Op)
		if work > mostWork {
			break
		}
		start.Nodes = append(start.Nodes, node)
	}
	if start.Nodes == nil {
		return nil
	}
	return bound.NodeRanges(start, a.Terms.Box)
}

// rangesOnRows gives each hidden layer's outputs on the data. It gives nil as soon as too few are constant.
func rangesOnRows(a *audit.Case) [][]models.Interval {
	if a.Data == nil || a.Data.Rows < fewestRows {
		return nil
	}
	const chunk = 256
	hidden := a.Weighed.All[:a.Weighed.Shape.Depth()]
	ranges := make([][]models.Interval, len(hidden))
	var merging sync.Mutex
	merge := func(_, _ int, tile *batch.Tile[float64]) {
		for i, own := range hidden {
			extent := models.Matrix{Rows: tile.Rows, Cols: a.Weighed.Width(own.Node), Values: tile.Values[own.Node]}.Extent()
			merging.Lock()
			for neuron, before := range ranges[i] {
				extent[neuron] = extent[neuron].Hull(before)
			}
			ranges[i] = extent
			merging.Unlock()
		}
	}
	for from := 0; from < a.Data.Rows; from += chunk {
		batch.Each(a.Weighed.Network, hidden[len(hidden)-1].Node, a.Rows.Inputs.Slice(from, min(from+chunk, a.Data.Rows)), nil, merge)
		silent := false
		for i, layer := range ranges {
			silent = silent || constantUnits(a.Weighed.NeuronsOf(i+1), layer, silentShare) != nil
		}
		if !silent {
			return nil
		}
	}
	return ranges
}

var cancellingWeights = Rule{
	ID: "FT010", Name: "cancelling-rbf-weights", Severity: audit.Warning,
	Summary: "RBF weights cancel one another",
	Reason: "An unregularised fit can build a small output from large terms of opposite sign, and one crash uncovers such a term. " +
		"It is reported when an output weight is over three times the most that the network gives at the centres.",
	Fix: "Fit with the multi-node objective (`loss.multi_node: 1` and `faults.rate`), or use fewer or narrower centres.",
	Fixture: Fixture{
		About: "Two Gaussians nearly coincide and have weights of 10 and −10.",
		Flags: "--input-range=-1:1",
		network: func() *models.Network {
			return op.Chain(op.RadialNode([]float64{0, 0.125}, []float64{1, 1}), op.DenseNode([]float64{10, -10}, []float64{0}, models.NewActivation(models.Identity)))
		},
	},
	check: checkCancelling,
}

func checkCancelling(a *audit.Case) []string {
	radial, isRadial := a.Weighed.First(1).Op.(*op.Radial)
	if !isRadial || !a.Chain {
		return nil
	}
	next, isDense := a.Weighed.First(2).Op.(*op.Dense)
	if !isDense {
		return nil
	}
	const tooLarge, chunk = 3, 256
	sums := op.Chain(*a.Weighed.First(1), op.DenseNode(next.Weights.Values, make([]float64, next.Out), models.NewActivation(models.Identity)))
	weight, largest := next.Weights.Max(), 0.0
	centres := models.Matrix{Rows: radial.Out, Cols: radial.In, Values: radial.Centres.Values}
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
