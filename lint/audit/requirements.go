package audit

import (
	"fmt"
	"slices"

	"ftnet/configs"
	"ftnet/lint/protect"
	"ftnet/lint/prove"
)

// Signals is a model's inputs or its outputs, in order.
type Signals struct {
	NamedBy NameSource       `json:"named_by"`
	List    []configs.Signal `json:"list"`
}

// NameSource says where the names of signals came from.
type NameSource string

// The sources, the strongest first.
const (
	ByConfig NameSource = "config"
	ByRecord NameSource = "record"
	ByData   NameSource = "data"
	ByGraph  NameSource = "graph"
	ByPlace  NameSource = "place" // nothing names them
)

// Configured is what the config gave, or nil.
func (s *Signals) Configured() []configs.Signal {
	if s == nil || s.NamedBy != ByConfig {
		return nil
	}
	return s.List
}

// Each gives up to so many of the signals one by one, with a place after the name of each in a run.
func (s *Signals) Each(most int) (each []configs.Signal) {
	for _, signal := range s.List {
		for k := range min(signal.Count, most-len(each)) {
			one := configs.Signal{Name: signal.Name, Unit: signal.Unit, Count: 1}
			if signal.Count > 1 {
				one.Name += fmt.Sprintf("[%d]", k)
			}
			each = append(each, one)
		}
	}
	return each
}

// Label is the model's path, with the requirement's ID if it has one.
func (r *Result) Label() string {
	if r.ID == "" {
		return r.Path
	}
	return r.Path + ", " + r.ID
}

// Outcome is the result in a word or two. Only a proof can be certified.
func (r *Result) Outcome() string {
	verdict := string(r.Verdict())
	if r.Campaign != nil {
		verdict = string(r.Campaign.Verdict)
	}
	switch {
	case r.Error != "":
		return "could not run"
	case r.NotJudged():
		return "not judged"
	case verdict == "" && r.Campaign != nil:
		verdict = "measured"
	case verdict == "":
		verdict = "no requirement"
	case verdict != string(prove.Certified) && verdict != string(Met):
		return verdict
	}
	if r.Failed() {
		return verdict + ", but an error was found"
	}
	return verdict
}

// Evidence says what a verdict rests on. It is empty for a result that could not run.
func (r *Result) Evidence() string {
	switch {
	case r.Campaign != nil:
		return "campaign"
	case r.Error != "":
		return ""
	}
	return "proof"
}

// Standing is one line of a report's table of requirements.
type Standing struct {
	Model    string `json:"model"`
	ID       string `json:"id,omitempty"`
	Title    string `json:"title,omitempty"`
	Evidence string `json:"evidence,omitempty"`
	Verdict  string `json:"verdict"`
	Passed   bool   `json:"passed"`
}

// Standing sums the result up.
func (r *Result) Standing() Standing {
	return Standing{r.Path, r.ID, r.Title, r.Evidence(), r.Outcome(), !r.Failed()}
}

// ByModel gathers each model's requirements. A result with no ID stands alone.
func ByModel(results []*Result) (groups [][]*Result) {
	for _, r := range results {
		at := slices.IndexFunc(groups, func(g []*Result) bool { return r.ID != "" && g[0].ID != "" && g[0].Path == r.Path })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], r)
	}
	return groups
}

// Protected is the memory that is taken not to fail, or nil.
func (r *Result) Protected() *protect.Protected {
	switch {
	case r.Campaign != nil:
		return r.Campaign.Protected
	case r.Terms != nil:
		return r.Terms.Protected
	}
	return nil
}
