package advice

import (
	"fmt"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/audit"
	"ftnet/lint/protect"
	"ftnet/lint/prove"
)

// protectCure gives the argument, then how it was chosen, and then what is proved under it.
func protectCure(a *audit.Case) string {
	p, again := a.ToProtect, ""
	switch {
	case p.Bits == p.OfBits:
	case p.Proof == nil:
		again = ": run again with it for a verdict"
	case p.Proof.Rows > 0:
		again = ": run again with it for a verdict on all rows"
	}
	return fmt.Sprintf("protect %s, and say so with %s. %s%s.", p.Share, plain.Line(plain.Command("--protect", strings.Join(p.What, ","))),
		strings.TrimSuffix(Evidence(p, a.Terms.Scope), "."), again)
}

// Evidence says how some protection was chosen, and what is proved under it.
func Evidence(p *protect.Advice, scope string) string {
	chosen := "It is the usual choice for these formats, and was not searched for."
	switch {
	case p.ChosenOn > 0 && scope == configs.DataScope:
		chosen = fmt.Sprintf("It was chosen by measuring flips on %s.", figure.Count(p.ChosenOn, "row"))
	case p.ChosenOn > 0:
		chosen = fmt.Sprintf("It was chosen by measuring flips at %s of the box.", figure.Count(p.ChosenOn, "point"))
	}
	return chosen + " " + provedUnder(p)
}

func provedUnder(p *protect.Advice) string {
	proof := p.Proof
	switch {
	case p.Bits == p.OfBits:
		return "No less was found to be enough."
	case proof == nil:
		return "Nothing is proved under it yet."
	}
	where := "On the box"
	switch {
	case proof.Rows == 0:
	case proof.Rejected > 0:
		where = fmt.Sprintf("On %s, which only ruled out %s", figure.Count(proof.Rows, "other row"), figure.Count(proof.Rejected, "smaller choice"))
	default:
		where = fmt.Sprintf("On %s that did not choose it", figure.Count(proof.Rows, "row"))
	}
	var proved []string
	if proof.Certified != nil && proof.Right != nil {
		proved = append(proved, fmt.Sprintf("%s (%s) are then proved to stay right, of %s that are right with no fault",
			figure.Whole(*proof.Certified), figure.PercentDown(float64(*proof.Certified)/float64(max(proof.Rows, 1))), figure.Whole(*proof.Right)))
	}
	if proof.Bound != nil {
		proved = append(proved, "no output then moves by more than "+figure.Up(*proof.Bound)+" (proved)")
	}
	if proved == nil {
		proved = []string{"no limit is proved"}
	}
	outcome := map[prove.Verdict]string{prove.Certified: "That meets the requirement", prove.Violated: "That still misses the requirement"}[proof.Verdict]
	if outcome == "" {
		outcome = "That leaves the requirement open"
	}
	if proof.Rows > 0 {
		outcome += " there"
	}
	return fmt.Sprintf("%s, %s. %s.", where, strings.Join(proved, ", and "), outcome)
}
