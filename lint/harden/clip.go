package harden

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/figure"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
	"ftnet/models/fold"
	"ftnet/models/op"
)

// LimitSource says where the neurons' limits come from: a proof over the box if it is bounded, and else some of the rows.
type LimitSource struct {
	Box models.Box
	// Rows are those of the question, if it has any.
	Rows models.Matrix
	// Classifier asks how many classes change.
	Classifier bool
}

// Clipping says which layers were clipped, and what that did to the function.
type Clipping struct {
	Layers []ClippedLayer `json:"layers"`
	// Proved says that no neuron reaches its limit anywhere in the box. Otherwise the rest is measured.
	Proved bool `json:"proved_over_box"`
	// LimitRows set the limits, and UnseenRows did not.
	LimitRows  int `json:"limit_rows"`
	UnseenRows int `json:"unseen_rows"`
	// Changed counts the unseen rows on which an output changed, and ChangedClass those that got another class.
	Changed      int  `json:"unseen_rows_changed"`
	ChangedClass *int `json:"unseen_rows_changed_class,omitempty"`
	// Changes has the largest change, on those rows, of each output that the model returns.
	Changes models.PerOutput `json:"largest_changes,omitempty"`
	// Folded says that scaling or BatchNorm went into the weights.
	Folded bool `json:"folded"`

	heldOut []int
}

// ClippedLayer is a layer whose neurons are each scaled so that one clip is the limit of all.
type ClippedLayer struct {
	Layer int     `json:"layer"`
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
}

const (
	// seenHeadroom is the share of its width by which the range that a neuron's sum has on the rows is widened
	// on each side. So a neuron that nearly fired is kept.
	seenHeadroom = 0.05
	// roundingHeadroom is a factor on each limit, for the rounding of the rescaled weights.
	roundingHeadroom = 1 + 0x1p-10
)

// tame clips the request's network if its faults would be beyond splitting otherwise. It gives nil if they are not.
func (r *Request) tame(ctx context.Context) (*Clipping, error) {
	hazards := r.hazards(r.Network)
	if hazards == nil {
		return nil, nil
	}
	refuse := func(reason string) (*Clipping, error) { return nil, fmt.Errorf("%w: %s", ErrCannotHelp, reason) }
	if reason := r.beyondClipping(hazards); reason != "" {
		if r.Clip == nil && r.Model.OnStored() && hazards[0].layer <= r.Network.Depth() {
			reason += ". In the other layers, " + r.whyClip()
		}
		return refuse(reason)
	}
	net := fold.Inner(r.Network)
	chosen, obstacles := r.layersToClip(net)
	if chosen == nil {
		return refuse(r.whatIsLeft(r.Network, hazards, obstacles))
	}
	if r.Clip == nil {
		return refuse(r.whyClip())
	}
	c := &Clipping{Folded: len(net.Nodes) < len(r.Network.Nodes)}
	most, err := c.measure(ctx, net, chosen, r.Clip)
	if err != nil {
		return nil, err
	}
	clipped := rescale(net, chosen, most, r.Model)
	if left := r.hazards(clipped); left != nil {
		return refuse(r.whatIsLeft(clipped, left, obstacles))
	}
	for l, layer := range clipped.HiddenLayers() {
		if a := clipped.Node(layer.Node).Activation; chosen[layer.Node] {
			c.Layers = append(c.Layers, ClippedLayer{l + 1, a.Min, a.Max})
		}
	}
	if !c.Proved {
		c.compare(r.Network, clipped, r.Clip)
		if reason := r.allowFor(c.Changes); reason != "" {
			return refuse(reason)
		}
	}
	r.Network = clipped
	return c, nil
}

// layersToClip gives the nodes of the layers that may fail and can be clipped, and by layer the reason for each other one.
func (r *Request) layersToClip(net *models.Network) (chosen map[int]bool, obstacles map[int]string) {
	exponents := r.Behaviour
	exponents.Bits = fault.Bits{Exponent: true}
	sites := exponents.Sites(net)
	chosen, obstacles = map[int]bool{}, map[int]string{}
	for l, layer := range layersOf(net) {
		obstacles[l+1] = whyUnscalable(net, layer)
		if obstacles[l+1] == "" && sites[l] > 0 && r.Count.In(l+1) > 0 {
			chosen[layer.Node] = true
		}
	}
	if len(chosen) == 0 {
		return nil, obstacles
	}
	return chosen, obstacles
}

// allowFor takes what clipping was seen to change out of the budget, as it may add to ε′.
func (r *Request) allowFor(changes models.PerOutput) (reason string) {
	if r.Budget == nil || slices.Min(r.Budget) <= 0 {
		return ""
	}
	budget := slices.Clone(changes)
	for k, change := range changes {
		budget[k] = r.Budget.Of(k) - change
	}
	if len(r.Budget) == 1 {
		budget = models.PerOutput{slices.Min(budget)}
	}
	r.Budget = budget
	if slices.Min(budget) > 0 {
		return ""
	}
	return fmt.Sprintf("limits from the rows move an output by %s on other rows, which uses up the budget. "+
		"Add --input-range, so that the limits are proved, or give more rows", figure.Rough(slices.Max(changes)))
}

// measure gives, for the input and each node, a magnitude that each value stays under.
func (c *Clipping) measure(ctx context.Context, net *models.Network, chosen map[int]bool, source *LimitSource) ([][]float64, error) {
	if source.Box != nil && source.Box.Bounded() {
		c.Proved = true
		return provedLimits(ctx, net, chosen, source.Box)
	}
	rows := rand.New(rand.NewPCG(1, 3)).Perm(source.Rows.Rows)
	c.UnseenRows = len(rows) / heldOutShare
	if c.UnseenRows == 0 {
		return nil, fmt.Errorf("--clip needs to know what each neuron sends: add --input-range with finite ends, or --data with at least %d rows", heldOutShare)
	}
	c.heldOut, c.LimitRows = slices.Sorted(slices.Values(rows[:c.UnseenRows])), len(rows)-c.UnseenRows
	most := seenMagnitudes(net, source.Rows.Pick(rows[c.UnseenRows:]))
	if slices.ContainsFunc(most, func(values []float64) bool { return !models.Finite(slices.Max(values)) }) {
		return nil, errors.New("a neuron overflows on the rows with no fault")
	}
	return most, nil
}

// seenMagnitudes is a little over the most that the input and each node's values come to on some rows.
func seenMagnitudes(net *models.Network, rows models.Matrix) [][]float64 {
	var lock sync.Mutex
	sums := make([]models.Box, len(net.Nodes)+1)
	batch.Each(net, len(net.Nodes), rows, nil, func(_, _ int, tile *batch.Tile[float64]) {
		for i := len(net.Nodes); i > 0; i-- { // backward, as a node's sums take the place of its values
			extent := models.Matrix{Rows: tile.Rows, Cols: net.Width(i), Values: tile.Sums(i)}.Extent()
			lock.Lock()
			for j, other := range sums[i] {
				extent[j] = extent[j].Hull(other)
			}
			sums[i] = extent
			lock.Unlock()
		}
	})
	for i, ranges := range sums[1:] {
		for j, z := range ranges {
			ranges[j] = net.Node(i + 1).Activation.Image(z.Widen(seenHeadroom * z.Width()))
		}
	}
	sums[0] = rows.Extent()
	return magnitudes(sums)
}

func magnitudes[T ~[]models.Interval](ranges []T) [][]float64 {
	all := make([][]float64, len(ranges))
	for i := range ranges {
		all[i] = models.Box(ranges[i]).Magnitudes()
	}
	return all
}

// provedLimits starts from intervals, and has the prover narrow them in dense layers.
func provedLimits(ctx context.Context, net *models.Network, chosen map[int]bool, box models.Box) (most [][]float64, err error) {
	const widest = 2048
	most = magnitudes(bound.NodeRanges(net, box))
	seen := seenMagnitudes(net, pointsOf(rand.New(rand.NewPCG(1, 4)), box))
	for l, layer := range net.HiddenLayers() {
		if !chosen[layer.Node] {
			continue
		}
		limits := most[layer.Node]
		if _, dense := net.Node(layer.Node).Op.(*op.Dense); dense && l > 0 && len(limits) <= widest {
			if err := narrow(ctx, limits, seen[layer.Node], net, l+1, box); err != nil {
				return nil, err
			}
		}
		if !(slices.Max(limits) < math.MaxFloat32) {
			return nil, fmt.Errorf("no finite limit is proved for layer %d over the box: narrow --input-range", l+1)
		}
	}
	return most, nil
}

// narrow lowers the limits of layer l by asking what a crash there can change, which is a neuron's whole value.
// Each neuron is weighed by the most that it was seen to send, so that the loosest limit gets the work.
func narrow(ctx context.Context, limits, seen []float64, net *models.Network, l int, box models.Box) error {
	const work, leastShare = 3000, 1.0 / 16
	node, n, largest := net.HiddenLayers()[l-1].Node, len(limits), slices.Max(seen)
	if largest == 0 {
		return nil
	}
	weigh := &op.Dense{In: n, Out: n, Weights: models.Parameter{Values: make([]float64, n*n)}, Bias: models.Parameter{Values: make([]float64, n)}}
	for j := range n {
		weigh.Into(j)[j] = 1 / max(seen[j], leastShare*largest)
	}
	last := models.Node{Op: weigh, From: []int{node}, Activation: models.NewActivation(models.Identity)}
	cut := &models.Network{InputShape: net.InputShape, Nodes: append(slices.Clone(net.Nodes[:node]), last)}
	if cut.Validate() != nil || cut.Depth() != l { // another branch is left with no reader
		return nil
	}
	q := prove.Question{Network: cut, Box: box, Hypothesis: fault.Hypothesis{Count: fault.InLayer(l, l, 1)}}
	answer, _, err := prove.Decide(ctx, q, prove.Limits{Time: prove.NoTimeLimit, Work: work})
	for j, output := range answer.Outputs {
		limits[j] = min(limits[j], output.Proved/weigh.Into(j)[j])
	}
	return err
}

// compare measures what the limits do to the rows that did not set them.
func (c *Clipping) compare(old, clipped *models.Network, source *LimitSource) {
	const mereRounding = 1e-9
	rows := source.Rows.Pick(c.heldOut)
	before, after := batch.Outputs(old, rows, nil), batch.Outputs(clipped, rows, nil)
	noise := mereRounding * max(slices.Max(before.Values), -slices.Min(before.Values))
	c.Changes = make(models.PerOutput, old.Outputs())
	if source.Classifier {
		c.ChangedClass = new(0)
	}
	for row := range rows.Rows {
		was, is := before.Row(row), after.Row(row)
		if !floats.EqualFunc(was, is, func(a, b float64) bool { return math.Abs(a-b) <= noise }) {
			c.Changed++
		}
		if source.Classifier && models.TopClass(was) != models.TopClass(is) {
			*c.ChangedClass++
		}
		old.Head.Apply(was)
		old.Head.Apply(is)
		for k := range was {
			c.Changes[k] = max(c.Changes[k], math.Abs(is[k]-was[k]))
		}
	}
}
