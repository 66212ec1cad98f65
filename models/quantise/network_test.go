package quantise_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

func TestInt8KeepsTheLayersAndNearlyTheFunction(t *testing.T) {
	var errs []float64
	for seed := range uint64(600) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		if seed%4 == 0 {
			net = testnet.Small(rng)
		}
		rows := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 20)
		before := net.Digest()
		integer, err := quantise.Network(net, models.Int8, rows, models.Roundings()[seed%3])
		if err != nil {
			if !strings.Contains(err.Error(), "no int8 form") && !strings.Contains(err.Error(), "a range of its own") {
				t.Errorf("seed %d: %v", seed, err)
			}
			continue
		}
		if integer.Rounding() != models.Roundings()[seed%3] || net.Digest() != before {
			t.Fatalf("seed %d: the rounding is %q, or the float network changed", seed, integer.Rounding())
		}
		worst, size := 0.0, 1e-9
		for row := range rows.Rows {
			got := integer.Eval(rows.Row(row))
			if want := testnet.IntegerEval(integer, rows.Row(row)); !slices.Equal(got, want) {
				t.Fatalf("seed %d: got %v, and integers give %v", seed, got, want)
			}
			for k, want := range net.Eval(rows.Row(row)) {
				worst, size = max(worst, math.Abs(got[k]-want)), max(size, math.Abs(want))
			}
		}
		errs = append(errs, worst/size)
	}
	slices.Sort(errs)
	if len(errs) < 350 || errs[len(errs)/2] > 0.02 || errs[len(errs)*97/100] > 0.15 {
		t.Errorf("%d networks, with a median error of %g and %g at 97%%", len(errs), errs[len(errs)/2], errs[len(errs)*97/100])
	}
}
