package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

const underFlips = " --fault-model weight-bit-flip --protect output-layer"

// writeLabelled writes some rows as a table.
func writeLabelled(t *testing.T, path string, rows models.Matrix, labels []int) {
	t.Helper()
	var text strings.Builder
	for j := range rows.Cols {
		fmt.Fprint(&text, "x", j, ",")
	}
	text.WriteString("label\n")
	for row, label := range labels {
		fmt.Fprintf(&text, "%s,%d\n", strings.ReplaceAll(strings.Trim(fmt.Sprint(rows.Row(row)), "[]"), " ", ","), label)
	}
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
}

func classesOf(net *models.Network, rows models.Matrix) (classes []int) {
	for row := range rows.Rows {
		classes = append(classes, models.TopClass(net.Eval(rows.Row(row))))
	}
	return classes
}

func TestAClippedFileKeepsItsLayersAndItsRequirement(t *testing.T) {
	t.Chdir(t.TempDir())
	rng := testnet.Rand(1)
	net := modelfile.RoundToFloat32(testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 5, 4, 2))
	if err := modelfile.Write("model.onnx", net, models.Record{}); err != nil {
		t.Fatal(err)
	}
	rows := testnet.Rows(rng, models.Box{{Lo: -1, Hi: 1}, {Lo: -1, Hi: 1}}, 60)
	writeLabelled(t, "rows.csv", rows, classesOf(net, rows))

	const onBox = "model.onnx --input-range=-1:1 --epsilon 0.5 "
	hardenIn(t, onBox+"-o no.onnx"+underFlips, 1, "Add --clip")
	hardenIn(t, onBox+"-o no.onnx --clip --fault-model weight-bit-flip", 1, "add --protect output-layer")
	hardenIn(t, "model.onnx -o no.onnx --clip --epsilon 1"+underFlips, 2, "add --input-range")
	if _, err := os.Stat("no.onnx"); err == nil {
		t.Error("a file was written")
	}
	hardenIn(t, onBox+"-o box.pt --clip"+underFlips, 0, "must now be Hardtanh")
	hardenIn(t, onBox+"-o box.onnx --clip"+underFlips, 0, "proved to send")
	hardenIn(t, "model.onnx --data rows.csv --min-certified-accuracy 0.5 -o rows.onnx --clip"+underFlips, 0, "of 12 unseen rows")
	for path, flags := range map[string]string{"box.pt": "", "box.onnx": "", "rows.onnx": " --data rows.csv"} {
		status, stdout, stderr := runFtlint(t.Context(), strings.Fields(path+flags+" --work-limit 500")...)
		if status != 0 || !strings.Contains(stdout, "flipped bit") || !strings.Contains(stdout, "output-layer") {
			t.Errorf("%s on its record: status %d\n%s%s", path, status, stdout, stderr)
		}
		if hard := readModel(t, path); hard.Network.Depth() != 2 || (hard.Record.Box == nil) != (flags != "") {
			t.Errorf("%s has the widths %v and the box %v", path, hard.Network.Widths(), hard.Record.Box)
		}
	}
}

// realFlip is a bit of the value at some byte of a file.
type realFlip struct {
	Offset int64
	Bit    int
}

// classesInRuntime has ONNX Runtime's class for each flip and row.
func classesInRuntime(t *testing.T, python, script, path string, rows models.Matrix, flips []realFlip) (classes [][]int) {
	t.Helper()
	request, err := json.Marshal(map[string]any{"Path": path, "Rows": slices.Collect(slices.Chunk(rows.Values, rows.Cols)), "Flips": flips})
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), python, script)
	command.Stdin, command.Stderr = bytes.NewReader(request), t.Output()
	printed, err := command.Output()
	if err != nil || json.Unmarshal(printed, &classes) != nil || len(classes) != len(flips) {
		t.Fatalf("%v: %.200s", err, printed)
	}
	return classes
}

func TestPublishedClassifierSurvivesRealFlipsOnceClipped(t *testing.T) {
	python, model := os.Getenv("FTNET_PYTHON"), testnet.Shared(t, "networks", "mnist_256x2.onnx")
	if python == "" {
		t.Skip("FTNET_PYTHON is not set")
	}
	script, _ := filepath.Abs("testdata/real_flips.py")
	digits, err := dataset.Load(testnet.Shared(t, "networks", "mnist_1000.csv.gz"), dataset.Options{Inputs: 784, Outputs: 10, Task: models.Classification})
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	writeLabelled(t, "seen.csv", digits.Inputs.Slice(0, 800), digits.Labels[:800])
	writeLabelled(t, "unseen.csv", digits.Inputs.Slice(800, 1000), digits.Labels[800:])
	hardenIn(t, model+" -o hard.onnx --data seen.csv --clip --extra-neurons 256"+underFlips, 0, "of 160 unseen rows")
	job, err := lint.Load("hard.onnx", configs.Lint{Data: "unseen.csv"})
	if err != nil {
		t.Fatal(err)
	}
	q := job.Question()
	answer, _, err := prove.Decide(t.Context(), q, prove.Limits{Time: prove.NoTimeLimit, Work: 30_000})
	if err != nil {
		t.Fatal(err)
	}
	rows, atlas := answer.Rows, fault.NewAtlas(q.Network)
	t.Logf("of 200 unseen rows, %d are right, %d certified and %d unbroken", rows.Right, rows.Certified, rows.Unbroken)
	if rows.Certified < 176 || rows.Right < 196 || q.Network.Neurons() > 512+256 {
		t.Errorf("that is too few, with %d neurons", q.Network.Neurons())
	}

	var flips []realFlip
	add := func(tensor *fault.Tensor, index, bit int) {
		offset, _ := tensor.Offset(index)
		flips = append(flips, realFlip{offset, bit})
	}
	var broken []int // by the first flips
	for row, attack := range rows.Attacks {
		if len(attack) == 1 {
			tensor := atlas.Tensor(attack[0])
			add(tensor, tensor.Index(attack[0]), bits.TrailingZeros32(attack[0].Flips))
			broken = append(broken, row)
		}
	}
	rng := testnet.Rand(1)
	for _, tensor := range atlas.Tensors() {
		for i := 0; i < 60 && q.Exposed(tensor); i++ {
			add(tensor, rng.IntN(len(tensor.Values)), min(23+rng.IntN(21), 30))
		}
	}
	t.Logf("%d witnesses, and %d flips in all", len(broken), len(flips))
	for i, classes := range classesInRuntime(t, python, script, "hard.onnx", q.Rows, flips) {
		if i < len(broken) && classes[broken[i]] == q.Labels[broken[i]] {
			t.Errorf("the witness %v does not break row %d", rows.Attacks[broken[i]], broken[i])
		}
		for row, class := range classes {
			if rows.Verdicts[row] == prove.Certified && class != q.Labels[row] {
				t.Errorf("%+v gives the certified row %d the class %d", flips[i], row, class)
			}
		}
	}
}
