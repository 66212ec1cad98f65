package modelfile

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/testnet"
)

var (
	tfliteArchive = flag.String("tflite", "testdata/tflite.zip", "an archive from testdata/tflite/make.py")
	tfliteDamages = flag.Int("damages", 10, "how often to damage each TensorFlow Lite file")
)

// tfliteEntry has what TensorFlow's reference kernels returned, or the words of a refusal.
type tfliteEntry struct {
	entry
	Integer bool
}

func checkTFLite(t *testing.T, archive string) {
	var entries []tfliteEntry
	folder := unpacked(t, archive)[0]
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "manifest.json"))), &entries))
	for _, e := range entries {
		t.Run(e.File, func(t *testing.T) {
			path := filepath.Join(folder, e.File)
			model, err := Read(path, Options{})
			if e.Mention != nil {
				checkRefusal(t, path, err, e.Mention...)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			net := model.Network
			if err := net.Validate(); err != nil || net.Integer() != e.Integer || net.Inputs() != len(e.Inputs[0]) {
				t.Fatalf("%s is invalid, takes %d values, or has the rounding %q: %v", outline(net), net.Inputs(), net.Rounding(), err)
			}
			for i, want := range e.Returned {
				got := withHead(net, e.Inputs[i])
				if model.Record.Task == models.Classification { // it ends in ARG_MAX
					got = []float64{float64(slices.Index(got, slices.Max(got)))}
				}
				if !closeTo(got, want, 1e-5) || e.Integer && !slices.Equal(got, want) {
					t.Fatalf("%s gives %v for row %d, want %v", outline(net), got, i, want)
				}
			}
			if text := strings.Join(model.Assumptions, " "); strings.HasPrefix(e.File, "TANH.int8") && !strings.Contains(text, "TensorFlow Lite Micro") {
				t.Errorf("the assumptions do not say where runtimes differ: %s", text)
			}
			t.Log(outline(net))
		})
	}
}

func TestTFLiteModelsMatchTheReferenceKernels(t *testing.T) { checkTFLite(t, *tfliteArchive) }

func TestRandomTFLiteModelsMatchTheReferenceKernels(t *testing.T) {
	python, archive := os.Getenv("FTNET_TENSORFLOW"), filepath.Join(t.TempDir(), "random.zip")
	if python == "" {
		t.Skip("set FTNET_TENSORFLOW to a Python with TensorFlow 2.19")
	}
	command := exec.CommandContext(t.Context(), python, slices.Concat([]string{"-B", "testdata/tflite/make.py", archive}, strings.Fields("1 20 5 50"))...)
	command.Stderr = t.Output()
	must(0, command.Run())
	checkTFLite(t, archive)
}

func tfliteFixtures(tb testing.TB) map[string][]byte {
	files := map[string][]byte{}
	for _, path := range must(filepath.Glob(filepath.Join(unpacked(tb, *tfliteArchive)[0], "*.tflite"))) {
		files[strings.TrimSuffix(filepath.Base(path), ".0.tflite")] = must(os.ReadFile(path))
	}
	return files
}

// checkAnyTFLite fails by a panic, or by a network that is read and is not valid or cannot run.
func checkAnyTFLite(t *testing.T, content []byte) {
	model, err := decodeBytes(content, "", Options{})
	if err != nil {
		return
	}
	net := model.Network
	if err := net.Validate(); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(net.Nodes, func(node models.Node) bool { return node.Width() > 1000 }) {
		withHead(net, make([]float64, net.Inputs()))
	}
}

func FuzzTFLite(f *testing.F) {
	for _, content := range tfliteFixtures(f) {
		f.Add(content)
	}
	f.Fuzz(checkAnyTFLite)
}

func TestDamagedTFLiteFilesAreRefusedOrValid(t *testing.T) {
	files, rng := tfliteFixtures(t), testnet.Rand(1)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		whole := files[name]
		for range *tfliteDamages {
			content := slices.Clone(whole)
			for range 1 + rng.IntN(3) { // mostly sizes and indices, which are small whole words
				words := []uint32{0, 1, uint32(rng.IntN(40)), -uint32(rng.IntN(4)), 1 << rng.IntN(32), rng.Uint32()}
				binary.LittleEndian.PutUint32(content[8+4*rng.IntN(len(content)/4-2):], words[rng.IntN(len(words))])
			}
			checkAnyTFLite(t, content)
		}
		if _, err := decodeBytes(whole[:8+rng.IntN(len(whole)/2)], "", Options{}); err == nil || !strings.Contains(err.Error(), "truncated or damaged") {
			t.Errorf("%s, cut short: %v", name, err)
		}
	}
}

func TestTFLiteLayersHaveShortDistinctNames(t *testing.T) {
	net := must(decodeBytes(tfliteFixtures(t)["residual.int8"], "", Options{})).Network
	var names []string
	for _, layer := range net.Layers() {
		names = append(names, net.Node(cmp.Or(layer.Weights, layer.Node)).Name)
	}
	if want := "conv2d_1 separable_conv2d_1 separable_conv2d_1/conv_2d re_lu_1_2 conv2d_1_2 dense_1"; strings.Join(names, " ") != want {
		t.Errorf("the layers are %q, want %s", names, want)
	}
}

func TestTheRoundingCanBeChosenForLayersAndTables(t *testing.T) {
	files := tfliteFixtures(t)
	for _, name := range []string{"CONV_2D_ties.int8", "MUL_list.int8"} {
		var results [][]float64
		for _, rounding := range models.Roundings() {
			net := must(decodeBytes(files[name], "", Options{Rounding: rounding})).Network
			if net.Rounding() != rounding {
				t.Errorf("%s has the rounding %q, want %q", name, net.Rounding(), rounding)
			}
			rows := testnet.Rows(testnet.Rand(1), slices.Repeat(models.Box{{Lo: -1, Hi: 1}}, net.Inputs()), 200)
			results = append(results, batch.Outputs(net, rows, nil).Values)
		}
		if slices.Equal(results[0], results[2]) {
			t.Errorf("%s gives the same outputs under double and float rounding", name)
		}
	}
}
