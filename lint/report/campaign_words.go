package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ftnet/internal/figure"
	"ftnet/lint/campaign"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

// describeSources is such as "crash × 2 and weight-noise at rate 0.01".
func describeSources(plan inject.Plan) string {
	return strings.Join(mapped(plan.Sources, func(s fault.Hypothesis) string {
		switch {
		case s.Count == nil:
			return fmt.Sprintf("%s at rate %v", s.Model, s.Rate)
		case s.Count.IsTotal():
			return fmt.Sprintf("%s × %s", s.Model, s.Count)
		default:
			return fmt.Sprintf("%s × %s by layer", s.Model, s.Count)
		}
	}), " and ")
}

func unitName(part inject.Part) string {
	if part.Channel {
		return "channel"
	}
	return "neuron"
}

func commaList(numbers []int) string { return strings.Join(mapped(numbers, strconv.Itoa), ",") }

// describeDetails says what the sources leave open.
func describeDetails(plan inject.Plan) (details []string) {
	add := func(applies bool, format string, values ...any) {
		if applies {
			details = append(details, fmt.Sprintf(format, values...))
		}
	}
	arbitrary := plan.Has(fault.AnyValue)
	kinds := slices.DeleteFunc(inject.SiteKinds(), func(k inject.SiteKind) bool { return !plan.Aims(k.Target()) || !plan.Strikes(k) })
	add(plan.Sites != nil, "in %s", strings.Join(mapped(kinds, func(k inject.SiteKind) string { return string(k) }), " and "))
	add(slices.ContainsFunc(plan.Sources, func(s fault.Hypothesis) bool { return s.Unit == fault.ChannelUnit }), "by whole channels")
	add(plan.Format != "", "%s", describeBits(plan))
	add(plan.Has(fault.Stuck), "stuck at %v", plan.StuckAt)
	add(plan.Noise > 0 && !plan.RelativeNoise, "standard deviation %v", plan.Noise)
	add(plan.RelativeNoise, "standard deviation %.4g%% of each weight", 100*plan.Noise)
	add(arbitrary && plan.Capacity() > 0, "values drawn evenly within ±%v", plan.Capacity())
	add(arbitrary && plan.Capacity() == 0, "values drawn evenly from the sender's range")
	add(plan.PerRow, "fresh for each row")
	add(!plan.PerRow, "lasting for all rows")
	return details
}

func describeBits(plan inject.Plan) string {
	format := string(plan.Format)
	if plan.Format == models.AsFile {
		format = "each value's own format"
	} else if plan.Format == models.Int8 && plan.Strikes(inject.Biases) {
		format = "int8, or of int32 in a bias"
	}
	if chosen := append(mapped(plan.Bits, strconv.Itoa), plan.Fields...); len(chosen) > 0 {
		return fmt.Sprintf("bits %s of %s", strings.Join(chosen, ","), format)
	}
	return "any bit of " + format
}

func describeTrials(s *campaign.Study, r *inject.Result) string {
	text := figure.Whole(int(r.Trials)) + " drawn at random"
	if r.Plan.Exhaustive {
		text = figure.Whole(int(r.Trials)) + ", one for each possible set of sites"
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
	if share > 0.5 && share < 1 {
		return fmt.Sprintf("%.2f%%", min(100*share, 99.99))
	}
	return fmt.Sprintf("%.3g%%", 100*share)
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
