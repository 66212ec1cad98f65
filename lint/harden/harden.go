// Package harden makes a network that computes the same function and tolerates more faults.
//
// It replaces a neuron by copies that share its outgoing weights, which divides the effect of a
// fault in any one of them, and it removes neurons that are proved constant. The copies must fail
// independently. Samples choose the neurons, and package prove says when there are enough.
package harden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"ftnet/internal/batch"
	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/modelfile"
)

// Request says what to repair. It needs a threshold in the question, ExtraNeurons, or both.
type Request struct {
	prove.Question
	// ConstantOver is the box on which a neuron must be constant to be removed. Nil is unlimited.
	ConstantOver models.Box
	// ExtraNeurons is the most neurons to add, net of those removed. Without a threshold, all are used.
	ExtraNeurons *int
	// Limits is for each proof along the way.
	Limits prove.Limits
}

// Split is a neuron and the number of copies that stand for it.
type Split struct {
	Neuron
	Copies int `json:"copies"`
}

// Repair is a hardened network. It carries no verdict: lint the file that it is written to.
type Repair struct {
	Network *models.Network
	Splits  []Split  // the most copies first
	Removed []Neuron // proved constant
	// HeldOut is the rows of a classifier's data that had no say in which neurons were split.
	HeldOut []int
	// Change is the largest change of any output on the rows or on points of the box, which only
	// rounding causes. It is sampled, on ChangeInputs inputs.
	Change       float64
	ChangeInputs int
	// Shortfall says why the threshold was not reached, if it was not.
	Shortfall string
}

// ErrCannotHelp is behind the error for a requirement that no splitting can meet.
var ErrCannotHelp = errors.New("splitting neurons cannot help")

// Harden plans and builds the repair.
func Harden(ctx context.Context, r Request) (*Repair, error) {
	if r.Box == nil {
		r.Box = models.UnlimitedBox(r.Network.Inputs())
	}
	if r.ConstantOver == nil {
		r.ConstantOver = models.UnlimitedBox(r.Network.Inputs())
	}
	if !r.hasThreshold() && r.ExtraNeurons == nil {
		return nil, errors.New("there is nothing to aim for: add --epsilon or --min-certified-accuracy, or --extra-neurons N")
	}
	s := newSearch(r)
	if reason := s.obstacle(); reason != "" {
		return nil, fmt.Errorf("%w: %s", ErrCannotHelp, reason)
	}
	s.chooseSample()
	s.removeConstants()
	if s.places > mostPlaces(s.Network) && !r.hasThreshold() {
		return nil, fmt.Errorf("--extra-neurons %d is more than this network can take: the limit is %d", *r.ExtraNeurons, mostPlaces(s.Network))
	}
	s.places = min(s.places, mostPlaces(s.Network))
	added, err := s.run(ctx)
	if err != nil {
		return nil, err
	}
	repair := &Repair{HeldOut: s.heldOut, Shortfall: s.shortfall, ChangeInputs: s.probes.Rows}
	c := s.copiesAfter(added)
	repair.Network, repair.Change = s.build(c)
	for l, layer := range c {
		for i, count := range layer {
			if n := (Neuron{l + 1, i}); count == 0 {
				repair.Removed = append(repair.Removed, n)
			} else if count > 1 {
				repair.Splits = append(repair.Splits, Split{n, count})
			}
		}
	}
	slices.SortStableFunc(repair.Splits, func(a, b Split) int { return cmp.Compare(b.Copies, a.Copies) })
	return repair, nil
}

func (r *Request) hasThreshold() bool { return r.Budget != nil || r.MinAccuracy != nil }

// mostPlaces limits the copies, so that the result has at most some 50 million more weights.
func mostPlaces(net *models.Network) int {
	const mostNeurons, mostWeights = 100_000, 50_000_000
	widest := slices.Max(net.Widths())
	places := min(mostNeurons, mostWeights/(2*widest))
	if net.Depth() > 1 {
		places = min(places, int(math.Sqrt(mostWeights))) // copies in neighbouring layers multiply
	}
	return places
}

// obstacle says why no number of copies would do, or is empty.
func (s *search) obstacle() string {
	box := s.Box
	if s.Rows.Rows > 0 && !s.Model.Arbitrary() {
		box = s.Rows.Extent()
	}
	switch unbounded := math.IsInf(bound.Of(s.Network, s.Behaviour, box).Layers[s.Network.Depth()-1].Reach, 1); {
	case s.Budget != nil && slices.Min(s.Budget) <= 0:
		return "the network's own error ε′ already uses up ε, and copies compute the same function. Raise --epsilon, or retrain"
	case unbounded && s.Model.Arbitrary() && s.Capacity == 0:
		return "a Byzantine signal with no limit stays unlimited however it is shared. Add --capacity"
	case unbounded:
		return "with unlimited inputs a neuron's output is unlimited, and so is any share of it. Add --input-range or --data"
	case s.MinAccuracy == nil:
		return ""
	}
	if accuracy := float64(len(s.right)) / float64(s.Rows.Rows); accuracy < *s.MinAccuracy {
		return fmt.Sprintf("only %.4g%% of the rows are right with no fault, and copies compute the same function. Ask for less, or retrain", 100*accuracy)
	}
	return ""
}

// harmlessRounding is the most that storing float32 weights may change an output.
const harmlessRounding = 1e-5

// build gives the network to store, and the largest change of any output on the probes. Its
// weights are float32, which is what deployments load, unless that would change the function.
func (s *search) build(c copies) (net *models.Network, change float64) {
	exact := rewrite(s.Network, c)
	if net = modelfile.RoundToFloat32(exact); net.Validate() == nil {
		if change = s.changeOf(net); change <= harmlessRounding {
			return net, change
		}
	}
	return exact, s.changeOf(exact)
}

func (s *search) changeOf(net *models.Network) (change float64) {
	for i, output := range batch.Outputs(net, s.probes, nil).Values {
		change = max(change, math.Abs(output-s.expected.Values[i]))
	}
	return change
}
