package audit

import (
	"fmt"
	"math"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/prove"
	"ftnet/lint/reliability"
)

// Reliability is how often upsets in the stored bits make the network fail. A FIT is one failure in 10⁹ hours.
type Reliability struct {
	Verdict  *prove.Verdict `json:"verdict"` // on --max-fit alone; nil without it
	FITBound Bound          `json:"fit_bound"`
	// FITWitnessed is what the bits that were seen to be critical give, at any scrub interval.
	FITWitnessed float64 `json:"fit_witnessed"`
	// LongestScrubHours is the longest interval that meets --max-fit: 0 if none does, and unbounded if all do.
	LongestScrubHours *Bound `json:"longest_scrub_interval_hours,omitempty"`
	// WrongAnswer bounds the chance that upsets spoil one answer.
	WrongAnswer float64 `json:"wrong_answer_chance"`
	reliability.Census
}

// OnlyRate reports whether the count of faults stands for no question: ε then only says what a failure is.
func (t *Terms) OnlyRate() bool {
	return t != nil && t.MaxFIT != nil && t.Count.Total() == 0 && t.MinCertifiedAccuracy == nil
}

// DescribeUpsets puts the upset rate and the scrubbing into words.
func (t Terms) DescribeUpsets() string {
	return fmt.Sprintf("%s upsets for each bit and hour%s, and a scrub every %s", figure.Near(t.UpsetRate), t.describeValues(), DescribeSpan(t.ScrubHours, figure.Near))
}

// DescribeSpan writes hours as --scrub-interval reads them, in the largest unit of which there are a few.
func DescribeSpan(hours float64, number func(float64) string) string {
	for _, unit := range []struct {
		name         string
		hours, least float64
	}{{"y", configs.HoursInYear, 1}, {"d", 24, 2}, {"h", 1, 1}, {"m", 1.0 / 60, 1}} {
		if hours >= unit.least*unit.hours {
			return number(hours/unit.hours) + unit.name
		}
	}
	return number(hours*3600) + "s"
}

// DescribeBits says how many bits are critical.
func (r *Reliability) DescribeBits() string {
	of := fmt.Sprintf("of the %s that can flip", figure.Count(int(r.Bits), "bit"))
	switch {
	case r.CertifiedFlips > 1:
		return fmt.Sprintf("none %s is critical, and any %d flips are proved harmless", of, r.CertifiedFlips)
	case r.CriticalBits == 0:
		return fmt.Sprintf("none %s is critical", of)
	case r.CriticalBits == r.WitnessedBits:
		return fmt.Sprintf("exactly %s %s are critical", figure.Whole(int(r.CriticalBits)), of)
	}
	return fmt.Sprintf("at most %s (proved) and at least %s (witnessed) %s are critical", figure.Whole(int(r.CriticalBits)), figure.Whole(int(r.WitnessedBits)), of)
}

// DescribeScrub says how seldom memory may be scrubbed. It is empty without a limit to meet.
func (r *Reliability) DescribeScrub() string {
	switch hours := r.LongestScrubHours; {
	case hours == nil:
		return ""
	case math.IsInf(float64(*hours), 1):
		return "the limit is met with no scrubbing at all"
	case *hours > 0:
		return "the longest interval that is proved to meet the limit is " + DescribeSpan(float64(*hours), figure.Down)
	case *r.Verdict == prove.Violated:
		return "no interval meets the limit, since one flip of a critical bit is enough"
	}
	return "no interval is proved to meet the limit"
}
