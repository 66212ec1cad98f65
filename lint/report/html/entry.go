package html

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models/fault"
)

// Tone is the class that colours the verdict. Only a certified model that passes is green.
func (e Entry) Tone() string {
	switch verdict := e.Verdict(); {
	case verdict == prove.Unknown:
		return "open"
	case e.Failed():
		return "failed"
	case verdict == prove.Certified:
		return "passed"
	case e.Campaign != nil && e.Campaign.Verdict == audit.Met:
		return "sampled"
	}
	return "neutral"
}

// Site is what can fail.
func (e Entry) Site() string { return e.Terms.SiteName() }

// LongBox is the input box where the claim covers it and the assumptions only summarise it.
func (e Entry) LongBox() string {
	if t := e.Terms; t != nil && t.Scope == configs.DomainScope && t.Box != nil && !strings.Contains(t.DescribeBox(), t.Box.String()) {
		return t.Box.String()
	}
	return ""
}

// Tile is one of the headline figures. Kind is its class.
type Tile struct{ Kind, Label, Value, Note string }

// Tiles gives a row for each quantity that the claim is about: the bracket and its threshold.
func (e Entry) Tiles() (rows [][]Tile) {
	if e.Campaign != nil {
		return [][]Tile{campaignTiles(e.Campaign)}
	}
	if r := e.Reliability; r != nil {
		rows = [][]Tile{{
			{"proved", "Failure rate", figure.Up(float64(r.FITBound)) + " FIT", "at most this many failures in 10⁹ hours"},
			{"witnessed", "Failure rate", figure.Down(r.FITWitnessed) + " FIT", "the bits seen to be critical give this much"},
		}}
		if limit := e.Terms.MaxFIT; limit != nil {
			rows[0] = append(rows[0], Tile{"required", "Failure rate", figure.Near(*limit) + " FIT", "the proved rate must stay within this"})
		}
	}
	if s := e.Safety(); s != nil {
		rows = append(rows, e.propertyTiles(s))
	}
	q := e.Requirement
	if q == nil || e.Terms.OnlyProperty() || e.Terms.OnlyRate() || e.Reliability != nil && q.Budget == nil && e.Terms.MinCertifiedAccuracy == nil {
		return rows
	}
	if e.Data != nil && e.Data.CertifiedAccuracy != nil {
		row := []Tile{
			{"proved", "Certified accuracy", figure.PercentDown(*e.Data.CertifiedAccuracy), "at least this share of rows stays right"},
			{"witnessed", "Attacked accuracy", figure.PercentUp(*e.Data.AttackedAccuracy), "at most this share stays right"},
		}
		if required := e.Terms.MinCertifiedAccuracy; required != nil {
			row = append(row, Tile{"required", "Accuracy", figure.Near(100**required) + "%", "the certified accuracy must reach this"})
		}
		if p := e.Data.Sampled; p != nil && p.TolerantAtLeast != nil {
			row = append(row, Tile{"sampled", "Population", figure.PercentDown(*p.TolerantAtLeast), "at least this share of like inputs does, at " + p.Level() + " confidence"})
		}
		rows = append(rows, row)
		if q.Budget == nil {
			return rows
		}
	}
	tightest := q.Tightest()
	tiles := errorTiles(tightest)
	if unit := e.Unit(slices.IndexFunc(q.Outputs, func(o audit.Output) bool { return o.Name == tightest.Name })); unit != "" {
		for i := range tiles {
			tiles[i].Label += " (" + unit + ")"
		}
	}
	return append(rows, tiles)
}

// Unit is that of output k's error or, for −1, the one that all outputs share. Logits have none.
func (e Entry) Unit(k int) string {
	if e.Outputs == nil || e.Terms.BeforeHead {
		return ""
	}
	signals := e.Outputs.List
	if k >= 0 {
		signals = e.Outputs.Each(k + 1)[k:]
	}
	if slices.ContainsFunc(signals, func(s configs.Signal) bool { return s.Unit != signals[0].Unit }) {
		return ""
	}
	return signals[0].Unit
}

// OutputName is output k's name with its unit, unless a header has already put that in the name.
func (e Entry) OutputName(k int) string {
	name := e.Requirement.Outputs[k].Name
	if unit := e.Unit(k); unit != "" && e.Outputs.NamedBy == audit.ByConfig {
		return name + " (" + unit + ")"
	}
	return name
}

// errorTiles shows as many digits as it takes for the figures to compare as the numbers do.
func errorTiles(o audit.Output) []Tile {
	label := "Largest error"
	if o.Name != "" {
		label = "Error of " + o.Name
	}
	proved := Tile{"proved", label, figure.Up(float64(o.ProvedBound)), "no fault set does worse"}
	if !o.ProvedBound.Finite() {
		proved.Note = "no limit is proved"
	}
	witnessed := Tile{"witnessed", label, "none found", "a real fault set does this much"}
	if o.WitnessError != nil {
		witnessed.Value = audit.Seen(*o.WitnessError)
	}
	if o.Budget == nil {
		return []Tile{proved, witnessed}
	}
	budget := Tile{"required", "Budget", figure.Near(*o.Budget), "the error must stay within this"}
	if o.Verdict() == prove.Certified {
		proved.Value, budget.Value = figure.Beside(float64(o.ProvedBound), *o.Budget)
	} else if o.Verdict() == prove.Violated && o.WitnessError != nil && *o.WitnessError != fault.Broken {
		witnessed.Value, budget.Value = figure.Beside(*o.WitnessError, *o.Budget)
	}
	return []Tile{proved, witnessed, budget}
}

// Exhibit is a witness, with what it shows.
type Exhibit struct {
	*audit.Witness
	Shows string
}

// Exhibits lists the requirement's witnesses, or else the worst single fault.
func (e Entry) Exhibits() (all []Exhibit) {
	if e.Terms.OnlyProperty() { // its own section has the one that matters
		return nil
	}
	if q := e.Requirement; q != nil && e.AsksOfCount() {
		if q.Misclassified != nil {
			all = append(all, Exhibit{q.Misclassified, fmt.Sprintf("Faults were seen to break %s that the network otherwise gets right. This is the first.",
				figure.Count(len(q.Attacks), "row"))})
		}
		if q.Witness != nil {
			all = append(all, Exhibit{q.Witness, "The worst error found under the stated faults."})
		}
	}
	if all == nil && len(e.Critical) > 0 {
		all = append(all, Exhibit{&e.Critical[0].Witness, "The largest error found with one fault."})
	}
	return all
}

// DescribeFaults lists a witness's faults. Drift has a sign for every neuron, which only the command shows.
func (e Entry) DescribeFaults(faults fault.Set) string {
	var parts []string
	for _, f := range faults {
		switch effect := e.Terms.Model.Effect(); {
		case f.Drifts():
		case effect == fault.AnyValue:
			parts = append(parts, fmt.Sprint(audit.Place(f), " sends ", f.Value))
		case effect == fault.Stuck:
			parts = append(parts, fmt.Sprint(audit.Place(f), " holds ", f.Value))
		default:
			parts = append(parts, audit.Place(f))
		}
	}
	text := ""
	if parts != nil {
		text = fmt.Sprintf("%s: %s", figure.Count(faults.Size(), e.Site()), strings.Join(parts, ", "))
	}
	if drifting := len(faults) - len(parts); drifting > 0 {
		text = strings.TrimSuffix(fmt.Sprintf("drift in %s, with the signs in the command below; %s", figure.Count(drifting, "tensor"), text), "; ")
	}
	return cmp.Or(text, "none")
}

// OnlyDrifts reports whether a layer's one fault is its drift.
func (e Entry) OnlyDrifts() bool { return e.Terms.Model == fault.WeightDrift }

// AsksOfCount reports whether the requirement has a threshold for a number of faults, or else has none at all.
// Otherwise it is a failure rate alone, and figures for so many faults would only distract.
func (e Entry) AsksOfCount() bool {
	t := e.Terms
	return t == nil || t.MaxFIT == nil || !t.OnlyRate() && (t.Epsilon != nil || t.MinCertifiedAccuracy != nil)
}

// TheoremTolerance reports whether the theorem gives any layer a tolerated count.
func (e Entry) TheoremTolerance() bool {
	return e.HasTheorem() && slices.ContainsFunc(e.Layers, func(l audit.Layer) bool { return l.ToleratedTheorem != nil })
}

// Tolerance reports whether the layers have tolerated counts, which takes a threshold.
func (e Entry) Tolerance() bool {
	return slices.ContainsFunc(e.Layers, func(l audit.Layer) bool { return l.ToleratedTheorem != nil || l.ToleratedProved != nil })
}

// RecommendsK reports whether any layer has a recommended K.
func (e Entry) RecommendsK() bool {
	return slices.ContainsFunc(e.Layers, func(l audit.Layer) bool { return l.RecommendedK != nil })
}

// MeanFlips is how many upsets a scrub interval holds on average.
func (e Entry) MeanFlips() float64 {
	return e.Terms.UpsetRate * float64(e.Reliability.Bits) * e.Terms.ScrubHours
}
