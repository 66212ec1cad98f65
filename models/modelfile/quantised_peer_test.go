package modelfile

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ftnet/models/testnet"
)

var quantisedGraphs = flag.Int("quantised-graphs", 100, "how many random ONNX graphs to quantise")

// Where ONNX Runtime leaves a sum in floats, a rare near-tie may go the other way. All else is exact.
func TestRandomQuantisedGraphsMatchONNXRuntime(t *testing.T) {
	python, folder := os.Getenv("FTNET_PYTHON"), t.TempDir()
	if python == "" {
		t.Skip("set FTNET_PYTHON to a Python with onnx and onnxruntime")
	}
	command := exec.CommandContext(t.Context(), python, "testdata/random_quantised.py", folder, strconv.Itoa(*firstGraph), strconv.Itoa(*quantisedGraphs), "100")
	command.Stderr = t.Output()
	var entries []struct {
		entry
		SumsInFloats bool
	}
	must(0, json.Unmarshal(must(command.Output()), &entries))
	graphs, rows, differing := map[bool]int{}, map[bool]int{}, map[bool]int{}
	for _, e := range entries {
		model, err := Read(filepath.Join(folder, e.File), Options{})
		if err != nil {
			t.Log(err)
			if !strings.Contains(err.Error(), "float layers cannot be mixed") && !strings.Contains(err.Error(), "ONNX Runtime's overflows") {
				t.Fail()
			}
			continue
		}
		net, wrong := model.Network, 0
		for i, want := range e.Returned {
			got := withHead(net, e.Inputs[i])
			if floatHead := !net.Head.None() && net.Head.Integer == nil; !slices.Equal(got, want) && !(floatHead && closeTo(got, want, 1e-6)) {
				wrong++
			}
		}
		if wrong > 0 && !e.SumsInFloats || wrong > len(e.Returned)/10 {
			t.Errorf("%s (%s) differs on %d rows", e.File, outline(net), wrong)
		}
		if got, want := net.Eval(e.Inputs[0]), testnet.IntegerEval(net, e.Inputs[0]); !slices.Equal(got, want) {
			t.Errorf("%s gives %v, and integers %v", e.File, got, want)
		}
		graphs[e.SumsInFloats]++
		rows[e.SumsInFloats] += len(e.Returned)
		differing[e.SumsInFloats] += wrong
	}
	t.Logf("by whether the runtime has a float sum: graphs %v, rows %v, rows that differ %v", graphs, rows, differing)
	if compared := graphs[false] + graphs[true]; compared < *quantisedGraphs*3/4 {
		t.Errorf("only %d of %d graphs were compared", compared, *quantisedGraphs)
	}
}
