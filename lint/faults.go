package lint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ftnet/lint/protect"
	"ftnet/models/fault"
)

// settleFaults settles what fails, how, and how many at once.
func (j *Job) settleFaults() error {
	recorded, err := fault.Recorded(j.recorded())
	if err != nil {
		return fmt.Errorf("its record: %w", err)
	}
	for _, step := range []func(fault.Hypothesis) error{j.settleModel, j.settleDetails, j.settleUnit, j.settleProtection, j.settleUpsets, j.settleCount, j.settleRate} {
		if err := step(recorded); err != nil {
			return err
		}
	}
	if err := j.Terms.Fits(j.Model.Network); err != nil {
		return fmt.Errorf("--protect: %w", err)
	}
	return j.Terms.Validate()
}

func (j *Job) settleModel(recorded fault.Hypothesis) error {
	t, given := &j.Terms, j.Settings
	named := slices.Compact(slices.Sorted(slices.Values(given.FaultModels)))
	switch {
	case slices.Equal(named, []fault.Model{fault.WeightStuckAt, fault.WeightDrift}):
		t.Model = fault.WeightStuckAt
		if given.Drift == 0 && recorded.Drift == 0 {
			return fault.Behaviour{Model: fault.WeightDrift}.Validate()
		}
	case len(named) > 1:
		return errors.New("--fault-model takes one model here, or weight-drift with weight-stuck-at: only ftlint inject takes a list of others")
	case len(named) == 1:
		t.Model = named[0]
	case given.UpsetRate > 0 || given.MaxFIT > 0 || given.ScrubInterval > 0:
		t.Model = fault.WeightBitFlip
		if given.Drift > 0 && !given.IsShared("drift") {
			t.Model = fault.WeightDrift
		}
	case given.Drift > 0 && (recorded.Model == fault.WeightStuckAt || given.StuckAt != nil && !given.IsShared("stuck-at")):
		t.Model = fault.WeightStuckAt
	case given.Drift > 0:
		t.Model = fault.WeightDrift
	default:
		t.Model = recorded.Model
	}
	return t.Model.CheckProvable()
}

// settleDetails takes what the model uses. A flag that it would ignore is refused. A shared setting
// may be meant for another model or command: it is dropped, so that the commands that are printed run.
func (j *Job) settleDetails(recorded fault.Hypothesis) error {
	t, given := &j.Terms, &j.Settings
	has := func(effect fault.Effect) func(fault.Model) bool {
		return func(m fault.Model) bool { return m.Effect() == effect }
	}
	for _, detail := range []struct {
		flag string
		fits func(fault.Model) bool
		take func()
	}{
		{"drift", fault.Model.Drifts, func() { t.Drift = cmp.Or(given.Drift, recorded.Drift) }},
		{"stuck-at", has(fault.Stuck), func() { t.StuckAt = *cmp.Or(given.StuckAt, &recorded.StuckAt) }},
		{"bits", has(fault.Flip), func() { t.Bits = cmp.Or(given.Bits, recorded.Bits) }},
		{"protect", fault.Model.ProvedOnStored, func() { t.Protect = either(given.Protect, recorded.Protect) }},
	} {
		if detail.fits(t.Model) {
			detail.take()
		} else if given.Drop(detail.flag) && !given.IsShared(detail.flag) {
			return fmt.Errorf("--%s has no effect on %s faults: add --fault-model %s", detail.flag, t.Model, fault.Choices(detail.fits))
		}
	}
	switch {
	case t.Model.Arbitrary():
		t.Capacity = cmp.Or(given.Capacity, recorded.Capacity)
	case given.Capacity > 0 && (given.FaultModels == nil || !t.Model.Paper() && !given.IsShared("capacity")):
		return errors.New("--capacity limits Byzantine faults, and the fault model is " + t.Model.String() + ": add --fault-model byzantine")
	}
	if err := t.Bits.Check(t.FlippedFormats(j.Model.Network)); err != nil {
		return fmt.Errorf("--bits: %w", err)
	}
	return nil
}

// settleUnit leaves the unit empty wherever single neurons fail, so that one question has one form.
func (j *Job) settleUnit(recorded fault.Hypothesis) error {
	t, net := &j.Terms, j.Model.Network
	if t.Model.Target() != fault.OnNeuron && j.Settings.FaultUnit == fault.ChannelUnit {
		return fmt.Errorf("--fault-unit channel is for faulty neurons, and the fault model is %s: choose crash or byzantine", t.Model)
	}
	asked := fault.Behaviour{Model: t.Model, Unit: cmp.Or(j.Settings.FaultUnit, recorded.Unit)}
	if t.Model.Target() == fault.OnNeuron && !slices.Equal(asked.Sites(net), t.Sites(net)) {
		t.Unit = asked.Unit
	}
	if err := t.Fits(net); err != nil && !t.Model.OnStored() { // those are checked once the protection is known
		return fmt.Errorf("--fault-model: %w", err)
	}
	return nil
}

func (j *Job) settleProtection(fault.Hypothesis) (err error) {
	t := &j.Terms
	t.Protected, err = j.Protection(t.Protect)
	if t.Protected == nil {
		t.Protect = nil
	}
	t.Protection = t.Protected.Safe()
	return err
}

// Protection turns the names of what cannot fail into bits. It is nil for none.
func (j *Job) Protection(names []string) (*protect.Protected, error) {
	if slices.Equal(names, []string{"none"}) { // so that a flag can undo the config's or the record's
		return nil, nil
	}
	found, named := slices.Clone(names), map[string]string{}
	for i, name := range names {
		found[i] = cmp.Or(j.MovedFiles[name], name)
		named[found[i]] = name
	}
	p, err := protect.Parse(j.Model.Network, found)
	if p == nil {
		return nil, err
	}
	for i, what := range p.What {
		p.What[i] = cmp.Or(named[what], what)
	}
	for i, file := range p.Files {
		p.Files[i].Path = cmp.Or(named[file.Path], file.Path)
	}
	return p, nil
}

func (j *Job) settleCount(recorded fault.Hypothesis) error {
	t := &j.Terms
	t.Count = either(j.Settings.Faults, recorded.Count)
	if t.Model == fault.WeightDrift {
		if err := j.settleDriftingLayers(recorded); err != nil {
			return err
		}
	}
	switch only := j.asksOnlyRate(); {
	case only && t.Epsilon != nil:
		t.Count = fault.Count{0} // ε says what a failure is, and some flips may well cause one
	case only:
		t.Count = fault.Count{1} // whose figures only inform
	}
	if t.Count == nil && (t.HasThreshold() || j.Settings.Radius > 0) && !j.schema1 {
		t.Count, j.countAssumed = fault.Count{1}, t.HasThreshold()
	}
	if t.Count == nil {
		return nil
	}
	if err := t.Count.Validate(j.Model.Network, t.Model); err != nil {
		return fmt.Errorf("--faults: %w", err)
	}
	return nil
}

// settleDriftingLayers has every layer drift, unless a count of 0 or 1 for each says otherwise.
func (j *Job) settleDriftingLayers(recorded fault.Hypothesis) error {
	given := &j.Settings
	// A shared count is of other faults, unless the drift is shared with it.
	if given.IsShared("faults") && (!given.IsShared("drift") || slices.Max(given.Faults) > 1) {
		given.Faults = nil
	}
	switch {
	case given.Faults != nil && slices.Max(given.Faults) > 1:
		return errors.New("--faults has no effect on weight-drift, in which every stored value is off at once: " +
			"leave it out, or count stuck values besides with --fault-model weight-drift,weight-stuck-at")
	case given.Faults == nil && (recorded.Model != fault.WeightDrift || recorded.Count == nil):
		j.Terms.Count = fault.Count{1}
	}
	return nil
}

// settleRate settles the expected error's fault rate, and refuses a rate of failures where there is nothing to count.
func (j *Job) settleRate(recorded fault.Hypothesis) error {
	given, model := &j.Settings, j.Terms.Model
	if model == fault.WeightDrift && given.Drop("failure-rate") && given.Drop("accepted-risk") && !given.IsShared("failure-rate") {
		return errors.New("--failure-rate has no effect on weight-drift, which has no count of faults to run out of: add --fault-model weight-drift,weight-stuck-at")
	}
	switch {
	case !model.Paper():
		if given.Drop("fault-rate") && !given.IsShared("fault-rate") {
			return fmt.Errorf("--fault-rate has no effect on a verdict for %s faults: measure them with ftlint inject", model)
		}
	case len(given.FaultRates) > 1:
		return errors.New("--fault-rate takes one value here: only ftlint inject takes a list")
	case given.FaultRates != nil:
		j.FaultRate = &given.FaultRates[0]
	case recorded.Rate > 0 && recorded.Rate <= 1:
		j.FaultRate = &recorded.Rate
	}
	return nil
}
