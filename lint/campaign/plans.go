package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ftnet/lint"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

// plans turns the flags, the settings and the model's record into one plan for each campaign.
func (s *Settings) plans(job *lint.Job) ([]inject.Plan, error) {
	recorded, err := fault.Recorded(*cmp.Or(job.Model.Record.Requirement, &models.Requirement{}))
	if err != nil {
		return nil, fmt.Errorf("%s: its record: %w", job.Path, err)
	}
	base := inject.Plan{
		Layers: slices.Compact(slices.Sorted(slices.Values(s.Layers))), PerRow: s.PerRow, Seed: job.Settings.Seed, Float64: s.Float64,
		Exhaustive: s.Exhaustive && !s.Given["trials"] && !s.Given["margin"],
	}
	sweep, err := s.sources(job, recorded, base.Exhaustive)
	if err != nil {
		return nil, err
	}
	base.Sources = sweep[0]
	if err := cmp.Or(s.checkUsed(&base), s.addDetails(&base, job)); err != nil {
		return nil, err
	}
	if !base.Exhaustive {
		base.Trials = s.trialCount(job.Data.Inputs.Rows)
	}
	var plans []inject.Plan
	for _, base.Sources = range sweep {
		for _, layers := range s.layerSets(base, job.Model.Network) {
			plans = append(plans, confined(base, layers, job.Model.Network))
		}
	}
	return plans, nil
}

// confined is the plan in some layers. Of two sources, it drops one that has no sites there.
func confined(plan inject.Plan, layers []int, net *models.Network) inject.Plan {
	plan.Layers = layers
	present := slices.DeleteFunc(slices.Clone(plan.Sources), func(source fault.Hypothesis) bool {
		return !slices.ContainsFunc(plan.FailingLayers(net, source.Behaviour), func(l int) bool { return slices.Contains(layers, l) })
	})
	if len(plan.Sources) == 2 && len(present) == 1 {
		dropped := plan.Sources[0].Model.Target()
		if dropped == present[0].Model.Target() {
			dropped = plan.Sources[1].Model.Target()
		}
		plan.Sources = present
		plan.Sites = append([]inject.SiteKind(nil), slices.DeleteFunc(slices.Clone(plan.Sites), func(k inject.SiteKind) bool { return k.Target() == dropped })...)
	}
	return plan
}

func (s *Settings) trialCount(rows int) int64 {
	if s.Margin == 0 || s.Given["trials"] {
		return s.Trials
	}
	sets := inject.SetsFor(s.Margin, s.Confidence)
	if s.PerRow {
		return (sets + int64(rows) - 1) / int64(rows)
	}
	return sets
}

func (s *Settings) layerSets(plan inject.Plan, net *models.Network) (sets [][]int) {
	if !s.EachLayer {
		return [][]int{plan.Layers}
	}
	layers := plan.Layers
	for i := 0; i < len(plan.Sources) && plan.Layers == nil; i++ {
		layers = append(layers, plan.FailingLayers(net, plan.Sources[i].Behaviour)...)
	}
	for _, l := range slices.Compact(slices.Sorted(slices.Values(layers))) {
		sets = append(sets, []int{l})
	}
	if sets == nil {
		return [][]int{nil} // the campaign says why nothing can fail
	}
	return sets
}

// amount is how many faults a model has: a count, or a rate for each point of a sweep.
type amount struct {
	count fault.Count
	rates []float64
}

// amount takes the nearest source that names one. There a rate wins, unless it cannot be used.
func (s *Settings) amount(job *lint.Job, recorded fault.Hypothesis, exhaustive bool) amount {
	switch settings := job.Settings; {
	case s.Given["fault-rate"], settings.FaultRates != nil && !s.Given["faults"] && !exhaustive:
		return amount{rates: settings.FaultRates}
	case settings.Faults != nil:
		return amount{count: settings.Faults}
	case s.Given["fault-model"]: // the record's amount is for the record's model
	case recorded.Rate > 0 && !exhaustive:
		return amount{rates: []float64{recorded.Rate}}
	case recorded.Count != nil:
		return amount{count: recorded.Count}
	}
	return amount{count: fault.Count{1}}
}

// sources gives the sources of each point of the sweep.
func (s *Settings) sources(job *lint.Job, recorded fault.Hypothesis, exhaustive bool) ([][]fault.Hypothesis, error) {
	chosen := job.Settings.FaultModels
	if chosen == nil {
		chosen = []fault.Model{recorded.Model}
	}
	usual := s.amount(job, recorded, exhaustive)
	forWeights := usual
	if len(s.WeightFaultRates) > 0 && !s.Given["weight-faults"] {
		forWeights = amount{rates: s.WeightFaultRates}
	} else if s.WeightFaults != "" {
		count, err := fault.ParseCount(s.WeightFaults)
		if err != nil {
			return nil, fmt.Errorf("--weight-faults: %w", err)
		}
		forWeights = amount{count: count}
	}
	if a, b := len(usual.rates), len(forWeights.rates); a > 1 && b > 1 && a != b {
		return nil, errors.New("--fault-rate and --weight-fault-rate are swept side by side: give as many of each, or only one of either")
	}
	sweep := make([][]fault.Hypothesis, max(1, len(usual.rates), len(forWeights.rates)))
	for _, model := range chosen {
		for i := range sweep {
			a := usual
			if model.Target() != fault.OnNeuron {
				a = forWeights
			}
			source := fault.Hypothesis{Behaviour: behaviour(job, model, recorded), Count: a.count}
			if a.count == nil {
				source.Rate = a.rates[i%len(a.rates)]
			}
			sweep[i] = append(sweep[i], source)
		}
	}
	return sweep, nil
}

// behaviour sets only what makes a difference to the model, so that equal campaigns have equal plans.
func behaviour(job *lint.Job, model fault.Model, recorded fault.Hypothesis) fault.Behaviour {
	b, net := fault.Behaviour{Model: model}, job.Model.Network
	if model.Arbitrary() {
		b.Capacity = cmp.Or(job.Settings.Capacity, recorded.Capacity)
	}
	asked := fault.Behaviour{Model: model, Unit: cmp.Or(job.Settings.FaultUnit, recorded.Unit)}
	if model.Target() == fault.OnNeuron && !slices.Equal(asked.Sites(net), b.Sites(net)) {
		b.Unit = asked.Unit
	}
	return b
}

// checkUsed refuses a flag that the fault models would ignore.
func (s *Settings) checkUsed(plan *inject.Plan) error {
	has := func(effect fault.Effect) func(fault.Model) bool {
		return func(m fault.Model) bool { return m.Effect() == effect }
	}
	onNeurons := func(m fault.Model) bool { return m.Target() == fault.OnNeuron }
	onOthers := func(m fault.Model) bool { return !onNeurons(m) }
	for _, need := range []struct {
		flag string
		fits func(fault.Model) bool
	}{
		{"bits", has(fault.Flip)}, {"noise", has(fault.Noise)}, {"stuck-at", has(fault.Stuck)},
		{"capacity", has(fault.AnyValue)}, {"fault-unit", onNeurons}, {"weight-faults", onOthers}, {"weight-fault-rate", onOthers},
	} {
		if s.Given[need.flag] && !slices.ContainsFunc(plan.Sources, func(h fault.Hypothesis) bool { return need.fits(h.Model) }) {
			return fmt.Errorf("--%s has no effect on %s faults: add --fault-model %s", need.flag, plan.Sources[0].Model, fault.Choices(need.fits))
		}
	}
	return nil
}

// addSites passes over a kind from a variable or the config that none of the plan's models strikes.
func (s *Settings) addSites(plan *inject.Plan) error {
	for _, name := range s.Sites {
		kind, err := inject.ParseSiteKind(name)
		if err != nil {
			return fmt.Errorf("--sites: %w", err)
		}
		if s.Given["sites"] || plan.Aims(kind.Target()) {
			plan.Sites = append(plan.Sites, kind)
		}
	}
	plan.Sites = slices.Compact(slices.Sorted(slices.Values(plan.Sites)))
	return nil
}

// addDetails sets only what the plan's models use, so that equal campaigns have equal plans.
func (s *Settings) addDetails(plan *inject.Plan, job *lint.Job) (err error) {
	if err := s.addSites(plan); err != nil {
		return err
	}
	if plan.NeedsBox() {
		plan.InputRange = cmp.Or(job.Settings.InputRange, job.Model.Record.Box.String())
	}
	if s.Given["drift"] || s.Given["protect"] {
		return errors.New("a campaign takes neither --drift nor --protect")
	}
	if levels := job.Settings.StuckAt; plan.Has(fault.Stuck) && levels != nil {
		if plan.StuckAt, err = strconv.ParseFloat(levels.String(), 64); err != nil {
			return errors.New("--stuck-at: a campaign takes one number")
		}
	}
	if plan.Has(fault.Noise) && s.Noise != "" {
		var number string
		number, plan.RelativeNoise = strings.CutSuffix(s.Noise, "%")
		if plan.Noise, err = strconv.ParseFloat(strings.TrimSpace(number), 64); err != nil {
			return fmt.Errorf("--noise %s: write a standard deviation such as 0.01, or 5%% for a share of each weight", s.Noise)
		}
		if plan.RelativeNoise {
			plan.Noise /= 100
		}
	}
	if plan.Has(fault.Flip) {
		plan.Format = job.Settings.NumberFormat
		if err := plan.ChooseBits(job.Model.Network, job.Settings.Bits.String()); err != nil {
			return fmt.Errorf("--bits: %w", err)
		}
	}
	return nil
}
