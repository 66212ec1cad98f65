package modelfile

import (
	"bytes"
	"encoding/json"
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/op"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

var integerChains = flag.Int("integer-chains", 4, "how many int8 chains of each activation to write")

// writtenChain is a float network, some rows, and the int8 file that was made of them.
type writtenChain struct {
	Path   string
	Inputs [][]float64
	float  *models.Network
	rows   models.Matrix
	model  *Model
}

// writeChains writes every activation that the format takes, with and without scaling at the ends.
func writeChains(t *testing.T, extension string) (written []writtenChain) {
	rng := testnet.Rand(1)
	clipped := models.Activation{Kind: models.Hardtanh, Max: 1}
	for _, a := range append(testnet.Activations(), clipped, models.NewActivation(models.Softplus)) {
		for i := range *integerChains {
			c := writtenChain{Path: filepath.Join(t.TempDir(), a.Name()+extension), float: testnet.MLP(rng, a, 3, 8+rng.IntN(60), 8, 2)}
			if CheckIntegerWritable(c.Path, []models.Activation{a}) != nil {
				continue
			}
			box := models.Box{{Lo: -1, Hi: 2}, {Lo: -1, Hi: 1}, {Hi: 2}}
			c.float.Nodes[0].Gain = float64(i % 3)
			if i%2 == 1 {
				box = models.Box{{Lo: 900, Hi: 1200}, {Lo: -1e-3, Hi: 1e-3}, {Lo: 3, Hi: 5}}
				c.float = op.Ends{
					Before: op.InputEnd.Scaling([]float64{1000, 0, 3}, []float64{100, 1e-3, 1}), After: op.OutputEnd.Scaling([]float64{-7, 0}, []float64{0.03, 70}),
				}.Around(c.float)
			}
			c.rows = testnet.Rows(rng, box, 300)
			file, facts := must(NewIntegerFile(c.Path, must(quantise.NewChain(c.float, c.rows)))), models.Record{Task: models.Regression, Box: box}
			must(0, file.Save(facts))
			c.model = must(Read(c.Path, Options{}))
			if !reflect.DeepEqual(c.model.Record, facts) || c.model.Network.Digest() != file.Network.Digest() {
				t.Errorf("%s has the record %+v, or other numbers than its draft", c.Path, c.model.Record)
			}
			for row := range c.rows.Rows {
				c.Inputs = append(c.Inputs, c.rows.Row(row))
			}
			c.Inputs = append(c.Inputs, []float64{1e4, -50, 7}, []float64{-1e4, 50, 0})
			written = append(written, c)
		}
	}
	return written
}

func TestAnIntegerFileComputesNearlyAsItsFloatNetwork(t *testing.T) {
	for extension, kinds := range map[string]int{".onnx": 17, ".tflite": 11} {
		seen := map[string]bool{}
		for _, c := range writeChains(t, extension) {
			net := c.model.Network
			seen[filepath.Base(c.Path)] = true
			if !net.Integer() || !slices.Equal(net.Widths(), c.float.Widths()) || net.Node(net.Layers()[0].Weights).Gain != c.float.Node(c.float.Layers()[0].Weights).Gain {
				t.Fatalf("%s is read as %s", c.Path, outline(net))
			}
			if text := strings.Join(c.model.Assumptions, " "); strings.Contains(text, "VNNI") || strings.Contains(text, "maths library") {
				t.Errorf("%s leaves its codes in doubt: %s", c.Path, text)
			}
			wanted := batch.Outputs(c.float, c.rows, nil)
			ranges := wanted.Extent()
			for i, got := range batch.Outputs(net, c.rows, nil).Values {
				if size := ranges[i%2].Width() + ranges[i%2].Magnitude(); math.Abs(got-wanted.Values[i]) > 0.1*size {
					t.Fatalf("%s gives %v, and floats %v, in %v", c.Path, got, wanted.Values[i], ranges[i%2])
				}
			}
		}
		if len(seen) != kinds {
			t.Errorf("%s takes the activations %v, want %d", extension, seen, kinds)
		}
	}
}

func TestRuntimesGiveAnIntegerFilesVeryOutputs(t *testing.T) {
	for extension, variable := range map[string]string{".onnx": "FTNET_PYTHON", ".tflite": "FTNET_TENSORFLOW"} {
		t.Run(extension, func(t *testing.T) {
			python := os.Getenv(variable)
			if python == "" {
				t.Skip(variable + " is not set")
			}
			chains := writeChains(t, extension)
			command := exec.CommandContext(t.Context(), python, "testdata/integer_peer.py")
			command.Stdin, command.Stderr = bytes.NewReader(must(json.Marshal(chains))), t.Output()
			var results [][][]float64
			must(0, json.Unmarshal(must(command.Output()), &results))
			for j, c := range chains {
				for i, input := range c.Inputs {
					got := c.model.Network.Eval(input)
					if !slices.EqualFunc(got, results[j][i], func(a, b float64) bool { return float32(a) == float32(b) }) {
						t.Errorf("%s, row %d: the runtime gives %v, and we give %v", c.Path, i, results[j][i], got)
						break
					}
				}
			}
		})
	}
}

func TestAQuantisedFileMayKeepTheFloatModelsRecord(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), 2, 3, 2)
	chain := must(quantise.NewChain(net, testnet.Rows(testnet.Rand(1), models.Box{{Hi: 1}, {Hi: 1}}, 10)))
	var content bytes.Buffer
	must(0, onnx.WriteInteger(&content, chain, must(record.Encode(net, models.Record{Task: models.Classification}))))
	model := must(decodeBytes(content.Bytes(), "", Options{}))
	if got, want := model.Network.Eval([]float64{0.5, 0.5}), net.Eval([]float64{0.5, 0.5}); model.Record.Task != models.Classification || !closeTo(got, want, 0.05) {
		t.Errorf("it gives %v, want about %v, and has the record %+v", got, want, model.Record)
	}
}

func TestScalingAtTheEndsStaysOutOfTheWeights(t *testing.T) {
	chain := RoundToFloat32(testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 2, 2))
	before, after := op.InputEnd.Scaling([]float64{1000, 0}, []float64{100, 0.125}), op.OutputEnd.Scaling([]float64{0, 0}, []float64{1, 64})
	for _, ends := range []op.Ends{{Before: before}, {After: after}, {Before: before, After: after}, {Before: op.InputEnd.Scaling([]float64{2, 2}, []float64{3, 3})}} {
		net := ends.Around(chain)
		for _, extension := range extensions {
			read := must(Read(write(t, "model"+extension, net, models.Record{}), Options{}))
			layers, _ := op.SplitEnds(read.Network)
			input := []float64{1050, 0.1}
			if layers.Digest() != chain.Digest() || read.Network.Digest() != net.Digest() || !slices.Equal(read.Network.Eval(input), net.Eval(input)) || read.Doubt != "" {
				t.Errorf("%s is read from %s as %s", outline(net), extension, outline(read.Network))
			}
		}
	}
}
