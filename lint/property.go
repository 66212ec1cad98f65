package lint

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/property"
)

// dropRivals takes out the settings that cannot be asked beside a property or a radius. One from the config may be
// meant for other runs, but a requirement is dropped only where the command line asks for the other.
func (j *Job) dropRivals() error {
	given := &j.Settings
	asked, rivals := "spec", []string{"max-fit", "upset-rate", "scrub-interval", "min-certified-accuracy", "radius"}
	switch {
	case given.Spec == "" && given.Radius == 0:
		return nil
	case given.Spec == "":
		asked, rivals = "radius", rivals[:3]
	case given.Scope == configs.DataScope:
		rivals = append(rivals, "scope")
	}
	for _, flag := range rivals {
		required := slices.Contains([]string{"max-fit", "min-certified-accuracy", "radius"}, flag)
		if !given.Drop(flag) || given.IsShared(flag) && (!required || !given.IsShared(asked)) {
			continue
		}
		why := "a property has regions of its own, and is not about rows"
		if slices.Contains(rivals[:3], flag) {
			why = "a failure rate counts the bits that change a row's class or break --epsilon, and no others"
		}
		return fmt.Errorf("--%s and --%s cannot be judged together, since %s: ask about each in a run of its own", asked, flag, why)
	}
	return nil
}

// readSpec reads any property.
func (j *Job) readSpec() error {
	name, net := j.Settings.Spec, j.Model.Network
	if name == "" {
		return nil
	}
	p, digest, err := property.Read(cmp.Or(j.MovedFiles[name], name), net.Inputs(), net.Outputs())
	if err != nil {
		return fmt.Errorf("--spec: %w", err)
	}
	j.property, j.Terms.Spec = p, &audit.Spec{Path: name, SHA256: digest, Regions: len(p.Regions), Summary: p.String()}
	return nil
}

// settleRegions makes the box the hull of the regions. A box that the user gave stays if it holds them, and never cuts one.
func (j *Job) settleRegions() error {
	t, hull := &j.Terms, j.property.Hull()
	switch stated := t.BoxSource == audit.Given; {
	case !stated:
	case t.Box.Holds(hull):
		return nil
	case j.Settings.IsShared("input-range") && t.Epsilon == nil:
		j.Settings.Drop("input-range")
	default:
		return errors.New("--input-range leaves out inputs of the property's regions: leave it out, or put those limits in " + t.Spec.Path)
	}
	t.Box, t.BoxSource, j.statedBox = hull, audit.OfProperty, nil
	return nil
}

// settleRadius widens the box to hold the inputs around each row. Only a box that the user gave
// may cut them off: a recorded or measured one shows where some rows happened to end.
func (j *Job) settleRadius() error {
	t, radius := &j.Terms, j.Settings.Radius
	switch {
	case radius == 0:
		return nil
	case t.Task != models.Classification:
		return errors.New("--radius is for classifiers: for other models, give the inputs with --input-range or --spec")
	case !j.labelled():
		return errors.New("--radius needs labelled rows to lie around: add --data FILE, with --labels FILE or --target COLUMN if they are apart")
	case t.Scope != configs.DataScope:
		return errors.New("--radius is proved row by row: add --scope data")
	}
	t.Radius = radius
	for i, rows := range j.Data.Inputs.Extent() {
		around := rows.Widen(radius * (1 + 0x1p-50)).Widen(rows.Magnitude() * 0x1p-50) // past what the sums round
		if !around.Bounded() {
			return fmt.Errorf("--radius %v is too large to compute with", radius)
		}
		if t.BoxSource != audit.Given || rows.Lo < j.statedBox[i].Lo {
			t.Box[i].Lo = min(t.Box[i].Lo, around.Lo)
		}
		if t.BoxSource != audit.Given || rows.Hi > j.statedBox[i].Hi {
			t.Box[i].Hi = max(t.Box[i].Hi, around.Hi)
		}
	}
	return nil
}

// addSafety puts what is known of the property into the requirement. A breach is its witness, unless one breaks ε.
func (a *assembly) addSafety(found *prove.Findings) {
	r, safety := a.Requirement, found.Requirement.Safety
	r.Safety = &audit.Safety{Verdict: safety.Verdict, Tolerated: found.Tolerated, Broken: found.Broken}
	b := safety.Closest
	if b == nil {
		return
	}
	unsafe, faults := a.job.property.Regions[b.Region].Unsafe, b.Faults.Sorted()
	breach := &audit.Breach{
		Region: b.Region, Input: slices.Clone(b.Input), Faults: faults, Depth: audit.Finite(unsafe.DepthAt(b.Outputs)),
		Clause: unsafe.DescribeClause(unsafe.Nearest(b.Outputs)), Replay: a.job.ReplayCommand(-1, b.Input, faults),
	}
	for _, y := range b.Outputs {
		breach.Outputs = append(breach.Outputs, audit.Finite(y))
	}
	if slices.Contains(breach.Outputs, nil) {
		breach.Depth, breach.Clause = nil, "an output is NaN or infinite"
	}
	r.Safety.Closest = breach
	if safety.Verdict == prove.Violated && r.Budget == nil {
		changes := faults.Changes(a.net, b.Input)
		r.Witness = audit.WitnessOf(&prove.Witness{Input: b.Input, Row: -1, Faults: faults, Error: slices.Max(changes), Changes: changes})
		a.addReplay(r.Witness)
	}
}

func (a *assembly) propertyClause() string {
	s, name, regions := a.Safety(), filepath.Base(a.Terms.Spec.Path), "its region"
	if a.Terms.Spec.Regions > 1 {
		regions = "its " + figure.Count(a.Terms.Spec.Regions, "region")
	}
	switch {
	case s.Verdict == prove.Violated && len(s.Closest.Faults) == 0 && a.Terms.Count.Total() > 0:
		return fmt.Sprintf("or with none, %s is broken: at one input of %s, %s", name, regions, s.Closest.Clause)
	case s.Verdict == prove.Violated:
		return fmt.Sprintf("%s is broken: at one input of %s, %s", name, regions, s.Closest.Clause)
	case s.Verdict == prove.Certified && !a.NotJudged():
		return fmt.Sprintf("%s holds: no input of %s gives unsafe outputs", name, regions)
	}
	return fmt.Sprintf("%s is neither proved nor broken: no input of %s was seen to give unsafe outputs", name, regions)
}
