package study

import (
	"slices"
	"testing"
)

func TestLargestProvedFindsEveryLimit(t *testing.T) {
	for most := range 20 {
		for limit := range 25 {
			got := largestProved(most, func(count int) bool {
				if count < 1 || count > most {
					t.Fatalf("asked about %d of %d sites", count, most)
				}
				return count <= limit
			})
			if got != min(most, limit) {
				t.Errorf("%d sites, %d tolerated: got %d", most, limit, got)
			}
		}
	}
}

func TestVariedValuesKeepTheirText(t *testing.T) {
	got, err := parseAxis(`key=1e-3, [8,8],leaky_relu:0.2,{from: -1, to: 1},"a,b",null`)
	want := []string{"1e-3", "[8, 8]", "leaky_relu:0.2", "{from: -1, to: 1}", `"a,b"`, "null"}
	if err != nil || !slices.Equal(got.values, want) {
		t.Errorf("got %q, %v", got.values, err)
	}
}
