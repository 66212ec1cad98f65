package lint

import (
	"fmt"
	"math"
	"strings"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/dataset"
	"ftnet/models/modelfile"
)

// reference is rows of the user's own runtime that the model, as it was read, agrees with.
type reference struct {
	sha256   string
	rows     int
	worst    float64  // the largest difference from our outputs
	confirms bool     // the outputs vary by far more than they differ from ours
	reading  []string // how its numbers differ from real inputs, and real outputs after the head
	alike    string   // the other roundings that match it too
}

// checkReference holds the model against the file that --reference names, if any.
func (j *Job) checkReference() error {
	path, net := j.Settings.Reference, j.Model.Network
	if path == "" {
		return nil
	}
	set, err := dataset.Load(path, dataset.Options{Task: models.Regression, Inputs: net.Inputs(), Outputs: net.Outputs()})
	if err != nil {
		return fmt.Errorf("--reference: %w", err)
	}
	if set.Targets.Cols == 0 {
		return fmt.Errorf("--reference: %s has inputs but no outputs: save the arrays x and outputs, or a table with the outputs after the inputs", path)
	}
	if net.Integer() {
		return j.checkCodes(set)
	}
	logits := batch.Outputs(net, set.Inputs, nil)
	worst, err := compareOutputs(net, set, logits)
	var reading []string
	if err != nil && (j.Model.HeadApart || j.Model.Format == modelfile.TFLite) { // whose interpreter can show any tensor
		if beforeHead, headless := compareOutputs(net.Headless(), set, logits); headless == nil {
			worst, reading, err = beforeHead, []string{beforeThe(net.Head)}, nil
		}
	}
	if err != nil {
		return fmt.Errorf("%s does not compute what the reference %s holds: %w; %s", j.Path, path, err, j.mismatchCure())
	}
	const leastContrast = 20
	j.reference = &reference{sha256: set.SHA256, rows: set.Inputs.Rows, worst: worst, confirms: spread(set.Targets) > leastContrast*worst, reading: reading}
	return nil
}

// ReferenceSHA256 is the hash of the reference, or empty without one.
func (j *Job) ReferenceSHA256() string {
	if j.reference == nil {
		return ""
	}
	return j.reference.sha256
}

// describeReference says what the reference showed.
func (j *Job) describeReference() string {
	r, path := j.reference, j.Settings.Reference
	shown := fmt.Sprintf("The model as read gives the outputs of the reference %s, to within %.2g on its %d rows%s.", path, r.worst, r.rows, afterCommas(r.reading))
	if j.fileNetwork().Integer() {
		shown = fmt.Sprintf("The model as read gives the very codes of the reference %s on its %d rows%s.", path, r.rows, afterCommas(r.reading))
	}
	if r.alike != "" {
		shown += " So it does with " + r.alike + ": only more rows can show how the device rounds."
	}
	if !r.confirms {
		shown = fmt.Sprintf("The outputs of the reference %s vary too little to confirm anything.", path)
	}
	return fmt.Sprintf("%s Its SHA-256 is %s.", shown, r.sha256)
}

func beforeThe(head models.Head) string {
	return "before the " + head.Name()
}

func afterCommas(clauses []string) string {
	return strings.Join(append([]string{""}, clauses...), ", ")
}

func (j *Job) mismatchCure() string {
	cure := fmt.Sprintf("check that it is from this model, in eval mode and %s, and saved with at least 7 digits", j.Model.Network.Precision())
	if len(j.Settings.Activations) > 0 {
		cure += "; if so, --activation is wrong, or the model's code does more than the file shows, such as a skip connection, scaling or a final activation"
	}
	if j.Model.HeadUnknown && j.Model.Network.Depth() > 0 {
		cure += "; name a final activation last, as in " + j.activationsWith("tanh")
	}
	return cure
}

// Confirmed reports whether the model is known to be the plain chain that it was read as.
func (j *Job) Confirmed() bool {
	return j.Model.Doubt == "" || j.reference != nil && j.reference.confirms
}

// unconfirmed says why the model may not pass, if its file leaves its structure in doubt. Otherwise it is empty.
func (j *Job) unconfirmed() string {
	switch {
	case j.Confirmed():
		return ""
	case j.reference != nil:
		return fmt.Sprintf("%s, and the outputs of the reference vary too little to rule that out: give --reference more varied rows.", j.Model.Doubt)
	}
	return fmt.Sprintf("%s: confirm the reading with --reference FILE, which holds inputs and the model's own outputs, or vouch for a plain chain with --layer-order.", j.Model.Doubt)
}

// HeadUnknown reports whether an activation that nothing has named or ruled out may follow the last layer.
func (j *Job) HeadUnknown() bool {
	return j.Model.HeadUnknown && (j.reference == nil || !j.reference.confirms)
}

// unknownHead bars a property from a file that may leave out a final activation. An error or a class
// says something of the logits too, but a condition on the outputs' values would be about other numbers.
func (j *Job) unknownHead() string {
	if j.Terms.Spec == nil || !j.HeadUnknown() || j.Settings.BeforeHead {
		return ""
	}
	return fmt.Sprintf("The file does not say whether an activation follows its last layer, and the property is about what the model returns: "+
		"give %s if nothing does, or put tanh or another name in place of the last.", j.activationsWith("identity"))
}

// activationsWith is the flag that names a head.
func (j *Job) activationsWith(head string) string {
	return "--activation " + strings.Join(append(audit.ActivationNames(j.Model.Network), head), ",")
}

// spread is the widest range of any column.
func spread(m models.Matrix) (widest float64) {
	for k := range m.Cols {
		lo, hi := math.Inf(1), math.Inf(-1)
		for row := range m.Rows {
			lo, hi = min(lo, m.Row(row)[k]), max(hi, m.Row(row)[k])
		}
		widest = max(widest, hi-lo)
	}
	return widest
}

// compareOutputs returns the largest difference, or describes the first that rounding does not explain.
func compareOutputs(net *models.Network, set *dataset.Set, logits models.Matrix) (worst float64, err error) {
	returned, runtime := net.Head.Returned(logits), newNoisyRuntime(net)
	for row := range returned.Rows {
		input, ours, theirs := set.Inputs.Row(row), returned.Row(row), set.Targets.Row(row)
		worst = max(worst, floats.Distance(ours, theirs, math.Inf(1)))
		// Most rows are far within the tolerance, which no sample or a few can show.
		tolerance := make([]float64, len(ours))
		if firstBeyond(ours, theirs, tolerance) < 0 || firstBeyond(ours, theirs, runtime.tolerance(input, logits.Row(row), 2, 1)) < 0 {
			continue
		}
		tolerance = runtime.tolerance(input, logits.Row(row), 64, 4)
		if k := firstBeyond(ours, theirs, tolerance); k >= 0 {
			return 0, fmt.Errorf("in row %d, output %d is %.8g as the file is read and %.8g in the reference, and rounding explains only %.2g",
				row, k, ours[k], theirs[k], tolerance[k])
		}
	}
	return worst, nil
}

// firstBeyond is the first output that differs by more than its tolerance and its own last digits, or −1.
func firstBeyond(ours, theirs, tolerance []float64) int {
	for k := range ours {
		if !(math.Abs(ours[k]-theirs[k]) <= max(tolerance[k], leastUnit*math.Abs(theirs[k]))) {
			return k
		}
	}
	return -1
}
