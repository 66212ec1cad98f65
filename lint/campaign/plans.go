package campaign

import (
	"cmp"
	"fmt"
	"slices"

	"ftnet/lint"
	"ftnet/lint/inject"
	"ftnet/lint/protect"
	"ftnet/models"
	"ftnet/models/fault"
)

// plans turns the flags, the settings and the model's record into one plan for each campaign.
func (s *Settings) plans(job *lint.Job) (plans []inject.Plan, protected *protect.Protected, err error) {
	recorded, err := fault.Recorded(*cmp.Or(job.Model.Record.Requirement, &models.Requirement{}))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: its record: %w", job.Path, err)
	}
	base, err := s.basePlan(job)
	if err != nil {
		return nil, nil, err
	}
	sweep, err := s.sources(job, recorded, &base)
	if err != nil {
		return nil, nil, err
	}
	base.Sources = sweep[0]
	if err := s.checkUsed(&base); err != nil {
		return nil, nil, err
	}
	protected, err = protection(job, recorded, &base)
	if err != nil {
		return nil, nil, err
	}
	exposed := fault.Behaviour{Protection: protected.Safe()}.Exposed
	biasesFail := slices.ContainsFunc(fault.NewAtlas(job.Model.Network).Tensors(), func(t *fault.Tensor) bool { return t.Store == fault.Bias && exposed(t) })
	if err := s.addSites(&base, biasesFail); err != nil {
		return nil, nil, err
	}
	if base.NeedsBox() {
		base.InputRange = cmp.Or(job.Settings.InputRange, job.Model.Record.Box.String())
	}
	for _, sources := range sweep {
		base.Sources = sources
		if err := addStorage(&base, job, protected); err != nil {
			return nil, nil, err
		}
		for _, layers := range s.layerSets(base, job.Model.Network) {
			plans = append(plans, confined(base, layers, job.Model.Network))
		}
	}
	return plans, protected, nil
}

// basePlan has all that does not depend on the fault models.
func (s *Settings) basePlan(job *lint.Job) (plan inject.Plan, err error) {
	plan = inject.Plan{PerRow: s.PerRow, Seed: job.Settings.Seed, Float64: s.Float64, Layers: slices.Compact(slices.Sorted(slices.Values(s.Layers)))}
	if s.Given["min-accuracy"] || job.Classifies() && job.Data.Labels != nil && !s.PerRow { // a shared setting may be meant for another campaign
		plan.MinAccuracy, err = ParseShare("min-accuracy", s.MinAccuracy)
	}
	rivalGiven := s.Given["trials"] || s.Given["margin"]
	switch {
	case err != nil:
	case s.FaultList != "" && !rivalGiven && !s.Given["exhaustive"]:
		plan.List, err = ReadList(cmp.Or(job.MovedFiles[s.FaultList], s.FaultList), job.Model.Network)
		if err == nil {
			plan.List.Path = s.FaultList
		}
	case s.Exhaustive && !rivalGiven:
		plan.Exhaustive = true
	default:
		plan.Trials = s.trialCount(job.Data.Inputs.Rows, job.Confidence())
	}
	return plan, err
}

// protection is nil unless stored values are drawn to fail, and some are protected.
func protection(job *lint.Job, recorded fault.Hypothesis, plan *inject.Plan) (*protect.Protected, error) {
	if !slices.ContainsFunc(plan.Sources, func(s fault.Hypothesis) bool { return s.Model.OnStored() }) {
		return nil, nil
	}
	if job.Settings.Protect != nil {
		return job.Protection(job.Settings.Protect)
	}
	return job.Protection(recorded.Protect)
}

// addStorage says what is protected, and in which format bits flip.
func addStorage(plan *inject.Plan, job *lint.Job, protected *protect.Protected) error {
	for i := range plan.Sources {
		if source := &plan.Sources[i]; source.Model.OnStored() {
			source.Protection = protected.Safe()
		}
	}
	if !plan.Has(fault.Flip) {
		return nil
	}
	plan.Format = job.Settings.NumberFormat
	if err := plan.NameFormat(job.Model.Network); err != nil {
		return fmt.Errorf("--bits: %w", err)
	}
	return nil
}

// confined is the plan in some layers. It drops the sources that have no sites there, unless that is all of them.
func confined(plan inject.Plan, layers []int, net *models.Network) inject.Plan {
	plan.Layers = layers
	present := slices.DeleteFunc(slices.Clone(plan.Sources), func(source fault.Hypothesis) bool {
		return !slices.ContainsFunc(plan.FailingLayers(net, source), func(l int) bool { return slices.Contains(layers, l) })
	})
	if len(present) > 0 {
		before := plan
		plan.Sources = present
		plan.Sites = append([]inject.SiteKind(nil), slices.DeleteFunc(slices.Clone(plan.Sites), func(k inject.SiteKind) bool {
			return before.Aims(k.Target()) && !plan.Aims(k.Target())
		})...)
	}
	return plan
}

func (s *Settings) trialCount(rows int, confidence float64) int64 {
	if s.Margin == 0 || s.Given["trials"] {
		return s.Trials
	}
	sets := inject.SetsFor(s.Margin, confidence)
	if s.PerRow {
		return (sets + int64(rows) - 1) / int64(rows)
	}
	return sets
}

func (s *Settings) layerSets(plan inject.Plan, net *models.Network) (sets [][]int) {
	if !s.EachLayer || plan.List != nil {
		return [][]int{plan.Layers}
	}
	layers := plan.Layers
	for i := 0; i < len(plan.Sources) && plan.Layers == nil; i++ {
		layers = append(layers, plan.FailingLayers(net, plan.Sources[i])...)
	}
	for _, l := range slices.Compact(slices.Sorted(slices.Values(layers))) {
		sets = append(sets, []int{l})
	}
	if sets == nil {
		return [][]int{nil} // the campaign says why nothing can fail
	}
	return sets
}

// checkUsed refuses a flag that the fault models would ignore.
func (s *Settings) checkUsed(plan *inject.Plan) error {
	has := func(effect fault.Effect) func(fault.Model) bool {
		return func(m fault.Model) bool { return m.Effect() == effect }
	}
	onNeurons := func(m fault.Model) bool { return m.Target() == fault.OnNeuron }
	onOthers := func(m fault.Model) bool { return m.OnStored() || m.OnConnections() }
	counted := func(m fault.Model) bool { return !m.Transient() }
	for _, need := range []struct {
		flag string
		fits func(fault.Model) bool
	}{
		{"bits", has(fault.Flip)}, {"noise", has(fault.Noise)}, {"stuck-at", has(fault.Stuck)},
		{"capacity", has(fault.AnyValue)}, {"fault-unit", onNeurons}, {"weight-faults", onOthers}, {"weight-fault-rate", onOthers},
		{"drift", has(fault.Drift)}, {"protect", fault.Model.OnStored}, {"faults", counted}, {"fault-rate", counted},
	} {
		if s.Given[need.flag] && !slices.ContainsFunc(plan.Sources, func(h fault.Hypothesis) bool { return need.fits(h.Model) }) {
			what := "a --fault-list"
			if len(plan.Sources) > 0 {
				what = plan.Sources[0].Model.String() + " faults"
			}
			return fmt.Errorf("--%s has no effect on %s: add --fault-model %s", need.flag, what, fault.Choices(need.fits))
		}
	}
	return nil
}

// addSites passes over a kind from a variable or the config that none of the plan's models strikes.
// A plan with no sites stands for the weights alone, so the default is spelt out.
func (s *Settings) addSites(plan *inject.Plan, biasesFail bool) error {
	drawn := inject.Plan{Sources: plan.Sources}
	for _, name := range s.Sites {
		kind, err := inject.ParseSiteKind(name)
		if err != nil {
			return fmt.Errorf("--sites: %w", err)
		}
		if s.Given["sites"] || drawn.Aims(kind.Target()) {
			plan.Sites = append(plan.Sites, kind)
		}
	}
	plan.Sites = slices.Compact(slices.Sorted(slices.Values(plan.Sites)))
	switch named := slices.Contains(plan.Sites, inject.Weights) || slices.Contains(plan.Sites, inject.Biases); {
	case !drawn.Aims(fault.OnWeight):
	case !named && biasesFail:
		plan.Sites = slices.Sorted(slices.Values(append(plan.Sites, inject.Weights, inject.Biases)))
	case len(plan.Sites) == 1 && plan.Sites[0] == inject.Weights:
		plan.Sites = nil
	}
	return nil
}
