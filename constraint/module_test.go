package constraint_test

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"ftnet/lint/bound"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

func TestFromAnotherModuleWithAnEmptyEnvironment(t *testing.T) {
	// The go command adds to go.mod, so it gets a copy, and our own go.sum.
	folder := t.TempDir()
	for from, to := range map[string]string{"testdata/user/go.mod": "go.mod", "../go.sum": "go.sum"} {
		content, err := os.ReadFile(from)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(folder, to), content, 0o666))
	}
	program, saved := filepath.Join(folder, "user"), filepath.Join(folder, "sine.pt")
	build := exec.Command("go", "build", "-mod=mod", "-buildvcs=false", "-modfile", filepath.Join(folder, "go.mod"), "-o", program, ".")
	build.Dir = "testdata/user"
	run := exec.Command(program, saved)
	run.Env = []string{}
	for _, command := range []*exec.Cmd{build, run} {
		if printed, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", command, err, printed)
		}
	}

	model, err := modelfile.Read(saved, modelfile.Options{})
	check(t, err)
	nominal, need := 0.0, model.Record.Requirement
	for _, x := range testnet.Grid(model.Record.Box, 1001).Values {
		nominal = max(nominal, math.Abs(model.Network.Eval([]float64{x})[0]-math.Sin(x)))
	}
	if faults := bound.Of(model.Network, fault.Behaviour{}, model.Record.Box).Bound(need.Faults); nominal+faults > need.Epsilon[0] {
		t.Errorf("ε′ is %v and T is %v, which is over ε = %v", nominal, faults, need.Epsilon[0])
	}
}
