package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/internal/version"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
)

// wording is the parts of an entry that another release may put differently.
var wording = []string{".claim", ".assumptions", ".advice", ".findings", ".unjudged", ".command", ".version", ".tool_version", ".format", ".expected_error", ".data.expected_mse"}

// sinceSchema1 is the parts of an entry that schema 1 lacks.
var sinceSchema1 = []string{".hardened", ".input_shape", ".inputs.", ".outputs.", ".graph", ".operators", ".kind", ".shape", ".terms.before_head", ".terms.nominal_error_set_by"}

// compare makes the result again from the claimed findings, and holds it against the stored one.
func (v *verifier) compare(ctx context.Context, found *prove.Findings) error {
	levels, err := rules.LevelsOf(v.job.Settings.Rules)
	if err != nil {
		v.problem("the report's settings: %v", err)
		return nil
	}
	stored := v.withoutBaseline()
	v.job.ToProtect = stored.Advice.Protect
	if v.job.ToProtect != nil {
		v.Skipped = append(v.Skipped, "the advice on what to protect: lint the model with it for a claim")
	}
	again, err := v.job.Assemble(ctx, found, v.claimedCensus(), nil, levels, stored.Weights != nil)
	if err != nil {
		return err
	}
	if cutShort := found.Stopped == prove.Interrupted || v.job.Settings.FaultRates == nil; stored.Expected == nil && cutShort {
		again.Expected = nil
		if again.Data != nil {
			again.Data.ExpectedMSE = nil
		}
	}
	if stored.Harm == nil && found.Stopped == prove.Interrupted {
		again.Harm = nil
	}
	v.claim = again.Claim
	was, wasErr := audit.LeavesOf(&stored)
	is, isErr := audit.LeavesOf(again)
	if ctx.Err() != nil {
		return errInterrupted
	}
	if err := errors.Join(wasErr, isErr); err != nil {
		return err
	}
	if v.schema1 {
		v.Skipped = append(v.Skipped, "what reports of schema 1 did not ask, such as the file's own arithmetic and its head: lint the model again for today's claim")
		maps.DeleteFunc(is, func(path string, _ any) bool {
			return slices.ContainsFunc(sinceSchema1, func(part string) bool { return strings.Contains(path, part) })
		})
	}
	if v.roundsAsSchema1() {
		v.Skipped = append(v.Skipped, fmt.Sprintf("the last %v%% of each error bound, since more is now allowed for rounding: thresholds are proved in full", 100*schema1Rounding))
	}
	if stored.Version != version.Number {
		v.Skipped = append(v.Skipped, fmt.Sprintf("the wording, findings and expected error, since ftlint %s wrote them", stored.Version))
		dropWording(was, is)
	}
	v.Problems = differences(was, is, slack)
	if v.Problems == nil {
		v.Checked = append(v.Checked, "the network's facts, the budget, the theorem's bounds and the verdict, worked out again")
	}
	if parts := extras(again); v.Problems == nil && parts != nil {
		v.Checked = append(v.Checked, "the "+figure.List(parts)+", worked out again")
	}
	return nil
}

// withoutBaseline is the entry less what only an earlier report could show.
func (v *verifier) withoutBaseline() audit.Result {
	stored := *v.Stored
	if v.job.Settings.Baseline != "" {
		stored.Findings = slices.DeleteFunc(slices.Clone(stored.Findings), func(f audit.Finding) bool { return f.Rule == rules.BaselineID })
		v.Skipped = append(v.Skipped, "the comparison with the baseline")
	}
	return stored
}

func dropWording(was, is audit.Leaves) {
	for _, side := range []audit.Leaves{was, is} {
		maps.DeleteFunc(side, func(path string, _ any) bool {
			return strings.HasSuffix(path, ".replay") || strings.HasSuffix(path, ".statement") ||
				slices.ContainsFunc(wording, func(part string) bool { return strings.HasPrefix(path, part) })
		})
	}
}

func differences(was, is audit.Leaves, share float64) (all []string) {
	paths := maps.Clone(was)
	maps.Copy(paths, is)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		stored, isNumber := was[path].(float64)
		if fresh, alsoNumber := is[path].(float64); was[path] == is[path] || isNumber && alsoNumber && within(stored, fresh, share) && !(isCount(stored) && isCount(fresh)) {
			continue
		}
		show := func(value any) string { return fmt.Sprintf("%.200s", fmt.Sprint(cmp.Or(value, any("null")))) }
		all = append(all, fmt.Sprintf("%s is %s in the report, but should be %s", path[1:], show(was[path]), show(is[path])))
	}
	return all
}

// isCount reports whether a figure may be a count, which no rounding changes.
func isCount(x float64) bool { return x == math.Trunc(x) && math.Abs(x) < 1<<24 }
