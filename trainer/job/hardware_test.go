package job

import (
	"slices"
	"testing"

	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func TestEachLossShrinksWhatHardwareFaultsDo(t *testing.T) {
	t.Chdir(t.TempDir())
	analog := []string{"model.hidden=24", "faults.drift=3%", "faults.stuck_at=0,max", "faults.count=1", "faults.protect=b2", "faults.rate=0.02"}
	witnessed := func(loss string) float64 {
		result, _ := runOn(t, func(_ int, x float64) []float64 { return []float64{x, x, x * x} }, append(analog, loss)...)
		terms := result.Lint.Terms
		if terms.Model != fault.WeightStuckAt || terms.Drift != 0.03 || terms.StuckAt != "0,max" || !slices.Equal(terms.Protect, []string{"b2"}) {
			t.Errorf("%s: a bare lint asks about %+v", loss, terms.Hypothesis)
		}
		worst := 0.0
		for _, single := range testnet.Singles(result.Network, terms.Behaviour) {
			worst = max(worst, fault.Set{single}.Deviation(result.Network, []float64{0.9}))
		}
		return worst
	}
	plain := witnessed("loss.certified=0")
	for _, loss := range []string{"loss.certified=0.9", "loss.multi_node=1", "loss.theorem2=0.1"} {
		if got := witnessed(loss); got > 0.8*plain {
			t.Errorf("%s: one stuck cell moves an output by %v, and by %v after plain training", loss, got, plain)
		}
	}
}
