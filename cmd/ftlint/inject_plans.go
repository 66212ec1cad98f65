package main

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
func (f *injectFlags) plans(job *lint.Job) ([]inject.Plan, error) {
	recorded := *cmp.Or(job.Model.Record.Requirement, &models.Requirement{})
	base := inject.Plan{
		Layers: slices.Compact(slices.Sorted(slices.Values(f.layers))), PerRow: f.perRow, Seed: job.Settings.Seed, Float64: f.float64,
		Exhaustive: f.exhaustive && !f.given["trials"] && !f.given["margin"],
	}
	sweep, err := f.sources(job, recorded, base.Exhaustive)
	if err != nil {
		return nil, err
	}
	base.Sources = sweep[0]
	if err := cmp.Or(f.checkUsed(&base), f.addDetails(&base, job, recorded)); err != nil {
		return nil, err
	}
	if !base.Exhaustive {
		base.Trials = f.trialCount(job.Data.Inputs.Rows)
	}
	var plans []inject.Plan
	for _, base.Sources = range sweep {
		for _, layers := range f.layerSets(base, job.Model.Network) {
			plan := base
			if plan.Layers = layers; len(plan.Sources) > 1 && slices.Equal(layers, []int{job.Model.Network.Depth() + 1}) {
				// Output nodes do not fail.
				plan.Sources = slices.DeleteFunc(slices.Clone(plan.Sources), func(s inject.Source) bool { return !onConnections(s) })
			}
			plans = append(plans, plan)
		}
	}
	return plans, nil
}

func (f *injectFlags) trialCount(rows int) int64 {
	if f.margin == 0 || f.given["trials"] {
		return f.trials
	}
	sets := inject.SetsFor(f.margin, f.confidence)
	if f.perRow {
		return (sets + int64(rows) - 1) / int64(rows)
	}
	return sets
}

func (f *injectFlags) layerSets(plan inject.Plan, net *models.Network) (sets [][]int) {
	if !f.eachLayer {
		return [][]int{plan.Layers}
	}
	for _, l := range plan.Layers {
		sets = append(sets, []int{l})
	}
	deepest := net.Depth()
	if slices.ContainsFunc(plan.Sources, onConnections) {
		deepest++
	}
	for l := 1; l <= deepest && plan.Layers == nil; l++ {
		sets = append(sets, []int{l})
	}
	return sets
}

func onConnections(s inject.Source) bool { return s.Model.OnConnections() }

// amount is how many faults a model has: a count, or a rate for each point of a sweep.
type amount struct {
	count fault.Count
	rates []float64
}

// amount takes the nearest source that names one. There a rate wins, unless it cannot be used.
func (f *injectFlags) amount(job *lint.Job, recorded models.Requirement, exhaustive bool) amount {
	switch settings := job.Settings; {
	case len(f.rates) > 0:
		return amount{rates: f.rates}
	case settings.FaultRates != nil && !f.given["faults"] && !exhaustive:
		return amount{rates: settings.FaultRates}
	case settings.Faults != nil:
		return amount{count: settings.Faults}
	case len(f.models) > 0: // the record's amount is for the record's model
	case recorded.FaultRate > 0 && !exhaustive:
		return amount{rates: []float64{recorded.FaultRate}}
	case len(recorded.Faults) > 0:
		return amount{count: recorded.Faults}
	}
	return amount{count: fault.Count{1}}
}

// sources gives the sources of each point of the sweep.
func (f *injectFlags) sources(job *lint.Job, recorded models.Requirement, exhaustive bool) ([][]inject.Source, error) {
	names := f.models
	if len(names) == 0 {
		names = []string{cmp.Or(recorded.FaultModel, string(inject.Crash))}
		if job.Settings.FaultModels != nil {
			names[0] = job.Settings.FaultModels[0].String()
		}
	}
	usual := f.amount(job, recorded, exhaustive)
	forWeights := usual
	if len(f.weightRates) > 0 && !f.given["weight-faults"] {
		forWeights = amount{rates: f.weightRates}
	} else if f.weightFaults != "" {
		count, err := fault.ParseCount(f.weightFaults)
		if err != nil {
			return nil, fmt.Errorf("--weight-faults: %w", err)
		}
		forWeights = amount{count: count}
	}
	if a, b := len(usual.rates), len(forWeights.rates); a > 1 && b > 1 && a != b {
		return nil, errors.New("--fault-rate and --weight-fault-rate are swept side by side: give as many of each, or only one of either")
	}
	sweep := make([][]inject.Source, max(1, len(usual.rates), len(forWeights.rates)))
	for _, name := range names {
		model, err := inject.ParseModel(name)
		if err != nil {
			return nil, fmt.Errorf("--fault-model: %w", err)
		}
		for i := range sweep {
			a := usual
			if model.OnConnections() {
				a = forWeights
			}
			source := inject.Source{Model: model, Count: a.count}
			if a.count == nil {
				source.Rate = a.rates[i%len(a.rates)]
			}
			sweep[i] = append(sweep[i], source)
		}
	}
	return sweep, nil
}

// checkUsed refuses a flag that the fault models would ignore.
func (f *injectFlags) checkUsed(plan *inject.Plan) error {
	flips := []inject.Model{inject.BitFlip, inject.WeightBitFlip}
	connections := slices.DeleteFunc(inject.Models(), func(m inject.Model) bool { return !m.OnConnections() })
	for _, need := range []struct {
		flag   string
		models []inject.Model
	}{
		{"number-format", flips}, {"bits", flips}, {"noise", []inject.Model{inject.WeightNoise}},
		{"stuck-at", []inject.Model{inject.StuckAt, inject.WeightStuckAt}}, {"capacity", []inject.Model{inject.Byzantine, inject.SynapseByzantine}},
		{"weight-faults", connections}, {"weight-fault-rate", connections},
	} {
		if f.given[need.flag] && !plan.Uses(need.models...) {
			choices := strings.ReplaceAll(strings.Trim(fmt.Sprint(need.models), "[]"), " ", " or ")
			return fmt.Errorf("--%s has no effect on %s faults: add --fault-model %s", need.flag, plan.Sources[0].Model, choices)
		}
	}
	return nil
}

// addDetails sets only what the plan's models use, so that equal campaigns have equal plans.
func (f *injectFlags) addDetails(plan *inject.Plan, job *lint.Job, recorded models.Requirement) (err error) {
	if plan.Uses(inject.Byzantine, inject.SynapseByzantine) {
		plan.Capacity = cmp.Or(job.Settings.Capacity, recorded.Capacity)
	}
	if plan.Uses(inject.SynapseByzantine) && plan.Capacity == 0 {
		plan.InputRange = cmp.Or(job.Settings.InputRange, job.Model.Record.Box.String())
	}
	if plan.Uses(inject.StuckAt, inject.WeightStuckAt) {
		plan.StuckAt = f.stuckAt
	}
	if plan.Uses(inject.WeightNoise) && f.noise != "" {
		var number string
		number, plan.RelativeNoise = strings.CutSuffix(f.noise, "%")
		if plan.Noise, err = strconv.ParseFloat(strings.TrimSpace(number), 64); err != nil {
			return fmt.Errorf("--noise %s: write a standard deviation such as 0.01, or 5%% for a share of each weight", f.noise)
		}
		if plan.RelativeNoise {
			plan.Noise /= 100
		}
	}
	if plan.Uses(inject.BitFlip, inject.WeightBitFlip) {
		if plan.Format, err = inject.ParseFormat(f.numberFormat); err != nil {
			return fmt.Errorf("--number-format: %w", err)
		}
		if plan.Bits, err = plan.Format.ParseBits(f.bits); err != nil {
			return fmt.Errorf("--bits: %w", err)
		}
	}
	return nil
}
