package campaign

import (
	"bytes"
	"cmp"
	"context"
	"testing"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

func listOf(ctx context.Context, t *testing.T, job *lint.Job, options Options) (string, error) {
	t.Helper()
	settings := &Settings{CriticalBits: "bits.csv", Float64: true}
	if err := settings.SettleCriticalBits(&job.Settings); err != nil {
		t.Fatal(err)
	}
	study, err := Run(ctx, job, settings, options)
	if err != nil {
		return "", err
	}
	var list bytes.Buffer
	err = study.CriticalBits.Write(&list)
	return list.String(), err
}

// The search is itself held against brute force, and against TensorFlow's kernels.
func checkList(t *testing.T, job *lint.Job) {
	t.Helper()
	job.Settings.Data, job.Settings.Task = "rows", models.Classification
	q := protect.Question{Network: job.Model.Network, Rows: job.Data.Inputs, Classifier: true, CountRows: true}
	found, err := protect.Search(t.Context(), q, prove.Limits{Time: prove.NoTimeLimit})
	var want bytes.Buffer
	if err != nil || len(found.Bits) == 0 || protect.WriteList(&want, q.Network, found.Bits) != nil {
		t.Fatal("the search found nothing:", err)
	}
	if got, err := listOf(t.Context(), t, job, Options{}); got != want.String() {
		t.Errorf("the campaign lists\n%.300s\nand the search\n%.300s\n%v", got, &want, err)
	}
}

func TestACampaignListsTheCriticalBits(t *testing.T) {
	rng := testnet.Rand(1)
	integer, rows := testnet.IntegerMLP(rng, models.DoubleRounding, 6, 5, 3)
	for _, net := range []*models.Network{integer, testnet.MLP(rng, models.Activation{Kind: models.ReLU}, 6, 5, 3)} {
		checkList(t, &lint.Job{Path: "model", Model: &modelfile.Model{Network: net}, Data: &dataset.Set{Inputs: rows}})
	}
}

func TestCriticalBitsOfDeployedModels(t *testing.T) {
	for _, name := range []string{"mlp_int8", "cnn_int8"} {
		job, err := lint.Open(testnet.Shared(t, "deployed", name+".tflite"), configs.Lint{Data: testnet.Shared(t, "deployed", name+".rows.npz")})
		if err := cmp.Or(err, job.ReadData()); err != nil {
			t.Fatal(err)
		}
		checkList(t, job)
	}
}
