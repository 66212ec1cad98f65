package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/advice"
	"ftnet/lint/audit"
	"ftnet/models"
)

// settings are overrides for [configs.LoadTrain].
type settings []string

// set adds a value as JSON, which is YAML too. An empty one sets nothing.
func (s *settings) set(key string, value any) {
	text, _ := json.Marshal(value) // they are strings, finite numbers and lists of those
	if !slices.Contains([]string{"null", `""`, "[]"}, string(text)) {
		*s = append(*s, key+"="+string(text))
	}
}

func texts[T any](values []T) (texts []string) {
	for _, value := range values {
		texts = append(texts, fmt.Sprint(value))
	}
	return texts
}

// TuneSettings is the config that fine-tunes a model for what a lint of it asks, and then hardens it.
func TuneSettings(j *lint.Job) ([]string, error) {
	t, given := &j.Terms, j.Settings
	if obstacle := advice.TuneObstacle(j.Model.Network, t, given, j.Model.Record, j.Data); obstacle != "" {
		return nil, errors.New(obstacle)
	}
	if len(j.Unjudged) > 0 {
		return nil, errors.New("it cannot be judged as it is. " + strings.Join(j.Unjudged, " "))
	}
	s := settings{"loss.keep_error=true", "loss.certified=0.1", fmt.Sprint("harden=", advice.Splits(j.Model.Network, t))}
	s.set("model.from", j.Path)
	s.set("model.activation", texts(given.Activations))
	s.set("model.select", given.Select)
	s.set("model.layer_order", given.LayerOrder)
	if given.LayerOrder == nil && j.Model.Doubt != "" { // the reference has confirmed the chain
		s.set("model.layer_order", nodeNames(j.Model.Network))
	}
	s.setRows(j)
	s.setFaults(t)
	if given.TimeLimit != nil {
		s.set("proof.time_limit", given.TimeLimit.String())
	}
	s.set("proof.work_limit", given.WorkLimit)
	return s, nil
}

func nodeNames(net *models.Network) (names []string) {
	for _, node := range net.Nodes {
		names = append(names, node.Name)
	}
	return names
}

// setRows sets the data, and the thresholds that go with it.
func (s *settings) setRows(j *lint.Job) {
	t, given, recorded := &j.Terms, j.Settings, j.Model.Record.Data
	if t.Box != nil && t.Box.Bounded() {
		s.set("data.input_range", strings.Split(t.Box.String(), ","))
	}
	if !advice.TunesOnData(t, given, j.Model.Record, j.Data) {
		// The model's own error has had its share of ε, and the distance from the model now takes its place.
		s.set("data.source", configs.BoxSource)
		s.set("faults.epsilon", []float64(t.Budget))
		return
	}
	if given.Data == "" {
		given.Data, given.Labels = recorded.Source, recorded.Labels
	}
	s.set("data.source", given.Data)
	s.set("data.labels", given.Labels)
	s.set("data.target", given.Target)
	s.set("data.task", t.Task)
	if recorded != nil && recorded.Training != nil && recorded.Training.Holdout > 0 { // so that its holdout stays unseen
		s.set("data.holdout", recorded.Training.Holdout)
		s.set("seed", recorded.Training.Seed)
	}
	s.set("faults.scope", t.Scope)
	s.set("faults.epsilon", []float64(t.Epsilon))
	s.set("faults.min_certified_accuracy", t.MinCertifiedAccuracy)
	if t.Epsilon != nil && t.NominalSource == audit.Given {
		s.set("faults.nominal_error", []float64(t.NominalError))
	}
}

func (s *settings) setFaults(t *audit.Terms) {
	s.set("faults.model", t.Model.String())
	s.set("faults.count", []int(t.Count))
	s.set("faults.capacity", t.Capacity)
	s.set("faults.stuck_at", string(t.StuckAt))
	s.set("faults.bits", t.Bits.String())
	s.set("faults.protect", t.Protect)
	if t.Drift > 0 {
		s.set("faults.drift", t.Drift)
	}
}
