package fault_test

import (
	"reflect"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
)

func TestAHypothesisSurvivesTheRecord(t *testing.T) {
	for _, want := range []fault.Hypothesis{
		{},
		{Behaviour: fault.Behaviour{Model: fault.SynapseByzantine, Capacity: 2}, Count: fault.Count{1, 0, 3}, Rate: 0.1},
		{Behaviour: fault.Behaviour{Model: fault.WeightStuckAt, StuckAt: "0,max", Drift: 0.03}, Protect: []string{"biases"}},
		{Behaviour: fault.Behaviour{Model: fault.BitFlip, Bits: fault.Bits{Numbered: 0xc000_0039, Sign: true}}},
	} {
		if got, err := fault.Recorded(*want.Requirement()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v reads back as %+v, %v", want, got, err)
		}
	}
	if got, err := fault.Recorded(models.Requirement{FaultModel: "melt"}); err == nil {
		t.Errorf("an unknown model reads as %+v", got)
	}
}
