package trainer

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"ftnet/configs"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/dataset"
	"ftnet/models/testnet"
)

// settings reads overrides on top of a small config, as fttrain would.
func settings(t testing.TB, overrides ...string) *configs.Train {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.yaml")
	text := "data: {source: unused.csv}\nmodel: {hidden: [24]}\ntrain: {epochs: 40, batch_size: 32}"
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	cfg, err := configs.LoadTrain(path, overrides)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func train(t testing.TB, cfg *configs.Train, data Data, options Options) *Outcome {
	t.Helper()
	outcome, err := Train(t.Context(), cfg, data, options)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func split(set *dataset.Set) Data {
	data := Data{Box: set.Inputs.Extent()}
	data.Train, data.Holdout = set.Split(0.2, 1)
	return data
}

// surface is a smooth regression whose columns are huge, tiny and constant.
func surface(rows int) Data {
	box := models.Box{{Lo: 5000, Hi: 7000}, {Lo: -1e-3, Hi: 1e-3}, {Lo: 3, Hi: 3}}
	set := &dataset.Set{Inputs: testnet.Rows(testnet.Rand(1), box, rows), Targets: models.NewMatrix(rows, 1)}
	for i := range rows {
		x := set.Inputs.Row(i)
		set.Targets.Values[i] = 300 + 10*math.Sin((x[0]-6000)/500) + 5000*x[1]
	}
	return split(set)
}

// surfaceVariance is that of surface's targets.
const surfaceVariance = 68

// blobs is three classes of 80%, 15% and 5% of the rows.
func blobs(rows, inputs int) Data {
	rng, set := testnet.Rand(2), &dataset.Set{Inputs: models.NewMatrix(rows, inputs)}
	for i := range rows {
		class := [20]int{16: 1, 17: 1, 18: 1, 19: 2}[i%20]
		for j := range inputs {
			set.Inputs.Row(i)[j] = 50 + rng.NormFloat64()
		}
		set.Inputs.Row(i)[class] += 6
		set.Labels = append(set.Labels, class)
	}
	return split(set)
}

func meanSquaredError(net *models.Network, set *dataset.Set) (mean float64) {
	for i, output := range batch.Outputs(net, set.Inputs, nil).Values {
		miss := output - set.Targets.Values[i]
		mean += miss * miss / float64(len(set.Targets.Values))
	}
	return mean
}

func largestError(net *models.Network, set *dataset.Set) (largest float64) {
	for i, output := range batch.Outputs(net, set.Inputs, nil).Values {
		largest = max(largest, math.Abs(output-set.Targets.Values[i]))
	}
	return largest
}

func hermite() Data {
	options := dataset.HermiteOptions{From: -4, To: 4, Rows: 256, Normalize: true, Grid: true}
	set := dataset.Hermite(options)
	options.Rows = 301
	return Data{Train: set, Holdout: dataset.Hermite(options), Box: set.Inputs.Extent()}
}
