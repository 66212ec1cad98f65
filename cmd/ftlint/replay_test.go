package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

// inShell runs a printed command as a user would, and gives its exit status and streams.
func inShell(t *testing.T, command string) (status int, stdout, stderr string) {
	t.Helper()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no POSIX shell")
	}
	var out, errs strings.Builder
	shell := exec.Command("sh")
	shell.Stdin, shell.Stdout, shell.Stderr = strings.NewReader(command), &out, &errs
	_ = shell.Run() // the status says how it went
	return shell.ProcessState.ExitCode(), out.String(), errs.String()
}

func lintAsJSON(t *testing.T, arguments ...string) *lint.Result {
	t.Helper()
	status, stdout, stderr := runFtlint(t.Context(), append([]string{"--format", "json", "--work-limit", "200"}, arguments...)...)
	var report audit.Report
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || status == 2 {
		t.Fatalf("status %d, %v: %s", status, err, stderr)
	}
	return report.Models[0]
}

func wantReplay(t *testing.T, net *models.Network, w *audit.Witness) {
	t.Helper()
	if w == nil {
		t.Fatal("there is no witness")
	}
	status, stdout, stderr := inShell(t, w.Replay)
	lines := strings.Fields(stdout)
	if status != 0 || len(lines) != 2 {
		t.Fatalf("%.200s: status %d: %s", w.Replay, status, stderr)
	}
	healthy, largest := net.Eval(w.Input), 0.0
	for i, cell := range strings.Split(lines[1], ",") {
		output, _ := strconv.ParseFloat(cell, 64)
		largest = max(largest, math.Abs(output-healthy[i]))
	}
	if largest != w.Error || largest == 0 || !strings.Contains(stderr, fmt.Sprint(w.Error)) {
		t.Errorf("%.200s gives an error of %v and says %q, want %v", w.Replay, largest, stderr, w.Error)
	}
}

func TestPrintedCommandsReplayTheirWitnesses(t *testing.T) {
	t.Chdir(t.TempDir())
	const model, data = "-it's $(a) `b`.pt", "rows; x.csv"
	rng := testnet.Rand(1)
	net := testnet.MLP(rng, models.NewActivation(models.Tanh), 784, 4, 3, 3)
	var rows strings.Builder
	inputs := testnet.Rows(rng, testnet.Box(rng, 784), 5)
	for i := range inputs.Rows {
		fmt.Fprintln(&rows, strings.Trim(strings.ReplaceAll(fmt.Sprint(inputs.Row(i), models.TopClass(net.Eval(inputs.Row(i)))), " ", ","), "["))
	}
	if err := os.WriteFile(data, []byte(strings.ReplaceAll(rows.String(), "]", "")), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := modelfile.Write(model, net, models.Record{}); err != nil {
		t.Fatal(err)
	}
	for _, faultModel := range testnet.PaperModels {
		t.Run(faultModel, func(t *testing.T) {
			common := []string{"--fault-model", faultModel, "--faults", "2", "--activation", "tanh"}
			onBox := lintAsJSON(t, append(common, "--input-range=-1:1", "--", model)...)
			wantReplay(t, net, onBox.Requirement.Witness)
			wantReplay(t, net, &onBox.Critical[0].Witness)
			onRows := lintAsJSON(t, append(common, "--data", data, "--", model)...)
			wantReplay(t, net, onRows.Requirement.Misclassified)

			_, again, _ := inShell(t, onRows.Command+" --format json")
			if claim, _ := json.Marshal(onRows.Claim); !strings.Contains(again, string(claim)) {
				t.Errorf("%s does not give %s", onRows.Command, claim)
			}
		})
	}
}

func TestWitnessesOfHardwareFaultsReplay(t *testing.T) {
	t.Chdir(t.TempDir())
	net := testnet.MLP(testnet.Rand(2), models.NewActivation(models.Tanh), 3, 4, 3, 2)
	if err := modelfile.Write("m.pt", net, models.Record{}); err != nil {
		t.Fatal(err)
	}
	for _, flags := range []string{
		"--fault-model stuck-at --stuck-at min,0.5 --faults 2", "--fault-model bit-flip --bits sign,mantissa --faults 2", "--drift 3%",
		"--fault-model weight-stuck-at --faults 2", "--drift 1% --stuck-at min,max --faults 2", "--fault-model weight-bit-flip --bits 20-24 --faults 2",
	} {
		wantReplay(t, net, lintAsJSON(t, append(strings.Fields(flags), "--input-range=-1:1", "--work-limit", "20", "m.pt")...).Requirement.Witness)
	}
}

func TestThePrintedHardenCommandKeepsTheStuckValues(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := modelfile.Write("m.pt", rules.Uniform(models.Sigmoid, 1)(), models.Record{}); err != nil {
		t.Fatal(err)
	}
	flags := strings.Fields("--input-range=-1:1 --fault-model stuck-at --stuck-at=-1 --faults 1 --epsilon 0.06")
	command := lintAsJSON(t, append(flags, "m.pt")...).Advice.Harden
	if status, _, stderr := inShell(t, command); status != 0 || lintAsJSON(t, append(flags, "m-hardened.pt")...).Failed() {
		t.Errorf("%q gives status %d: %s", command, status, stderr)
	}
}

func TestAWitnessTooLongForAnArgumentReplays(t *testing.T) {
	t.Chdir(t.TempDir())
	net := testnet.MLP(testnet.Rand(3), models.NewActivation(models.Tanh), 1, 70_000, 1)
	if err := modelfile.Write("m.pt", net, models.Record{}); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--drift", "1%", "--input-range=-1:1", "--work-limit", "20", "m.pt"}
	witness := lintAsJSON(t, flags...).Requirement.Witness
	wantReplay(t, net, witness)
	if _, table, _ := runFtlint(t.Context(), flags...); len(witness.Replay) < 128<<10 || len(table) > 4000 || !strings.Contains(table, "--output report.json") {
		t.Errorf("the command has %d bytes, and the table %d", len(witness.Replay), len(table))
	}
}

func TestThePrintedHardenCommandCuresItsFinding(t *testing.T) {
	t.Chdir(t.TempDir())
	const model = "it's weak.pt"
	rule, err := rules.Find("single-point-of-failure")
	if err == nil {
		err = errors.Join(rule.Fixture.Write("."), os.Rename(rules.FixtureModel, model))
	}
	if err != nil {
		t.Fatal(err)
	}
	flags := strings.Fields(rule.Fixture.Flags)
	for _, finding := range lintAsJSON(t, append(flags, model)...).Findings {
		if status, _, stderr := inShell(t, finding.Command); status != 0 || finding.Command == "" {
			t.Fatalf("%s: %q gives status %d: %s", finding.Rule, finding.Command, status, stderr)
		}
	}
	if cured := lintAsJSON(t, append(flags, "it's weak-hardened.pt")...); cured.Failed() || len(cured.Findings) > 0 {
		t.Errorf("after hardening: %s, %+v", cured.Verdict(), cured.Findings)
	}
}
