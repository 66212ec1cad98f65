package lint

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mathext"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models/fault"
)

func (a *assembly) serviceLife() *audit.ServiceLife {
	settings := a.job.Settings
	if settings.FailureRate == 0 {
		return nil
	}
	sites := a.Terms.Sites(a.net)
	life := &audit.ServiceLife{
		FailureRate: settings.FailureRate, AcceptedRisk: settings.AcceptedRisk,
		Sites: fault.Count(sites).Total(), Faults: fault.Count{0},
	}
	event := "a first fault (no fault count is certified)"
	if a.CountVerdict == prove.Certified {
		life.Faults, event = a.Terms.Count, "more faults than are certified"
	}
	if life.Faults.IsTotal() {
		sites = []int{life.Sites}
	}
	life.Hours = audit.Bound(-math.Log1p(-safeFailureChance(sites, life.Faults, life.AcceptedRisk)) / life.FailureRate)

	thing := a.Terms.SiteName()
	life.Statement = fmt.Sprintf("Every %s may fail within the certified count, so faults set no limit on the service life.", thing)
	if life.Hours.Finite() {
		life.Statement = fmt.Sprintf("If each of the %s fails independently at a rate of %v an hour, the chance of %s reaches %v after %s. Retrain or replace the device before then.",
			figure.Count(life.Sites, thing), life.FailureRate, event, life.AcceptedRisk, describeHours(float64(life.Hours)))
	}
	return life
}

// safeFailureChance is the largest chance of each site having failed at which the chance that
// some group of sites has more faults than its count stays within the risk.
func safeFailureChance(sites []int, count fault.Count, risk float64) float64 {
	exceeds := func(p float64) bool {
		logWithin := 0.0
		for i, n := range sites {
			if f := count[i]; f < n {
				logWithin += math.Log1p(-mathext.RegIncBeta(float64(f+1), float64(n-f), p)) // the binomial tail
			}
		}
		return -math.Expm1(logWithin) > risk
	}
	lo, hi := 1e-300, 1.0
	if !exceeds(hi) {
		return 1
	}
	for hi > lo*(1+1e-12) {
		if mid := math.Sqrt(lo) * math.Sqrt(hi); exceeds(mid) {
			hi = mid
		} else {
			lo = mid
		}
	}
	return lo
}

func describeHours(hours float64) string {
	const day, year = 24, configs.HoursInYear
	text := figure.Down(hours) + " hours"
	switch {
	case hours >= 2*year:
		return fmt.Sprintf("%s (%s years)", text, figure.Down(hours/year))
	case hours >= 4*day:
		return fmt.Sprintf("%s (%s days)", text, figure.Down(hours/day))
	}
	return text
}
