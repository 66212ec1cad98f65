// Package linttest has what the tests of lint, its rules, its advice and verify share.
package linttest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Settings reads flags as the command does. Proofs get a little work unless the flags say otherwise.
func Settings(t *testing.T, flags string) configs.Lint {
	t.Helper()
	set := pflag.NewFlagSet("ftlint", pflag.ContinueOnError)
	configs.AddLintFlags(set, configs.AllFlags)
	Must(t, set.Parse(strings.Fields("--config= --work-limit 20 "+flags)))
	source, err := configs.NewLintSource(set, nil)
	Must(t, err)
	settings, err := source.For(rules.FixtureModel)
	Must(t, err)
	return settings
}

// Place writes model.pt into a new working folder.
func Place(t *testing.T, net *models.Network, record models.Record) {
	t.Helper()
	t.Chdir(t.TempDir())
	Must(t, modelfile.Write(rules.FixtureModel, net, record))
}

// Lint lints the placed model.
func Lint(t *testing.T, flags string) *audit.Result {
	t.Helper()
	result, err := lint.Run(t.Context(), rules.FixtureModel, Settings(t, flags), lint.Options{})
	Must(t, err)
	return result
}

// WriteRows writes a table of inputs, each followed by its targets.
func WriteRows(t *testing.T, path string, inputs models.Matrix, targets func(input []float64) []float64) {
	t.Helper()
	var text strings.Builder
	for i := range inputs.Rows {
		cells := fmt.Sprint(append(inputs.Row(i), targets(inputs.Row(i))...))
		fmt.Fprintln(&text, strings.ReplaceAll(strings.Trim(cells, "[]"), " ", ","))
	}
	Must(t, os.WriteFile(path, []byte(text.String()), 0o666))
}

// ClassOf labels inputs as the network does.
func ClassOf(net *models.Network) func([]float64) []float64 {
	return func(input []float64) []float64 { return []float64{float64(models.TopClass(net.Eval(input)))} }
}

// RulesIn lists the rules of the findings.
func RulesIn(result *audit.Result) (ids []string) {
	for _, f := range result.Findings {
		ids = append(ids, f.Rule)
	}
	return ids
}

// OneCrash asks about one crash over the unit box.
const OneCrash = "--input-range=0:1 --faults 1 "

// Policy returns tanh(2x) · [0.02, 0.02, 2], so that a crash costs up to that at x = 1.
func Policy() *models.Network {
	return testnet.Relay(models.Head{Activation: models.NewActivation(models.Tanh), Scale: []float64{0.02, 0.02, 2}}, 2, 2, 2)
}

// PolicyNames names the outputs of [Policy].
var PolicyNames = models.Record{TargetNames: []string{"roll", "pitch", "thrust"}}

// WriteText writes a file.
func WriteText(t *testing.T, path, text string) {
	t.Helper()
	Must(t, os.WriteFile(path, []byte(text), 0o666))
}
