// Package inject runs fault-injection campaigns: it draws sets of faults, evaluates the network
// under each, and reports rates with confidence intervals. Nothing here is a proof.
//
// A trial's faults depend only on the seed and the trial's number, and totals are kept exactly,
// so a result depends neither on the number of cores nor on how a campaign is cut into shards.
package inject

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"ftnet/models"
	"ftnet/models/fault"
)

// MaxTrials is the most trials in one campaign.
const MaxTrials = 1_000_000_000_000

// Plan describes a campaign.
type Plan struct {
	// Sources is one model for neurons, one for connections or weights, or one of each. A trial has
	// exactly Count faults of each or, without a Count, each site fails independently at the Rate.
	// No site is hit twice.
	Sources []fault.Hypothesis `json:"-"`
	Layers  []int              `json:"-"` // where faults occur; none means everywhere
	// Sites says what the models strike. Where it names nothing for one, that is neurons or weights.
	Sites []SiteKind `json:"sites,omitempty"`

	// InputRange, in the form of [models.ParseBox], limits a Byzantine input, or a connection from one,
	// where there is no capacity. Empty means the extent of the rows.
	InputRange    string  `json:"input_range,omitempty"`
	StuckAt       float64 `json:"stuck_at,omitempty"`
	Noise         float64 `json:"noise,omitempty"`          // the standard deviation added to a weight
	RelativeNoise bool    `json:"relative_noise,omitempty"` // Noise is a share of each weight

	// Format is what every float site is held in when its bits flip. Under int8 and [models.AsFile], each site has its own coding.
	Format models.Precision `json:"number_format,omitempty"`
	// Bits and Fields say which bits may flip, in the sites that have them. Neither means all. See [Plan.ChooseBits].
	Bits   []int    `json:"bits,omitempty"`
	Fields []string `json:"bit_fields,omitempty"`

	// PerRow draws fresh faults for each row. Otherwise a trial's faults last for all rows.
	PerRow bool  `json:"per_row,omitempty"`
	Trials int64 `json:"trials,omitempty"`
	// Exhaustive tries every set of the sources' counts once, in place of Trials random ones.
	Exhaustive bool   `json:"exhaustive,omitempty"`
	Seed       uint64 `json:"seed"`
	// Float64 computes in float64 even where float32 would do.
	Float64 bool `json:"float64,omitempty"`

	// neverEmpty draws a rate's faults given that there is at least one.
	neverEmpty bool
}

// Has reports whether any source's model has the effect.
func (p *Plan) Has(effect fault.Effect) bool {
	return slices.ContainsFunc(p.Sources, func(s fault.Hypothesis) bool { return s.Model.Effect() == effect })
}

// Aims reports whether any source's model has the target.
func (p *Plan) Aims(target fault.Target) bool {
	return slices.ContainsFunc(p.Sources, func(s fault.Hypothesis) bool { return s.Model.Target() == target })
}

// Capacity is the limit on Byzantine values, which all sources share.
func (p *Plan) Capacity() (capacity float64) {
	for _, s := range p.Sources {
		if s.Model.Arbitrary() {
			capacity = s.Capacity
		}
	}
	return capacity
}

// Sampled reports whether chance has a part in the result.
func (p *Plan) Sampled() bool { return !p.Exhaustive || p.Has(fault.AnyValue) || p.Has(fault.Noise) }

// SetsFor is the number of independent fault sets that puts any rate within margin of the truth,
// at the given confidence, however much the sets differ. It is from Hoeffding's inequality, which
// approximates nothing. The interval that is then reported is within the margin too.
func SetsFor(margin, confidence float64) int64 {
	return int64(min(math.Ceil(math.Log(2/(1-confidence))/(2*margin*margin)), MaxTrials+1))
}

func zScore(confidence float64) float64 { return -distuv.UnitNormal.Quantile((1 - confidence) / 2) }

func onNeurons(source fault.Hypothesis) bool { return source.Model.Target() == fault.OnNeuron }

func (p *Plan) validate(a *atlas) error {
	for _, source := range p.Sources {
		if err := errors.Join(source.Model.Validate(), fault.Behaviour{Capacity: source.Capacity}.Validate()); err != nil {
			return err
		}
	}
	switch {
	case len(p.Sources) == 0 || len(p.Sources) > 2 || len(p.Sources) == 2 && onNeurons(p.Sources[0]) == onNeurons(p.Sources[1]):
		return errors.New("a campaign takes one fault model for neurons, one for weights and synapses, or one of each")
	case p.Exhaustive && p.PerRow:
		return errors.New("--exhaustive already tries every set on every row: leave out --per-row")
	case !p.Exhaustive && (p.Trials < 1 || p.Trials > MaxTrials):
		return fmt.Errorf("%d trials: a campaign has from 1 to %d", p.Trials, int64(MaxTrials))
	case !models.Finite(p.StuckAt):
		return fmt.Errorf("the stuck value is %v, and it must be finite", p.StuckAt)
	case p.Has(fault.Noise) && !(p.Noise > 0 && models.Finite(p.Noise)):
		return errors.New("weight noise needs a positive standard deviation: add --noise 0.01, or --noise 5% for a share of each weight")
	}
	var layers []int
	for _, source := range p.Sources {
		counted := a.countedLayers(p, source.Model)
		if err := p.validateSource(source, len(counted)); err != nil {
			return err
		}
		layers = append(layers, counted...)
	}
	for _, l := range p.Layers {
		if !slices.Contains(layers, l) {
			return fmt.Errorf("layer %d cannot fail: these faults occur in %s", l, describeLayers(layers))
		}
	}
	return p.validateSites()
}

func describeLayers(layers []int) string {
	layers = slices.Compact(slices.Sorted(slices.Values(layers)))
	if n := len(layers); n > 0 && layers[n-1]-layers[0] == n-1 {
		return fmt.Sprintf("layers %d to %d", layers[0], layers[n-1])
	}
	return fmt.Sprint("layers ", layers)
}

func (p *Plan) validateSource(s fault.Hypothesis, layers int) error {
	switch {
	case s.Model.Arbitrary() && s.Capacity != p.Capacity():
		return errors.New("the Byzantine models of one campaign must have the same capacity")
	case s.Count == nil && !(s.Rate >= 0 && s.Rate <= 1):
		return fmt.Errorf("the fault rate is %v, and it must be from 0 to 1", s.Rate)
	case s.Count == nil && p.Exhaustive:
		return errors.New("--exhaustive tries every set of a given size: give --faults, not a rate")
	case s.Count == nil:
		return nil
	case !s.Count.IsTotal() && len(s.Count) != layers:
		return fmt.Errorf("%d fault counts, but %s faults can occur in %d layers of this network: give one total, or %d counts",
			len(s.Count), s.Model, layers, layers)
	case slices.Min(s.Count) < 0:
		return fmt.Errorf("the fault count %s is negative", s.Count)
	}
	return nil
}

func (p *Plan) validateSites() error {
	for _, kind := range p.Sites {
		switch {
		case !slices.Contains(SiteKinds(), kind):
			return fmt.Errorf("%q is not a kind of site", kind)
		case !p.Aims(kind.Target()):
			return fmt.Errorf("%s faults do not strike %s: add --fault-model %s", p.Sources[0].Model, kind,
				fault.Choices(func(m fault.Model) bool { return m.Target() == kind.Target() }))
		}
	}
	return nil
}
