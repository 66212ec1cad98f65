package report

import (
	"fmt"
	"math"
	"strings"

	"ftnet/internal/figure"
	"ftnet/lint/inject"
)

func unitName(part inject.Part) string {
	if part.Channel {
		return "channel"
	}
	return "neuron"
}

// notation prints the numbers of one kind of figure.
type notation func(float64) string

func number(x float64) string { return fmt.Sprintf("%.3g", x) }

var percent = figure.Percent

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
