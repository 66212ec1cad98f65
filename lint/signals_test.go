package lint_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ftnet/configs"
	"ftnet/lint/audit"
	"ftnet/lint/internal/linttest"
	"ftnet/models"
	"ftnet/models/testnet"
)

func TestAHeaderNamesTheInputsAndTheirUnits(t *testing.T) {
	linttest.Place(t, testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 44, 2, 1), models.Record{})
	header := []string{"speed [m/s]", "sepal length (cm)", "f(x)", "q[3]"}
	for i := range 40 {
		header = append(header, fmt.Sprint("pixel", i))
	}
	linttest.Must(t, os.WriteFile("rows.csv", []byte(strings.Join(header, ",")+",thrust (N)\n"+strings.Repeat("0.5,", 44)+"0.25\n"), 0o666))
	r := linttest.Lint(t, "--data rows.csv --time-limit 0")
	one := func(name, unit string) configs.Signal { return configs.Signal{Name: name, Unit: unit, Count: 1} }
	inputs := []configs.Signal{one("speed", "m/s"), one("sepal length", "cm"), one("f(x)", ""), one("q[3]", ""), {Name: "pixel0 … pixel39", Count: 40}}
	if r.Inputs.NamedBy != audit.ByData || !slices.Equal(r.Inputs.List, inputs) || !slices.Equal(r.Outputs.List, []configs.Signal{one("thrust", "N")}) {
		t.Errorf("got %+v and %+v", r.Inputs, r.Outputs)
	}
}

func TestTheGraphHasEachLayerOnceAndItsSkips(t *testing.T) {
	rng, joins := testnet.Rand(3), 0
	for _, net := range []*models.Network{linttest.Residual(), testnet.Small(rng), testnet.Small(rng)} {
		steps, read := audit.GraphOf(net), map[int]bool{}
		var layers []int
		for i, step := range steps {
			for _, from := range step.From {
				read[from] = true
			}
			if step.Layer > 0 {
				layers = append(layers, step.Layer)
			}
			joins += len(step.From) - 1
			if slices.Max(step.From) > i {
				t.Errorf("step %d reads %v", i+1, step.From)
			}
		}
		if len(read) != len(steps) || len(layers) != len(net.Layers()) || !slices.IsSorted(layers) {
			t.Errorf("a step leads nowhere, or a layer is missing: %+v", steps)
		}
	}
	if joins == 0 {
		t.Error("the residual network has no skip")
	}
}
