package lint

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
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
	// anyone can compute it, so [Verify] checks every claim as well.
	Digest string `json:"digest"`

	edited bool // the file's entries do not have its digest
}

// NewReport wraps results for storing.
func NewReport(results []*Result) (*Report, error) {
	entries, err := leavesOf(results)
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
	}
	if err := json.Unmarshal(text, &outline); err != nil || outline.Schema < 1 || outline.Models == nil {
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
	entries := leaves{}
	entries.add("", outline.Models, 0)
	report.edited = entries.digest() != report.Digest
	return report, nil
}

// leaves holds a JSON value's numbers, strings and bools by their paths, such as "layers[0].k".
// Nulls are left out, so that they equal absent keys. A list of numbers is one leaf.
type leaves map[string]any

func leavesOf(value any) (leaves, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var tree any
	err = json.Unmarshal(text, &tree)
	all := leaves{}
	all.add("", tree, 0)
	return all, err
}

func (l leaves) add(path string, value any, depth int) {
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

func (l leaves) digest() string {
	hash := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(l)) {
		fmt.Fprintf(hash, "%q %#v\n", path, l[path])
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
