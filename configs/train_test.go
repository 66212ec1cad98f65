package configs

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"ftnet/models"
	"ftnet/models/fault"
)

func loadText(t *testing.T, text string, overrides ...string) (*Train, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.Mkdir("in", 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("in/c.yaml", []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return LoadTrain("in/c.yaml", overrides)
}

func TestLoadTrainReadsEveryKindOfValue(t *testing.T) {
	got, err := loadText(t, `
Seed: 18446744073709551615
data: {source: a.csv, labels: "", target: 007, task: Regression, input_range: -4:4, test: {source: /t.csv}}
model: {hidden: [8, 4], activation: [ReLU, "leaky_relu:0.2"], k: 2}
faults:
  model: Synapse_Byzantine
  count: 1,2,0
  capacity: 3
  epsilon: 1e-1
loss: {theorem2: auto, max-weight: 0.02}
train: {epochs: 1e2, optimizer: AdamW, dropout: }
proof: {time_limit: 2s}
`, "data.labels=l #1.csv", "model.hidden=[16, 4]", "train.batch_size=32", "model.k=")
	if err != nil {
		t.Fatal(err)
	}
	want := &Train{
		Seed: 1<<64 - 1,
		Data: TrainData{
			Source: filepath.Join("in", "a.csv"), Labels: "l #1.csv", Target: []string{"007"}, Task: models.Regression,
			Holdout: defaultHoldoutWithTest, Test: TestData{Source: "/t.csv"}, InputRange: []Range{{-4, 4}},
			Hermite: HermiteData{From: -4, To: 4, Rows: 1000}, Box: BoxData{Rows: 20_000},
		},
		Model: TrainModel{
			Type: MLP, Solver: Gradient, Hidden: []int{16, 4},
			Activation: []models.Activation{{Kind: models.ReLU}, {Kind: models.LeakyReLU, Alpha: 0.2}},
		},
		Faults: TrainFaults{
			Hypothesis: fault.Hypothesis{Behaviour: fault.Behaviour{Model: fault.SynapseByzantine, Capacity: 3}, Count: fault.Count{1, 2, 0}},
			Epsilon:    models.PerOutput{0.1}},
		Loss:   TrainLoss{Theorem2: Weight{Auto: true}, MaxWeight: []float64{0.02}},
		Train:  TrainLoop{Epochs: 100, BatchSize: 32, Optimizer: AdamW, Schedule: Cosine, Device: CPU},
		Proof:  TrainProof{TimeLimit: new(2 * time.Second)},
		Output: "model.pt",
	}
	want.Faults.Written.Model = []string{"Synapse_Byzantine"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestHardwareFaultsAreWrittenAsTheFlagsAre(t *testing.T) {
	analog := models.Requirement{FaultModel: "weight-stuck-at", StuckAt: "0,max", Drift: 0.007, Faults: []int{2}}
	for text, want := range map[string]models.Requirement{
		"drift: 3%": {FaultModel: "weight-drift", Drift: 0.03, Faults: []int{1}},
		"drift: 0.7%, stuck_at: [max, 0], count: 2":                                        analog,
		`model: "weight-drift,weight-stuck-at", drift: 0.007, stuck-at: "0,MAX", count: 2`: analog,
		"model: weight-bit-flip, bits: [sign, 0-3], protect: biases":                       {FaultModel: "weight-bit-flip", Bits: "0-3,sign", Protect: []string{"biases"}},
	} {
		cfg, err := loadText(t, "data: {source: hermite}\nmodel: {hidden: [8]}\nfaults: {"+text+"}")
		if err != nil {
			t.Fatal(err)
		}
		if got := *cfg.Faults.Requirement(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestCentersAreACountOrAGrid(t *testing.T) {
	for text, want := range map[string]Centers{
		"50":                           {Count: 50},
		"{from: -9, to: 9, count: 37}": {Count: 37, From: []float64{-9}, To: []float64{9}},
	} {
		got, err := loadText(t, "data: {source: Hermite}\nmodel: {centers: "+text+"}")
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got.Model, TrainModel{Type: RBF, Solver: ClosedForm, Centers: want}) {
			t.Errorf("%s: got %+v", text, got.Model)
		}
	}
}

func TestLoadTrainNamesThePlaceAndTheCure(t *testing.T) {
	const valid = "data: {source: hermite}\nmodel: {hidden: [8]}\n"
	for _, c := range []struct{ text, set, want string }{
		{valid + "train:\n  learnig_rate: 1", "", `c.yaml:4: unknown key "train.learnig_rate": did you mean "train.learning_rate"?`},
		{valid + "epochs: 3", "", `did you mean "train.epochs"?`},
		{valid + "train.epochs: 3", "", "put each part on its own line"},
		{valid + "train: {lr: 3}", "", "learning_rate"},
		{valid, "faults.epsilom=1", `--set unknown key "faults.epsilom": did you mean "faults.epsilon"?`},
		{valid, "train.epochs=2.5", `--set train.epochs: "2.5" is not a whole number`},
		{valid, "model.hidden=[1,024]", `"024" is not a whole number`},
		{valid, "loss.max_weight=0,5", `"0,5" is not a finite number`},
		{valid, "model.hidden=[8", "close every bracket"},
		{valid, "epochs", "write key=value"},
		{valid, "model.k=[1, 2]", "2 values for 1 hidden layers"},
		{valid, "model.sigma=1", "this is for model.type: rbf"},
		{valid, "model.activation=sigmiod", "choose from"},
		{valid + "faults: {model: byzantine}", "model.activation=relu", "set faults.capacity"},
		{valid, "data.input_range=[-4, 4]", "write LO:HI"},
		{valid + "faults: {rate: 5}", "", "c.yaml:3: faults.rate: 5 must be at least 0 and below 1"},
		{valid, "faults.model=weight-drift", "set faults.drift"},
		{valid, "faults.model=weight-noise", "weight-drift is its bounded form"},
		{valid, "faults.model=[crash, stuck-at]", "name one model"},
		{valid, "faults.drift=3", "write it as 3% or 0.03"},
		{valid + "faults: {drift: 3%}", "faults.count=4", "faults.model: weight-stuck-at"},
		{valid + "faults: {drift: 3%}", "faults.model=crash", "c.yaml:3: faults.drift: this has no effect on crash faults"},
		{valid, "faults.stuck_at=max", "set faults.model to stuck-at or weight-stuck-at"},
		{valid, "faults.stuck_at=high", "is not a stuck value"},
		{valid, "faults.protect=biases", "faults.protect: this has no effect"},
		{valid, "faults.epsilon=[0.1, 0]", "must be positive"},
		{valid, "faults.nominal_error=0", "set faults.epsilon as well"},
		{valid + "faults: {epsilon: [1, 2]}", "faults.nominal_error=[0, 0, 0]", "3 values, and faults.epsilon has 2"},
		{valid + "faults: {epsilon: [3, 2]}", "faults.nominal_error=2", "leaves nothing of ε = 2"},
		{valid + "faults: {epsilon: .nan}", "", "not a finite number"},
		{valid + "faults: {count: 1}\nloss: {theorem2: auto}", "", "c.yaml:4: loss.theorem2: auto aims at a budget"},
		{valid + "model: {k: 1}", "", "c.yaml:3: model: the key is set twice"},
		{valid + "train: 3", "", `train: write "key: value" lines here`},
		{valid + "seed: [1]", "", "write one value"},
		{valid + "---\nseed: 2", "", "a second YAML document"},
		{valid + "train:\n\tepochs: 2", "", "not valid YAML: line 4"},
		{"seed:\u00a01\n" + valid, "", "no-break spaces"},
		{"", "", "c.yaml: data.source: missing"},
		{"x,y\n1,2", "", `c.yaml:1: write "key: value" lines`},
		{strings.Repeat("#", maxConfigBytes+1), "", "over 1 MB"},
	} {
		var overrides []string
		if c.set != "" {
			overrides = []string{c.set}
		}
		if _, err := loadText(t, c.text, overrides...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q with %q: got %v, want %q", c.text, c.set, err, c.want)
		}
	}
}
