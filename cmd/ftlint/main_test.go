package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ftnet/lint/rules"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite the transcripts")

// TestMain also puts ftlint on the PATH, for the scripts and for printed commands.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ftlint": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", UpdateScripts: *update,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": scriptStatus, "fixture": scriptFixture, "without": scriptWithout,
		},
	})
}

// scriptStatus is "status N COMMAND…": it runs the command and requires that exit status.
func scriptStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if exit, ok := ts.Exec(args[1], args[2:]...).(*exec.ExitError); ok { //nolint:errorlint // Exec does not wrap it
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// scriptFixture is "fixture RULE FOLDER": it writes that rule's model.pt and other files.
func scriptFixture(ts *testscript.TestScript, _ bool, args []string) {
	rule, err := rules.Find(args[0])
	ts.Check(err)
	ts.Check(rule.Fixture.Write(ts.MkAbs(args[1])))
}

// scriptWithout is "without LABEL…": it prints the last output again, less those lines. A transcript
// can so leave out which of several equal witnesses the search came upon.
func scriptWithout(ts *testscript.TestScript, _ bool, labels []string) {
	for line := range strings.Lines(ts.ReadFile("stdout")) {
		if label, _, _ := strings.Cut(line, " "); !slices.Contains(labels, label) {
			fmt.Fprint(ts.Stdout(), line)
		}
	}
}

// runFtlint runs the program in this process, with an empty environment.
func runFtlint(ctx context.Context, arguments ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = run(ctx, arguments, nil, &out, &errs)
	return status, out.String(), errs.String()
}

func TestProgramNeedsNoCgoAndStartsNoProcess(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{.Standard}} {{len .CgoFiles}}", ".")
	list.Env = append(os.Environ(), "CGO_ENABLED=1") // or cgo files would not be listed
	out, err := list.Output()
	if err != nil || !strings.Contains(string(out), "ftnet/lint/prove ") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		path, usesCgo := fields[0], fields[1] == "false" && fields[2] != "0"
		if usesCgo || strings.Contains(path, "gotch") || slices.Contains([]string{"os/exec", "plugin"}, path) {
			t.Errorf("ftlint depends on %s", path)
		}
	}
}
