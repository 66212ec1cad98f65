package lint

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ftnet/internal/plain"
	"ftnet/internal/testnet"
	"ftnet/models"
)

var update = flag.Bool("update", false, "rewrite docs/rules.md")

func TestEachRuleReportsItsFixtureUnlessItIsOff(t *testing.T) {
	for i, rule := range Rules() {
		t.Run(rule.Name, func(t *testing.T) {
			if want := fmt.Sprintf("FT%03d", i+1); rule.ID != want {
				t.Errorf("the ID is %s, want %s", rule.ID, want)
			}
			t.Chdir(t.TempDir())
			must(t, rule.Fixture.Write("."))
			on, off := lintWith(t, rule.Fixture.Flags), lintWith(t, rule.Fixture.Flags+" --rule "+rule.Name+"=off")
			if !slices.Contains(rulesIn(on), rule.ID) || slices.Contains(rulesIn(off), rule.ID) {
				t.Errorf("found %v, and %v with the rule off", rulesIn(on), rulesIn(off))
			}
			if strings.HasSuffix(rule.Reason, gateNote) && !off.Failed() {
				t.Error("it passes with the rule off")
			}
		})
	}
}

func TestHealthyModelsGetNoFindings(t *testing.T) {
	rng := testnet.Rand(2)
	for _, kind := range []models.Kind{models.Sigmoid, models.Tanh, models.ReLU, models.GELU} {
		net := testnet.MLP(rng, models.NewActivation(kind), 8, 32, 32, 2)
		place(t, net, models.Record{})
		box, err := models.ParseBox("-1:1", 8)
		must(t, err)
		writeRows(t, "rows.csv", testnet.Rows(rng, box, 300), net.Eval)
		if result := lintWith(t, "--input-range=-1:1 --data rows.csv --faults 1 --epsilon 1000"); result.Failed() || len(result.Findings) > 0 {
			t.Errorf("%s: %s, %+v", net.Node(1).Activation, result.Verdict(), result.Findings)
		}
	}
}

func TestNeuronsSilentOnTheRowsAreReported(t *testing.T) {
	place(t, uniform(models.ReLU, 1, func(net *models.Network) { copy(denseAt(net, 1).Bias.Values, []float64{-2, -2, -2, -2}) })(), models.Record{})
	rows := testnet.Rows(testnet.Rand(1), models.Box{{Lo: 0, Hi: 1}}, 600)
	noTargets := func([]float64) []float64 { return nil }
	writeRows(t, "rows.csv", rows, noTargets)
	if found := lintWith(t, "--input-range=0:5 --data rows.csv").Findings; len(found) != 1 || !strings.Contains(found[0].Message, "on all 600 rows") {
		t.Errorf("got %+v", found)
	}
	rows.Values[599] = 3
	writeRows(t, "rows.csv", rows, noTargets)
	if found := lintWith(t, "--input-range=0:5 --data rows.csv").Findings; len(found) != 0 {
		t.Errorf("the last row wakes them, but got %+v", found)
	}
}

func TestRulesPageIsCurrent(t *testing.T) {
	const path = "../docs/rules.md"
	var page strings.Builder
	paragraph := func(text string) { fmt.Fprintf(&page, "\n%s\n", strings.Join(plain.Wrap(text, 110), "\n")) }
	page.WriteString("# Rules\n\n<!-- Made from the rules in package lint by: go test ./lint -run RulesPage -update -->\n")
	paragraph("A finding at the level `error` gives exit status 1. Set a rule to `off`, `note`, `warning` or `error` with " +
		"`--rule FT006=off`, or under `rules:` in [`.ftlint.yaml`](ci.md). `ftlint explain RULE` prints a rule, and " +
		"`--fixture FOLDER` writes its example there for you to run.")
	page.WriteString("\n| ID | Name | Level | Reports |\n| --- | --- | --- | --- |\n")
	for _, rule := range Rules() {
		fmt.Fprintf(&page, "| [%s](#%s-%s) | `%[3]s` | %s | %s |\n", rule.ID, strings.ToLower(rule.ID), rule.Name, rule.Severity, rule.Summary)
	}
	for _, rule := range Rules() {
		fmt.Fprintf(&page, "\n## %s %s\n", rule.ID, rule.Name)
		paragraph(rule.Reason)
		paragraph("**Fix.** " + rule.Fix)
		paragraph("**Example.** " + rule.Fixture.About)
		fmt.Fprintf(&page, "\n    %s\n", rule.Fixture.Command())
	}
	if *update {
		must(t, os.WriteFile(path, []byte(page.String()), 0o666))
	}
	if stored, _ := os.ReadFile(path); strings.ReplaceAll(string(stored), "\r", "") != page.String() {
		t.Errorf("%s is out of date: run go test ./lint -run RulesPage -update", path)
	}
}
