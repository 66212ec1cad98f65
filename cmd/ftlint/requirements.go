package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/report"
)

// question is one requirement of one model.
type question struct {
	path     string
	settings configs.Lint
}

func (q question) label() string {
	return strings.TrimSpace(filepath.Base(q.path) + " " + q.settings.Listing.ID)
}

func (a *app) requirementsOf(path string) ([]configs.Lint, error) {
	return a.source.Requirements(path, func(l configs.Lint) bool { return lint.RecordAsks(path, l) })
}

// questions lists what a run is to judge. A model whose settings cannot be used gets its result at once,
// so that it does not hide the others.
func (a *app) questions(named []string) (questions []question, results []*lint.Result, _ error) {
	paths, err := a.modelPaths(named)
	if err != nil {
		return nil, nil, err
	}
	var known []string
	for _, path := range paths {
		all, err := a.requirementsOf(path)
		switch {
		case err != nil:
			questions, results = append(questions, question{path: path}), append(results, lint.Unread(path, fmt.Errorf("%s: %w", path, err)))
			known = append(known, a.source.Picked()...)
		case all == nil && len(named) > 0:
			return nil, nil, a.noSuchRequirement(strings.Join(a.source.Picked(), ","), path)
		}
		for _, settings := range all {
			questions, results, known = append(questions, question{path, settings}), append(results, nil), append(known, settings.Listing.ID)
		}
	}
	for _, id := range a.source.Picked() {
		if !a.source.SetsListAside() && !configs.HoldsID(known, id) {
			return nil, nil, a.noSuchRequirement(id, paths...)
		}
	}
	return questions, results, nil
}

func (a *app) noSuchRequirement(id string, paths ...string) error {
	var ids []string
	for _, path := range paths {
		ids = append(ids, a.source.ListedIDs(path)...)
	}
	if ids == nil {
		return fmt.Errorf("--requirement %s: no config lists any requirement for %s", id, figure.List(paths))
	}
	return fmt.Errorf("--requirement %s: %s has no such requirement for %s, but %s", id, a.source.Path(), figure.List(paths), figure.List(slices.Compact(slices.Sorted(slices.Values(ids)))))
}

// oneRequirement gives the settings of a command that asks one question: those of the requirement that
// --requirement names, or else those outside any list.
func (a *app) oneRequirement(path string) (configs.Lint, error) {
	picked := a.source.Picked()
	if picked == nil || a.source.SetsListAside() {
		return a.source.For(path)
	}
	if len(picked) > 1 {
		return configs.Lint{}, errors.New("--requirement takes one ID here")
	}
	all, err := a.requirementsOf(path)
	if err == nil && all == nil {
		err = a.noSuchRequirement(picked[0], path)
	}
	if err != nil {
		return configs.Lint{}, err
	}
	return all[0], nil
}

// noteList keeps a command's success from being taken for a pass of the config's list.
func (a *app) noteList(path string) {
	if ids := a.source.ListedIDs(path); ids != nil && a.source.Picked() == nil {
		a.note(fmt.Sprintf("the list of requirements in %s (%s) plays no part here: name one with --requirement ID", a.source.Path(), strings.Join(ids, ", ")))
	}
}

// defineHeading adds the flags of what a report says of itself.
func (a *app) defineHeading(flags *pflag.FlagSet) {
	flags.StringVar(&a.heading.Title, "title", "", "the report's `TITLE`")
	flags.StringVar(&a.heading.Author, "author", "", "the `NAME` of the report's author")
}

// settleHeading dates the report: today, or as SOURCE_DATE_EPOCH says.
func (a *app) settleHeading() error {
	const lastSecond = 253402300799 // of the year 9999
	now := time.Now()
	for _, variable := range a.env {
		if text, ok := strings.CutPrefix(variable, "SOURCE_DATE_EPOCH="); ok && text != "" {
			seconds, err := strconv.ParseUint(text, 10, 64)
			if err != nil || seconds > lastSecond {
				return fmt.Errorf("SOURCE_DATE_EPOCH: %.40q is not a whole number of seconds since 1970, as date +%%s gives", text)
			}
			now, a.dateIsFixed = time.Unix(int64(seconds), 0), true
		}
	}
	err := a.source.Fill("title", "author")
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	a.heading = audit.Heading{Title: oneLine(a.heading.Title), Author: oneLine(a.heading.Author), Date: now.UTC().Format(time.DateOnly)}
	return err
}

// file is the options for a report in a file.
func (a *app) file() report.Options {
	return report.Options{Heading: a.heading, DateIsFixed: a.dateIsFixed}
}
