package lint

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/models"
	"ftnet/models/modelfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// settingsOf reads flags as the command does. Proofs get a little work unless the flags say otherwise.
func settingsOf(t *testing.T, flags string) configs.Lint {
	t.Helper()
	set := pflag.NewFlagSet("ftlint", pflag.ContinueOnError)
	configs.AddLintFlags(set, configs.AllFlags)
	must(t, set.Parse(strings.Fields("--config= --work-limit 20 "+flags)))
	source, err := configs.NewLintSource(set, nil)
	must(t, err)
	settings, err := source.For(FixtureModel)
	must(t, err)
	return settings
}

// place writes model.pt into a new working folder.
func place(t *testing.T, net *models.Network, record models.Record) {
	t.Helper()
	t.Chdir(t.TempDir())
	must(t, modelfile.Write(FixtureModel, net, record))
}

func lintWith(t *testing.T, flags string) *Result {
	t.Helper()
	result, err := Run(t.Context(), FixtureModel, settingsOf(t, flags), Options{})
	must(t, err)
	return result
}

// writeRows writes a table of inputs, each followed by its targets.
func writeRows(t *testing.T, path string, inputs models.Matrix, targets func(input []float64) []float64) {
	t.Helper()
	var text strings.Builder
	for i := range inputs.Rows {
		cells := fmt.Sprint(append(inputs.Row(i), targets(inputs.Row(i))...))
		fmt.Fprintln(&text, strings.ReplaceAll(strings.Trim(cells, "[]"), " ", ","))
	}
	must(t, os.WriteFile(path, []byte(text.String()), 0o666))
}

func classOf(net *models.Network) func([]float64) []float64 {
	return func(input []float64) []float64 { return []float64{float64(models.TopClass(net.Eval(input)))} }
}

func rulesIn(result *Result) (ids []string) {
	for _, f := range result.Findings {
		ids = append(ids, f.Rule)
	}
	return ids
}
