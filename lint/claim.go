package lint

import (
	"fmt"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/models"
	"ftnet/models/fault"
)

// Describe puts a fault count into words, such as "at most 10 crashed neurons".
func (t Terms) Describe(count fault.Count) string {
	thing := map[fault.Model]string{
		fault.Crash: "crashed neuron", fault.Byzantine: "Byzantine neuron",
		fault.SynapseCrash: "cut connection", fault.SynapseByzantine: "Byzantine connection",
	}[t.FaultModel]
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

// Site names a fault's place, such as "neuron 1:17".
func Site(f fault.Fault) string {
	if f.Synapse {
		return "connection " + f.Site().String()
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
		return fmt.Sprintf("With %s, %s.", a.Terms.Describe(fault.Count{1}), a.bracketClause(worst, nil))
	}
	var clauses []string
	if a.Data != nil && a.Data.CertifiedAccuracy != nil {
		clauses = append(clauses, a.accuracyClause())
	}
	if r.Budget != nil || clauses == nil {
		clauses = append(clauses, a.errorClause())
	}
	return fmt.Sprintf("With %s, %s.", a.Terms.Describe(a.Terms.Faults), strings.Join(clauses, "; and "))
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
	r := a.Requirement
	switch {
	case r.Budget == nil:
		return a.bracketClause(r.ProvedBound, r.Witness)
	case r.Budget[0] < 0:
		return fmt.Sprintf("or with none, the network's own error ε′ = %s is over ε = %v", figure.Near(a.Terms.NominalError[0]), a.Terms.Epsilon[0])
	case float64(r.ProvedBound) <= r.Budget[0]:
		proved, budget := figure.Beside(float64(r.ProvedBound), r.Budget[0])
		return fmt.Sprintf("no output moves by more than %s at any %s, which is within the budget of %s", proved, a.domain(), budget)
	case r.Witness != nil && r.Witness.Error > r.Budget[0]:
		seen, budget := figure.Beside(r.Witness.Error, r.Budget[0])
		return fmt.Sprintf("an output moves by %s at one %s, which is over the budget of %s", seen, a.domain(), budget)
	}
	return fmt.Sprintf("%s, which neither meets nor breaks the budget of %s", a.bracketClause(r.ProvedBound, r.Witness), figure.Near(r.Budget[0]))
}

func (a *audit) bracketClause(proved Bound, witness *Witness) string {
	clause := "no limit is proved on how far an output moves"
	if proved.Finite() {
		clause = fmt.Sprintf("no output moves by more than %s at any %s", figure.Up(float64(proved)), a.domain())
	}
	if witness != nil {
		clause += ", and one was seen to move by " + figure.Down(witness.Error)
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
	if required == nil {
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
	if a.Terms.Precision == models.Float32 {
		all = append(all, "The proved bounds cover any float32 evaluation, summed in any order. The theorem's bounds and the witnesses are for exact arithmetic.")
	} else {
		all = append(all, "The claim is about exact arithmetic on the stored weights. A deployment's own rounding is not covered: --precision float32 adds it.")
	}
	if a.Head != nil {
		all = append(all, fmt.Sprintf("Outputs are taken before the final %s.", *a.Head))
	}
	if a.Terms.Epsilon != nil {
		all = append(all, a.nominalAssumption())
	}
	return append(all, a.FileAssumptions...)
}

func (a *audit) faultAssumption() string {
	t := a.Terms
	subject, sender := "A faulty neuron outputs", "its activation's range"
	if t.FaultModel.OnSynapses() {
		subject, sender = "A faulty connection carries", "its sender's range"
	}
	values := "0"
	if t.Capacity > 0 {
		values = fmt.Sprintf("any value from -%v to %[1]v", t.Capacity)
	} else if t.FaultModel.Arbitrary() {
		values = "any value in " + sender
	}
	return fmt.Sprintf("The fault model is %s. %s %s, and nothing else changes.", t.FaultModel, subject, values)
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
	value := "The network's own error ε′ = " + figure.Near(a.Terms.NominalError[0])
	switch a.Terms.NominalSource {
	case Given:
		return value + " was given, and is not checked."
	case Measured:
		return fmt.Sprintf("%s is the largest on the %s of %s. It is measured, not proved.", value, figure.Count(a.Data.Rows, "row"), a.Data.Path)
	case Recorded:
		return fmt.Sprintf("%s comes from the model file. It was measured on %s, not proved.", value, a.job.Model.Record.Nominal.MeasuredOn)
	}
	return "The network's own error ε′ is taken as 0, since none was given and there are no targets to measure it on."
}
