package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

const shardedSpec = `(declare-const X_0 Real)(declare-const X_1 Real)(declare-const X_2 Real)
(declare-const Y_0 Real)(declare-const Y_1 Real)(declare-const Y_2 Real)
(assert (or (and (<= 0 X_0 1) (<= 0 X_1 1) (<= 0 X_2 1)) (and (<= -1 X_0 0) (<= 0 X_1 1) (<= 0 X_2 1))))
(assert (>= Y_0 50))
`

const shardedModel, shardedRows = "model.pt", "rows.csv"

// writeSharded is writeClassifier, with names that need no quotes.
func writeSharded(t *testing.T) {
	writeClassifier(t)
	if err := errors.Join(os.Rename(injectedModel, shardedModel), os.Rename(injectedRows, shardedRows)); err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func expect(t *testing.T, want int, says, command string) {
	t.Helper()
	if status, stdout, stderr := runFtlint(t.Context(), strings.Fields(command)...); status != want || !strings.Contains(stdout+stderr, says) {
		t.Errorf("ftlint %s: status %d, want %d and %q:\n%s%s", command, status, want, says, stdout, stderr)
	}
}

func writeShards(t *testing.T, command string, count int) (paths string) {
	t.Helper()
	for i := 1; i <= count; i++ {
		expect(t, 3, "has no verdict", fmt.Sprintf("%s --shard %d/%d --output s%d.json", command, i, count, i))
		paths += fmt.Sprintf(" s%d.json", i)
	}
	return paths
}

func TestMergedShardsGiveOneRunsVerdictAndVerify(t *testing.T) {
	writeSharded(t)
	writeFile(t, "safe.vnnlib", shardedSpec)
	writeFile(t, "unsafe.vnnlib", strings.Replace(shardedSpec, "50", "-50", 1))
	for question, status := range map[string]int{
		"--input-range=-1:1 --faults 2 --epsilon 40":                              0,
		"--input-range=-1:1 --faults 1 --epsilon 0.01,1,1":                        1,
		"--data ROWS --fault-model synapse-crash --min-certified-accuracy 0.01":   0,
		"--data ROWS --faults 2 --min-certified-accuracy 0.9":                     1,
		"--data ROWS --faults 0 --radius 0.001 --min-certified-accuracy 0.01":     0,
		"--data ROWS --fault-model weight-bit-flip --min-certified-accuracy 0.01": 1,
		"--spec safe.vnnlib --faults 1":                                           0,
		"--spec unsafe.vnnlib --fault-model byzantine":                            1,
	} {
		command := shardedModel + " --work-limit 60 " + strings.Replace(question, "ROWS", shardedRows, 1)
		expect(t, status, "", command+" --output one.json")
		expect(t, status, "Verdict", "merge --output all.json"+writeShards(t, command, 3))
		expect(t, 0, "Verified", "verify all.json "+shardedModel)
		expect(t, status, "", "merge s3.json s1.json s2.json -o charts.json -o all.html -o all.md -o all.xml -o all.sarif")
		expect(t, 0, "Verified", "verify charts.json "+shardedModel)
		one, oneErr := audit.ReadReport("one.json")
		all, allErr := audit.ReadReport("all.json")
		if oneErr != nil || allErr != nil || all.Models[0].Verdict() != one.Models[0].Verdict() || all.Models[0].Command != one.Models[0].Command || all.Models[0].Effort.Shards != 3 {
			t.Errorf("%s: merged, %+v (%v); in one run, %+v (%v)", question, all, allErr, one, oneErr)
		}
	}
}

func TestNoWrongSetOfShardsPasses(t *testing.T) {
	writeSharded(t)
	writeFile(t, "safe.vnnlib", shardedSpec)
	command := shardedModel + " --work-limit 20 --spec safe.vnnlib --data " + shardedRows + " --faults 1"
	all := writeShards(t, command, 3)
	expect(t, 0, "certified", "merge --output report.json"+all)
	good := readFile(t, "s3.json")
	withThird := func(says string) {
		t.Helper()
		expect(t, 2, says, "merge s1.json s2.json x.json")
	}

	expect(t, 2, "is a whole report", "merge report.json"+all)
	expect(t, 2, "shard 2/3 is missing", "merge s1.json s3.json --output report.json")
	if strings.Contains(readFile(t, "report.json"), `"certified"`) {
		t.Error("a failed merge left the earlier pass in its report")
	}
	expect(t, 2, "given twice", "merge s1.json"+all)
	expect(t, 2, "cannot read", "merge s1.json s2.json none.json")
	expect(t, 2, "is one shard", "verify s1.json "+shardedModel)
	expect(t, 2, "is one shard", command+" --baseline s1.json")
	expect(t, 2, "not a shard", "inject merge"+all)
	succeed(t, "inject", shardedModel, "--data", shardedRows, "--trials", "3", "--shard", "3/3", "--output", "x.json")
	withThird("ftlint inject merge")

	for flags, says := range map[string]string{"--shard 3/4": "the same N", "--shard 3/3 --faults 0": "--faults", "--shard 3/3 --work-limit 21": "--work-limit"} {
		expect(t, 3, "", command+" --output x.json "+flags)
		withThird(says)
	}
	for _, edit := range [][3]string{
		{`"proof_shard":1`, `"proof_shard":2`, "newer ftlint"}, {`"build":"`, `"build":"9`, "one build"}, {`"proved":true`, `"proved":false`, "digest"},
		{`"index":3`, `"index":1`, "digest"}, {`"digest"`, `"extra":1,"digest"`, "damaged"}, {good[len(good)/2:], "", "damaged"}, {good, "{}", "not a shard"},
	} {
		writeFile(t, "x.json", strings.Replace(good, edit[0], edit[1], 1))
		withThird(edit[2])
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, []byte(good), "", "\t")
	writeFile(t, "x.json", indented.String())
	expect(t, 0, "certified", "merge x.json s2.json s1.json")

	for path, role := range map[string]string{"safe.vnnlib": "property", shardedRows: "data", shardedModel: "model"} {
		content := readFile(t, path)
		writeFile(t, "moved"+path, content)
		expect(t, 3, "", strings.Replace(command, " "+path, " moved"+path, 1)+" --shard 3/3 --output x.json")
		expect(t, 0, "certified", "merge s1.json s2.json x.json")
		changeFile(t, path)
		expect(t, 2, "the "+role+" is not the one", "merge"+all)
		expect(t, 3, "", command+" --shard 3/3 --output x.json")
		withThird("differ in the " + role)
		writeFile(t, path, content)
	}
}

// changeFile keeps a file readable.
func changeFile(t *testing.T, path string) {
	if path != shardedModel {
		writeFile(t, path, readFile(t, path)+"\n")
	} else if err := modelfile.Write(path, testnet.MLP(testnet.Rand(2), models.NewActivation(models.ReLU), 3, 20, 12, 3), models.Record{}); err != nil {
		t.Fatal(err)
	}
}

func TestWhatAShardRefuses(t *testing.T) {
	writeSharded(t)
	command := shardedModel + " --work-limit 20 --data " + shardedRows + " --shard "
	expect(t, 2, "ask merge", command+"1/2 --output s.html")
	expect(t, 2, "ask merge", command+"1/2 --format table")
	expect(t, 2, "no task of a job array", command+"auto")
	expect(t, 2, "cannot be sharded", command+"1/2 --fault-model weight-bit-flip --upset-rate 1e-9 --scrub-interval 1h")
	expect(t, 2, "missing.onnx", command+"1/2 missing.onnx --output s.json")
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if status, _, stderr := runFtlint(ctx, strings.Fields(command+"1/2 --output s.json")...); status != 2 || !strings.Contains(stderr, "interrupted") {
		t.Errorf("an interrupted shard has status %d: %s", status, stderr)
	}
	if left, _ := filepath.Glob("s.*"); left != nil {
		t.Errorf("failed shards left %v", left)
	}
	writeFile(t, "config.yaml", "shard: 1/2\noutput: s.html\n")
	expect(t, 3, `"proof_shard"`, shardedModel+" --work-limit 20 --config config.yaml")
}

// fakeSbatch runs a job at once, and a job after an array only if all its tasks gave 0.
const fakeSbatch = `#!/bin/sh
for word; do
	case $word in --array=*) tasks=${word#*=};; --dependency=afterok:7) after=1;; esac
done
if [ -z "$tasks" ]; then
	[ -n "$after" ] && [ ! -e failed ] && exec sh -c "$word"
	exit 9
fi
export SLURM_ARRAY_TASK_MIN=${tasks%-*} SLURM_ARRAY_TASK_MAX=${tasks#*-} SLURM_ARRAY_TASK_STEP=1
export SLURM_ARRAY_TASK_COUNT=$((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1))
for id in $(seq $SLURM_ARRAY_TASK_MIN $SLURM_ARRAY_TASK_MAX); do
	SLURM_ARRAY_TASK_ID=$id sh -c "$word" >&2 || touch failed
done
echo '7;cluster'
`

func TestTheClusterRecipes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the recipes are for a POSIX shell")
	}
	page := readFile(t, "../../docs/clusters.md")
	section := func(title string) string {
		_, rest, _ := strings.Cut(page, "### "+title+"\n")
		text, _, _ := strings.Cut(rest, "\n#")
		return text
	}
	// each runs a recipe's first command for each of 8 tasks, and then its merge.
	each := func(title string, first int, variables string) string {
		text := strings.ReplaceAll(section(title), "${{ matrix.shard }}", "$i")
		task, merge := regexp.MustCompile(`ftlint --shard.*`).FindString(text), regexp.MustCompile("ftlint merge[^`\n]*").FindString(text)
		return fmt.Sprintf("for i in $(seq %d %d); do export %s; %s; done; %s", first, first+7, variables, task, merge)
	}
	scripts := map[string]string{
		"Slurm":         strings.TrimPrefix(strings.Split(section("Slurm"), "```")[1], "sh"),
		"Slurm, queued": strings.TrimPrefix(strings.Split(section("Slurm"), "```")[3], "sh"),
		"Kubernetes":    each("Kubernetes", 0, "JOB_COMPLETION_INDEX=$i"),
		"GitLab":        each("GitLab", 1, "CI_NODE_INDEX=$i CI_NODE_TOTAL=8"),
		"GitHub":        each("GitHub Actions", 1, "CI=true"),
	}
	for system, script := range scripts {
		writeSharded(t)
		writeFile(t, "sbatch", fakeSbatch)
		writeFile(t, "second"+shardedModel, readFile(t, shardedModel))
		config := "work-limit: 20\ninput-range: -1:1\nmodels:\n  - {path: %s, epsilon: 40}\n  - {path: second%[1]s, epsilon: %v}\n"
		for epsilon, status := range map[float64]int{40: 0, 0.001: 1} {
			if status == 1 && system != "Slurm" {
				continue
			}
			writeFile(t, ".ftlint.yaml", fmt.Sprintf(config, shardedModel, epsilon))
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", `PATH=$PWD:$PATH;`+script)
			cmd.Env = slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(SLURM|CI|JOB|CIRCLE|BUILDKITE)_`).MatchString) // the tests may run in such a job
			said, _ := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != status || bytes.Count(said, []byte("\nVerdict ")) != 2 {
				t.Errorf("%s: status %d, want %d:\n%s", system, cmd.ProcessState.ExitCode(), status, said)
			}
		}
	}
}
