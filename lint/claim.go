package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// Describe puts a fault count into words, such as "at most 10 crashed neurons".
func (t Terms) Describe(count fault.Count) string {
	thing := map[fault.Model]string{
		fault.Crash: "crashed ", fault.Byzantine: "Byzantine ", fault.SynapseCrash: "cut ", fault.SynapseByzantine: "Byzantine ",
	}[t.Model] + t.SiteName()
	text := figure.Count(count[0], thing)
	if uniform := strings.Repeat(fmt.Sprint(count[0], ","), len(count)) == count.String()+","; !uniform {
		text = fmt.Sprintf("%s %ss in layers 1 to %d", strings.ReplaceAll(count.String(), ",", ", "), thing, len(count))
	} else if !count.IsTotal() {
		text += " in each layer"
	}
	if t.Capacity > 0 {
		text += fmt.Sprintf(" (limited to ±%v)", t.Capacity)
	}
	return "at most " + text
}

// SiteName is what can fail: "neuron", "channel" or "connection".
func (t Terms) SiteName() string {
	if t.Model.OnSynapses() {
		return "connection"
	}
	return string(cmp.Or(t.Unit, fault.NeuronUnit))
}

// Site names a fault's site, such as "neuron 1:17".
func Site(f fault.Fault) string {
	switch {
	case f.Synapse:
		return "connection " + f.Site().String()
	case f.Channel:
		return "channel " + f.Site().String()
	}
	return "neuron " + f.Site().String()
}

func (a *audit) claim() string {
	r := a.Requirement
	if r == nil {
		worst := Bound(0)
		for _, layer := range a.Layers {
			worst = max(worst, layer.ProvedBound)
		}
		return a.sentence(fault.Count{1}, a.bracketClause(Output{ProvedBound: worst}))
	}
	var clauses []string
	if a.Data != nil && a.Data.CertifiedAccuracy != nil {
		clauses = append(clauses, a.accuracyClause())
	}
	if r.Budget != nil || clauses == nil {
		clauses = append(clauses, a.errorClause())
	}
	return a.sentence(a.Terms.Count, strings.Join(clauses, "; and "))
}

func (a *audit) sentence(count fault.Count, shown string) string {
	opening := "With"
	if a.NotJudged() {
		opening = "Not judged, so nothing is certified: these figures may not hold in use. With"
	}
	return fmt.Sprintf("%s %s, %s (%s).", opening, a.Terms.Describe(count), shown, strings.Join(a.caveats(), "; "))
}

// domain names the inputs that the claim covers, after "at any" or "at one".
func (a *audit) domain() string {
	switch {
	case a.Terms.Scope == configs.DataScope:
		return "of the " + figure.Count(a.Data.Rows, "row")
	case a.Terms.Box == nil:
		return "input"
	}
	return "input in the box"
}

func (a *audit) errorClause() string {
	o := a.Requirement.Tightest()
	some, budget := "an output", "the budget"
	if o.Name != "" {
		some, budget = o.Name, "its budget"
	}
	switch verdict := o.Verdict(); {
	case verdict == "", a.NotJudged():
		return a.bracketClause(o)
	case *o.Budget < 0:
		return fmt.Sprintf("or with none, the network's own error ε′ = %s is over ε = %s", DescribeFigures(a.Terms.NominalError), DescribeFigures(a.Terms.Epsilon))
	case verdict == prove.Violated:
		seen, limit := figure.Beside(*o.WitnessError, *o.Budget)
		return fmt.Sprintf("%s moves by %s at one %s, which is over %s of %s", some, seen, a.domain(), budget, limit)
	case verdict == prove.Unknown:
		return fmt.Sprintf("%s, which neither meets nor breaks %s of %s", a.bracketClause(o), budget, figure.Near(*o.Budget))
	}
	proved, limit := figure.Beside(float64(o.ProvedBound), *o.Budget)
	if o.Name != "" {
		return fmt.Sprintf("no output moves by more than its budget at any %s, and %s, which comes closest, by at most %s of %s", a.domain(), o.Name, proved, limit)
	}
	return fmt.Sprintf("no output moves by more than %s at any %s, which is within the budget of %s", proved, a.domain(), limit)
}

func (a *audit) bracketClause(o Output) string {
	some, none, again := "an output", "no output moves by more than", "one"
	if o.Name != "" {
		some, none, again = o.Name, o.Name+" moves by no more than", "it"
	}
	clause := fmt.Sprintf("no limit is proved on how far %s moves", some)
	if o.ProvedBound.Finite() {
		clause = fmt.Sprintf("%s %s at any %s", none, figure.Up(float64(o.ProvedBound)), a.domain())
	}
	if o.WitnessError != nil {
		clause += fmt.Sprintf(", and %s was seen to move by %s", again, figure.Down(*o.WitnessError))
	}
	return clause
}

func (a *audit) accuracyClause() string {
	certified, attacked, rows := *a.Data.CertifiedAccuracy, *a.Data.AttackedAccuracy, figure.Count(a.Data.Rows, "row")
	clause := fmt.Sprintf("at least %s (proved) and at most %s (attacked) of the %s stay right", figure.PercentDown(certified), figure.PercentUp(attacked), rows)
	if certified == attacked {
		clause = fmt.Sprintf("exactly %s of the %s (%s) stay right", figure.Whole(a.Data.RowsIn(certified)), rows, figure.PercentDown(certified))
	}
	required := a.Terms.MinCertifiedAccuracy
	if required == nil || a.Unjudged != nil && attacked >= *required {
		return clause
	}
	outcome := "neither meets nor breaks"
	if certified >= *required {
		outcome = "meets"
	} else if attacked < *required {
		outcome = "misses"
	}
	return fmt.Sprintf("%s, which %s the required %s%%", clause, outcome, figure.Near(100**required))
}

func (a *audit) assumptions() []string {
	all := []string{a.faultAssumption(), "Biases, inputs and output nodes do not fail.", a.inputAssumption()}
	all = append(all, a.deployedAssumptions()...)
	if a.Terms.Epsilon != nil {
		all = append(all, a.nominalAssumption())
	}
	return append(all, a.FileAssumptions...)
}

func (a *audit) faultAssumption() string {
	t := a.Terms
	subject, sender := "A faulty neuron outputs", "its activation's range"
	if t.Model.OnSynapses() {
		subject, sender = "A faulty connection carries", "its sender's range"
	}
	if t.Unit == fault.ChannelUnit {
		subject = "A channel is a whole feature map or, in a layer with none, one neuron. Each neuron of a faulty channel outputs"
	}
	values := "0"
	if t.Capacity > 0 {
		values = fmt.Sprintf("any value from -%v to %[1]v", t.Capacity)
	} else if t.Model.Arbitrary() {
		values = "any value in " + sender
	}
	return fmt.Sprintf("The fault model is %s. %s %s, and nothing else changes.", t.Model, subject, values)
}

func (a *audit) inputAssumption() string {
	switch t := a.Terms; {
	case t.Scope == configs.DataScope && a.Data.Holdout > 0:
		return fmt.Sprintf("The claim covers the %s of %s that training held out, and no other input.", figure.Count(a.Data.Rows, "row"), a.Data.Path)
	case t.Scope == configs.DataScope:
		return fmt.Sprintf("The claim covers the %s of %s, and no other input.", figure.Count(a.Data.Rows, "row"), a.Data.Path)
	case t.Box == nil:
		return "No input box is set, so the claim covers every input."
	default:
		return fmt.Sprintf("Inputs stay in the box %s.", t.DescribeBox())
	}
}

// DescribeBox puts the box and its source into a few words.
func (t Terms) DescribeBox() string {
	const longest = 70
	if t.Box == nil {
		return "unlimited"
	}
	text := t.Box.String()
	if len(text) > longest {
		text = roughly(t.Box)
	}
	if len(text) > longest {
		hull := t.Box[0]
		for _, input := range t.Box {
			hull = hull.Hull(input)
		}
		text = fmt.Sprintf("of %s within %s:%s", figure.Count(len(t.Box), "range"), figure.Down(hull.Lo), figure.Up(hull.Hi))
	}
	return fmt.Sprintf("%s (%s)", text, map[Source]string{Given: "given", Measured: "the data's extent", Recorded: "from the model file"}[t.BoxSource])
}

func roughly(box models.Box) string {
	ranges := make([]string, len(box))
	for i, input := range box {
		ranges[i] = figure.Near(input.Lo) + ":" + figure.Near(input.Hi)
	}
	return "of about " + strings.Join(ranges, ", ")
}

func (a *audit) nominalAssumption() string {
	value, setBy := "The network's own error ε′ = "+DescribeFigures(a.Terms.NominalError), ""
	if a.Terms.NominalSetBy != nil {
		setBy = " It is set by " + a.Terms.DescribeSetBy() + "."
	}
	switch a.Terms.NominalSource {
	case Given:
		return value + " was given, and is not checked."
	case Measured:
		return fmt.Sprintf("%s is the largest on the %s of %s. It is measured, not proved.%s", value, figure.Count(a.Data.Rows, "row"), a.Data.Path, setBy)
	case Recorded:
		return fmt.Sprintf("%s comes from the model file. It was measured on %s, not proved.%s", value, a.job.Model.Record.Nominal.MeasuredOn, setBy)
	}
	return "The network's own error ε′ is taken as 0, since none was given and there are no targets to measure it on."
}

// DescribeSetBy names the rows that set ε′, or the first few.
func (t Terms) DescribeSetBy() string {
	const mostNamed = 4
	if len(t.NominalSetBy) > mostNamed {
		return strings.Join(t.NominalSetBy[:mostNamed], ", ") + " and others"
	}
	return list(slices.Compact(slices.Clone(t.NominalSetBy)))
}
