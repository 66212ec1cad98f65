package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"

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
	Skipped    int              `xml:"skipped,attr"`
	Time       string           `xml:"time,attr"`
	Properties *junitProperties `xml:"properties"`
	Cases      []junitCase      `xml:"testcase"`
}

type junitProperties struct {
	List []junitProperty `xml:"property"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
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

// writeJUnit gives each model a suite: one case for each requirement, and one for each rule that
// found something else.
func writeJUnit(w io.Writer, results []*audit.Result, options Options) error {
	run := junitRun{junitCounts: junitCounts{Name: "ftlint"}}
	for _, group := range audit.ByModel(results) {
		suite, err := suiteOf(group, options.stored(results))
		if err != nil {
			return err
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

func suiteOf(group []*audit.Result, heading audit.Heading) (suite junitSuite, _ error) {
	suite.Name = plain.Line(group[0].Path)
	property := func(name, value string) {
		if value != "" {
			suite.Properties = cmp.Or(suite.Properties, &junitProperties{})
			suite.Properties.List = append(suite.Properties.List, junitProperty{plain.Line(name), plain.Line(value)})
		}
	}
	property("title", heading.Title)
	property("author", heading.Author)
	property("date", heading.Date)
	var elapsed time.Duration
	for _, r := range group {
		requirement, err := requirementCase(r)
		if err != nil {
			return suite, err
		}
		suite.add(requirement)
		for _, c := range findingCases(r) {
			c.Name = strings.TrimSpace(plain.Line(r.ID) + " " + c.Name)
			suite.add(c)
		}
		if r.ID != "" {
			property("verdict of "+r.ID, standing(r))
		}
		elapsed += r.Effort.Elapsed
	}
	for _, id := range group[0].LeftOut {
		suite.add(junitCase{Name: plain.Line(id), Skipped: &junitProblem{Message: "left out by --requirement"}})
	}
	suite.Time = fmt.Sprintf("%.3f", elapsed.Seconds())
	return suite, nil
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
	table, err := &page{}, error(nil)
	if r.Widths != nil {
		err = table.result(r)
	}
	c := junitCase{Name: cmp.Or(plain.Line(titled(r)), "requirement")}
	switch verdict := r.Verdict(); {
	case r.Error != "":
		c.Error = &junitProblem{plain.Line(r.Error), table.String()}
	case r.Unjudged != nil:
		c.Failure = &junitProblem{plain.Line(strings.Join(r.Unjudged, " ")), table.String()}
	case r.Campaign != nil && r.Campaign.Verdict == audit.NotMet:
		c.Failure = &junitProblem{plain.Line(fmt.Sprintf("%s: %s", audit.NotMet, r.Claim)), table.String()}
	case r.Campaign != nil && r.Campaign.Verdict == audit.Met:
		c.Output = table.String()
	case r.Campaign != nil:
		c.Skipped, c.Output = &junitProblem{Message: "measured, with no limit to meet"}, table.String()
	case verdict == "":
		c.Skipped, c.Output = &junitProblem{Message: "no requirement is set"}, table.String()
	case verdict == prove.Certified:
		c.Output = table.String()
	default:
		c.Failure = &junitProblem{plain.Line(fmt.Sprintf("%s: %s", verdict, r.Claim)), table.String()}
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
