package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ftnet/lint/protect"
)

func TestTheAdviceOnAFailureRateMeetsItsLimit(t *testing.T) {
	const ask = "../../examples/microcontroller/digits.tflite --data ../../examples/microcontroller/test.npz --upset-rate 1e-10 --scrub-interval 1h"
	path := filepath.Join(t.TempDir(), "report.json")
	lint := func(flags string, want int) *protect.Advice {
		t.Helper()
		status, stdout, stderr := runFtlint(t.Context(), append(strings.Fields(ask+" --work-limit 1000 "+flags), "-o", path)...)
		var report struct {
			Models []struct {
				Advice struct{ Protect *protect.Advice }
			}
		}
		text, err := os.ReadFile(path)
		if status != want || err != nil || json.Unmarshal(text, &report) != nil {
			t.Fatalf("%s: status %d, %v\n%s%s", flags, status, err, stdout, stderr)
		}
		if strings.Contains(stdout, "attacked") || strings.Contains(stdout, "stay right") {
			t.Errorf("a count of flips that nobody asked about stands beside the rate:\n%s", stdout)
		}
		return report.Models[0].Advice.Protect
	}
	loose := lint("--max-fit 100", 1)
	if status, stdout, _ := runFtlint(t.Context(), "verify", path, strings.Fields(ask)[0]); status != 0 {
		t.Errorf("the report does not verify:\n%s", stdout)
	}
	if loose.Fraction() > 0.25 || lint("--max-fit 100 --protect "+strings.Join(loose.What, ","), 0) != nil {
		t.Errorf("the advice is %+v", loose)
	}
	tight := lint("--max-fit 5 --protect "+strings.Join(loose.What, ","), 1)
	if tight.Bits <= loose.Bits || tight.Bits == tight.OfBits {
		t.Errorf("a lower limit takes %+v", tight)
	}
	lint("--max-fit 5 --protect "+strings.Join(tight.What, ","), 0)

	config := filepath.Join(t.TempDir(), "rate.yaml")
	if err := os.WriteFile(config, []byte("{upset-rate: 1e-10, scrub-interval: 1h, max-fit: 100}"), 0o600); err != nil {
		t.Fatal(err)
	}
	status, _, stderr := runFtlint(t.Context(), append([]string{"harden", "--config", config}, strings.Fields(ask)[:3]...)...)
	if status != 2 || !strings.Contains(stderr, "Next line") {
		t.Errorf("harden gives status %d: %s", status, stderr)
	}
}
