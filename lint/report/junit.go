package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"ftnet/internal/plain"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitRun struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Skipped int         `xml:"skipped,attr"`
	Time    string      `xml:"time,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

// writeJUnit gives each model a suite: one case for its requirement, and one for each rule that
// found something else.
func writeJUnit(w io.Writer, results []*audit.Result, _ Options) error {
	run := junitRun{junitCounts: junitCounts{Name: "ftlint"}}
	for _, r := range results {
		suite := junitSuite{Time: fmt.Sprintf("%.3f", r.Effort.Elapsed.Seconds())}
		suite.Name = plain.Line(r.Path)
		requirement, err := requirementCase(r)
		if err != nil {
			return err
		}
		for _, c := range append([]junitCase{requirement}, findingCases(r)...) {
			suite.add(c)
		}
		run.Suites = append(run.Suites, suite)
		run.Tests, run.Failures, run.Errors = run.Tests+suite.Tests, run.Failures+suite.Failures, run.Errors+suite.Errors
	}
	text, err := xml.MarshalIndent(run, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func (s *junitSuite) add(c junitCase) {
	c.Class = s.Name
	s.Cases = append(s.Cases, c)
	s.Tests++
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}

func requirementCase(r *audit.Result) (junitCase, error) {
	var table strings.Builder
	err := writeTable(&table, []*audit.Result{r}, Options{})
	c := junitCase{Name: "requirement"}
	switch verdict := r.Verdict(); {
	case r.Error != "":
		c.Error = &junitProblem{plain.Line(r.Error), table.String()}
	case r.Unjudged != nil:
		c.Failure = &junitProblem{plain.Line(strings.Join(r.Unjudged, " ")), table.String()}
	case verdict == "":
		c.Skipped, c.Output = &junitProblem{Message: "no requirement is set"}, table.String()
	case verdict == prove.Certified:
		c.Output = table.String()
	default:
		c.Failure = &junitProblem{fmt.Sprintf("%s: %s", verdict, r.Claim), table.String()}
	}
	return c, err
}

func findingCases(r *audit.Result) (cases []junitCase) {
	messages := map[string]string{}
	for _, f := range r.Findings {
		messages[f.Rule] += plain.Line(f.Message) + "\n"
	}
	for _, f := range r.Findings {
		rule, err := rules.Find(f.Rule)
		if err != nil || messages[f.Rule] == "" || f.Message == r.Claim {
			continue
		}
		c := junitCase{Name: rule.ID + " " + rule.Name}
		if f.Severity == audit.Error {
			c.Failure = &junitProblem{rule.Summary, messages[f.Rule]}
		} else {
			c.Output = fmt.Sprintf("%s: %s", f.Severity, messages[f.Rule])
		}
		cases, messages[f.Rule] = append(cases, c), ""
	}
	return cases
}
