package main

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"ftnet/lint/rules"
)

// redirectingShell runs a command line in a new folder that holds model.pt and its report.json.
func redirectingShell(t *testing.T) func(line string, more ...*os.File) (status int, stderr string) {
	t.Chdir(t.TempDir())
	rule, err := rules.Find("FT001")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(rule.Fixture.Write("."), os.WriteFile("rows.csv", []byte("x\n0.5\n"), 0o600),
		os.WriteFile(".ftlint.yaml", []byte("input-range: -1:1\ntime-limit: 0s\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	shell := func(line string, more ...*os.File) (int, string) {
		var stderr strings.Builder
		command := exec.Command("sh", "-c", line)
		command.Stderr, command.ExtraFiles = &stderr, more
		_ = command.Run() // the status tells
		return command.ProcessState.ExitCode(), stderr.String()
	}
	if status, stderr := shell("ftlint model.pt --output report.json"); status != 0 {
		t.Fatal(stderr)
	}
	return shell
}

func TestStreamsAreAddedTo(t *testing.T) {
	shell := redirectingShell(t)
	for line, parts := range map[string][]string{
		"ftlint model.pt --format json -o /dev/fd/1 >> log":                                   {"{", "}\n"},
		"ftlint model.pt --format json,junit -o /dev/fd/1 -o /dev/fd/2 >> log 2>&1":           {"{", "}\n<?xml", "</testsuites>\n"},
		"ftlint model.pt --format junit -o /proc/self/fd/3 3>> log":                           {"<?xml", "</testsuites>\n"},
		"ftlint eval model.pt --input 0 -o /dev/fd/1 >> log":                                  {"", "\n"},
		"ftlint inject model.pt --data rows.csv --faults 1 --format json -o /dev/fd/1 >> log": {"{", "}\n"},
	} {
		status, stderr := shell("echo before > log && " + line)
		log, _ := os.ReadFile("log")
		added, kept := strings.CutPrefix(string(log), "before\n")
		if status != 0 || !kept || !strings.HasPrefix(added, parts[0]) || !strings.Contains(added, parts[1]) || !strings.HasSuffix(added, parts[len(parts)-1]) {
			t.Errorf("%s: status %d, %s\n%s", line, status, stderr, log)
		}
	}
	if status, stderr := shell("ftlint model.pt -o log.txt >> log.txt"); status != 2 || !strings.Contains(stderr, "redirects") {
		t.Errorf("a file that is standard output too: status %d, %s", status, stderr)
	}
	if status, stderr := shell("mkfifo pipe && ftlint model.pt --format json,junit -o pipe -o ./pipe"); status != 2 || !strings.Contains(stderr, "of its own") {
		t.Errorf("a named pipe for two reports: status %d, %s", status, stderr)
	}
}

func TestAFailedWriteGivesStatus2(t *testing.T) {
	shell := redirectingShell(t)
	reader, closedPipe, err := os.Pipe()
	if err := errors.Join(err, reader.Close()); err != nil {
		t.Fatal(err)
	}
	defer closedPipe.Close() //nolint:errcheck // nothing reaches it
	for _, arguments := range []string{
		"model.pt", "model.pt --faults 4 --epsilon 0.1", "verify report.json model.pt", "verify report.json model.pt --faults 2",
		"explain", "explain FT001", "eval model.pt --input 0", "--help", "help verify", "--version", "completion bash", "__complete ''",
	} {
		for _, sink := range []string{"> /dev/full", ">&3"} {
			status, stderr := shell("ftlint "+arguments+" "+sink, closedPipe)
			if status != 2 || strings.Count(stderr, "cannot write to standard output") != 1 {
				t.Errorf("ftlint %s %s: status %d, %q", arguments, sink, status, stderr)
			}
		}
	}
}
