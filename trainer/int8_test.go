package trainer

import (
	"math"
	"path/filepath"
	"reflect"
	"testing"

	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestInt8TrainingEndsOnItsCodesAndResumes(t *testing.T) {
	for name, data := range map[string]Data{"apart": surface(320), "folded": hermite()} {
		cfg := settings(t, "model.hidden=[16,16]", "model.weights=int8", "train.dropout=0.01")
		whole := train(t, cfg, data, Options{})
		layers, ends := op.SplitEnds(whole.Network)
		if (ends.Before != nil) != (name == "apart") || (ends.After != nil) != (name == "apart") {
			t.Errorf("%s: the ends are %+v", name, ends)
		}
		for l := range layers.Nodes {
			weights := testnet.Dense(layers, l+1).Weights
			for _, w := range weights.Values {
				if code := w / weights.Max() * math.MaxInt8; math.Abs(code-math.Round(code)) > 1e-3 {
					t.Fatalf("%s: layer %d has a weight of %v steps", name, l+1, code)
				}
			}
		}
		if mse := meanSquaredError(whole.Network, data.Holdout); math.Abs(mse/whole.Kept.MSE-1) > 0.5 {
			t.Errorf("%s: the network's MSE is %v, and training measured %v", name, mse, whole.Kept.MSE)
		}
		cfg.Train.Checkpoint = filepath.Join(t.TempDir(), "checkpoint")
		stopAt(t, 101, cfg, data)
		if resumed := train(t, cfg, data, Options{Resume: true}); resumed.ResumedAt != 101 || !reflect.DeepEqual(resumed.Network, whole.Network) {
			t.Errorf("%s: resuming at step %d gave other weights", name, resumed.ResumedAt)
		}
		cfg.Model.Weights = models.Float32
		if _, err := Train(t.Context(), cfg, data, Options{Resume: true}); err == nil {
			t.Errorf("%s: a float run resumed from an int8 checkpoint", name)
		}
	}
}

func TestOnlyColumnsThatSuitOneCodingAreAlike(t *testing.T) {
	rows := func(last func(i int) float64) models.Matrix {
		m := models.NewMatrix(100, 20)
		for i := range m.Values {
			m.Values[i] = float64(i % 7)
		}
		for i := range m.Rows {
			m.Row(i)[19] = last(i)
		}
		return m
	}
	for name, c := range map[string]struct {
		last  func(int) float64
		alike bool
	}{
		"a constant":      {func(int) float64 { return 0 }, true},
		"a rare pixel":    {func(i int) float64 { return float64(i/99) / 100 }, true},
		"a small column":  {func(i int) float64 { return float64(i) / 1000 }, false},
		"a large column":  {func(i int) float64 { return float64(i) }, false},
		"a large outlier": {func(i int) float64 { return float64(i/99) * 100 }, false},
	} {
		if alike(rows(c.last)) != c.alike {
			t.Errorf("with %s, alike is %v", name, !c.alike)
		}
	}
}
