package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/campaign"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

// describeSources is such as "crash × 2 and weight-noise at rate 0.01".
func describeSources(plan inject.Plan) string { return joinSources(plan, describeSource) }

func joinSources(plan inject.Plan, describe func(fault.Hypothesis) string) string {
	parts := mapped(plan.Sources, describe)
	if plan.List != nil {
		parts = slices.Insert(parts, 0, "the listed sets")
	}
	return strings.Join(parts, " and ")
}

func describeSource(s fault.Hypothesis) string {
	switch {
	case s.Model.Transient(), s.Model == fault.WeightDrift && inject.Everywhere(s):
		return s.Model.String() + inLayers(s.Layers)
	case s.Count == nil:
		return fmt.Sprintf("%s at rate %v%s", s.Model, s.Rate, inLayers(s.Layers))
	case s.Count.IsTotal():
		return fmt.Sprintf("%s × %s%s", s.Model, s.Count, inLayers(s.Layers))
	default:
		return fmt.Sprintf("%s × %s by layer%s", s.Model, s.Count, inLayers(s.Layers))
	}
}

func inLayers(layers []int) string {
	if layers == nil {
		return ""
	}
	return " in layer " + commaList(layers)
}

func unitName(part inject.Part) string {
	if part.Channel {
		return "channel"
	}
	return "neuron"
}

func commaList(numbers []int) string { return strings.Join(mapped(numbers, strconv.Itoa), ",") }

// describeFaults has a line for each source, which begins as name says and goes on to its particulars.
func describeFaults(plan inject.Plan, name func(fault.Hypothesis) string) (lines []string) {
	lasting := "lasting for all rows"
	if plan.PerRow {
		lasting = "fresh for each row"
	}
	if plan.List != nil {
		lines = append(lines, "the sets in "+plain.Line(plan.List.Path)+", "+lasting)
	}
	for _, s := range plan.Sources {
		details := append([]string{name(s)}, describeDetails(plan, s)...)
		if s.Model.Transient() {
			details = append(details, "fresh for each row")
		} else {
			details = append(details, lasting)
		}
		lines = append(lines, strings.Join(details, ", "))
	}
	return lines
}

// describeDetails says what a source's name and amount leave open.
func describeDetails(plan inject.Plan, s fault.Hypothesis) (details []string) {
	add := func(applies bool, format string, values ...any) {
		if applies {
			details = append(details, fmt.Sprintf(format, values...))
		}
	}
	effect, target := s.Model.Effect(), s.Model.Target()
	kinds := slices.DeleteFunc(inject.SiteKinds(), func(k inject.SiteKind) bool { return k.Target() != target || !plan.Strikes(k) })
	add(len(kinds) > 0 && !slices.Equal(kinds, []inject.SiteKind{inject.Neurons}), "in %s", strings.Join(mapped(kinds, func(k inject.SiteKind) string { return string(k) }), " and "))
	add(s.Protection != nil, "unless protected")
	add(s.Unit == fault.ChannelUnit, "by whole channels")
	add(effect == fault.Flip, "%s", describeBits(plan, s))
	add(effect == fault.Stuck, "stuck at %s", strings.ReplaceAll(s.StuckAt.String(), ",", " or "))
	add(effect == fault.Drift, "drawn evenly within ±%.4g%% of each value", 100*s.Drift)
	add(effect == fault.Noise && !s.Noise.Relative, "standard deviation %v", s.Noise.Size)
	add(s.Noise.Relative, "standard deviation %.4g%% of %s", 100*s.Noise.Size,
		map[fault.Target]string{fault.OnWeight: "each value", fault.OnSum: "the range of the layer's sums", fault.OnInput: "each input's range"}[target])
	add(effect == fault.AnyValue && s.Capacity > 0, "values drawn evenly within ±%v", s.Capacity)
	add(effect == fault.AnyValue && s.Capacity == 0, "values drawn evenly from the sender's range")
	return details
}

func describeBits(plan inject.Plan, s fault.Hypothesis) string {
	format := string(plan.Format)
	if plan.Format == models.AsFile {
		format = "each value's own format"
	} else if plan.Format == models.Int8 && s.Model.OnStored() && plan.Strikes(inject.Biases) {
		format = "int8, or of int32 in a bias"
	}
	if !s.Bits.All() {
		return fmt.Sprintf("bits %s of %s", s.Bits, format)
	}
	return "any bit of " + format
}

// DescribeGate says whether a gated study meets its requirement, by its campaign that does most harm.
func DescribeGate(s *campaign.Study, results []*inject.Result) string {
	r, limit := slices.MaxFunc(results, func(a, b *inject.Result) int { return cmp.Compare(a.Harm(), b.Harm()) }), *s.MaxSDCRate
	harm, allowed := figure.Beside(r.Harm(), limit)
	if r.Plan.Sampled() {
		harm = "up to " + harm
	}
	text := fmt.Sprintf("the share of rows with another class or a NaN is %s (%s)", harm, percent(r.Harm()))
	if len(results) > 1 {
		text += ", under " + describeSources(r.Plan) + inLayers(r.Plan.Layers)
	}
	if s.Meets(r) {
		return fmt.Sprintf("--max-sdc-rate %s is met: %s.", allowed, text)
	}
	text = fmt.Sprintf("--max-sdc-rate %s is NOT met: %s.", allowed, text)
	if seen := r.SDCRate.Value + r.NonFiniteRate.Value; seen < limit {
		text += fmt.Sprintf(" The rate seen is %s, so more --trials may meet it.", percent(seen))
	}
	return text
}

func describeTrials(s *campaign.Study, r *inject.Result) string {
	text := figure.Whole(int(r.Trials)) + " drawn at random"
	if r.Plan.Exhaustive {
		text = figure.Whole(int(r.Trials)) + ", one for each possible set of sites"
	}
	if r.Plan.List != nil {
		text = figure.Whole(int(r.Trials)) + ", one for each listed set"
	}
	if shard := s.Campaigns[0].Shard; shard.Count > 0 {
		text = fmt.Sprintf("%s of %s (shard %d/%d only)", figure.Whole(int(r.Trials)), figure.Whole(int(r.Plan.Trials)), shard.Index, shard.Count)
	}
	if r.Plan.Sampled() {
		text += fmt.Sprintf(", seed %d", r.Plan.Seed)
	}
	return text
}

func describeStanding(s *campaign.Study, plan inject.Plan) string {
	if !plan.Sampled() && plan.List != nil {
		return "The figures hold for the listed sets and these rows only."
	}
	if !plan.Sampled() && s.Campaigns[0].Shard.Count == 0 {
		return "Every set was tried, so there is no sampling error. The figures hold for these rows only."
	}
	return fmt.Sprintf("Sampled, not proved: a fault set that was not drawn can do worse. Brackets are %.6g%% confidence intervals "+
		"over fault sets, for these rows.", 100*s.Confidence)
}

// notation prints the numbers of one kind of figure.
type notation func(float64) string

func number(x float64) string { return fmt.Sprintf("%.3g", x) }

// percent never shows 0 or 100 for a share that is neither.
func percent(share float64) string {
	if share > 0.9999 && share < 1 { // two digits of what is missing
		return fmt.Sprintf("%.*f%%", min(1-int(math.Floor(math.Log10(100-100*share))), 13), min(100*share, 100-1e-13))
	}
	if share > 0.5 && share < 1 {
		return fmt.Sprintf("%.2f%%", 100*share)
	}
	return fmt.Sprintf("%.3g%%", 100*share)
}

// finely is percent, with enough decimals to tell the ends of an estimate's interval apart.
func finely(e *inject.Estimate) notation {
	const coarse = 2e-4
	if e == nil || e.Interval == nil || e.Interval.Width() == 0 || e.Interval.Width() > coarse {
		return percent
	}
	decimals := min(1-int(math.Floor(math.Log10(100*e.Interval.Width()))), 13)
	return func(share float64) string { return fmt.Sprintf("%.*f%%", decimals, 100*share) }
}

func (show notation) value(e *inject.Estimate) string {
	if e == nil {
		return "-"
	}
	return show(e.Value)
}

func (show notation) interval(e *inject.Estimate) string {
	if e == nil || e.Interval == nil {
		return ""
	}
	high := "∞"
	if e.Interval.Bounded() {
		high = show(e.Interval.Hi)
	}
	return fmt.Sprintf("[%s, %s]", strings.TrimSuffix(show(e.Interval.Lo), "%"), high)
}
