package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"fttrain": main, "barelint": bareLint})
}

// bareLint stands in for "ftlint MODEL", with no other setting.
func bareLint() {
	result, err := lint.Run(context.Background(), os.Args[1], configs.DefaultLint(), lint.Options{})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(statusCouldNotRun)
	}
	fmt.Println("verdict:", result.Verdict(), "nominal:", result.Terms.NominalError, "box:", result.Terms.Box)
	if result.Data != nil {
		fmt.Println("rows:", result.Data.Rows, "of", result.Data.Path)
	}
	if result.Failed() {
		os.Exit(statusMissed)
	}
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GOTCH_CACHE", env.WorkDir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "table": writeTable, "await": await, "poison": poison,
		},
	})
}

// status runs "status N PROGRAM ARGUMENT…", which must exit with N.
func status(ts *testscript.TestScript, _ bool, arguments []string) {
	got := 0
	if err := ts.Exec(arguments[1], arguments[2:]...); err != nil {
		got = err.(interface{ ExitCode() int }).ExitCode()
	}
	if strconv.Itoa(got) != arguments[0] {
		ts.Fatalf("exit status %d, want %s", got, arguments[0])
	}
}

// writeTable runs "table FILE ROWS KIND": two inputs, and a target of one of the kinds below.
func writeTable(ts *testscript.TestScript, _ bool, arguments []string) {
	rows, err := strconv.Atoi(arguments[1])
	ts.Check(err)
	rng, text := testnet.Rand(uint64(rows)), bytes.NewBufferString("a,b,y\n")
	for range rows {
		a, b := 4*rng.Float64()-2, 4*rng.Float64()-2
		class := 0
		if a+b > 0 {
			class = 1
		}
		fmt.Fprintln(text, map[string]string{
			"amounts": fmt.Sprint(a, ",", b, ",", math.Sin(a)+b/2),
			"offset":  fmt.Sprint(a+1e9, ",", b, ",", math.Sin(a)+b/2),
			"near":    fmt.Sprint(a/2+1000, ",", b, ",", math.Sin(a)+b/2),
			"noisy":   fmt.Sprint(a, ",", b, ",", math.Sin(a)+b/2+math.Sin(1e6*a*b)),
			"names":   fmt.Sprint(a, ",", b, ",", []string{"low", "high"}[class]),
			"whole":   fmt.Sprint(a, ",", b, ",", class),
		}[arguments[2]])
	}
	ts.Check(os.WriteFile(ts.MkAbs(arguments[0]), text.Bytes(), 0o666))
}

// await runs "await FILE", which returns once the file exists.
func await(ts *testscript.TestScript, _ bool, arguments []string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if _, err := os.Stat(ts.MkAbs(arguments[0])); err == nil {
			return
		}
	}
	ts.Fatalf("%s never appeared", arguments[0])
}

// poison runs "poison FILE.safetensors", which writes a model of two inputs with a NaN weight.
func poison(ts *testscript.TestScript, _ bool, arguments []string) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), 2, 3, 1)
	testnet.Dense(net, 1).Weights.Values[0] = 1
	path := ts.MkAbs(arguments[0])
	ts.Check(modelfile.Write(path, modelfile.RoundToFloat32(net), models.Record{}))
	one, nan := []byte{0, 0, 0x80, 0x3f}, []byte{0, 0, 0xc0, 0x7f}
	content := []byte(ts.ReadFile(arguments[0]))
	at := bytes.Index(content, one)
	ts.Check(os.WriteFile(path, slices.Replace(content, at, at+len(one), nan...), 0o666))
}
