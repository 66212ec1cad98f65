// Package campaign goes from settings and an opened model to a study: one fault-injection
// campaign, or a sweep of several. Package inject runs each, and package report writes the study.
package campaign

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ftnet/internal/shard"
)

// Settings is what ftlint inject takes besides the settings that all commands share. Each field
// is the flag of its name, and messages name the flags.
type Settings struct {
	WeightFaults     string
	WeightFaultRates []float64
	Sites            []string
	Layers           []int
	EachLayer        bool
	PerRow           bool

	Noise        string
	FaultSources []string
	FaultList    string
	CriticalBits string // see [Settings.SettleCriticalBits]

	MinAccuracy, MaxSDCRate string

	Trials     int64
	Exhaustive bool
	Margin     float64
	Shard      shard.Shard
	Top        int
	Float64    bool

	// Given has the flags, shared ones included, that were on the command line itself. They win
	// over rivals from a variable or the config, and are refused where they would have no effect.
	Given map[string]bool
}

// Check finds what is wrong whatever the model.
func (s *Settings) Check() error {
	for _, rivals := range [][]string{
		{"faults", "fault-rate"}, {"weight-faults", "weight-fault-rate"}, {"trials", "exhaustive", "margin", "fault-list"},
		{"fault-list", "each-layer"},
	} {
		if both := slices.DeleteFunc(rivals, func(name string) bool { return !s.Given[name] }); len(both) > 1 {
			return fmt.Errorf("give --%s or --%s, but not both", both[0], both[1])
		}
	}
	switch {
	case (s.Given["margin"] || s.Margin != 0) && !(s.Margin > 0 && s.Margin < 1):
		return fmt.Errorf("--margin is %v, and it must be above 0 and below 1, such as 0.01 for one percentage point", s.Margin)
	case s.Top < 0:
		return fmt.Errorf("--top is %d, and it must be 0 or more", s.Top)
	}
	return nil
}

// ParseShare reads the value of a flag that is from 0 to 1, or a percentage. Empty text gives nil.
func ParseShare(flag, text string) (*float64, error) {
	if text == "" {
		return nil, nil
	}
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err == nil && percent { // moving the point in the text makes 97.3% and 0.973 one number
		share, err = strconv.ParseFloat(strconv.FormatFloat(share, 'f', -1, 64)+"e-2", 64)
	}
	if err != nil || !(share >= 0 && share <= 1) {
		return nil, fmt.Errorf("--%s: %q is not a share: write it from 0 to 1, or as a percentage such as 95%%", flag, text)
	}
	return &share, nil
}
