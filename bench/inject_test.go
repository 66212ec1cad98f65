package main

import (
	"errors"
	"testing"
)

// BenchmarkCampaigns is our side alone, for profiling.
func BenchmarkCampaigns(b *testing.B) {
	for _, c := range campaignCases {
		b.Run(c.work, func(b *testing.B) {
			net, rows, err := c.subject()
			if errors.Is(err, errSkipped) {
				b.Skip(err)
			}
			for err == nil && b.Loop() {
				_, err = c.run(net, rows)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
