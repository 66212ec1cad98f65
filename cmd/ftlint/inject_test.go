package main

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

const injectedModel, injectedRows = "it's $(a) model.pt", "rows; x.csv"

// writeClassifier puts a small network and labelled rows in a new working folder.
func writeClassifier(t *testing.T) (*models.Network, models.Matrix) {
	t.Chdir(t.TempDir())
	rng := testnet.Rand(1)
	net, rows := testnet.MLP(rng, models.NewActivation(models.ReLU), 3, 20, 12, 3), testnet.Rows(rng, testnet.Box(rng, 3), 40)
	text := "a,b,c,label\n"
	for i := range rows.Rows {
		text += fmt.Sprintf("%v,%v,%v,%d\n", rows.Row(i)[0], rows.Row(i)[1], rows.Row(i)[2], i%3)
	}
	if err := os.WriteFile(injectedRows, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := modelfile.Write(injectedModel, net, models.Record{}); err != nil {
		t.Fatal(err)
	}
	return net, rows
}

func succeed(t *testing.T, arguments ...string) string {
	t.Helper()
	status, stdout, stderr := runFtlint(t.Context(), arguments...)
	if status != 0 {
		t.Fatalf("%v: status %d: %s", arguments, status, stderr)
	}
	return stdout
}

func injected(t *testing.T, flags string) string {
	t.Helper()
	return succeed(t, append([]string{"inject", injectedModel, "--data", injectedRows}, strings.Fields(flags)...)...)
}

func TestEveryKindOfWorstTrialReplays(t *testing.T) {
	float, rows := writeClassifier(t)
	for _, flags := range []string{
		"--faults 2 --exhaustive", "--fault-model byzantine --capacity 2 --faults 1,2", "--fault-model stuck-at --stuck-at=-3 --per-row",
		"--fault-model synapse-crash --fault-rate 0.9", "--fault-model synapse-byzantine --layer 1", "--fault-model weight-stuck-at --stuck-at 1",
		"--fault-model weight-noise --noise 5% --fault-rate 1", "--fault-model bit-flip --bits exponent --per-row",
		"--fault-model bit-flip --number-format int8", "--fault-model weight-bit-flip --number-format float16 --fault-rate 0.01",
		"--fault-model crash,weight-bit-flip --number-format bfloat16 --faults 1 --weight-fault-rate 0.001",
		"--fault-model bit-flip,weight-bit-flip --number-format int8 --rounding double --sites inputs,outputs,weights,biases --bits sign,20",
		"--fault-model byzantine --number-format int8 --rounding single", "--fault-model stuck-at --stuck-at 0.3 --number-format int8 --sites outputs",
		"--drift 3% --layer 3 --number-format int8", "--fault-model input-noise,sum-noise --noise 2% --trials 9 --number-format int8",
	} {
		var result struct {
			Max   float64 `json:"max_deviation"`
			Worst []struct {
				Row       int
				Deviation float64
				Replay    string
			} `json:"worst_trials"`
		}
		if err := json.Unmarshal([]byte(injected(t, "--format json "+flags)), &result); err != nil || len(result.Worst) == 0 {
			t.Fatalf("%s: no worst trial (%v)", flags, err)
		}
		worst := result.Worst[0]
		status, stdout, stderr := inShell(t, worst.Replay)
		if status != 0 {
			t.Fatalf("%s: %s", worst.Replay, stderr)
		}
		if long := strings.Contains(flags, "noise") || strings.Contains(flags, "0.9"); strings.Contains(worst.Replay, "--campaign") != long {
			t.Errorf("%s is replayed by %s", flags, worst.Replay)
		}
		net := float
		if _, format, found := strings.Cut(flags, "--number-format "); found {
			var err error
			net, err = quantise.Network(float, models.Precision(strings.Fields(format)[0]), rows, "")
			if err != nil {
				t.Fatal(err)
			}
		}
		healthy, largest := net.Eval(rows.Row(worst.Row)), 0.0
		for k, cell := range strings.Split(strings.Fields(stdout)[1], ",") {
			output, _ := strconv.ParseFloat(cell, 64)
			largest = max(largest, math.Abs(output-healthy[k]))
		}
		if !(math.Abs(largest-worst.Deviation) < 1e-12*largest) || result.Max != worst.Deviation {
			t.Errorf("%s gives %v, but the trial says %v and the campaign %v", worst.Replay, largest, worst.Deviation, result.Max)
		}
	}
}

func TestMergedShardsPrintWhatOneRunDoes(t *testing.T) {
	writeClassifier(t)
	for _, flags := range []string{
		"--faults 2 --exhaustive", "--fault-rate 0.01,0.1 --each-layer --trials 2", "--fault-model bit-flip --bits 30 --margin 0.05",
		"--fault-model bit-flip,weight-bit-flip --fault-rate 4e-8 --protect output-layer --min-accuracy 0.3 --max-sdc-rate 1",
		"--fault-model weight-stuck-at,sum-noise --stuck-at min,0 --drift 3% --noise 1% --trials 9",
	} {
		want := 0
		if strings.Contains(flags, "--max-sdc-rate") {
			want = statusOfShard
		}
		for i := range 3 {
			own := strings.Fields(fmt.Sprintf("%s --shard %d/3 --output %d.json", flags, i, i))
			if status, _, stderr := runFtlint(t.Context(), append([]string{"inject", injectedModel, "--data", injectedRows}, own...)...); status != want {
				t.Fatalf("%s: status %d, want %d: %s", own, status, want, stderr)
			}
		}
		for _, format := range []string{"table", "json", "csv"} {
			if got, want := succeed(t, "inject", "merge", "2.json", "0.json", "1.json", "--format", format), injected(t, flags+" --format "+format); got != want {
				t.Errorf("%s:\n%s\nwant\n%s", flags, got, want)
			}
		}
	}
}

func TestCampaignCSVAndJSONAgree(t *testing.T) {
	writeClassifier(t)
	const flags = "--fault-rate 0.1 --format "
	records, err := csv.NewReader(strings.NewReader(injected(t, flags+"csv"))).ReadAll()
	var stated map[string]any
	if err != nil || json.Unmarshal([]byte(injected(t, flags+"json")), &stated) != nil {
		t.Fatal("unreadable output:", err)
	}
	compared := 0
	for i, name := range records[0] {
		want := stated[name]
		if interval, ok := stated[strings.TrimSuffix(name, "_high")+"_ci"].([]any); ok && strings.HasSuffix(name, "_high") {
			want = interval[1]
		}
		if want, ok := want.(float64); ok {
			compared++
			if records[1][i] != fmt.Sprint(want) {
				t.Errorf("%s is %s in the CSV and %v in the JSON", name, records[1][i], want)
			}
		}
	}
	if compared < 15 {
		t.Errorf("only %d figures are in both", compared)
	}
}

// writeHeaded saves 2·relu(x) with a head, and one row whose target is what tanh gives.
func writeHeaded(t *testing.T, head string, record models.Record) {
	t.Chdir(t.TempDir())
	net := testnet.Relay(models.Head{}, 2)
	var err error
	net.Head, err = models.ParseHead(head)
	if err := errors.Join(err, modelfile.Write(injectedModel, net, record), os.WriteFile(injectedRows, fmt.Appendf(nil, "x,y\n1,%v\n", math.Tanh(2)), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestCampaignsMeasureWhatTheModelReturns(t *testing.T) {
	writeHeaded(t, "tanh", models.Record{})
	var after, before struct {
		Schema int
		Max    float64 `json:"max_deviation"`
		MSE    *float64
	}
	err := errors.Join(json.Unmarshal([]byte(injected(t, "--format json")), &after), json.Unmarshal([]byte(injected(t, "--format json --before-head")), &before))
	if err != nil {
		t.Fatal(err)
	}
	if y := math.Tanh(2); after.Schema != 2 || math.Abs(after.Max-y) > 1e-12 || after.MSE == nil || math.Abs(*after.MSE-y*y) > 1e-12 {
		t.Errorf("after the head: %+v", after)
	}
	if before.Schema != 1 || before.Max != 2 || before.MSE != nil {
		t.Errorf("before the head: %+v", before)
	}
	injected(t, "--shard 1/2 -o 1.json")
	injected(t, "--shard 2/2 -o 2.json --before-head")
	if status, _, stderr := runFtlint(t.Context(), "inject", "merge", "1.json", "2.json"); status != 2 || !strings.Contains(stderr, "before its head") {
		t.Errorf("merging shards that measure different things: status %d: %s", status, stderr)
	}
}

func TestEveryFormatSaysThatHardenedCopiesMustBeIndependent(t *testing.T) {
	for _, hardened := range []bool{false, true} {
		writeHeaded(t, "", models.Record{Hardened: hardened})
		injected(t, "--shard 1/1 -o 1.json")
		for _, format := range []string{"table", "json", "csv"} {
			for _, text := range []string{injected(t, "--format "+format), succeed(t, "inject", "merge", "1.json", "--format", format)} {
				if strings.Count(text, "independently") > 0 != hardened {
					t.Errorf("hardened is %v, and the %s is\n%s", hardened, format, text)
				}
			}
		}
	}
}

func TestTrialsOnGraphsReplay(t *testing.T) {
	for _, seed := range []uint64{0, 1, 2, 4, 5} { // graphs whose neurons have an effect
		t.Chdir(t.TempDir())
		rng := testnet.Rand(seed)
		net, text := testnet.Graph(rng), ""
		rows := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 5)
		for i := range rows.Rows {
			text += strings.ReplaceAll(strings.Trim(fmt.Sprint(rows.Row(i)), "[]"), " ", ",") + "\n"
		}
		if err := errors.Join(os.WriteFile("rows.csv", []byte(text), 0o600), modelfile.Write("graph.onnx", net, models.Record{})); err != nil {
			t.Fatal(err)
		}
		for _, flags := range []string{
			"--fault-unit channel --fault-model byzantine --capacity 2", "--fault-model synapse-crash",
			"--fault-model bit-flip,weight-noise --number-format bfloat16 --noise 1 --sites inputs,outputs,weights,biases",
		} {
			var result struct {
				Worst []struct {
					Deviation float64
					Replay    string
				} `json:"worst_trials"`
			}
			stated := succeed(t, strings.Fields("inject graph.onnx --data rows.csv --trials 50 --format json "+flags)...)
			if err := json.Unmarshal([]byte(stated), &result); err != nil || len(result.Worst) == 0 {
				t.Fatalf("seed %d, %s: no worst trial (%v)", seed, flags, err)
			}
			worst, replayed := result.Worst[0], 0.0
			_, _, stderr := inShell(t, worst.Replay)
			_, err := fmt.Sscanf(stderr, "largest change of any output: %g", &replayed)
			if err != nil || math.Abs(replayed-worst.Deviation) > 1e-12*replayed {
				t.Errorf("%s says %q, and the trial %v", worst.Replay, stderr, worst.Deviation)
			}
		}
	}
}
