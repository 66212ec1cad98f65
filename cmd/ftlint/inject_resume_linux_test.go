package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// stopMidway runs ftlint, and signals it once it has a checkpoint. It holds the process still for
// most of the time, so that a short campaign lasts long enough on any machine. It gives what was on
// standard error, and false if the campaign ended first even so.
func stopMidway(t *testing.T, signal syscall.Signal, checkpoints string, arguments []string) (string, bool) {
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "ftlint", arguments...)
	cmd.Stderr, cmd.Env = &stderr, append(os.Environ(), "GOMAXPROCS=3")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for len(ended) == 0 && !matches(checkpoints) {
		_ = cmd.Process.Signal(syscall.SIGSTOP) // it may have ended
		time.Sleep(200 * time.Millisecond)
		_ = cmd.Process.Signal(syscall.SIGCONT)
		time.Sleep(5 * time.Millisecond)
	}
	_ = cmd.Process.Signal(signal)
	err := <-ended
	if err != nil && !matches(checkpoints) && cmd.ProcessState.Exited() {
		t.Fatalf("%v: %s", err, &stderr)
	}
	return stderr.String(), err != nil && matches(checkpoints)
}

func matches(pattern string) bool {
	found, _ := filepath.Glob(pattern)
	return len(found) > 0
}

func TestAStoppedCampaignResumesToTheSameBytes(t *testing.T) {
	writeClassifier(t)
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	if err := os.WriteFile("config.yaml", []byte("checkpoint-dir: states\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Run("all", func(t *testing.T) {
		for _, c := range []struct {
			signal             syscall.Signal
			flags, checkpoints string
		}{
			{syscall.SIGKILL, "--fault-model weight-bit-flip --each-layer --output out.csv --format csv,json", "out.csv.*"},
			{syscall.SIGKILL, "--fault-model bit-flip --shard 2/3", cache + "/ftnet/checkpoints/*"},
			{syscall.SIGTERM, "--fault-rate 0.01,0.1 --config config.yaml", "states/*"},
		} {
			t.Run(c.flags, func(t *testing.T) {
				t.Parallel()
				var arguments []string
				var stderr string
				for trials, stopped := 200_000, false; !stopped; trials *= 4 {
					arguments = append([]string{"inject", injectedModel, "--data", injectedRows, "--trials", fmt.Sprint(trials)}, strings.Fields(c.flags)...)
					stderr, stopped = stopMidway(t, c.signal, c.checkpoints, arguments)
				}
				if c.signal == syscall.SIGTERM && !strings.Contains(stderr, "run the same command") {
					t.Errorf("the interrupted run said %q", stderr)
				}
				for _, other := range [][]string{{"--seed", "1"}, {"--trials", "9"}} {
					if _, _, stderr := runFtlint(t.Context(), append(arguments, other...)...); strings.Contains(stderr, "resuming") {
						t.Errorf("with %v: %s", other, stderr)
					}
				}
				status, resumed, stderr := runFtlint(t.Context(), arguments...)
				if status != 0 || !strings.Contains(stderr, "resuming") || matches(c.checkpoints) {
					t.Fatalf("status %d, checkpoint left: %v: %s", status, matches(c.checkpoints), stderr)
				}
				if unbroken := succeed(t, arguments...); resumed != unbroken {
					t.Errorf("resumed:\n%s\nunbroken:\n%s", resumed, unbroken)
				}
			})
		}
	})
}
