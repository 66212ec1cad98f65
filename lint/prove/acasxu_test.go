package prove

import (
	"context"
	"encoding/csv"
	"os"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/property"
	"ftnet/models/testnet"
)

func acasXu(t *testing.T, network, spec string, count fault.Count) Question {
	t.Helper()
	model, err := modelfile.Read(testnet.Shared(t, "acasxu", network), modelfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p, _, err := property.Read(testnet.Shared(t, "acasxu", spec), 5, 5)
	if err != nil {
		t.Fatal(err)
	}
	return Question{Network: model.Network, Hypothesis: fault.Hypothesis{Count: count}, Precision: models.AsFile, Box: p.Hull(), Property: p}
}

func acasXuInstances(t *testing.T) [][]string {
	t.Helper()
	text, err := os.ReadFile(testnet.Shared(t, "acasxu", "instances.csv"))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows[1:]
}

func TestACASXuGetsThePublishedAnswers(t *testing.T) {
	published := map[string]Verdict{"holds": Certified, "violated": Violated}
	for _, instance := range acasXuInstances(t) {
		if verdict := decide(t, acasXu(t, instance[0], instance[1], fault.Count{0}), 100_000).Verdict; verdict != published[instance[2]] {
			t.Errorf("%v is %s", instance[:3], verdict)
		}
	}
}

func TestACASXuPropertiesUnderOneCrash(t *testing.T) {
	verdicts := map[Verdict]int{}
	for _, instance := range acasXuInstances(t) {
		if instance[1] == "prop_3.vnnlib" || instance[1] == "prop_4.vnnlib" {
			verdicts[decide(t, acasXu(t, instance[0], instance[1], fault.Count{1}), 100_000).Verdict]++
		}
	}
	if verdicts[Certified] != 20 || verdicts[Violated] != 70 {
		t.Errorf("the verdicts are %v", verdicts)
	}
}

func TestACASXuPropertiesUnderOneOtherFault(t *testing.T) {
	mantissa := fault.Bits{Mantissa: true}
	for _, c := range []struct {
		network, spec string
		faults        fault.Behaviour
		want          Verdict
	}{
		{"5_3", "3", fault.Behaviour{Model: fault.SynapseCrash}, Certified},
		{"5_3", "4", fault.Behaviour{Model: fault.SynapseCrash}, Violated},
		{"2_6", "3", fault.Behaviour{Model: fault.WeightBitFlip, Bits: mantissa}, Certified},
		{"3_8", "3", fault.Behaviour{Model: fault.WeightBitFlip, Bits: mantissa}, Violated},
		{"4_5", "4", fault.Behaviour{Model: fault.BitFlip, Bits: mantissa}, Certified},
		{"1_2", "4", fault.Behaviour{Model: fault.StuckAt, StuckAt: "0,0.1"}, Certified},
	} {
		q := acasXu(t, "ACASXU_run2a_"+c.network+"_batch_2000.onnx", "prop_"+c.spec+".vnnlib", fault.Count{1})
		q.Behaviour = c.faults
		if got := decide(t, q, 100_000).Verdict; got != c.want {
			t.Errorf("%s, property %s, is %s under %s", c.network, c.spec, got, c.faults.Model)
		}
	}
}

func TestACASXuErrorsCloseOverAPropertysBox(t *testing.T) {
	q := acasXu(t, "ACASXU_run2a_4_3_batch_2000.onnx", "prop_1.vnnlib", fault.Count{1, 0, 0, 0, 0, 0})
	q.Property = nil
	if got := decide(t, q, 60_000); got.Witness.Error < 0.8 || got.Proved > 2*got.Witness.Error {
		t.Errorf("the bracket is %v to %v", got.Witness.Error, got.Proved)
	}
}

func TestACASXuErrorsOverTheWholeBox(t *testing.T) {
	q := Question{Network: published(t, "acasxu_1_1.onnx")}
	q.Box, _ = models.ParseBox("-0.328422877:0.679857769,-0.5:0.5,-0.5:0.5,-0.5:0.5,-0.5:0.5", 5)
	alphaCROWN, sampled := []float64{2230, 2220, 2220, 2200, 2060, 281}, []float64{0.84, 0.55, 1.74, 0.70, 0.41, 0.26}
	f := mustAnalyse(context.Background(), t, q, Limits{Time: NoTimeLimit, Work: 100_000}, Extras{})
	for l, layer := range f.Layers {
		if got := layer.OneFault; got.Proved > alphaCROWN[l]/5 || got.Witness.Error < sampled[l] || got.Proved < got.Witness.Error {
			t.Errorf("layer %d: the bracket is %v to %v", l+1, got.Witness.Error, got.Proved)
		}
	}
}
