package trainer

import (
	"testing"

	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func TestAHopelessBudgetDoesNotCostTheFit(t *testing.T) {
	data := surface(320)
	first := train(t, settings(t, "model.activation=tanh", "model.start=random"), data, Options{}).Network
	cfg := settings(t, "faults.count=1", "faults.epsilon=0.01", "faults.nominal_error=0", "loss.certified=0.5", "train.epochs=100")
	spoilt := train(t, cfg, data, Options{Start: first}).Network
	cfg.Loss.KeepError = true
	kept := train(t, cfg, data, Options{Start: first}).Network

	own := meanSquaredError(first, data.Holdout)
	if got, without := meanSquaredError(kept, data.Holdout), meanSquaredError(spoilt, data.Holdout); got > 1.001*keptMSEGrowth*own || without < 2*own {
		t.Errorf("the MSE went from %v to %v, and to %v without keeping it", own, got, without)
	}
	before := testnet.Worst(first, data.Box, fault.Behaviour{}, fault.Count{1}, data.Holdout.Inputs)
	if after := testnet.Worst(kept, data.Box, fault.Behaviour{}, fault.Count{1}, data.Holdout.Inputs); after >= before {
		t.Errorf("one crash went from %v to %v", before, after)
	}
}
