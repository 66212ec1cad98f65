package main

import (
	"archive/zip"
	"io/fs"
	"testing"
	"time"

	"ftnet/configs"
	"ftnet/internal/checkpoint"
	"ftnet/lint"
	"ftnet/lint/prove"
)

// writeExternal writes an ONNX model whose weights are in a file beside it. They can be made far larger, with the model's own file unchanged.
func writeExternal(t *testing.T) (enlarge func()) {
	corpus, err := zip.OpenReader("../../models/modelfile/testdata/corpus.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer corpus.Close() //nolint:errcheck // it is only read
	t.Chdir(t.TempDir())
	for _, name := range []string{"external.onnx", "external.bin"} {
		content, err := fs.ReadFile(corpus, "graphs/"+name)
		if err != nil {
			t.Fatal(err)
		}
		writeFile(t, name, string(content))
	}
	return func() {
		weights := []byte(readFile(t, "external.bin"))
		for top := 3; top < len(weights); top += 4 {
			weights[top] += 4 // which multiplies a float32 by 256
		}
		writeFile(t, "external.bin", string(weights))
	}
}

func TestShardsOfOtherExternalWeightsDoNotMerge(t *testing.T) {
	enlarge := writeExternal(t)
	writeFile(t, "rows.csv", "0.1,0.2,0.3,0.4\n0.5,0.1,0.9,0.2\n")
	const proof, campaign = "external.onnx --input-range=-1:1 --faults 1 --epsilon 30 --work-limit 20", "inject external.onnx --data rows.csv --trials 4"
	all := writeShards(t, proof, 2)
	expect(t, 0, "certified", "merge"+all)
	expect(t, 0, "", campaign+" --shard 1/2 --output c1.json")

	enlarge()
	expect(t, 1, "violated", proof)
	expect(t, 2, "the external data is not the one", "merge"+all)
	expect(t, 0, "", campaign+" --shard 2/2 --output c2.json")
	expect(t, 2, "another model", "inject merge c1.json c2.json")
}

func TestAProofOfOtherExternalWeightsDoesNotResume(t *testing.T) {
	enlarge := writeExternal(t)
	settings, err := configs.ParseLint(map[string]string{"input-range": "-1:1", "faults": "1", "epsilon": "30", "work-limit": "20"})
	if err != nil {
		t.Fatal(err)
	}
	resumes := 0
	kept := lint.OpenCheckpoint(checkpoint.New(checkpoint.Place{Folder: "states"}, func(string) {}), 0, func(string, time.Duration) { resumes++ })
	check := func(want prove.Verdict, wantResumes int) {
		t.Helper()
		result, err := lint.Run(t.Context(), "external.onnx", settings, lint.Options{Checkpoint: kept})
		if err != nil || result.Verdict() != want || resumes != wantResumes {
			t.Errorf("%s after %d resumes (%v), want %s after %d", result.Verdict(), resumes, err, want, wantResumes)
		}
	}
	check(prove.Certified, 0)
	check(prove.Certified, 1)
	enlarge()
	check(prove.Violated, 1)
}
