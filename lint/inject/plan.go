// Package inject runs fault-injection campaigns: it draws sets of faults, evaluates the network
// under each, and reports rates with confidence intervals. Nothing here is a proof.
//
// A trial's faults depend only on the seed and the trial's number, and totals are kept exactly,
// so a result depends neither on the number of cores nor on how a campaign is cut into shards.
package inject

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"ftnet/models"
	"ftnet/models/fault"
)

// MaxTrials is the most trials in one campaign.
const MaxTrials = 1_000_000_000_000

// Plan describes a campaign.
type Plan struct {
	// Sources are independent of one another. A trial has exactly Count faults of each or, without a
	// Count, each site fails independently at the Rate. No source hits a site twice. Where several
	// meet, they act in the order of [stage].
	Sources []fault.Hypothesis `json:"-"`
	// List, if set, gives each trial a fault set besides those, and so the number of trials.
	List   *List `json:"list,omitempty"`
	Layers []int `json:"-"` // where the sources' faults occur; none means everywhere
	// Sites says what the models strike. Where it names nothing for one, that is neurons or weights.
	Sites []SiteKind `json:"sites,omitempty"`

	// InputRange, in the form of [models.ParseBox], is what Byzantine values and a share of noise are
	// taken from at the inputs. Empty means the extent of the rows.
	InputRange string `json:"input_range,omitempty"`

	// Format is what every float site is held in when its bits flip. Under int8 and [models.AsFile], each site has its own coding.
	Format models.Precision `json:"number_format,omitempty"`

	// PerRow draws fresh faults for each row. Otherwise a trial's faults last for all rows.
	PerRow bool  `json:"per_row,omitempty"`
	Trials int64 `json:"trials,omitempty"`
	// Exhaustive tries every set of the sources' counts once, in place of Trials random ones.
	Exhaustive bool   `json:"exhaustive,omitempty"`
	Seed       uint64 `json:"seed"`
	// Float64 computes in float64 even where float32 would do.
	Float64 bool `json:"float64,omitempty"`

	// NeverEmpty draws each set given that it has a fault. The result is weighted by the chance of that.
	NeverEmpty bool `json:"given_a_fault,omitempty"`
	// MinAccuracy, if set, asks for the share of the trials that keep it, and for the least accurate one.
	MinAccuracy *float64 `json:"min_accuracy,omitempty"`
}

// Uses reports whether a model of the sources or of the list fits.
func (p *Plan) Uses(fits func(fault.Model) bool) bool {
	return p.draws(fits) || p.List != nil && slices.ContainsFunc(p.List.Models, fits)
}

func (p *Plan) draws(fits func(fault.Model) bool) bool {
	return slices.ContainsFunc(p.Sources, func(s fault.Hypothesis) bool { return fits(s.Model) })
}

// Has reports whether any model has the effect.
func (p *Plan) Has(effect fault.Effect) bool {
	return p.Uses(func(m fault.Model) bool { return m.Effect() == effect })
}

// Aims reports whether any model has the target.
func (p *Plan) Aims(target fault.Target) bool {
	return p.Uses(func(m fault.Model) bool { return m.Target() == target })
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
func (p *Plan) Sampled() bool {
	return slices.ContainsFunc(p.Sources, func(s fault.Hypothesis) bool {
		effect := s.Model.Effect()
		return !p.Exhaustive || effect == fault.AnyValue || effect == fault.Noise || effect == fault.Drift || strings.Contains(string(s.StuckAt), ",")
	})
}

// Everywhere reports whether a source strikes all its sites in every trial.
func Everywhere(s fault.Hypothesis) bool { return s.Count == nil && s.Rate == 1 }

// SetsFor is the number of independent fault sets that puts any rate within margin of the truth,
// at the given confidence, however much the sets differ. It is from Hoeffding's inequality, which
// approximates nothing. The interval that is then reported is within the margin too.
func SetsFor(margin, confidence float64) int64 {
	return int64(min(math.Ceil(math.Log(2/(1-confidence))/(2*margin*margin)), MaxTrials+1))
}

func zScore(confidence float64) float64 { return -distuv.UnitNormal.Quantile((1 - confidence) / 2) }

func (p *Plan) validate(a *atlas) error {
	switch {
	case len(p.Sources) == 0 && p.List == nil:
		return errors.New("a campaign needs a fault model or a list of faults")
	case p.List != nil && (p.Exhaustive || p.PerRow || p.NeverEmpty):
		return errors.New("--fault-list runs each of its sets once, on every row: leave out --exhaustive and --per-row")
	case len(p.Sources) == 0 && p.Layers != nil:
		return errors.New("--fault-list runs its faults wherever they are: leave out --layer")
	case p.Exhaustive && p.PerRow:
		return errors.New("--exhaustive already tries every set on every row: leave out --per-row")
	case !p.Exhaustive && (p.Trials < 1 || p.Trials > MaxTrials):
		return fmt.Errorf("%d trials: a campaign has from 1 to %d", p.Trials, int64(MaxTrials))
	case p.MinAccuracy != nil && p.PerRow:
		return errors.New("--min-accuracy is about chips, whose faults last for all rows: leave out --per-row")
	}
	var layers []int
	for _, source := range p.Sources {
		if err := errors.Join(source.Model.Validate(), fault.Behaviour{Capacity: source.Capacity}.Validate()); err != nil {
			return err
		}
		own := a.ownLayers(p, source)
		if err := cmp.Or(checkLayers(source.Layers, a.countedLayers(p, source.Model)), p.validateSource(source, len(own))); err != nil {
			return err
		}
		layers = append(layers, own...)
	}
	return cmp.Or(checkLayers(p.Layers, layers), p.validateSites(), p.validateFormat(a))
}

func checkLayers(chosen, possible []int) error {
	for _, l := range chosen {
		if !slices.Contains(possible, l) {
			return fmt.Errorf("layer %d cannot fail: these faults occur in %s", l, describeLayers(possible))
		}
	}
	return nil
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
	case s.Model.Effect() == fault.Noise && !(s.Noise.Size > 0 && models.Finite(s.Noise.Size)):
		return fmt.Errorf("%s needs a positive standard deviation: add --noise 0.01, or --noise 5%% for a share", s.Model)
	case s.Model == fault.WeightDrift && !(s.Drift > 0 && s.Drift < 1):
		return fault.Behaviour{Model: s.Model, Drift: s.Drift}.Validate()
	case s.Model.Transient() && !Everywhere(s):
		return fmt.Errorf("%s is at every site of its layers, so it takes no count or rate", s.Model)
	case s.Count == nil && !(s.Rate >= 0 && s.Rate <= 1):
		return fmt.Errorf("the fault rate is %v, and it must be from 0 to 1", s.Rate)
	case s.Count == nil && p.Exhaustive && (!Everywhere(s) || !moves(s.Model.Effect())):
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
		case len(p.Sources) == 0:
			return errors.New("--sites has no effect on a --fault-list")
		case !p.Aims(kind.Target()):
			return fmt.Errorf("%s faults do not strike %s: add --fault-model %s", p.Sources[0].Model, kind,
				fault.Choices(func(m fault.Model) bool { return m.Target() == kind.Target() }))
		}
	}
	return nil
}
