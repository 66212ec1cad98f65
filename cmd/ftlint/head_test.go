package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The example's last layer gives under −1 in the region. So its logits keep the property, and a tanh of them breaks it.
func TestAPropertyOfAStateDictNeedsItsHead(t *testing.T) {
	example, err := filepath.Abs("../../examples/policy")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", os.DirFS(example)); err != nil {
		t.Fatal(err)
	}
	const ask = " --spec brakes.vnnlib --work-limit 500"
	for _, c := range []struct {
		command      string
		status       int
		says, avoids string
	}{
		{"cruise.pt --activation relu --faults 0" + ask, 1, "--activation relu,relu,identity", "Verdict certified"},
		{"cruise.pt --activation relu --faults 1" + ask, 1, "--activation relu,relu,identity", "ftlint harden"},
		{"harden cruise.pt --activation relu -o never.pt" + ask, 2, "--activation relu,relu,identity", "certified"},
		{"cruise.pt --activation relu --faults 0 --before-head" + ask, 0, "certified", "FT011"},
		{"cruise.pt --activation relu,relu,identity --faults 0" + ask, 0, "followed by nothing", "before any final"},
		{"cruise.pt --activation relu,relu,tanh --faults 0 -o tanh.json" + ask, 1, "is broken", "FT011"},
		{"verify tanh.json cruise.pt", 0, "Verified", "FAILED"},
		{"eval cruise.pt --activation relu,relu,relu --input=10,25,8 --head", 0, "output_0 0", "-"},
		{"harden cruise.pt --activation relu,relu,tanh --input-range=0:1 --extra-neurons 1 --work-limit 50 -o hard.pt", 0, "then tanh", "FT011"},
		{"eval hard.pt --activation relu,relu,tanh --input=0,0,0", 0, "output_0", "contradicts"},
		{"eval hard.pt --activation relu,relu,identity --input=0,0,0", 2, "which has tanh after", "output_0"},
		{"harden cruise.pt --activation relu --input-range=0:1 --extra-neurons 1 --work-limit 50 -o open.pt", 0, "open.pt", "rename"},
		{"open.pt --faults 0" + ask, 1, "--activation relu,relu,identity", "Verdict certified"},
		{"open.pt --activation relu,relu,tanh --faults 0" + ask, 1, "is broken", "FT011"},
		{"cruise.pt --activation relu,relu,tanh,tanh", 2, "lists 4", "Verdict"},
	} {
		status, stdout, stderr := runFtlint(t.Context(), strings.Fields(c.command)...)
		said := strings.Join(strings.Fields(stdout+stderr), " ")
		if status != c.status || !strings.Contains(said, c.says) || strings.Contains(said, c.avoids) {
			t.Errorf("%s: status %d\n%s%s", c.command, status, stdout, stderr)
		}
	}
}
