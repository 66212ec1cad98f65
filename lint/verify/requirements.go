package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
)

// Report checks a stored report against a model: each of its requirements, and that none is missing.
// An error means that it could not be checked.
func Report(ctx context.Context, reportPath, modelPath string, options Options) (*Verification, error) {
	hash, err := hashFile(modelPath)
	if err != nil {
		return nil, err
	}
	report, err := audit.ReadReport(reportPath)
	if study, isStudy := errors.AsType[*audit.StudyError](err); isStudy {
		return checkStudy(ctx, study.Text, subject{reportPath, modelPath, hash}, options)
	} else if err != nil {
		return nil, err
	}
	all, entries := &Verification{}, report.Find(modelPath, hash)
	switch {
	case entries == nil && slices.ContainsFunc(report.Models, func(r *audit.Result) bool { return r.SHA256 == hash }):
		return nil, errors.New("several of the report's models have this file's hash: name it by its path in the report")
	case entries == nil:
		all.problem("the report has no entry for this model")
		return all, nil
	}
	all.checkList(entries, options)
	entries, err = pick(entries, options)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		v := &verifier{options: options, subject: subject{reportPath, modelPath, hash}, Stored: entry, schema1: report.Schema == 1}
		if at := slices.IndexFunc(options.Meant, func(l configs.Lint) bool { return l.Listing.ID == entry.ID }); at >= 0 {
			v.meant = &options.Meant[at]
		}
		if entry.Error != "" && len(entries) > 1 {
			v.Skipped = append(v.Skipped, "it claims nothing, since its run failed: "+entry.Error)
			v.claim = "Nothing is claimed."
			if entry.Terms != nil || entry.Requirement != nil || entry.Campaign != nil {
				v.problem("it has figures beside its error")
			}
		} else if err := v.check(ctx); err != nil {
			return nil, fmt.Errorf("%s%w", prefix(entry), err)
		}
		all.add(entry, v)
	}
	if !slices.Equal(report.Requirements, audit.Standings(report.Models)) {
		all.problem("the table of requirements is not that of the entries")
	}
	if report.Heading != (audit.Heading{}) && report.Title+report.Author != "" {
		all.Skipped = append(all.Skipped, "the title, the author and the date, which only the digest covers")
	}
	if report.Edited {
		all.problem("the report was changed after ftlint wrote it: its digest does not match")
	}
	return all, nil
}

func prefix(entry *audit.Result) string {
	if entry.ID == "" {
		return ""
	}
	return entry.ID + ": "
}

// add takes in what one entry's check showed.
func (v *Verification) add(entry *audit.Result, one *verifier) {
	for to, from := range map[*[]string][]string{&v.Checked: one.Checked, &v.Skipped: one.Skipped, &v.Problems: one.Problems} {
		for _, line := range from {
			*to = append(*to, prefix(entry)+line)
		}
	}
	v.Entries = append(v.Entries, Entry{entry, one.claim})
}

// pick gives the entries that the options ask about.
func pick(entries []*audit.Result, options Options) ([]*audit.Result, error) {
	var ids []string
	for _, entry := range entries {
		ids = append(ids, entry.ID)
	}
	for _, id := range options.Only {
		if !configs.HoldsID(ids, id) {
			return nil, fmt.Errorf("--requirement %s: the report has no such requirement for this model, but %s", id, cmp.Or(figure.List(ids), "one with no ID"))
		}
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(r *audit.Result) bool { return options.Only != nil && !configs.HoldsID(options.Only, r.ID) })
	if len(entries) > 1 && len(options.Expect) > 0 {
		return nil, fmt.Errorf("--%s is about one question, and the report has %s: add --requirement ID, or hold them all against their list with --config FILE",
			slices.Min(slices.Collect(maps.Keys(options.Expect))), figure.List(ids))
	}
	return entries, nil
}

// checkList makes sure that the entries are the requirements that they say the model has, and those of any config.
func (v *Verification) checkList(entries []*audit.Result, options Options) {
	first := entries[0].Listing
	var present []string
	for _, entry := range entries {
		present = append(present, entry.ID)
		if !slices.Equal(entry.Listed, first.Listed) || !slices.Equal(entry.LeftOut, first.LeftOut) {
			v.problem("%s lists other requirements than %s does", entry.ID, first.ID)
		}
	}
	if first.ID != "" || first.Listed != nil {
		due := slices.DeleteFunc(slices.Clone(first.Listed), func(id string) bool { return slices.Contains(first.LeftOut, id) })
		if !slices.Equal(present, due) {
			v.problem("the report should hold the requirements [%s], in that order, and holds [%s]", strings.Join(due, ", "), strings.Join(present, ", "))
		}
	}
	for _, meant := range options.Meant {
		switch at := slices.Index(present, meant.Listing.ID); {
		case at < 0:
			v.problem("the report lacks the config's requirement %s", cmp.Or(meant.Listing.ID, "with no ID"))
		case entries[at].Title != meant.Listing.Title:
			v.problem("%s has another title than in the config", meant.Listing.ID)
		}
	}
	if options.Meant != nil && !slices.Equal(options.Meant[0].Listing.Listed, first.Listed) {
		v.problem("the config lists [%s], and the report [%s]", strings.Join(options.Meant[0].Listing.Listed, ", "), strings.Join(first.Listed, ", "))
	}
	if first.ID == "" || v.Problems != nil {
		return
	}
	v.Checked = append(v.Checked, "the report holds each requirement that it lists: "+strings.Join(present, ", "))
	if first.LeftOut != nil {
		v.Skipped = append(v.Skipped, figure.List(first.LeftOut)+", which the report's run left out")
	}
	if others := slices.DeleteFunc(present, func(id string) bool { return options.Only == nil || configs.HoldsID(options.Only, id) }); len(others) > 0 {
		v.Skipped = append(v.Skipped, figure.List(others)+", which --requirement does not name")
	}
	if options.Meant == nil {
		v.Skipped = append(v.Skipped, "whether these IDs, titles, names and questions are the ones that you mean: add --config FILE")
	}
}
