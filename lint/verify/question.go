package verify

import (
	"cmp"
	"maps"
	"slices"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/campaign"
)

// checkQuestion holds the report's question against the config's, or against the one that the user's flags make of it.
func (v *verifier) checkQuestion() error {
	open, source := v.askedByFlags, "the flags ask"
	switch {
	case v.meant == nil && len(v.options.Expect) == 0:
		return nil
	case v.meant == nil:
	case (v.meant.Campaign == nil) != (v.Stored.Campaign == nil):
		v.problem("the config asks another question: one of the two is a proof, and the other a campaign")
		return nil
	case !slices.Equal(v.meant.Signals.Inputs, v.Stored.Inputs.Configured()) || !slices.Equal(v.meant.Signals.Outputs, v.Stored.Outputs.Configured()):
		v.problem("the config gives the inputs or outputs other names or units")
		return nil
	default:
		open, source = v.askedByConfig, "the config asks"
	}
	meant, err := open()
	if err == nil && v.Stored.Campaign == nil {
		err = meant.Settle()
	}
	if err != nil {
		return err
	}
	was, wasErr := v.questionLeaves(v.job)
	is, isErr := v.questionLeaves(meant)
	if err := cmp.Or(wasErr, isErr); err != nil {
		return err
	}
	for _, difference := range differences(was, is, slack) {
		v.problem("%s another question: %s", source, difference)
	}
	if v.Problems == nil {
		v.Checked = append(v.Checked, "the question is the one that "+source)
	}
	return nil
}

// askedByConfig reads the config's own files, but for rows that the options place elsewhere.
func (v *verifier) askedByConfig() (*lint.Job, error) {
	settings := *v.meant
	if v.job.Settings.Data != "" {
		settings.Data, settings.Labels = cmp.Or(v.options.Data, settings.Data), cmp.Or(v.options.Labels, settings.Labels)
	}
	job, err := v.openAs(settings)
	if err == nil {
		err = job.ReadDataAt(v.options.Data, v.options.Labels)
	}
	return job, err
}

// askedByFlags lays the flags over the report's own settings.
func (v *verifier) askedByFlags() (*lint.Job, error) {
	values := v.job.Settings.AllValues()
	maps.Copy(values, v.options.Expect)
	// The report's own settings may not suit another number format or fault model.
	shared := slices.Concat(v.job.Settings.Shared, []string{"rounding", "drift", "stuck-at", "bits", "protect", "capacity", "upset-rate", "scrub-interval", "max-fit"})
	if v.Stored.Campaign == nil {
		shared = append(shared, "fault-rate")
	}
	settings, err := configs.ParseCampaign(values, slices.DeleteFunc(shared, func(name string) bool { return v.options.Expect[name] != "" }))
	if err != nil {
		return nil, err
	}
	settings.Signals = v.job.Settings.Signals
	if settings.Reference == v.job.Settings.Reference {
		settings.Reference = v.referenceAt
	}
	job, err := v.openAs(settings)
	job.MovedFiles = v.job.MovedFiles
	if err == nil && v.job.Data != nil {
		err = job.ReadDataAt(v.dataAt, v.labelsAt)
	}
	return job, err
}

func (v *verifier) openAs(settings configs.Lint) (*lint.Job, error) {
	job, err := lint.Open(v.modelPath, settings)
	if err == nil && v.schema1 {
		job.AskAsSchema1(v.Stored.Activations)
	}
	return job, err
}

// questionLeaves is what a job asks, wherever each part came from.
func (v *verifier) questionLeaves(j *lint.Job) (audit.Leaves, error) {
	terms, net, data := j.Terms, j.Model.Network, j.DescribeData()
	terms.BoxSource, terms.NominalSource, terms.NominalSetBy = "", "", nil
	if terms.Spec != nil {
		terms.Spec = &audit.Spec{SHA256: terms.Spec.SHA256}
	}
	terms.Protect, terms.Protected = terms.ProtectedItems(), nil
	if data != nil { // files count by their hashes
		data.Path, data.Labels = "", ""
	}
	question := map[string]any{
		"weights": net.Digest(), "input_shape": net.InputShape, "activations": audit.ActivationNames(net), "terms": terms, "fault_rate": j.FaultRate, "data": data,
	}
	if v.meant != nil {
		question["reference"] = j.ReferenceSHA256()
	}
	if v.Stored.Campaign != nil {
		asked, err := campaign.Question(j)
		if err != nil {
			return nil, err
		}
		question["campaign"] = asked
	}
	return audit.LeavesOf(question)
}
