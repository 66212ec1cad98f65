package configs

import (
	"slices"
	"strings"

	"ftnet/models"
)

// The share of rows held out unless data.holdout is set. With a test set it only picks the epoch.
const (
	defaultHoldout         = 0.2
	defaultHoldoutWithTest = 0.05
)

// LoadTrain reads a config, applies each "key=value" override, and checks the result.
// With no path, the overrides are the whole config.
func LoadTrain(path string, overrides []string) (_ *Train, err error) {
	d := newDocument("the settings")
	if path != "" {
		d, err = ReadDocument(path)
	}
	if err != nil {
		return nil, err
	}
	for _, assignment := range overrides {
		if err := d.Set(assignment); err != nil {
			return nil, err
		}
	}
	t := &Train{
		Seed:   1,
		Data:   TrainData{Hermite: HermiteData{From: -4, To: 4, Rows: 1000}, Box: BoxData{Rows: 20_000}},
		Train:  TrainLoop{Optimizer: Adam, Schedule: Cosine, Device: CPU},
		Output: "model.pt",
	}
	if err := d.Decode(t); err != nil {
		return nil, err
	}
	c := &trainCheck{cfg: t, document: d}
	c.readWords()
	t.fillDefaults(d)
	c.all()
	if c.err != nil {
		return nil, c.err
	}
	t.resolvePaths(d)
	return t, nil
}

// fillDefaults sets the values whose defaults depend on other settings.
func (t *Train) fillDefaults(d *Document) {
	if word := (TrainData{Source: strings.ToLower(t.Data.Source)}); word.Drawn() {
		t.Data.Source = word.Source
	}
	for _, figures := range []*models.PerOutput{&t.Faults.Epsilon, &t.Faults.NominalError} {
		if len(*figures) == 0 {
			*figures = nil // "[]" sets nothing
		}
	}
	m := &t.Model
	if m.Type == "" && d.Has("model.centers") {
		m.Type = RBF
	} else if m.Type == "" {
		m.Type = MLP
	}
	if m.Type == MLP && m.From == "" && len(m.Activation) == 0 {
		m.Activation = []models.Activation{models.NewActivation(models.Sigmoid)}
	}
	if m.Int8() && !d.Has("output") {
		t.Output = "model.onnx"
	}
	if m.Solver == "" {
		m.Solver = Gradient
		if m.Type == RBF && !slices.ContainsFunc(t.gradientOnly(), func(s switched) bool { return s.on }) {
			m.Solver = ClosedForm
		}
	}
	switch {
	case d.Has("data.holdout"), t.Data.Drawn(): // fresh rows are drawn to judge on
	case t.Data.Test.Source == "":
		t.Data.Holdout = defaultHoldout
	case m.Solver == Gradient:
		t.Data.Holdout = defaultHoldoutWithTest
	}
}

// switched is a setting, and whether it is in use.
type switched struct {
	key string
	on  bool
}

// gradientOnly lists the settings that a closed-form fit cannot honour.
func (t *Train) gradientOnly() []switched {
	return []switched{
		{"model.from", t.Model.From != ""},
		{"model.learn_centers", t.Model.LearnCenters},
		{"model.learn_sigma", t.Model.LearnSigma},
		{"loss.theorem2", t.Loss.Theorem2.On()},
		{"loss.certified", t.Loss.Certified > 0},
		{"loss.multi_node", t.Loss.MultiNode > 0 && !t.Faults.Model.Paper()}, // the closed form is for crashes
		{"loss.max_weight", len(t.Loss.MaxWeight) > 0},
		{"train.dropout", t.Train.Dropout > 0},
		{"train.input_noise", t.Train.InputNoise > 0},
	}
}

func (t *Train) resolvePaths(d *Document) {
	if !t.Data.Drawn() {
		t.Data.Source = d.Resolve("data.source", t.Data.Source)
	}
	t.Data.Labels = d.Resolve("data.labels", t.Data.Labels)
	t.Data.Test.Source = d.Resolve("data.test.source", t.Data.Test.Source)
	t.Data.Test.Labels = d.Resolve("data.test.labels", t.Data.Test.Labels)
	t.Model.From = d.Resolve("model.from", t.Model.From)
}
