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

// Source is one kind of fault, and how many of them a trial has: exactly Count, or, without a
// Count, each site independently with probability Rate. No site is hit twice.
type Source struct {
	Model Model       `json:"model"`
	Count fault.Count `json:"count,omitempty"`
	Rate  float64     `json:"rate,omitempty"`
}

// Plan describes a campaign.
type Plan struct {
	// Sources is one model for neurons, one for connections, or one of each.
	Sources []Source `json:"sources"`
	Layers  []int    `json:"layers,omitempty"` // where faults occur; none means everywhere

	Capacity float64 `json:"capacity,omitempty"` // as in [fault.Behaviour]
	// InputRange, in the form of [models.ParseBox], limits a Byzantine connection from an input
	// where there is no Capacity. Empty means the extent of the rows.
	InputRange    string  `json:"input_range,omitempty"`
	StuckAt       float64 `json:"stuck_at,omitempty"`
	Noise         float64 `json:"noise,omitempty"`          // the standard deviation added to a weight
	RelativeNoise bool    `json:"relative_noise,omitempty"` // Noise is a share of each weight
	Format        Format  `json:"number_format,omitempty"`
	Bits          []int   `json:"bits,omitempty"` // which may flip; none means all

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

// Uses reports whether any source's model is one of those given.
func (p *Plan) Uses(models ...Model) bool {
	return slices.ContainsFunc(p.Sources, func(s Source) bool { return slices.Contains(models, s.Model) })
}

func (p *Plan) flipsBits() bool { return p.Uses(BitFlip, WeightBitFlip) }

// Sampled reports whether chance has a part in the result.
func (p *Plan) Sampled() bool {
	return !p.Exhaustive || p.Uses(Byzantine, SynapseByzantine, WeightNoise)
}

// SetsFor is the number of independent fault sets that puts any rate within margin of the truth,
// at the given confidence, however much the sets differ. It is from Hoeffding's inequality, which
// approximates nothing. The interval that is then reported is within the margin too.
func SetsFor(margin, confidence float64) int64 {
	return int64(min(math.Ceil(math.Log(2/(1-confidence))/(2*margin*margin)), MaxTrials+1))
}

func zScore(confidence float64) float64 { return -distuv.UnitNormal.Quantile((1 - confidence) / 2) }

func (p *Plan) validate(net *models.Network) error {
	switch {
	case len(p.Sources) == 0 || len(p.Sources) > 2 ||
		len(p.Sources) == 2 && p.Sources[0].Model.OnConnections() == p.Sources[1].Model.OnConnections():
		return errors.New("a campaign takes one fault model for neurons, one for weights and synapses, or one of each")
	case p.Exhaustive && p.PerRow:
		return errors.New("--exhaustive already tries every set on every row: leave out --per-row")
	case !p.Exhaustive && (p.Trials < 1 || p.Trials > MaxTrials):
		return fmt.Errorf("%d trials: a campaign has from 1 to %d", p.Trials, int64(MaxTrials))
	case !models.Finite(p.StuckAt):
		return fmt.Errorf("the stuck value is %v, and it must be finite", p.StuckAt)
	case p.Uses(WeightNoise) && !(p.Noise > 0 && models.Finite(p.Noise)):
		return errors.New("weight noise needs a positive standard deviation: add --noise 0.01, or --noise 5% for a share of each weight")
	}
	deepest := 0
	for _, source := range p.Sources {
		if err := p.validateSource(net, source); err != nil {
			return err
		}
		deepest = max(deepest, len(source.Model.places().Sites(net)))
	}
	for _, l := range p.Layers {
		if l < 1 || l > deepest {
			return fmt.Errorf("layer %d cannot fail: these faults occur in layers 1 to %d", l, deepest)
		}
	}
	return errors.Join(p.validateBits(), fault.Behaviour{Capacity: p.Capacity}.Validate())
}

func (p *Plan) validateSource(net *models.Network, s Source) error {
	layers := len(s.Model.places().Sites(net))
	switch {
	case !slices.Contains(Models(), s.Model):
		return fmt.Errorf("%q is not a fault model", s.Model)
	case s.Count == nil && !(s.Rate >= 0 && s.Rate <= 1):
		return fmt.Errorf("the fault rate is %v, and it must be from 0 to 1", s.Rate)
	case s.Count == nil && p.Exhaustive:
		return errors.New("--exhaustive tries every set of a given size: give --faults, not a rate")
	case s.Count == nil:
		return nil
	case !s.Count.IsTotal() && len(s.Count) != layers:
		return fmt.Errorf("%d fault counts, but %s faults can occur in %d layers of this network: give one total, or %d counts",
			len(s.Count), s.Model, layers, layers)
	default:
		return s.Count.Validate(net, s.Model.places())
	}
}

func (p *Plan) validateBits() error {
	if !p.flipsBits() {
		return nil
	}
	if !slices.Contains(Formats(), p.Format) {
		return fmt.Errorf("%q is not a number format", p.Format)
	}
	for _, bit := range p.Bits {
		if bit < 0 || bit >= p.Format.Bits() {
			return fmt.Errorf("%s has no bit %d: its bits are 0 to %d, the sign", p.Format, bit, p.Format.Bits()-1)
		}
	}
	return nil
}
