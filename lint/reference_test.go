package lint_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"ftnet/lint"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// inFloat32 runs a network as a float32 runtime might.
func inFloat32(net *models.Network, input []float64) []float64 {
	values := input
	for _, node := range net.Nodes {
		layer := node.Op.(*op.Dense)
		next := make([]float64, layer.Out)
		for i := range next {
			sum := float32(layer.Bias.Values[i])
			for from, weight := range layer.Into(i) {
				sum += float32(weight) * float32(values[from])
			}
			next[i] = float64(float32(node.Activation.Eval(float64(sum))))
		}
		values = next
	}
	return values
}

func TestReferenceConfirmsOrContradictsTheReading(t *testing.T) {
	rng := testnet.Rand(1)
	net := modelfile.RoundToFloat32(testnet.MLP(rng, models.NewActivation(models.ReLU), 3, 300, 40, 40, 3))
	net.Head = models.Head{Activation: models.NewActivation(models.Tanh), Scale: []float64{0.25, 0.25, 2}}
	rows := testnet.Rows(rng, testnet.Box(rng, 3), 50)
	logits := func(input []float64) []float64 { return inFloat32(net, input) }
	returned := func(skip float64) func([]float64) []float64 {
		return func(input []float64) []float64 {
			values := logits(input)
			values[1] += skip * input[1]
			net.Head.Apply(values)
			return values
		}
	}
	linttest.Place(t, net, models.Record{})
	for name, c := range map[string]struct {
		rows              models.Matrix
		outputs           func([]float64) []float64
		refusal, unjudged string
	}{
		"right":          {rows, returned(0), "", ""},
		"state's logits": {rows, logits, "", ""},
		"faint skip":     {rows, returned(0.003), "output 1 is", ""},
		"one row":        {rows.Pick([]int{0}), returned(0), "", "vary too little"},
		"a row twice":    {rows.Pick([]int{0, 0}), returned(0), "", "vary too little"},
		"no outputs":     {rows, func([]float64) []float64 { return nil }, "no outputs", ""},
		"no rows":        {rows.Pick(nil), returned(0), "--reference", ""},
	} {
		linttest.WriteRows(t, "reference.csv", c.rows, c.outputs)
		job, err := lint.Open(rules.FixtureModel, linttest.Settings(t, "--reference reference.csv"))
		if (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: %v", name, err)
		}
		if err != nil {
			continue
		}
		job.Model.Doubt = "There is room for a skip"
		if got := job.Unconfirmed(); (got != "") != (c.unjudged != "") || !strings.Contains(got, c.unjudged) {
			t.Errorf("%s: %q", name, got)
		}
		content, err := os.ReadFile("reference.csv")
		if err != nil || !strings.Contains(strings.Join(job.FileAssumptions(), " "), fmt.Sprintf("%x", sha256.Sum256(content))) {
			t.Errorf("%s: the assumptions lack the hash: %q, %v", name, job.FileAssumptions(), err)
		}
	}
}

func TestDoubtNamesItsCures(t *testing.T) {
	job := &lint.Job{Model: &modelfile.Model{}}
	if got := job.Unconfirmed(); got != "" {
		t.Error(got)
	}
	job.Model.Doubt = "There is room for a skip"
	if got := job.Unconfirmed(); !strings.HasPrefix(got, job.Model.Doubt) || !strings.Contains(got, "--reference") || !strings.Contains(got, "--layer-order") {
		t.Error(got)
	}
}

func TestReferenceIsClippedAsTheFormatClips(t *testing.T) {
	t.Chdir(t.TempDir())
	linttest.Must(t, os.WriteFile("m.nnet", []byte("2,1,1,1\n1,1,1\n0\n0\n1\n0,0\n1,1\n1\n0\n3\n0\n"), 0o666))
	for rows, agrees := range map[string]bool{"0.5,1.5\n2,3\n": true, "0.5,1.5\n2,6\n": false} {
		linttest.Must(t, os.WriteFile("reference.csv", []byte(rows), 0o666))
		if _, err := lint.Open("m.nnet", linttest.Settings(t, "--reference reference.csv")); (err == nil) != agrees {
			t.Errorf("%q: %v", rows, err)
		}
	}
}

func TestReferenceInAnArchiveOfArrays(t *testing.T) {
	rng := testnet.Rand(2)
	net := testnet.RBF(rng, 4, 5, 2)
	rows := testnet.Rows(rng, testnet.Box(rng, 4), 3)
	linttest.Place(t, net, models.Record{})
	for _, gain := range []float64{1, 1.01} {
		var outputs []float32
		for row := range rows.Rows {
			for _, value := range net.Eval(rows.Row(row)) {
				outputs = append(outputs, float32(gain*value))
			}
		}
		var content bytes.Buffer
		archive := zip.NewWriter(&content)
		add := func(name, element, shape string, values any) {
			header := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s)}\n", element, shape)
			member, err := archive.Create(name + ".npy")
			linttest.Must(t, err)
			linttest.Must(t, binary.Write(member, binary.LittleEndian, append([]byte("\x93NUMPY\x01\x00"), append([]byte{byte(len(header)), 0}, header...)...)))
			linttest.Must(t, binary.Write(member, binary.LittleEndian, values))
		}
		add("x", "f8", "3, 2, 2", rows.Values)
		add("outputs", "f4", "3, 2", outputs)
		linttest.Must(t, archive.Close())
		linttest.Must(t, os.WriteFile("reference.npz", content.Bytes(), 0o666))
		if job, err := lint.Open(rules.FixtureModel, linttest.Settings(t, "--reference reference.npz")); (err == nil && job.Confirms()) != (gain == 1) {
			t.Errorf("with the gain %v: %v", gain, err)
		}
	}
}
