package fault_test

import (
	"encoding/json"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestSetsSurviveTextAndJSON(t *testing.T) {
	want := fault.Set{{Layer: 1, Neuron: 17}, {Layer: 2, Neuron: 3, Value: -0.1}, {Layer: 3, Synapse: true, Value: 1e21}}
	if got, err := fault.ParseSet(want.String()); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s reads back as %v, %v", want, got, err)
	}
	var got fault.Set
	if text, _ := json.Marshal(want); json.Unmarshal(text, &got) != nil || !slices.Equal(got, want) {
		t.Errorf("%s reads back as %v", text, got)
	}
	for _, bad := range []string{"1", "1:2:3:4", "1:x", "1:2=", "1:2,", "1:2+=1"} {
		if set, err := fault.ParseSet(bad); err == nil {
			t.Errorf("%q was read as %v", bad, set)
		}
	}
}

func TestOnlyRealPlacesAndAllowedValuesPass(t *testing.T) {
	net, box := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), 2, 3, 1), models.Box{{Hi: 1}, {Hi: 5}}
	for text, valid := range map[string]bool{
		"1:2": true, "2:0:2": true, "1:0:0,1:0:1": true,
		"0:1": true, "2:0^31": true, "w1:0:1+=2": true, "0:2": false, "2:1": false, "3:0": false, "0:c0": false, "1:3": false, "1:-1": false, "1:0:2": false, "1:0,1:0=1": false, "1:0=NaN": false,
	} {
		if set, _ := fault.ParseSet(text); (set.Validate(net) == nil) != valid {
			t.Errorf("%s: got %v", text, set.Validate(net))
		}
	}
	for _, c := range []struct {
		b       fault.Behaviour
		yes, no string
	}{
		{fault.Behaviour{}, "1:0", "1:0=0.5"},
		{fault.Behaviour{}, "1:0", "0:0"},
		{fault.Behaviour{}, "1:0", "2:0"},
		{fault.Behaviour{Model: fault.Byzantine}, "1:0=1", "1:0=-0.1"},
		{fault.Behaviour{Model: fault.Byzantine, Capacity: 2}, "1:0=-2", "1:0=2.1"},
		{fault.Behaviour{Model: fault.SynapseCrash}, "2:0:1", "1:0"},
		{fault.Behaviour{Model: fault.SynapseByzantine}, "1:0:1=4", "1:0:0=4"},
	} {
		yes, _ := fault.ParseSet(c.yes)
		no, _ := fault.ParseSet(c.no)
		if yes.Conforms(net, box, c.b) != nil || no.Conforms(net, box, c.b) == nil {
			t.Errorf("%v must allow %s and not %s", c.b, c.yes, c.no)
		}
	}
}

func TestReplayByHand(t *testing.T) {
	identity := models.NewActivation(models.Identity)
	net := op.Chain(op.DenseNode([]float64{1, 2, 3, 4}, []float64{1, 0}, identity), op.DenseNode([]float64{10, 100}, []float64{5}, identity))
	for text, want := range map[string]float64{
		"": 745, "1:0": 705, "1:1=-1": -55, "1:1:0": 445, "1:1:0,1:1:1=2": 845, "1:0,2:0:0=1": 715,
		"0:1=2": 1165, "0:0^31": 125, "2:0=3": 3, "b2:0+=1": 746,
	} {
		if set, _ := fault.ParseSet(text); set.Eval(net, []float64{1, 1})[0] != want {
			t.Errorf("%q gives %v, want %v", text, set.Eval(net, []float64{1, 1}), want)
		}
	}
}

func TestACountCoversExactlyTheCountsWhoseSetsItAllows(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), 1, 3, 3, 1)
	counts := []fault.Count{{0}, {1}, {2}, {3}, {1, 0}, {1, 1}, {2, 1}, {2, 2}}
	for _, c := range counts {
		for _, other := range counts {
			allowsAll := true
			testnet.EachSet(net, nil, fault.Behaviour{}, other, 1, func(set fault.Set) { allowsAll = allowsAll && c.Allows(set) })
			if c.Covers(other) != allowsAll {
				t.Errorf("%v covers %v: %v", c, other, c.Covers(other))
			}
		}
	}
}
