package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/internal/lists"
	"ftnet/internal/plain"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

// DescribeSources is such as "crash × 2 and weight-noise at rate 0.01".
func DescribeSources(plan inject.Plan) string {
	parts := lists.Map(plan.Sources, DescribeSource)
	if plan.List != nil {
		parts = slices.Insert(parts, 0, "the listed sets")
	}
	return strings.Join(parts, " and ")
}

// DescribeSource gives a model with its amount.
func DescribeSource(s fault.Hypothesis) string {
	switch {
	case s.Model.Transient(), s.Model == fault.WeightDrift && inject.Everywhere(s):
		return s.Model.String() + InLayers(s.Layers)
	case s.Count == nil:
		return fmt.Sprintf("%s at rate %v%s", s.Model, s.Rate, InLayers(s.Layers))
	case s.Count.IsTotal():
		return fmt.Sprintf("%s × %s%s", s.Model, s.Count, InLayers(s.Layers))
	default:
		return fmt.Sprintf("%s × %s by layer%s", s.Model, s.Count, InLayers(s.Layers))
	}
}

// InLayers is empty for nil, which is all of them.
func InLayers(layers []int) string {
	if layers == nil {
		return ""
	}
	return " in layer " + CommaList(layers)
}

// CommaList writes values as a flag takes them.
func CommaList[T any](values []T) string {
	return strings.Join(lists.Map(values, func(value T) string { return fmt.Sprint(value) }), ",")
}

// DescribeFaults has a line for each source, which begins as name says and goes on to its particulars.
func DescribeFaults(plan inject.Plan, name func(fault.Hypothesis) string) (lines []string) {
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
	add(len(kinds) > 0 && !slices.Equal(kinds, []inject.SiteKind{inject.Neurons}), "in %s", strings.Join(lists.Map(kinds, func(k inject.SiteKind) string { return string(k) }), " and "))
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
func DescribeGate(s *Study, results []*inject.Result) string {
	r, limit := slices.MaxFunc(results, func(a, b *inject.Result) int { return cmp.Compare(a.Harm(), b.Harm()) }), *s.MaxSDCRate
	harm, allowed := figure.Beside(r.Harm(), limit)
	if r.Plan.Sampled() {
		harm = "up to " + harm
	}
	text := fmt.Sprintf("the share of rows with another class or a NaN is %s (%s)", harm, figure.Percent(r.Harm()))
	if len(results) > 1 {
		text += ", under " + DescribeSources(r.Plan) + InLayers(r.Plan.Layers)
	}
	if s.Meets(r) {
		return fmt.Sprintf("--max-sdc-rate %s is met: %s.", allowed, text)
	}
	text = fmt.Sprintf("--max-sdc-rate %s is NOT met: %s.", allowed, text)
	if seen := r.SDCRate.Value + r.NonFiniteRate.Value; seen < limit {
		text += fmt.Sprintf(" The rate seen is %s, so more --trials may meet it.", figure.Percent(seen))
	}
	return text
}

// DescribeTrials says how many ran, and how they were chosen.
func DescribeTrials(plan inject.Plan, trials int64) string {
	text := figure.Whole(int(trials)) + " drawn at random"
	if plan.Exhaustive {
		text = figure.Whole(int(trials)) + ", one for each possible set of sites"
	}
	if plan.List != nil {
		text = figure.Whole(int(trials)) + ", one for each listed set"
	}
	return text + describeSeed(plan)
}

// DescribeTrials is the function of that name, but for one shard it says so.
func (s *Study) DescribeTrials(r *inject.Result) string {
	if part := s.Campaigns[0].Shard; part.Count > 0 {
		return fmt.Sprintf("%s of %s (shard %s only)", figure.Whole(int(r.Trials)), figure.Whole(int(r.Plan.Trials)), part) + describeSeed(r.Plan)
	}
	return DescribeTrials(r.Plan, r.Trials)
}

func describeSeed(plan inject.Plan) string {
	if !plan.Sampled() {
		return ""
	}
	return fmt.Sprintf(", seed %d", plan.Seed)
}

// DescribeStanding says what the figures are worth.
func DescribeStanding(s *Study, plan inject.Plan) string {
	if !plan.Sampled() && plan.List != nil {
		return "The figures hold for the listed sets and these rows only."
	}
	if !plan.Sampled() && s.Campaigns[0].Shard.Count == 0 {
		return "Every set was tried, so there is no sampling error. The figures hold for these rows only."
	}
	return fmt.Sprintf("Sampled, not proved: a fault set that was not drawn can do worse. Brackets are %.6g%% confidence intervals "+
		"over fault sets, for these rows.", 100*s.Confidence)
}

// DescribeInFull is [DescribeFaults] with each source's amount and layers.
func DescribeInFull(plan inject.Plan) []string {
	return DescribeFaults(plan, func(s fault.Hypothesis) string {
		text := DescribeSource(s)
		if s.Layers == nil {
			text += InLayers(plan.Layers)
		} else if plan.Layers != nil {
			text += ", and only" + InLayers(plan.Layers)
		}
		return text
	})
}
