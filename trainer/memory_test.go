//go:build linux

package trainer

import (
	"fmt"
	"os"
	"testing"
)

// BenchmarkMemory reports the resident memory early and late in 200,000 certified steps.
func BenchmarkMemory(b *testing.B) {
	cfg := settings(b, "model.hidden=8", "model.activation=gelu", "train.epochs=25000",
		"faults.count=1", "faults.scope=data", "loss.certified=0.5", "loss.max_weight=5")
	for b.Loop() {
		train(b, cfg, surface(320), Options{Progress: func(p Progress) {
			if p.Step != p.Steps/10 && p.Step != p.Steps {
				return
			}
			status, err := os.ReadFile("/proc/self/statm")
			var pages, resident int
			if err == nil {
				_, err = fmt.Sscan(string(status), &pages, &resident)
			}
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(resident*os.Getpagesize())/1e6, fmt.Sprintf("MB-at-step-%d", p.Step))
		}})
	}
}
