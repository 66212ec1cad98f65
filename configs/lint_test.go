package configs

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// lintSource reads settings in a new working folder that holds the files.
func lintSource(t *testing.T, files map[string]string, env []string, arguments ...string) (*LintSource, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	flags := pflag.NewFlagSet("ftlint", pflag.ContinueOnError)
	AddLintFlags(flags, AllFlags)
	if err := flags.Parse(arguments); err != nil {
		return nil, err
	}
	return NewLintSource(flags, env)
}

func wantSettings(t *testing.T, source *LintSource, model string, want map[string]string) {
	t.Helper()
	settings, err := source.For(model)
	if got := settings.Values(AllFlags); err != nil || !maps.Equal(got, want) {
		t.Errorf("%s: got %v, %v; want %v", model, got, err, want)
	}
}

func TestLintFlagBeatsVariableBeatsPatternBeatsTop(t *testing.T) {
	source, err := lintSource(t, map[string]string{DefaultLintFile: `
epsilon: 1
nominal_error: 1
Capacity: 1
seed: 1
rules: {FT006: off}
models:
  - {path: "*.pt", epsilon: 2, nominal-error: 2, capacity: 2, rules: {ft004: Error}}
`}, []string{"FTLINT_EPSILON=3", "FTLINT_NOMINAL_ERROR=3", "FTLINT_FAULTS=", "FTLINT_RULE=FT005=note"}, "--epsilon", "4", "--rule", "FT006=error")
	if err != nil {
		t.Fatal(err)
	}
	wantSettings(t, source, "deep/m.pt", map[string]string{
		"epsilon": "4", "nominal-error": "3", "capacity": "2", "seed": "1", "rule": "ft006=off,ft004=error,FT005=note,FT006=error",
	})
}

func TestLintVariablesTakeListsAndSwitches(t *testing.T) {
	source, err := lintSource(t, nil, []string{"FTLINT_EPSILON=[0.02, 2]", "FTLINT_NOMINAL_ERROR=0.01,0", "FTLINT_BEFORE_HEAD=1"})
	if err != nil {
		t.Fatal(err)
	}
	wantSettings(t, source, "m.pt", map[string]string{"epsilon": "0.02,2", "nominal-error": "0.01,0", "before-head": "true"})
}

func TestLintPatternsAreRelativeToTheConfig(t *testing.T) {
	source, err := lintSource(t, map[string]string{"repo/nets/a/m.onnx": "", "repo/nets/n.onnx": "", "repo/gate.yaml": `
models:
  - path: ./nets/**/*.onnx
    faults: [2, 1]
    data: rows.csv
  - path: [nets/a/, 'nets\a\m.onnx']
    faults: 3
`}, nil, "--config", "repo/gate.yaml")
	if err != nil {
		t.Fatal(err)
	}
	data := filepath.Join("repo", "rows.csv")
	full, _ := filepath.Abs("repo/nets/n.onnx")
	wantSettings(t, source, full, map[string]string{"faults": "2,1", "data": data})
	wantSettings(t, source, "./repo/x/../nets/a/m.onnx", map[string]string{"faults": "3", "data": data})
	wantSettings(t, source, "nets/n.onnx", map[string]string{})
	if os.Symlink("repo/nets", "link") == nil {
		wantSettings(t, source, "link/n.onnx", map[string]string{"faults": "2,1", "data": data})
	}
	want := []string{filepath.FromSlash("repo/nets/a/m.onnx"), filepath.FromSlash("repo/nets/n.onnx")}
	if got, err := source.Models(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got the models %v, %v", got, err)
	}
}

func TestLintPatternsIgnoreCaseAndToolsButNoOtherFolder(t *testing.T) {
	files := map[string]string{"tools/ftnet/go.mod": "module ftnet\r\n", "zoo/go.mod": "module ftnetzoo\n", "zoo/.git": "gitdir: elsewhere"}
	ours := []string{".cache/a.onnx", "Nets/Arm/b.ONNX", "nets/c.onnx", "zoo/d.onnx"}
	for _, path := range append(ours, "tools/ftnet/testdata/e.onnx", ".venv/lib/site-packages/onnx/f.onnx") {
		files[path] = ""
	}
	for pattern, want := range map[string][]string{
		"*.onnx": ours, "[!A-Z].onnx": {ours[0], ours[2], ours[3]}, "NETS/arm/B.onnx": ours[1:2], "nets/**/*.Onnx": ours[1:3], "*/*.onnx": {ours[0], ours[2], ours[3]},
		"tools/ftnet/**/*.onnx": {"tools/ftnet/testdata/e.onnx"}, "*/ftnet/*/*.onnx": {"tools/ftnet/testdata/e.onnx"},
	} {
		files[DefaultLintFile] = "models: [{path: '" + pattern + "', epsilon: [0.02, 2]}]"
		source, err := lintSource(t, files, nil)
		if err != nil {
			t.Fatal(err)
		}
		got, err := source.Models()
		if err != nil || !slices.EqualFunc(got, want, func(a, b string) bool { return strings.EqualFold(filepath.ToSlash(a), b) }) {
			t.Errorf("%s: got %v, %v", pattern, got, err)
		}
		for _, model := range want {
			wantSettings(t, source, model, map[string]string{"epsilon": "0.02,2"})
		}
	}
}

func TestLintArgumentsGiveTheSameSettings(t *testing.T) {
	values := map[string]string{
		"activation": "leaky_relu:0.2,tanh", "select": "ema", "input-shape": "3,8,8", "fault-unit": "channel", "layer-order": "b,a", "reference": "r.npz", "data": "-a b.csv", "labels": "y.npy", "target": "y,z",
		"task": "regression", "input-range": "-1:1", "fault-model": "crash", "capacity": "1.5", "faults": "0,2", "scope": "data",
		"epsilon": "0", "before-head": "true", "nominal-error": "1e-07,0", "min-certified-accuracy": "0.9", "precision": "float32", "time-limit": "0s",
		"work-limit": "7", "rounding": "single", "number-format": "int8", "fault-rate": "0", "seed": "3", "failure-rate": "1e-06", "accepted-risk": "0.01", "baseline": "b.json", "rule": "FT001=off",
		"drift": "0.007", "stuck-at": "-1,max", "bits": "0,23-30,sign", "protect": "biases,w2^7", "upset-rate": "1e-09", "scrub-interval": "720h0m0s", "max-fit": "10", "confidence": "0.99", "ignore-recorded": "true",
		"spec": "p.vnnlib", "radius": "0.01",
	}
	want, err := ParseLint(values)
	if err != nil || len(values) != len(lintOptions) {
		t.Fatalf("%d of %d settings: %v", len(values), len(lintOptions), err)
	}
	source, err := lintSource(t, nil, nil, want.Arguments(AllFlags)...)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := source.For("m.pt"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestLintErrorsNameThePlace(t *testing.T) {
	for _, c := range []struct{ file, env, flag, want string }{
		{file: "epsilom: 1", want: `.ftlint.yaml:1: unknown key "epsilom": did you mean "epsilon"?`},
		{file: "models:\n- path: a\n  fault: 1", want: `.ftlint.yaml:3: unknown key "models.0.fault": did you mean "models.0.faults"?`},
		{file: "\nepsilon: 0,5", want: `.ftlint.yaml:2: epsilon: "0,5" is not a finite number`},
		{file: "epsilon: 1,5", want: `.ftlint.yaml:1: epsilon: "1,5" is not a finite number: write a decimal with a point`},
		{file: "nominal_error: 0,5", want: "in brackets"},
		{file: "models:\n- path: a.pt\n- path: A.pt", want: "letter case does not count"},
		{file: "models:\n- faults: 1", want: "say which models it is for"},
		{file: "models:\n- path: a[", want: "is not a path pattern"},
		{file: "rules: {FT001: loud}", want: `"loud" is not one of off, note, warning, error`},
		{file: "input-range: [-1, 1]", want: "write LO:HI"},
		{env: "FTLINT_TIME_LIMIT=10", want: `FTLINT_TIME_LIMIT: "10" is not a duration`},
		{env: "FTLINT_CONFIG=none.yaml", want: "cannot read the config none.yaml"},
		{flag: "--min-certified-accuracy=95", want: "from 0 to 1"},
		{flag: "--epsilon=", want: "it needs a value"},
		{flag: "--epsilon=NaN", want: "not a finite number"},
	} {
		_, err := lintSource(t, map[string]string{DefaultLintFile: c.file}, []string{c.env}, strings.Fields(c.flag)...)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
