package audit

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// Schema is the version of the JSON report that this release writes, and the newest that it reads.
//
// A report of schema 1 asked a narrower question, under which it is verified: exact arithmetic by
// default, errors before the head, no verdict without a count, and the rows and the chain as given.
const Schema = 2

const maxReportBytes = 256 << 20

// Report is the JSON form of a run.
type Report struct {
	Schema int       `json:"schema"`
	Models []*Result `json:"models"`
	// Digest is a hash of the models' entries. It shows a slip or a careless edit, and no more:
	// anyone can compute it, so verify checks every claim as well.
	Digest string `json:"digest"`

	Edited bool `json:"-"` // the file's entries do not have its digest
}

// NewReport wraps results for storing.
func NewReport(results []*Result) (*Report, error) {
	entries, err := LeavesOf(results)
	return &Report{Schema: Schema, Models: results, Digest: entries.digest()}, err
}

// ReadReport reads a stored report.
func ReadReport(path string) (*Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the report: %w", err)
	}
	defer file.Close() //nolint:errcheck // it is only read
	text, err := io.ReadAll(io.LimitReader(file, maxReportBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the report: %w", err)
	}
	if len(text) > maxReportBytes {
		return nil, fmt.Errorf("%s is over 256 MB, the limit for a report", path)
	}
	var outline struct {
		Schema int
		Models any
		Shard  any
	}
	err = json.Unmarshal(text, &outline)
	if outline.Shard != nil {
		return nil, fmt.Errorf("%s is one shard, and says nothing of the whole: merge all the shards into a report first", path)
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
	report.Edited = entries.digest() != report.Digest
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

// Find gives a model's entry: the one with its hash and path, else its hash, its path or its file
// name, else the only one. It gives nil if none fits, or several fit equally.
func (r *Report) Find(modelPath, sha256 string) *Result {
	clean := func(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }
	samePath := func(m *Result) bool { return clean(m.Path) == clean(modelPath) }
	sameHash := func(m *Result) bool { return sha256 != "" && m.SHA256 == sha256 }
	for _, fits := range []func(*Result) bool{
		func(m *Result) bool { return sameHash(m) && samePath(m) }, sameHash, samePath,
		func(m *Result) bool { return path.Base(clean(m.Path)) == path.Base(clean(modelPath)) },
		func(*Result) bool { return true },
	} {
		if found := slices.DeleteFunc(slices.Clone(r.Models), func(m *Result) bool { return !fits(m) }); len(found) == 1 {
			return found[0]
		}
	}
	return nil
}

// ReadBaseline finds a model's entry in an earlier report. It gives nil if no report is named,
// and an empty result if the report lacks the model.
func ReadBaseline(reportPath, modelPath string) (*Result, error) {
	if reportPath == "" {
		return nil, nil
	}
	report, err := ReadReport(reportPath)
	if err != nil {
		return nil, err
	}
	old := cmp.Or(report.Find(modelPath, ""), &Result{})
	old.Schema = report.Schema
	return old, nil
}
