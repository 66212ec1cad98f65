package verify

import (
	"fmt"
	"math"
	"slices"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
)

// readFindings turns the stored entry back into the prover's findings. On the way it replays each
// witness, and notes each proved figure as a claim.
func (v *verifier) readFindings() *prove.Findings {
	stored, net := v.Stored, v.job.Model.Network
	found := &prove.Findings{Effort: prove.Effort{Work: stored.Effort.Work, Stopped: stored.Effort.Stopped, Shards: stored.Effort.Shards, Runs: stored.Effort.Runs}}
	defer stored.RenumberRows(v.job.RowIndex)()
	layers := len(v.job.Terms.Sites(net))
	if len(stored.Layers) != layers || (stored.Requirement == nil) != (v.job.Terms.Count == nil) || !v.censusFits() {
		v.problem("the report's layers or requirement do not fit the model and the settings")
		return nil
	}
	if stored.Requirement != nil {
		found.Requirement = v.readRequirement()
		v.readTolerated(found)
	}
	for i, layer := range stored.Layers {
		at := fmt.Sprintf("layers[%d]", i)
		found.Layers = append(found.Layers, prove.Layer{
			OneFault: v.readBracket(at, fault.InLayer(layers, i+1, 1), layer.ProvedBound, layer.Witness), Tolerated: layer.ToleratedProved,
		})
		if n := layer.ToleratedProved; n != nil {
			q := v.job.Question()
			q.Count = fault.InLayer(layers, i+1, *n)
			v.claims = append(v.claims, claim{fmt.Sprintf("%s.tolerated_proved = %d", at, *n), q, i + 1})
		}
	}
	for i, site := range stored.Critical {
		found.Critical = append(found.Critical, v.readCritical(fmt.Sprintf("critical[%d]", i), site))
	}
	for i, point := range stored.Curve {
		found.Curve = append(found.Curve, v.readCurvePoint(fmt.Sprintf("curve[%d]", i), point))
	}
	return found
}

func (v *verifier) readRequirement() *prove.Answer {
	stored, q := v.Stored.Requirement, v.job.Question()
	answer := &prove.Answer{Bracket: v.readBracket("requirement", q.Count, stored.ProvedBound, stored.Witness)}
	var outcomes []prove.Verdict
	proved := v.readOutputs(answer)
	if q.Budget != nil {
		within := &prove.Witness{Changes: proved}
		broken := slices.Min(q.Budget) < 0 || answer.Witness != nil && answer.Witness.Breaks(q.Budget)
		outcomes = append(outcomes, audit.VerdictOf(!within.Breaks(q.Budget), broken))
	}
	if q.Property != nil {
		answer.Safety = v.readSafety()
		outcomes = append(outcomes, answer.Safety.Verdict)
	}
	if q.Labels != nil {
		answer.Rows = v.readAttacks(stored.Attacks)
		answer.Rows.Certified = v.readCertified("data", q.Count, v.Stored.Data.CertifiedAccuracy)
		if required, rows := q.MinAccuracy, float64(len(q.Labels)); required != nil {
			outcomes = append(outcomes, audit.VerdictOf(float64(answer.Rows.Certified)/rows >= *required, float64(answer.Rows.Unbroken)/rows < *required))
		}
	}
	for _, verdict := range audit.BestToWorst {
		if slices.Contains(outcomes, verdict) {
			answer.Verdict = verdict // the worst of the outcomes
		}
	}
	return answer
}

// readOutputs adds each output's bracket to the answer, and gives the bounds that are claimed for them.
func (v *verifier) readOutputs(answer *prove.Answer) (proved []float64) {
	stored, q := v.Stored.Requirement.Outputs, v.job.Question()
	proved = slices.Repeat([]float64{answer.Proved}, q.Network.Outputs())
	if v.schema1 || !q.AboutError() || v.job.Terms.OnlyProperty() {
		return proved
	}
	if len(stored) != len(proved) {
		v.problem("the report has figures for %s, and the model has %d", figure.Count(len(stored), "output"), len(proved))
		return proved
	}
	limits := make(models.PerOutput, len(stored))
	for k, output := range stored {
		if output.Witness != nil {
			v.replay(fmt.Sprintf("requirement.outputs[%d].witness", k), q.Count, output.Witness)
		}
		proved[k], limits[k] = float64(output.ProvedBound), v.loosened(output.ProvedBound, output.Budget)
		answer.Outputs = append(answer.Outputs, prove.Bracket{Proved: proved[k], Witness: output.Witness.Proof()})
	}
	if models.Finite(slices.Min(limits)) {
		q.Budget, q.Labels, q.MinAccuracy, q.Property = limits, nil, nil, nil
		v.claims = append(v.claims, claim{"the proved_bound of requirement.outputs", q, 0})
	}
	return proved
}

// loosened allows for another machine's arithmetic, but never carries a bound across the budget that it is said to meet.
func (v *verifier) loosened(proved audit.Bound, budget *float64) float64 {
	limit := float64(proved) * (1 + slack)
	if v.roundsAsSchema1() {
		limit = float64(proved) * (1 + schema1Rounding)
	}
	if budget != nil && float64(proved) <= *budget {
		return min(limit, *budget)
	}
	return limit
}

func (v *verifier) readBracket(at string, count fault.Count, proved audit.Bound, witness *audit.Witness) prove.Bracket {
	if witness != nil && v.replay(at+".witness", count, witness) && witness.Error > float64(proved)*(1+slack) {
		v.problem("%s.proved_bound is %v, but its own witness reaches %v", at, proved, witness.Error)
	}
	if proved.Finite() {
		q := v.job.Question()
		var budget *float64
		if q.Budget != nil {
			budget = new(slices.Min(q.Budget))
		}
		limit := v.loosened(proved, budget)
		q.Count, q.Budget, q.Labels, q.MinAccuracy, q.Property = count, models.PerOutput{limit}, nil, nil, nil
		v.claims = append(v.claims, claim{fmt.Sprintf("%s.proved_bound = %v", at, proved), q, 0})
	}
	return prove.Bracket{Proved: float64(proved), Witness: witness.Proof()}
}

// readCertified gives a certified share in rows.
func (v *verifier) readCertified(at string, count fault.Count, share *float64) int {
	q := v.job.Question()
	if share == nil || !(*share >= 0 && *share <= 1) {
		v.problem("%s.certified_accuracy is not a share of the rows", at)
		return 0
	}
	rows := math.Round(*share * float64(len(q.Labels)))
	q.Count, q.Budget, q.MinAccuracy = count, nil, new(rows/float64(len(q.Labels)))
	v.claims = append(v.claims, claim{fmt.Sprintf("%s.certified_accuracy = %v", at, *share), q, 0})
	return int(rows)
}

// allowed checks that a fault set is one that the question is about.
func (v *verifier) allowed(at string, count fault.Count, faults fault.Set) bool {
	net, t := v.job.Model.Network, v.job.Terms
	box := t.Box
	if box == nil {
		box = models.UnlimitedBox(net.Inputs())
	}
	err := faults.Validate(net)
	if err == nil {
		err = faults.Conforms(net, box, t.Behaviour)
	}
	if err == nil && !t.Allows(count, faults) {
		err = fmt.Errorf("its faults are more than the count %s allows", count)
	}
	v.replays++
	if err != nil {
		v.problem("%s: %v", at, err)
	}
	return err == nil
}

func (v *verifier) inDomain(w *audit.Witness) bool {
	if len(w.Input) != v.job.Model.Network.Inputs() {
		return false
	}
	if w.Row != nil {
		data := v.job.Data
		return v.job.Terms.Scope == configs.DataScope && *w.Row >= 0 && *w.Row < data.Inputs.Rows && v.nearRow(w.Input, *w.Row)
	}
	if v.job.Terms.Spec != nil {
		return v.inRegion(w.Input, v.job.Terms.Box)
	}
	return v.job.Terms.Scope == configs.DomainScope && v.job.Terms.Box.Contains(w.Input)
}

// nearRow reports whether an input is the row or, under a radius, one that the row stands for.
func (v *verifier) nearRow(input []float64, row int) bool {
	t := v.job.Terms
	within := func(x, centre float64) bool { return models.Point(centre).Widen(t.Radius).Contains(x) }
	return slices.EqualFunc(input, v.job.Data.Inputs.Row(row), within) && t.Box.Contains(input)
}

func (v *verifier) replay(at string, count fault.Count, w *audit.Witness) bool {
	if !v.inDomain(w) {
		v.problem("%s: its input is not one that the claim covers", at)
		return false
	}
	if !v.allowed(at, count, w.Faults) {
		return false
	}
	w.Changes = w.Faults.Changes(v.job.Question().Network, w.Input)
	replayed := slices.Max(w.Changes)
	if !near(replayed, w.Error) {
		v.problem("%s: its error is %v in the report, but %v when replayed", at, w.Error, replayed)
	}
	return near(replayed, w.Error)
}

func (v *verifier) isRight(outputs []float64, row int) bool {
	q := v.job.Question()
	return q.Margin(outputs, row) > 0
}

func (v *verifier) readAttacks(attacks []audit.Attack) *prove.RowVerdicts {
	data, healthy := v.job.Data, v.job.HealthyOutputs()
	rows := &prove.RowVerdicts{Attacks: make([]fault.Set, data.Inputs.Rows), Inputs: make([][]float64, data.Inputs.Rows)}
	attacked := map[int]bool{}
	for row := range healthy.Rows {
		if v.isRight(healthy.Row(row), row) {
			rows.Unbroken++
		}
	}
	for i, attack := range attacks {
		at, row := fmt.Sprintf("requirement.attacks[%d]", i), attack.Row
		faults, err := fault.ParseSet(attack.Faults)
		if err != nil || row < 0 || row >= healthy.Rows || attacked[row] || !v.isRight(healthy.Row(row), row) {
			v.problem("%s is not a fault set for a right row of its own", at)
			continue
		}
		input := attack.Input
		if input == nil {
			input = data.Inputs.Row(row)
		}
		switch {
		case !v.nearRow(input, row):
			v.problem("%s: its input is not one that the claim covers", at)
		case !v.allowed(at, v.job.Terms.Count, faults):
		case v.isRight(faults.Eval(v.job.Model.Network, input), row):
			v.problem("%s does not break row %d", at, row)
		default:
			rows.Attacks[row], rows.Inputs[row], attacked[row] = faults, attack.Input, true
			rows.Unbroken--
		}
	}
	return rows
}

func (v *verifier) readCritical(at string, site audit.Critical) prove.Critical {
	if len(site.Faults) != 1 {
		v.problem("%s is not one fault", at)
	} else if v.replay(at, fault.Count{1}, &site.Witness) && site.RowsBroken != nil {
		// A Byzantine site may break each row with another value, so only a crash can be counted again.
		if v.job.Question().Labels == nil || !v.job.Terms.Model.Arbitrary() && *site.RowsBroken > v.rowsBroken(site.Faults) {
			v.problem("%s does not break %s", at, figure.Count(*site.RowsBroken, "row"))
		}
	}
	return prove.Critical{Witness: *site.Proof(), RowsBroken: site.RowsBroken}
}

func (v *verifier) rowsBroken(faults fault.Set) (broken int) {
	healthy, faulty := v.job.HealthyOutputs(), batch.Outputs(v.job.Model.Network, v.job.Data.Inputs, faults)
	for row := range healthy.Rows {
		if v.isRight(healthy.Row(row), row) && !v.isRight(faulty.Row(row), row) {
			broken++
		}
	}
	return broken
}

func (v *verifier) readCurvePoint(at string, stored audit.CurvePoint) prove.CurvePoint {
	point, count := prove.CurvePoint{Faults: stored.Faults}, fault.Count{stored.Faults}
	if stored.Faults < 0 {
		v.problem("%s has a negative count", at)
		return point
	}
	point.Bracket = v.readBracket(at, count, stored.ProvedBound, stored.Witness)
	if labels := v.job.Question().Labels; labels != nil && stored.AttackedAccuracy != nil {
		point.Rows = &prove.RowVerdicts{
			Certified: v.readCertified(at, count, stored.CertifiedAccuracy),
			Unbroken:  int(math.Round(*stored.AttackedAccuracy * float64(len(labels)))),
		}
		if skipped := "the curve's attacked accuracy, whose attacks are not stored"; !slices.Contains(v.Skipped, skipped) {
			v.Skipped = append(v.Skipped, skipped)
		}
	}
	return point
}
