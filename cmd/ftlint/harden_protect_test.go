package main

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"ftnet/models/testnet"
)

func TestAQuantisedModelGetsAListThatProtectTakesBack(t *testing.T) {
	archive, err := zip.OpenReader("../../models/modelfile/testdata/tflite.zip")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	if err := errors.Join(os.CopyFS(".", archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
	const model = "tflite/FULLY_CONNECTED.int8.0.tflite"
	const question = model + " --data rows.csv --fault-model weight-bit-flip --min-certified-accuracy 0.7"
	net, rng := readModel(t, model).Network, testnet.Rand(1)
	rows := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 40)
	writeLabelled(t, "rows.csv", rows, classesOf(net, rows))

	hardenIn(t, question+" -o bits.csv", 0, "that did not choose it")
	for protect, want := range map[string]int{"none": 1, "bits.csv": 0} {
		if status, stdout, stderr := runFtlint(t.Context(), strings.Fields(question+" --work-limit 500 --protect "+protect)...); status != want {
			t.Errorf("--protect %s: status %d\n%s%s", protect, status, stdout, stderr)
		}
	}
	hardenIn(t, question+" --protect bits.csv", 0, "nothing more protected")
	hardenIn(t, question+" -o hard.onnx", 1, "hard.onnx is not written")
	hardenIn(t, model+" --data rows.csv --extra-neurons 1 -o hard.onnx", 2, "give --fault-model weight-bit-flip")
	spec := "(declare-network f (declare-input X Real [%d]) (declare-output Y Real [%d])) (assert (<= Y[0] 0))"
	writeFile(t, "low.vnnlib", fmt.Sprintf(spec, net.Inputs(), net.Outputs()))
	hardenIn(t, model+" --spec low.vnnlib --fault-model weight-bit-flip -o hard.onnx", 2, "takes no --spec")
	hardenIn(t, question+" --radius 0.01 -o hard.onnx", 2, "takes no --spec or --radius")
	if _, err := os.Stat("hard.onnx"); err == nil {
		t.Error("a model was written")
	}
}
