//go:build linux

package trainer

import (
	"fmt"
	"os"
	"testing"
)

// BenchmarkMemory reports the resident memory early and late in 200,000 steps of every loss.
func BenchmarkMemory(b *testing.B) {
	cfg := settings(b, "model.hidden=[8,8]", "model.activation=[gelu,sigmoid]", "train.epochs=25000",
		"faults.count=1", "faults.rate=0.1", "faults.epsilon=20", "train.dropout=0.1",
		"loss.certified=0.3", "loss.multi_node=0.3", "loss.theorem2=auto", "loss.max_weight=5")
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
