package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/testnet"
)

// firstOutputs reads the first row that eval printed.
func firstOutputs(t *testing.T, stdout string) (outputs []float64) {
	t.Helper()
	for cell := range strings.SplitSeq(strings.Fields(stdout)[1], ",") {
		output, err := strconv.ParseFloat(cell, 64)
		if err != nil {
			t.Fatal(err)
		}
		outputs = append(outputs, output)
	}
	return outputs
}

func TestModelsThatFailInUseGetNoPass(t *testing.T) {
	t.Chdir(testnet.Shared(t, "wrong"))
	var cases []struct {
		Command, Expect, Why string
		Outputs              []float64
	}
	text, err := os.ReadFile("manifest.json")
	if err == nil {
		err = json.Unmarshal(text, &cases)
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, c := range cases {
		arguments := strings.Fields(c.Command)
		if at := slices.Index(arguments, "--output"); at >= 0 {
			arguments[at+1] = filepath.Join(t.TempDir(), arguments[at+1])
		}
		if c.Outputs == nil {
			arguments = append(arguments, "--work-limit", "200")
		}
		status, stdout, stderr := runFtlint(t.Context(), arguments...)
		right := status == 2 && !strings.Contains(stderr, "internal error") && !strings.Contains(stderr, "no such file")
		switch {
		case c.Expect == "pass":
			right = status == 0
		case c.Expect == "no pass":
			right = right || status == 1
		case status == 0:
			right = slices.EqualFunc(firstOutputs(t, stdout), c.Outputs, func(a, b float64) bool { return math.Abs(a-b) <= 1e-5*max(1, math.Abs(b)) })
		}
		if !right {
			t.Errorf("ftlint %s: want %s. %s Got status %d:\n%s%s", c.Command, c.Expect, c.Why, status, stdout, stderr)
		}
	}
}

func TestEvalAppliesTheHeadOnlyWhenAsked(t *testing.T) {
	writeHeaded(t, "tanh", models.Record{})
	before, after := succeed(t, "eval", injectedModel, "--input=1"), succeed(t, "eval", injectedModel, "--input=1", "--head")
	if firstOutputs(t, before)[0] != 2 || math.Abs(firstOutputs(t, after)[0]-math.Tanh(2)) > 1e-12 {
		t.Errorf("got %q and %q", before, after)
	}
}

// wantWorstTrial requires a campaign's largest deviation, and the same from its replay command.
func wantWorstTrial(t *testing.T, want float64, arguments ...string) {
	t.Helper()
	var result struct {
		Worst []struct {
			Deviation float64
			Replay    string
		} `json:"worst_trials"`
	}
	if err := json.Unmarshal([]byte(succeed(t, append([]string{"inject", "--format", "json"}, arguments...)...)), &result); err != nil || len(result.Worst) == 0 {
		t.Fatalf("%v: no worst trial (%v)", arguments, err)
	}
	worst := result.Worst[0]
	_, _, stderr := inShell(t, worst.Replay)
	replayed, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimPrefix(stderr, "largest change of any output:")), 64)
	if err != nil || math.Abs(worst.Deviation-want) > 1e-12 || math.Abs(replayed-want) > 1e-12 {
		t.Errorf("want %v, got %v, and %q from %s", want, worst.Deviation, stderr, worst.Replay)
	}
}

func TestTrialsReplayThroughTheHeadThatTheyWereMeasuredThrough(t *testing.T) {
	writeHeaded(t, "tanh", models.Record{})
	wantWorstTrial(t, math.Tanh(2), injectedModel, "--data", injectedRows)
	wantWorstTrial(t, 2, injectedModel, "--data", injectedRows, "--before-head")
}

func TestCampaignsClipRowsAsTheFormatDoes(t *testing.T) {
	t.Chdir(t.TempDir())
	// The model is 3·relu(x), with x clipped to 0:1.
	for name, text := range map[string]string{"m.nnet": "2,1,1,1\n1,1,1\n0\n0\n1\n0,0\n1,1\n1\n0\n3\n0\n", "rows.csv": "x\n5\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	wantWorstTrial(t, 3, "m.nnet", "--data", "rows.csv")
	wantWorstTrial(t, 3, "m.nnet", "--data", "rows.csv", "--fault-model", "weight-stuck-at", "--sites", "weights", "--stuck-at", "2", "--fault-rate", "0.2", "--layer", "1")
}

func TestEveryReportOnAHardenedModelSaysSoOnce(t *testing.T) {
	const question = "--input-range=0:1 --faults 1 --epsilon 3 --work-limit 5 "
	for want, hardened := range []bool{false, true} {
		writeHeaded(t, "", models.Record{Hardened: hardened})
		for _, format := range []string{"table", "json", "sarif", "junit", "markdown", "html"} {
			text := strings.Join(strings.Fields(succeed(t, append(strings.Fields(question+"--format "+format), injectedModel)...)), " ")
			if got := strings.Count(strings.Join(strings.Fields(strings.ReplaceAll(text, "&#xA;", " ")), " "), "must fail independently"); got != want {
				t.Errorf("hardened is %v, and the %s says so %d times", hardened, format, got)
			}
		}
	}
	writeHeaded(t, "", models.Record{})
	text := succeed(t, "harden", injectedModel, "--input-range=0:1", "--faults", "1", "--epsilon", "1.1", "--output", "hard.pt")
	if strings.Count(text, "independently") != 1 {
		t.Error(text)
	}
}
