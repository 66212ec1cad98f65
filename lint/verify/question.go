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
	if len(v.options.Expect) == 0 {
		return nil
	}
	values := v.job.Settings.Values(configs.AllFlags)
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
	for _, difference := range differences(was, is) {
		v.problem("the flags ask another question: %s", difference)
	}
	if v.Problems == nil {
		v.Checked = append(v.Checked, "the question is the one that the flags ask")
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
	return audit.LeavesOf(map[string]any{
		"weights": net.Digest(), "input_shape": net.InputShape, "activations": audit.ActivationNames(net), "terms": terms, "fault_rate": j.FaultRate, "data": j.DescribeData(),
	})
}
