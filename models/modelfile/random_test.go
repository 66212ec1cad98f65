package modelfile

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

var firstGraph = flag.Int("first-graph", 0, "the seed of the first random ONNX graph")

func TestRandomGraphsMatchONNXRuntime(t *testing.T) {
	const count = 1500
	python, folder := os.Getenv("FTNET_PYTHON"), t.TempDir()
	if python == "" {
		t.Skip("set FTNET_PYTHON to a Python with onnx and onnxruntime")
	}
	command := exec.CommandContext(t.Context(), python, "testdata/random_graphs.py", folder, strconv.Itoa(*firstGraph), strconv.Itoa(count))
	command.Stderr = t.Output()
	var entries []entry
	must(0, json.Unmarshal(must(command.Output()), &entries))
	matched := 0
	for _, e := range entries {
		path := filepath.Join(folder, e.File)
		model, err := Read(path, Options{})
		switch {
		case err != nil && strings.Contains(err.Error(), "runtimes differ"):
		case e.Expect == "refuse":
			checkRefusal(t, path, err, "mix the rows")
		case err != nil:
			t.Error(err)
		default:
			net := model.Network
			if err := net.Validate(); err != nil || net.Inputs() != len(e.Inputs[0]) {
				t.Fatalf("%s takes %d values, not %d, or is invalid: %v", e.File, net.Inputs(), len(e.Inputs[0]), err)
			}
			for i, want := range e.Returned {
				if got := withHead(net, e.Inputs[i]); !closeTo(got, want, 1e-4) {
					t.Errorf("%s (%s) gives %v, want %v", e.File, outline(net), got, want)
					break
				}
			}
			matched++
		}
	}
	if matched < count*9/10 {
		t.Errorf("only %d of %d graphs were compared", matched, count)
	}
}
