package job

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"ftnet/configs"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runOn trains in the working folder, on 100 rows of one input and two targets, and returns the notes too.
func runOn(t *testing.T, row func(i int, x float64) []float64, overrides ...string) (*Result, string) {
	t.Helper()
	var table, notes strings.Builder
	for i := range 100 {
		cells := row(i, float64(i)/50-1)
		fmt.Fprintf(&table, "%v,%v,%v\n", cells[0], cells[1], cells[2])
	}
	must(t, os.WriteFile("rows.csv", []byte(table.String()), 0o666))
	must(t, os.WriteFile("c.yaml", []byte("{data: {source: rows.csv, target: [2, 3]}, train: {epochs: 60}, proof: {time_limit: 0}}"), 0o666))
	cfg, err := configs.LoadTrain("c.yaml", overrides)
	must(t, err)
	result, err := Run(t.Context(), *cfg, Options{Log: &notes})
	must(t, err)
	return result, notes.String()
}

func smooth(_ int, x float64) []float64 { return []float64{x, 0.01 * math.Sin(x), x * x} }

func TestEachOutputNamesTheRowThatSetsItsError(t *testing.T) {
	t.Chdir(t.TempDir())
	result, _ := runOn(t, func(i int, x float64) []float64 {
		cells := smooth(i, x)
		cells[1] += map[int]float64{37: 0.05}[i]
		cells[2] += map[int]float64{81: 5}[i]
		return cells
	}, "model.hidden=8")
	nominal := result.Record.Nominal
	if !slices.Equal(nominal.SetBy, []string{"row 37 of rows.csv", "row 81 of rows.csv"}) || math.Abs(nominal.Error[0]-0.05) > 0.01 || math.Abs(nominal.Error[1]-5) > 1 {
		t.Errorf("ε′ is %+v", nominal)
	}
}

func TestFineTuningKeepsTheHeadAndOnlyATrueHardening(t *testing.T) {
	t.Chdir(t.TempDir())
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 1, 8, 2)
	net.Head = models.Head{Activation: models.NewActivation(models.Tanh), Scale: []float64{0.015625, 2}}
	hidden, output := testnet.Dense(net, 1), testnet.Dense(net, 2)
	hidden.Weights.Values[1], hidden.Bias.Values[1] = hidden.Weights.Values[0], hidden.Bias.Values[0]
	output.Into(0)[1], output.Into(1)[1] = output.Into(0)[0], output.Into(1)[0]
	must(t, modelfile.Write("first.pt", net, models.Record{Hardened: true}))
	for dropout, hardened := range map[string]bool{"0": true, "0.02": false} {
		result, _ := runOn(t, smooth, "model.from=first.pt", "train.epochs=200", "train.dropout="+dropout)
		saved, err := modelfile.Read("model.pt", modelfile.Options{})
		must(t, err)
		if saved.Record.Hardened != hardened || !slices.Equal(saved.Network.Head.Scale, net.Head.Scale) || result.Record.Nominal.Error[0] > 0.003 {
			t.Errorf("dropout %s: hardened is %v, the head %+v and ε′ %v", dropout, saved.Record.Hardened, saved.Network.Head, result.Record.Nominal.Error)
		}
	}
}

func TestFloat64IsSavedOnlyWhereFloat32WouldShow(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		offset, spread float64
		settings       []string
		reason         string
	}{
		{0, 1, []string{"model.hidden=[256, 256]"}, ""},
		{101325, 5000, []string{"model.hidden=16"}, ""},
		{1.7e9, 1800, []string{"model.hidden=16"}, "float32 weights"},
		{1000, 1, []string{"model.hidden=16"}, ""},
		{1000, 1, []string{"model.hidden=16", "model.scaling=folded"}, "of a range"},
		{100, 1, []string{"model.centers=8"}, "float32 arithmetic"},
		{100, 1, []string{"model.hidden=16", "faults.epsilon=0.001", "faults.nominal_error=0", "model.scaling=folded"}, "of a budget"},
	} {
		result, notes := runOn(t, func(i int, x float64) []float64 { return append([]float64{c.offset + c.spread*x}, smooth(i, x)[1:]...) }, c.settings...)
		float32Saved := modelfile.RoundToFloat32(result.Network).Digest() == result.Network.Digest()
		if float32Saved != (c.reason == "") || float32Saved == strings.Contains(notes, "float64") || !strings.Contains(notes, c.reason) {
			t.Errorf("%v ± %v with %v: float32 is %v, with the notes %q", c.offset, c.spread, c.settings, float32Saved, notes)
		}
	}
}

func TestTheFloat32AllowanceMatchesFiniteDifferences(t *testing.T) {
	for seed := range uint64(50) {
		rng := testnet.Rand(seed)
		net := testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 4, 3, 2)
		row := testnet.Rows(rng, testnet.Box(rng, 2), 1)
		want, values := make([]float64, 2), net.Run(row.Values, nil)
		for l := range net.Nodes {
			layer := testnet.Dense(net, l+1)
			for i, bias := range layer.Bias.Values {
				healthy, step := net.Eval(row.Values), worstRounding(layer, i, values[l])
				layer.Bias.Values[i] += step
				for k, output := range net.Eval(row.Values) {
					want[k] += math.Abs(output - healthy[k])
				}
				layer.Bias.Values[i] = bias
			}
		}
		for k, got := range float32Allowances(net, row) {
			if math.Abs(got-want[k]) > 1e-3*want[k] {
				t.Errorf("seed %d, output %d: the allowance is %v, and moving each sum gives %v", seed, k, got, want[k])
			}
		}
	}
}
