package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestAKilledProofResumes(t *testing.T) {
	writeSharded(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	const question = shardedModel + " --input-range=-9:9 --faults 6 --fault-model synapse-crash --work-limit %d "
	t.Run("all", func(t *testing.T) {
		for _, c := range []struct {
			signal             syscall.Signal
			flags, checkpoints string
			status             int
			then               string
		}{
			{syscall.SIGKILL, "--shard 1/1 --output shard.json", "shard.json.*", 3, "merge shard.json"},
			{syscall.SIGTERM, "--checkpoint-dir states --output report.json", "states/*", 0, "verify report.json " + shardedModel},
		} {
			t.Run(c.flags, func(t *testing.T) {
				t.Parallel()
				var command string
				for work := 3000; !matches(c.checkpoints); work *= 4 {
					command = fmt.Sprintf(question, work) + c.flags
					stderr, _ := stopMidway(t, c.signal, c.checkpoints, strings.Fields(command))
					if c.signal == syscall.SIGTERM && matches(c.checkpoints) && !strings.Contains(stderr, "run the same command") {
						t.Errorf("the interrupted run said %q", stderr)
					}
				}
				if _, _, stderr := runFtlint(t.Context(), strings.Fields(command+" --faults 5 --work-limit 1")...); strings.Contains(stderr, "resuming") {
					t.Errorf("with other settings: %s", stderr)
				}
				expect(t, c.status, "resuming", command)
				expect(t, 0, "", c.then)
				if matches(c.checkpoints) {
					t.Error("the checkpoint is left")
				}
			})
		}
	})
}
