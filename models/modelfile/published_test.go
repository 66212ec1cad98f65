package modelfile

import (
	"compress/gzip"
	"encoding/csv"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"ftnet/models"
	"ftnet/models/testnet"
)

func published(t *testing.T, name string, widths ...int) *Model {
	t.Helper()
	model, err := Read(testnet.Shared(t, "networks", name), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := model.Network.Widths(); !slices.Equal(got, widths) {
		t.Fatalf("%s has the widths %v, want %v", name, got, widths)
	}
	return model
}

func TestPublishedClassifiersGetTheirKnownAccuracy(t *testing.T) {
	file := must(os.Open(testnet.Shared(t, "networks", "mnist_1000.csv.gz")))
	defer file.Close() //nolint:errcheck // only read
	rows := must(csv.NewReader(must(gzip.NewReader(file))).ReadAll())[1:]
	for _, model := range []*Model{
		published(t, "mnist_256x2.onnx", 784, 256, 256, 10),
		published(t, "mnist_sigmoid_6x200.onnx", 784, 200, 200, 200, 200, 200, 200, 10),
	} {
		right := 0
		for _, row := range rows {
			values := make([]float64, len(row))
			for i, cell := range row {
				values[i] = must(strconv.ParseFloat(cell, 64))
			}
			if models.TopClass(model.Network.Eval(values[:784])) == int(values[784]) {
				right++
			}
		}
		if right != 993 {
			t.Errorf("%d rows are right, want 993", right)
		}
	}
}

// The two files hold one network, the .nnet in physical units and the ONNX in scaled ones.
func TestPublishedACASXuAgreesAcrossFormats(t *testing.T) {
	widths := []int{5, 50, 50, 50, 50, 50, 50, 5}
	physical, scaled := published(t, "acasxu.nnet", widths...), published(t, "acasxu_1_1.onnx", widths...)
	if got, want := physical.Record.Box.String(), "0:60760,-3.141593:3.141593,-3.141593:3.141593,100:1200,0:1200"; got != want {
		t.Errorf("the box is %s, want %s", got, want)
	}
	means, ranges := []float64{19791.091, 0, 0, 650, 600}, []float64{60261, 6.28318530718, 6.28318530718, 1100, 1200}
	rows := testnet.Rows(testnet.Rand(1), physical.Record.Box, 20)
	for i := range rows.Rows {
		input := slices.Clone(rows.Row(i))
		for j := range input {
			input[j] = (input[j] - means[j]) / ranges[j]
		}
		want := scaled.Network.Eval(input)
		for j, got := range physical.Network.Eval(rows.Row(i)) {
			got = (got - 7.5188840201) / 373.94992
			if math.Abs(got-want[j]) > 1e-5 {
				t.Fatalf("row %d, output %d: %v from .nnet and %v from ONNX", i, j, got, want[j])
			}
		}
	}
}
