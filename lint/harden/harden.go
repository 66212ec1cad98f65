// Package harden makes a network that computes the same function and tolerates more faults.
//
// It replaces a neuron, or a whole channel of a convolution, by copies that share its outgoing weights, which divides the effect of a
// fault in any one of them, and it removes neurons that are proved constant. The copies must fail
// independently. Samples choose the neurons, and package prove says when there are enough.
// Against faults that have no limit of their own, such as a float's exponent flips, it can first clip the neurons.
package harden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/changes"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
)

// Request says what to repair. It needs a threshold in the question, ExtraNeurons, or both.
type Request struct {
	prove.Question
	// BeforeHead says that the question is about the logits. The repair keeps the head.
	BeforeHead bool
	// Store returns a network as its file would have it.
	Store func(*models.Network) (*models.Network, error)
	// ConstantOver is the box on which a neuron must be constant to be removed. Nil is unlimited.
	ConstantOver models.Box
	// ExtraNeurons is the most neurons to add, net of those removed. Without a threshold, all are used.
	ExtraNeurons *int
	// Clip, if set, allows the neurons to be clipped where the faults have no limit otherwise.
	Clip *LimitSource
	// Limits is for each proof along the way.
	Limits prove.Limits
	// Time, if positive, is for the whole search. When it is up, the best repair so far is returned.
	Time time.Duration
}

// Split is a neuron and the number of copies that stand for it.
type Split struct {
	Neuron
	Copies int `json:"copies"`
}

// Repair is a hardened network. It carries no verdict: lint the file that it is written to.
type Repair struct {
	// Exact is the network to write, and Network is what Store makes of it.
	Exact, Network *models.Network
	Splits         []Split   // the most copies first
	Added          int       // the neurons that the splits add
	Removed        []Neuron  // proved constant
	Unsplit        []string  // a sentence for each layer that may fail and cannot be split
	Clipping       *Clipping // nil if nothing was clipped
	// HeldOut is the rows of a classifier's data that had no say in which neurons were split.
	HeldOut []int
	// Changes has the largest change of each output that the model returns, which only rounding
	// causes. It is sampled, on ChangeInputs rows or points of the box.
	Changes      models.PerOutput
	ChangeInputs int
	// Shortfall says why the threshold was not reached, if it was not.
	Shortfall string
}

// ErrCannotHelp is behind the error for a requirement that no splitting can meet.
var ErrCannotHelp = errors.New("splitting neurons cannot help")

// ErrInterrupted is the error when the context is cancelled.
var ErrInterrupted = errors.New("interrupted, so nothing was written")

// Harden plans and builds the repair.
func Harden(ctx context.Context, r Request) (*Repair, error) {
	searching, cancel := ctx, func() {}
	if r.Time > 0 {
		searching, cancel = context.WithTimeout(ctx, r.Time)
	}
	defer cancel()
	if r.Box == nil {
		r.Box = models.UnlimitedBox(r.Network.Inputs())
	}
	if r.ConstantOver == nil {
		r.ConstantOver = models.UnlimitedBox(r.Network.Inputs())
	}
	if !r.hasThreshold() && r.ExtraNeurons == nil {
		return nil, errors.New("there is nothing to aim for: add --epsilon, --min-certified-accuracy or --spec, or --extra-neurons N")
	}
	if err := changes.CheckSize(r.Network); err != nil {
		return nil, err
	}
	clipping, err := r.tame(searching)
	if err != nil {
		return nil, err
	}
	s := newSearch(r)
	s.clipping = clipping
	if reason := s.obstacle(); reason != "" {
		return nil, fmt.Errorf("%w: %s", ErrCannotHelp, reason)
	}
	if err := s.checkHealthy(searching); err != nil {
		return nil, err
	}
	s.leaveRoomForUnseenRows()
	s.chooseSample()
	s.removeConstants()
	if most := mostCopies(s.layers, s.given) * largestPlane(s.layers); s.places > most && !r.hasThreshold() {
		return nil, fmt.Errorf("--extra-neurons %d is more than this network can take: the limit is %d", *r.ExtraNeurons, most)
	}
	if err := s.checkStorable(); err != nil {
		return nil, err
	}
	added, err := s.run(searching)
	if ctx.Err() != nil {
		return nil, ErrInterrupted
	} else if err != nil {
		return nil, err
	}
	c := s.copiesAfter(added)
	repair := &Repair{Clipping: clipping, HeldOut: s.heldOut, Unsplit: s.unsplit(), Shortfall: s.shortfall, ChangeInputs: s.probes.Rows}
	repair.Exact, repair.Network, err = s.store(c)
	if err != nil {
		return nil, err
	}
	repair.Changes = s.changes(repair.Network)
	for l, layer := range c {
		for i, count := range layer {
			if n := (Neuron{l + 1, i, s.layers[l].plane > 1}); count == 0 {
				repair.Removed = append(repair.Removed, n)
			} else if count > 1 {
				repair.Splits = append(repair.Splits, Split{n, count})
				repair.Added += (count - 1) * s.layers[l].plane
			}
		}
	}
	slices.SortStableFunc(repair.Splits, func(a, b Split) int { return cmp.Compare(b.Copies, a.Copies) })
	return repair, nil
}

func (r *Request) hasThreshold() bool {
	return r.Budget != nil || r.MinAccuracy != nil || r.Property != nil
}

// mostCopies limits the copies, so that dense layers gain at most some 50 million weights.
func mostCopies(layers []layer, net *models.Network) int {
	const mostNeurons, mostWeights = 100_000, 50_000_000
	most := min(mostNeurons, mostWeights/(2*slices.Max(net.Widths())))
	if len(layers) > 1 {
		most = min(most, int(math.Sqrt(mostWeights))) // copies in neighbouring layers multiply
	}
	return most
}

// largestPlane is the most neurons that one copy adds.
func largestPlane(layers []layer) int {
	return slices.MaxFunc(layers, func(a, b layer) int { return a.plane - b.plane }).plane
}

// unsplit has a sentence for each layer that may fail and cannot be split.
func (s *search) unsplit() (sentences []string) {
	faults, _ := softened(&s.Question)
	for l, layer := range s.layers {
		if layer.whole != "" && faults[l] > 0 {
			sentences = append(sentences, fmt.Sprintf("Layer %d, %s, cannot be split: %s.", l+1, s.given.NodeLabel(layer.nodes[0]), layer.whole))
		}
	}
	return sentences
}

// anySplits reports whether some layer that may fail can be split.
func (s *search) anySplits() bool {
	faults, _ := softened(&s.Question)
	for l, layer := range s.layers {
		if layer.whole == "" && faults[l] > 0 {
			return true
		}
	}
	return false
}

// obstacle says why no number of copies would do, or is empty.
func (s *search) obstacle() string {
	box := s.Box
	if s.Rows.Rows > 0 && !s.Model.Arbitrary() {
		box = s.Rows.Extent()
	}
	behaviour := s.Behaviour
	if !s.Model.Paper() { // tame has seen to the faulty values, which leaves the healthy ones
		behaviour = fault.Behaviour{Model: fault.Crash}
	}
	switch unbounded := math.IsInf(bound.Of(s.Network, behaviour, box).Layers[s.Network.Depth()-1].Reach, 1); {
	case s.Model == fault.WeightDrift:
		return "all weights drift at once, so the copies of a neuron can drift alike and their sum is as far off as before. " +
			"Retrain with faults.model: weight-drift and faults.drift"
	case s.unsplit() != nil && !s.anySplits() && s.clipping == nil:
		return "no layer that may fail can be split. " + strings.Join(s.unsplit(), " ") + " Retrain the network"
	case s.Budget != nil && slices.Min(s.Budget) <= 0:
		return "the network's own error ε′ already uses up ε, and copies compute the same function. Raise --epsilon, or retrain"
	case unbounded && s.Model.Arbitrary() && s.Capacity == 0:
		return "a Byzantine signal with no limit stays unlimited however it is shared. Add --capacity, or --clip"
	case unbounded && s.Property != nil:
		return "with unlimited inputs a neuron's output is unlimited, and so is any share of it. Bound every input in the property"
	case unbounded:
		return "with unlimited inputs a neuron's output is unlimited, and so is any share of it. Add --input-range or --data"
	case slices.ContainsFunc(s.expected.Values, func(y float64) bool { return !models.Finite(y) }):
		return "the outputs overflow with no fault. Narrow the input range"
	case s.MinAccuracy == nil:
		return ""
	}
	if accuracy := float64(len(s.right)) / float64(s.Rows.Rows); accuracy < *s.MinAccuracy {
		return fmt.Sprintf("only %.4g%% of the rows are right with no fault, and copies compute the same function. Ask for less, or retrain", 100*accuracy)
	}
	return ""
}

// checkStorable refuses a network that its new file cannot hold.
func (s *search) checkStorable() error {
	const enoughRows = 256
	_, stored, err := s.store(s.start)
	if err != nil {
		return err
	}
	rows := s.probes.Pick(rand.New(rand.NewPCG(1, 2)).Perm(s.probes.Rows)[:min(s.probes.Rows, enoughRows)])
	name := func(k int) string { return "output " + strconv.Itoa(k) }
	if harm := modelfile.RoundingHarm(s.given.Headless(), stored.Headless(), stored.Precision(), rows, name); harm != "" {
		if s.clipping != nil && s.given.Node(1).Op.Role() == models.Weighs {
			return fmt.Errorf("with its neurons rescaled, %s: export the model in a wider format, or protect the exponents of its deeper layers", harm)
		}
		return fmt.Errorf("with its scaling folded in, %s: write .onnx, which keeps the scaling apart", harm)
	}
	return nil
}

// store gives each neuron so many copies, and returns that network and what its file would have.
func (s *search) store(c copies) (exact, stored *models.Network, err error) {
	exact = rewrite(s.given, c, s.constants)
	stored, err = s.Store(exact)
	return exact, stored, err
}

// changes is how far each output of a stored network is from the given one's, on the probes. A
// network with no head is compared with the logits.
func (s *search) changes(net *models.Network) models.PerOutput {
	changes, expected := make(models.PerOutput, net.Outputs()), s.expected
	if !net.Head.None() {
		expected = s.given.Head.Returned(expected)
	}
	for i, output := range net.Head.Returned(batch.Outputs(net, s.probes, nil)).Values {
		k := i % len(changes)
		changes[k] = max(changes[k], math.Abs(output-expected.Values[i]))
	}
	return changes
}
