package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"ftnet/internal/figure"
	"ftnet/internal/version"
	"ftnet/lint/audit"
	"ftnet/lint/campaign"
	"ftnet/lint/prove"
)

// campaignSlack is for float32 sums, which processors without AVX2 take in another order.
const campaignSlack = 1e-5

// checkStudy checks the JSON of ftlint inject, which has the same figures as an entry in another layout.
func checkStudy(ctx context.Context, text []byte, about subject, options Options) (*Verification, error) {
	var tree any
	d := campaign.Document{Run: &audit.Run{}, Study: &campaign.Study{}}
	switch err := errors.Join(json.Unmarshal(text, &d), json.Unmarshal(text, &tree)); {
	case err != nil:
		return nil, fmt.Errorf("%s is not a campaign as ftlint inject writes it: %w", about.reportPath, err)
	case d.Settings == nil:
		return nil, fmt.Errorf("%s is a campaign of ftlint %s, which did not store its settings: run it again, and compare", about.reportPath, d.Tool)
	case options.Only != nil || options.Meant != nil:
		return nil, fmt.Errorf("%s is from ftlint inject, and has no list of requirements: leave out --requirement and --config", about.reportPath)
	}
	entry := &audit.Result{
		Path: d.Model.Path, SHA256: d.Model.SHA256, ReferenceSHA256: d.ReferenceSHA256, Version: d.Tool, Settings: maps.Clone(d.Settings),
		Campaign: &audit.Campaign{Verdict: d.Verdict, Protected: d.Protected, Shared: d.Shared}, Data: &audit.Data{Path: d.Data.Path, SHA256: d.Data.SHA256},
	}
	entry.ID, entry.Harm = d.ID, d.Harm
	if d.Labels != nil {
		entry.Data.Labels, entry.Data.LabelsSHA256 = d.Labels.Path, d.Labels.SHA256
	}
	if d.MaxSDCRate != nil {
		entry.Settings["max-sdc-rate"] = fmt.Sprint(*d.MaxSDCRate)
	}
	all, v := &Verification{}, &verifier{options: options, subject: about, Stored: entry, study: tree}
	if err := v.check(ctx); err != nil {
		return nil, err
	}
	all.add(entry, v)
	return all, nil
}

// findFaultList finds a campaign's list of faults. Its hash is in the plan, which is compared later.
func (v *verifier) findFaultList(reportFolder string) error {
	name := v.job.Settings.Campaign["fault-list"]
	if name == "" {
		return nil
	}
	v.job.MovedFiles[name] = v.locate(name, reportFolder)
	if v.job.MovedFiles[name] == "" {
		return fmt.Errorf("the report's list of faults, %s, is not here: put it beside the report", name)
	}
	return nil
}

// runAgain repeats a campaign from its seed, and compares every figure.
func (v *verifier) runAgain(ctx context.Context) error {
	own, err := campaign.SettingsOf(v.job.Settings)
	if err != nil {
		v.problem("the report's settings are not ones that ftlint writes: %v", err)
		return nil
	}
	charts := v.Stored.Graph != nil || v.Stored.Harm != nil && v.Stored.Harm.Probed
	study, err := campaign.Run(ctx, v.job, own, campaign.Options{Charts: charts, Progress: func(p campaign.Progress) {
		if v.options.Progress != nil {
			v.options.Progress(prove.Progress{Done: p.Done, Status: "running the campaign again"})
		}
	}})
	if ctx.Err() != nil {
		return errInterrupted
	} else if err != nil {
		v.problem("the report's campaign does not run: %v", err)
		return nil
	}
	again := study.Entry(charts || v.study != nil)
	v.claim = again.Claim
	stored := v.withoutBaseline()
	was, wasErr := audit.LeavesOf(&stored)
	is, isErr := audit.LeavesOf(again)
	if v.study != nil {
		was, wasErr = audit.LeavesOf(v.study)
		is, isErr = audit.LeavesOf(study.Document())
	}
	if was[".critical_bits.path"] != nil {
		v.Skipped = append(v.Skipped, "the list of critical bits: lint the model with it for a claim")
		maps.DeleteFunc(was, func(path string, _ any) bool { return strings.HasPrefix(path, ".critical_bits.") })
	}
	if stored.Version != version.Number {
		v.Skipped = append(v.Skipped, fmt.Sprintf("the wording, since ftlint %s wrote it", stored.Version))
		dropWording(was, is)
	}
	v.Problems = differences(was, is, campaignSlack)
	if v.Problems == nil {
		trials := int64(0)
		for _, run := range again.Campaign.Runs {
			trials += run.Trials
		}
		v.Checked = append(v.Checked, fmt.Sprintf("the campaign, run again from its seed: %s give the same %s", figure.Count(int(trials), "trial"),
			figure.List(append([]string{"figures", "intervals"}, extras(again)...))))
	}
	return errors.Join(wasErr, isErr)
}

// extras names the parts that only some entries have, and that were worked out again.
func extras(r *audit.Result) (parts []string) {
	if r.Data != nil && r.Data.Sampled != nil || r.Campaign != nil && r.Campaign.Runs[0].Population != nil {
		parts = append(parts, "confidence bounds")
	}
	if r.Protected() != nil {
		parts = append(parts, "protected memory")
	}
	if r.Reliability != nil {
		parts = append(parts, "failure rate")
	}
	if r.Harm != nil {
		parts = append(parts, "harm by layer and bit")
	}
	return parts
}
