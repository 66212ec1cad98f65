package rules_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ftnet/internal/plain"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/testnet"
)

var update = flag.Bool("update", false, "rewrite docs/rules.md")

func TestEachRuleReportsItsFixtureUnlessItIsOff(t *testing.T) {
	for i, rule := range rules.All() {
		t.Run(rule.Name, func(t *testing.T) {
			if want := fmt.Sprintf("FT%03d", i+1); rule.ID != want {
				t.Errorf("the ID is %s, want %s", rule.ID, want)
			}
			t.Chdir(t.TempDir())
			linttest.Must(t, rule.Fixture.Write("."))
			on, off := linttest.Lint(t, rule.Fixture.Flags), linttest.Lint(t, rule.Fixture.Flags+" --rule "+rule.Name+"=off")
			if !slices.Contains(linttest.RulesIn(on), rule.ID) || slices.Contains(linttest.RulesIn(off), rule.ID) {
				t.Errorf("found %v, and %v with the rule off", linttest.RulesIn(on), linttest.RulesIn(off))
			}
			if strings.HasSuffix(rule.Reason, "whatever level this rule is set to.") && !off.Failed() {
				t.Error("it passes with the rule off")
			}
		})
	}
}

func TestHealthyModelsGetNoFindings(t *testing.T) {
	rng := testnet.Rand(2)
	for _, kind := range []models.Kind{models.Sigmoid, models.Tanh, models.ReLU, models.GELU} {
		net := testnet.MLP(rng, models.NewActivation(kind), 8, 32, 32, 2)
		linttest.Place(t, net, models.Record{})
		box, err := models.ParseBox("-1:1", 8)
		linttest.Must(t, err)
		linttest.WriteRows(t, "rows.csv", testnet.Rows(rng, box, 300), net.Eval)
		if result := linttest.Lint(t, "--input-range=-1:1 --data rows.csv --faults 1 --epsilon 1000"); result.Failed() || len(result.Findings) > 0 {
			t.Errorf("%s: %s, %+v", net.Node(1).Activation, result.Verdict(), result.Findings)
		}
	}
}

func TestNeuronsSilentOnTheRowsAreReported(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.ReLU, 1, func(net *models.Network) { copy(rules.DenseAt(net, 1).Bias.Values, []float64{-2, -2, -2, -2}) })(), models.Record{})
	rows := testnet.Rows(testnet.Rand(1), models.Box{{Lo: 0, Hi: 1}}, 600)
	noTargets := func([]float64) []float64 { return nil }
	linttest.WriteRows(t, "rows.csv", rows, noTargets)
	if found := linttest.Lint(t, "--input-range=0:5 --data rows.csv").Findings; len(found) != 1 || !strings.Contains(found[0].Message, "on all 600 rows") {
		t.Errorf("got %+v", found)
	}
	rows.Values[599] = 3
	linttest.WriteRows(t, "rows.csv", rows, noTargets)
	if found := linttest.Lint(t, "--input-range=0:5 --data rows.csv").Findings; len(found) != 0 {
		t.Errorf("the last row wakes them, but got %+v", found)
	}
}

func TestRulesPageIsCurrent(t *testing.T) {
	const path = "../../docs/rules.md"
	var page strings.Builder
	paragraph := func(text string) { fmt.Fprintf(&page, "\n%s\n", strings.Join(plain.Wrap(text, 110), "\n")) }
	page.WriteString("# Rules\n\n<!-- Made from the rules in package lint/rules by: go test ./lint/rules -run RulesPage -update -->\n")
	paragraph("A finding at the level `error` gives exit status 1. Set a rule to `off`, `note`, `warning` or `error` with " +
		"`--rule FT006=off`, or under `rules:` in [`.ftlint.yaml`](ci.md). `ftlint explain RULE` prints a rule, and " +
		"`--fixture FOLDER` writes its example there for you to run.")
	page.WriteString("\n| ID | Name | Level | Reports |\n| --- | --- | --- | --- |\n")
	for _, rule := range rules.All() {
		fmt.Fprintf(&page, "| [%s](#%s-%s) | `%[3]s` | %s | %s |\n", rule.ID, strings.ToLower(rule.ID), rule.Name, rule.Severity, rule.Summary)
	}
	for _, rule := range rules.All() {
		fmt.Fprintf(&page, "\n## %s %s\n", rule.ID, rule.Name)
		paragraph(rule.Reason)
		paragraph("**Fix.** " + rule.Fix)
		paragraph("**Example.** " + rule.Fixture.About)
		fmt.Fprintf(&page, "\n    %s\n", rule.Fixture.Command())
	}
	if *update {
		linttest.Must(t, os.WriteFile(path, []byte(page.String()), 0o666))
	}
	if stored, _ := os.ReadFile(path); strings.ReplaceAll(string(stored), "\r", "") != page.String() {
		t.Errorf("%s is out of date: run go test ./lint/rules -run RulesPage -update", path)
	}
}
