package report

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/models/fault"
)

// The wording that the table and Markdown share.

const none = "-"

func architecture(r *audit.Result) string {
	if len(r.Widths) < 2 {
		return ""
	}
	inputs, hidden := fmt.Sprint(r.Widths[0]), runsOf(r.Widths[1:len(r.Widths)-1])
	if !r.Chain {
		inputs, hidden = figure.Axes(r.InputShape), []string{figure.Count(len(r.Activations), "hidden layer")}
	}
	text := fmt.Sprintf("%s → %s → %d", inputs, strings.Join(hidden, " → "), r.Widths[len(r.Widths)-1])
	if r.Head != nil {
		text += ", then " + *r.Head
	}
	return text
}

// runsOf writes three or more equal widths as one, such as 6×50.
func runsOf(all []int) (widths []string) {
	for rest := all; len(rest) > 0; {
		run := 1
		for run < len(rest) && rest[run] == rest[0] {
			run++
		}
		if run < 3 {
			run, widths = 1, append(widths, fmt.Sprint(rest[0]))
		} else {
			widths = append(widths, fmt.Sprintf("%d×%d", run, rest[0]))
		}
		rest = rest[run:]
	}
	return widths
}

// line is a label and what stands beside it.
type line struct {
	label, text string
	code        bool // a command or config lines, which must not be wrapped
}

// terms are the lines above the layers.
func terms(r *audit.Result) []line {
	t := r.Terms
	if t == nil {
		return nil
	}
	faults := t.DescribeUncounted()
	if t.Count != nil {
		faults = t.Describe(t.Count)
	}
	inputs := "the box " + t.DescribeBox()
	if t.Scope == configs.DataScope {
		inputs = strings.TrimSuffix("each row of the data, with "+t.DescribeRadius(), ", with ")
	} else if t.Box == nil {
		inputs = "unlimited"
	}
	var lines []line
	if !onlyRate(r) {
		lines = append(lines, line{label: "Faults", text: faults})
	}
	if t.UpsetRate > 0 {
		lines = append(lines, line{label: "Upsets", text: t.DescribeUpsets()})
	}
	if p := t.Protected; p != nil {
		lines = append(lines, line{label: "Protected", text: fmt.Sprintf("%s: %s", strings.Join(p.What, ", "), p.Share)})
	}
	lines = append(lines, line{label: "Inputs", text: inputs})
	if t.Spec != nil {
		lines = append(lines, line{label: "Property", text: t.Spec.Path + ": " + t.Spec.Summary})
	}
	if r.Data != nil {
		lines = append(lines, line{label: "Data", text: describeData(r.Data)})
	}
	if r.Quantised != nil {
		lines = append(lines, line{label: "Network", text: r.Quantised.Describe()})
	}
	source := map[audit.Source]string{
		audit.Given: "given", audit.Measured: "measured on the data, not proved",
		audit.Recorded: "measured in training, not proved", audit.Default: "none given or measured",
	}[t.NominalSource]
	if t.NominalSetBy != nil {
		source += "; set by " + t.DescribeSetBy()
	}
	nominal := fmt.Sprintf("ε′ %s (%s)", audit.DescribeFigures(t.NominalError), source)
	epsilon := t.Epsilon.String()
	if len(t.Epsilon) > 1 {
		epsilon = audit.DescribeFigures(t.Epsilon)
	}
	if t.Budget != nil {
		lines = append(lines, line{label: "Budget", text: fmt.Sprintf("%s = ε %s − %s", audit.DescribeFigures(t.Budget), epsilon, nominal)})
	} else if t.NominalSource != audit.Default && t.Spec == nil {
		lines = append(lines, line{label: "Budget", text: "no ε is set; it must be above " + nominal})
	}
	return lines
}

// onlyRate reports whether a failure rate is all that was asked. The figures for a count of flips would then
// seem to contradict its verdict.
func onlyRate(r *audit.Result) bool {
	t := r.Terms
	return t.OnlyRate() || t != nil && t.MaxFIT != nil && t.Epsilon == nil && t.MinCertifiedAccuracy == nil && r.Settings["faults"] == ""
}

func describeData(d *audit.Data) string {
	text := fmt.Sprintf("%s of %s", figure.Count(d.Rows, "row"), d.Path)
	if d.Holdout > 0 {
		text += " that training held out"
	}
	if d.Accuracy != nil {
		text += "; with no fault " + figure.PercentDown(*d.Accuracy) + " are right"
	}
	if d.MSE != nil {
		text += "; with no fault the MSE is " + figure.Near(*d.MSE)
	}
	return text
}

// figures are the lines below the layers.
func figures(r *audit.Result) (lines []line) {
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, line{label: label, text: text})
		}
	}
	add("Tolerates", r.DescribeTolerated())
	if s := r.Safety(); s != nil && s.Closest != nil {
		add(describeBreach(s))
	}
	if q := r.Requirement; q != nil && !onlyRate(r) && !r.Terms.OnlyProperty() {
		text := "proved " + figure.Up(float64(q.ProvedBound))
		if r.HasTheorem() {
			text = fmt.Sprintf("theorem %s, %s", figure.Up(float64(q.TheoremBound)), text)
		}
		if q.Witness != nil {
			text += ", witness " + audit.Seen(largestWitnessed(q))
		}
		if q.RecommendedK != nil {
			text += "; recommended K " + figure.Down(*q.RecommendedK)
		}
		add("Error", text)
	}
	if d := r.Data; d != nil && d.CertifiedAccuracy != nil && !onlyRate(r) {
		add("Accuracy", describeAccuracy(d))
	}
	lines = append(lines, populationLines(r)...)
	add("Critical", describeCritical(ranking(r)))
	add("Expected", describeExpected(r.Expected))
	if r.ServiceLife != nil {
		add("Life", r.ServiceLife.Statement)
	}
	stopped := r.Effort.Stopped
	if rate := r.Reliability; rate != nil {
		add("Bits", rate.DescribeBits())
		add("Rate", fmt.Sprintf("proved %s FIT, witnessed %s FIT; the chance that upsets spoil one answer is at most %s",
			figure.Up(float64(rate.FITBound)), figure.Down(rate.FITWitnessed), figure.Up(rate.WrongAnswer)))
		add("Scrub", rate.DescribeScrub())
		if rate.Stopped != prove.Finished {
			stopped = rate.Stopped
		}
	}
	if stopped == prove.Interrupted {
		add("Stopped", "by an interrupt; the figures are sound, but may be loose")
	} else if stopped != "" && stopped != prove.Finished {
		add("Stopped", fmt.Sprintf("at the %s; a larger one may tighten the proved figures", stopped))
	}
	return lines
}

func describeBreach(s *audit.Safety) (label, text string) {
	const mostNamed = 6
	b, faults := s.Closest, "no fault"
	if len(b.Faults) == 1 && len(b.Faults.String()) < pageWidth {
		faults = "the fault " + b.Faults.String()
	} else if len(b.Faults) > 0 {
		faults = figure.Count(len(b.Faults), "fault")
		if len(b.Faults) <= mostNamed && len(b.Faults.String()) < pageWidth {
			faults = "the faults " + b.Faults.String()
		}
	}
	if s.Verdict == prove.Violated || b.Depth == nil {
		return "Breach", fmt.Sprintf("with %s, %s", faults, b.DescribeOutputs())
	}
	return "Closest", fmt.Sprintf("with %s, the outputs were seen %s short of %s", faults, figure.Up(-*b.Depth+0), b.Clause)
}

// largestWitnessed looks at each output too, as the requirement's witness is the one that comes closest to a budget.
func largestWitnessed(q *audit.Requirement) float64 {
	largest := q.Witness.Error
	for _, o := range q.Outputs {
		if o.WitnessError != nil {
			largest = max(largest, *o.WitnessError)
		}
	}
	return largest
}

func describeAccuracy(d *audit.Data) string {
	certified, attacked := figure.PercentDown(*d.CertifiedAccuracy), figure.PercentUp(*d.AttackedAccuracy)
	undecided := d.RowsIn(*d.AttackedAccuracy - *d.CertifiedAccuracy)
	if undecided == 0 {
		attacked = certified // rounded apart, one share would read as two
	}
	return fmt.Sprintf("certified %s, attacked %s; %s undecided", certified, attacked, figure.Count(undecided, "row"))
}

// ranking is the critical sites, or none where no error is bounded and their order is chance.
// Among flips, those that do most are worth naming even so.
func ranking(r *audit.Result) []audit.Critical {
	if !slices.ContainsFunc(r.Layers, func(l audit.Layer) bool { return l.ProvedBound.Finite() }) && (r.Terms == nil || r.Terms.Model.Effect() != fault.Flip) {
		return nil
	}
	return r.Critical
}

func describeCritical(sites []audit.Critical) string {
	const shown = 5
	var parts []string
	for i, site := range sites[:min(len(sites), shown)] {
		name, harm := audit.Place(site.Faults[0]), audit.Seen(site.Error)
		if i == 0 {
			name, harm = audit.Site(site.Faults[0]), "error "+harm
		}
		if site.RowsBroken != nil {
			harm = figure.Whole(*site.RowsBroken)
			if i == 0 {
				harm = "breaks " + figure.Count(*site.RowsBroken, "row")
			}
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", name, harm))
	}
	return strings.Join(parts, ", ")
}

func describeExpected(e *audit.Expected) string {
	if e == nil || e.At == nil {
		return ""
	}
	how := "exact"
	if !e.Exact {
		how = fmt.Sprintf("sampled, 95%% interval %s to %s", figure.Down(e.At.Low), figure.Up(e.At.High))
	}
	text := fmt.Sprintf("MSE %s at a fault rate of %v (%s), against the %s on %s", figure.Near(e.At.MSE), e.At.Rate, how, e.Against, e.Over)
	if e.Worst != nil {
		text += fmt.Sprintf("; at true rates up to twice that, the largest is %s (at %s)", figure.Near(e.Worst.MSE), figure.Near(e.Worst.Rate))
	}
	return text
}

// brief is a finding's message, or its rule's summary where the verdict's line says the same.
func brief(r *audit.Result, f audit.Finding) string {
	if rule, err := rules.Find(f.Rule); err == nil && (f.Message == r.Claim || strings.Contains(r.Advice.Next, f.Message)) {
		return rule.Summary + "."
	}
	return f.Message
}

// tally counts the results of a run of several models or requirements.
func tally(results []*audit.Result) string {
	failed, unread, measured := 0, 0, 0
	for _, r := range results {
		if r.Error != "" {
			unread++
		} else if r.Failed() {
			failed++
		} else if r.Campaign != nil && r.Campaign.Verdict == "" {
			measured++
		}
	}
	subject := figure.Count(len(results), "model")
	if slices.ContainsFunc(results, func(r *audit.Result) bool { return r.ID != "" }) {
		subject = figure.Count(len(results), "requirement")
	}
	text := fmt.Sprintf("%s: %d passed, %d failed", subject, len(results)-failed-unread-measured, failed)
	if measured > 0 {
		text += fmt.Sprintf(", %d only measured", measured)
	}
	if unread > 0 {
		text += fmt.Sprintf(", %d could not run", unread)
	}
	return text
}
