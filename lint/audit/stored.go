package audit

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/bounded"
)

// Schema is the version of the JSON report that this release writes, and the newest that it reads.
//
// A report of schema 1 asked a narrower question, under which it is verified: exact arithmetic by
// default, errors before the head, no verdict without a count, and the rows and the chain as given.
const Schema = 2

const maxReportBytes = 256 << 20

// Heading is what a report says of itself. Any part may be empty.
type Heading struct {
	Title  string `json:"title,omitempty"`
	Author string `json:"author,omitempty"`
	Date   string `json:"date,omitempty"` // a day in UTC, such as 2026-01-31
}

// Report is the JSON form of a run.
type Report struct {
	Schema int `json:"schema"`
	Heading
	// Requirements has a line for each of Models, where any has an ID.
	Requirements []Standing `json:"requirements,omitempty"`
	Models       []*Result  `json:"models"`
	// Digest is a hash of all the above but the schema. It shows a slip or a careless edit, and no more:
	// anyone can compute it, so verify checks every claim as well.
	Digest string `json:"digest"`

	Edited bool `json:"-"` // the file's content does not have its digest
}

// NewReport wraps results for storing.
func NewReport(heading Heading, results []*Result) (*Report, error) {
	report := &Report{Schema: Schema, Heading: heading, Requirements: Standings(results), Models: results}
	entries, err := LeavesOf(results)
	report.Digest = report.digestWith(entries)
	return report, err
}

// Standings is the table of requirements, or nil if no result has an ID.
func Standings(results []*Result) (table []Standing) {
	if !slices.ContainsFunc(results, func(r *Result) bool { return r.ID != "" }) {
		return nil
	}
	for _, r := range results {
		table = append(table, r.Standing())
	}
	return table
}

func (r *Report) digestWith(entries Leaves) string {
	around, _ := LeavesOf(map[string]any{"heading": r.Heading, "requirements": r.Requirements}) // they hold only text
	maps.Copy(around, entries)
	return around.digest()
}

// StudyError says that a file is the JSON of ftlint inject, and holds it.
type StudyError struct {
	Path string
	Text []byte
}

func (e *StudyError) Error() string {
	return e.Path + " is not a report, but a campaign from ftlint inject: write one with ftlint MODEL --output report.json"
}

// ReadReport reads a stored report.
func ReadReport(path string) (*Report, error) {
	text, err := bounded.Limit{Bytes: maxReportBytes, Exceeded: fmt.Errorf("%s is over 256 MB, the limit for a report", path)}.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the report: %w", err)
	}
	var outline struct {
		Schema int
		Models any
		Shard  any
		Tool   string `json:"tool_version"`
	}
	err = json.Unmarshal(text, &outline)
	if outline.Shard != nil {
		return nil, fmt.Errorf("%s is one shard, and says nothing of the whole: merge all the shards into a report first", path)
	}
	if err == nil && outline.Models == nil && outline.Tool != "" {
		return nil, &StudyError{path, text}
	}
	if err != nil || outline.Schema < 1 || outline.Models == nil {
		return nil, fmt.Errorf("%s is not a report in UTF-8 from ftlint: write one with ftlint MODEL --output report.json", path)
	}
	if outline.Schema > Schema {
		return nil, fmt.Errorf("%s has schema %d, and this ftlint reads up to %d: use a newer ftlint", path, outline.Schema, Schema)
	}
	report := &Report{}
	if err := json.Unmarshal(text, report); err != nil {
		return nil, fmt.Errorf("%s does not follow the report's schema: %w", path, err)
	}
	report.Models = slices.DeleteFunc(report.Models, func(r *Result) bool { return r == nil })
	entries := Leaves{}
	entries.add("", outline.Models, 0)
	report.Edited = report.digestWith(entries) != report.Digest
	return report, nil
}

// Leaves holds a JSON value's numbers, strings and bools by their paths, such as "layers[0].k".
// Nulls are left out, so that they equal absent keys. A list of numbers is one leaf.
type Leaves map[string]any

// LeavesOf takes apart the JSON form of a value.
func LeavesOf(value any) (Leaves, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var tree any
	err = json.Unmarshal(text, &tree)
	all := Leaves{}
	all.add("", tree, 0)
	return all, err
}

func (l Leaves) add(path string, value any, depth int) {
	const deepest = 16 // more than the schema has; it keeps the paths short
	if depth > deepest {
		return
	}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, member := range value {
			l.add(fmt.Sprintf("%s.%.40s", path, key), member, depth+1)
		}
	case []any:
		if numbers, ok := numbersIn(value); ok {
			l[path] = fmt.Sprint(numbers)
			return
		}
		for i, element := range value {
			l.add(fmt.Sprintf("%s[%d]", path, i), element, depth+1)
		}
	case float64:
		l[path] = value + 0 // other tools rewrite −0 as 0
	default:
		l[path] = value
	}
}

func numbersIn(list []any) ([]float64, bool) {
	var numbers []float64
	for _, element := range list {
		number, ok := element.(float64)
		if !ok {
			return nil, false
		}
		numbers = append(numbers, number+0)
	}
	return numbers, numbers != nil
}

func (l Leaves) digest() string {
	hash := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(l)) {
		fmt.Fprintf(hash, "%q %#v\n", path, l[path])
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Find gives a model's entries, one for each requirement: those with its hash and path, else its hash, its
// path or its file name, else those of the only model. It gives nil if none fits, or several fit equally.
func (r *Report) Find(modelPath, sha256 string) []*Result {
	clean := func(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }
	samePath := func(m *Result) bool { return clean(m.Path) == clean(modelPath) }
	sameHash := func(m *Result) bool { return sha256 != "" && m.SHA256 == sha256 }
	for _, fits := range []func(*Result) bool{
		func(m *Result) bool { return sameHash(m) && samePath(m) }, sameHash, samePath,
		func(m *Result) bool { return path.Base(clean(m.Path)) == path.Base(clean(modelPath)) },
		func(*Result) bool { return true },
	} {
		if found := slices.DeleteFunc(ByModel(r.Models), func(g []*Result) bool { return !slices.ContainsFunc(g, fits) }); len(found) == 1 {
			return found[0]
		}
	}
	return nil
}

// ReadBaseline finds a requirement's entry in an earlier report. It gives nil if no report is named,
// and a result with at most the model's list if the report lacks the entry.
func ReadBaseline(reportPath, modelPath, id string) (*Result, error) {
	if reportPath == "" {
		return nil, nil
	}
	report, err := ReadReport(reportPath)
	if err != nil {
		return nil, err
	}
	old := &Result{}
	for _, entry := range report.Find(modelPath, "") {
		if strings.EqualFold(cmp.Or(entry.ID, configs.DefaultID), cmp.Or(id, configs.DefaultID)) {
			old = entry
			break
		}
		old.Listed = entry.Listed
	}
	old.Schema = report.Schema
	return old, nil
}
