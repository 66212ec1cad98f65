package main

import (
	"errors"
	"testing"

	"ftnet/lint/inject"
)

// BenchmarkCampaigns is our side alone, for profiling.
func BenchmarkCampaigns(b *testing.B) {
	for _, c := range campaignCases {
		b.Run(c.work, func(b *testing.B) {
			net, rows, err := c.subject()
			if errors.Is(err, errSkipped) {
				b.Skip(err)
			}
			var result *inject.Result
			for err == nil && b.Loop() {
				result, err = c.run(net, rows)
			}
			if err != nil {
				b.Fatal(err)
			}
			if !result.Float32 {
				b.Log("computed in float64")
			}
		})
	}
}
