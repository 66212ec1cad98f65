package verify

import (
	"errors"
	"maps"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/audit"
)

// checkQuestion holds the report's question against the one that the user's flags make of it.
func (v *verifier) checkQuestion(modelPath string) error {
	values, source := v.job.Settings.Values(configs.AllFlags), "the flags ask"
	switch {
	case v.meant != nil && v.meant.Campaign != nil:
		v.problem("the config asks for a campaign, and the report has a proof")
		return nil
	case v.meant != nil:
		values, source = v.meant.Values(configs.AllFlags), "the config asks"
		if err := v.checkMeantFiles(); err != nil || v.Problems != nil {
			return err
		}
	case len(v.options.Expect) == 0:
		return nil
	}
	maps.Copy(values, v.options.Expect)
	settings, err := configs.ParseLint(values)
	if err != nil {
		return err
	}
	// The report's own settings may not suit another number format or fault model.
	for _, name := range []string{"rounding", "drift", "stuck-at", "bits", "protect", "capacity", "fault-rate", "upset-rate", "scrub-interval", "max-fit"} {
		if v.options.Expect[name] == "" {
			settings.Shared = append(settings.Shared, name)
		}
	}
	if v.meant != nil {
		settings.Shared = v.meant.Shared
	}
	settings.Signals = v.job.Settings.Signals
	if settings.Reference == v.job.Settings.Reference {
		settings.Reference = v.referenceAt
	}
	meant, err := lint.Open(modelPath, settings)
	meant.MovedFiles = v.job.MovedFiles
	if err == nil && v.schema1 {
		meant.AskAsSchema1(v.Stored.Activations)
	}
	if err == nil && v.job.Data != nil {
		err = meant.ReadDataAt(v.dataAt, v.labelsAt)
	}
	if err == nil {
		err = meant.Settle()
	}
	if err != nil {
		return err
	}
	was, wasErr := questionLeaves(v.job)
	is, isErr := questionLeaves(meant)
	for _, difference := range differences(was, is, slack) {
		v.problem("%s another question: %s", source, difference)
	}
	if v.Problems == nil {
		v.Checked = append(v.Checked, "the question is the one that "+source)
	}
	return errors.Join(wasErr, isErr)
}

// questionLeaves is what a job asks, wherever each part came from.
func questionLeaves(j *lint.Job) (audit.Leaves, error) {
	terms, net := j.Terms, j.Model.Network
	terms.BoxSource, terms.NominalSource, terms.NominalSetBy = "", "", nil
	if terms.Spec != nil {
		terms.Spec = &audit.Spec{SHA256: terms.Spec.SHA256}
	}
	terms.Protect, terms.Protected = terms.ProtectedItems(), nil
	data := j.DescribeData()
	if data != nil { // a config's paths are from its own folder
		data.Path, data.Labels = "", ""
	}
	return audit.LeavesOf(map[string]any{
		"weights": net.Digest(), "input_shape": net.InputShape, "activations": audit.ActivationNames(net), "terms": terms, "fault_rate": j.FaultRate, "data": data,
	})
}
