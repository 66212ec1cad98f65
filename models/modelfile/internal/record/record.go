// Package record is the versioned JSON document that ftnet stores beside a network's weights.
package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// Key names the record in a format's metadata.
const Key = "ftnet"

const version = 2

// Stored is the document.
type Stored struct {
	Version     int                 `json:"version"`
	Activations []models.Activation `json:"activations,omitempty"` // of the hidden layers
	Gains       []float64           `json:"gains,omitempty"`       // of all layers
	Head        string              `json:"head,omitempty"`
	HeadScale   []float64           `json:"head_scale,omitempty"`
	HeadShift   []float64           `json:"head_shift,omitempty"`
	models.Record
	// Graph is an ONNX model of the tensors in a state dict that is no plain nn.Sequential.
	Graph []byte `json:"graph,omitempty"`
}

// Encode returns the document for a valid network.
func Encode(net *models.Network, r models.Record) ([]byte, error) {
	s := Stored{Version: version, Head: net.Head.Name(), HeadScale: net.Head.Scale, HeadShift: net.Head.Shift, Record: r}
	for _, layer := range net.Layers() {
		s.Gains = append(s.Gains, net.Node(cmp.Or(layer.Weights, layer.Node)).Gain)
		if !layer.Output {
			s.Activations = append(s.Activations, net.Node(layer.Node).Activation)
		}
	}
	// Only a graph holds other operators. It has the activations, and may be read in other words.
	if chain, _ := op.SplitEnds(net); slices.Max(s.Gains) == 0 && slices.ContainsFunc(chain.Nodes, func(n models.Node) bool { return n.Op.Role() != models.Weighs }) {
		s.Activations, s.Gains = nil, nil
	}
	if err := s.Check(net); err != nil {
		return nil, err
	}
	return json.Marshal(s)
}

// WithGraph adds a state dict's graph to a document.
func WithGraph(text, graph []byte) ([]byte, error) {
	s, err := Decode(text)
	if err != nil {
		return nil, err
	}
	s.Graph = graph
	return json.Marshal(s)
}

// Graph is the one in a document, or nil. A document that does not parse has none.
func Graph(text []byte) []byte {
	if s, err := Decode(text); err == nil {
		return s.Graph
	}
	return nil
}

// Decode parses a document. [Stored.Check] must follow.
func Decode(text []byte) (*Stored, error) {
	var header struct{ Version int }
	if err := json.Unmarshal(text, &header); err != nil {
		return nil, err
	}
	if header.Version > version {
		return nil, fmt.Errorf("it has version %d, and this release reads up to version %d: upgrade ftnet", header.Version, version)
	}
	if header.Version < 1 {
		return nil, errors.New("it has no version")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	s := &Stored{}
	if err := decoder.Decode(s); err != nil {
		return nil, err
	}
	if s.Version == 1 && s.Provenance != nil && s.Provenance.Tool == "ftlint harden" {
		s.Hardened = true // version 1 had no other sign of it
	}
	return s, nil
}

// WholeHead is the head with its scaling.
func (s *Stored) WholeHead() (models.Head, error) {
	head, err := models.ParseHead(s.Head)
	head.Scale, head.Shift = s.HeadScale, s.HeadShift
	return head, err
}

// Check reports a record that is invalid, or that is not about a network of this shape.
func (s *Stored) Check(net *models.Network) error {
	if listed := s.Activations != nil || s.Gains != nil; listed && (len(s.Activations) != net.Depth() || len(s.Gains) != len(net.Layers())) {
		return fmt.Errorf("it lists %d activations and %d gains for %d hidden layers", len(s.Activations), len(s.Gains), net.Depth())
	}
	if slices.ContainsFunc(s.Gains, func(gain float64) bool { return gain < 0 }) {
		return errors.New("a gain is negative")
	}
	head, err := s.WholeHead()
	return cmp.Or(err, head.Validate(net.Outputs()), CheckFacts(s.Record, net))
}

// CheckFacts checks the part of a record that other tools' files can state too.
func CheckFacts(s models.Record, net *models.Network) error {
	if s.Task != "" && s.Task != models.Regression && s.Task != models.Classification {
		return fmt.Errorf("the task %.40q is neither regression nor classification", s.Task)
	}
	if len(s.Box) > 0 {
		if err := s.Box.Validate(net.Inputs()); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkNominal(s.Nominal, net),
		checkData(s.Data),
		checkNames("input", s.InputNames, net.Inputs()),
		checkNames("target", s.TargetNames, net.Outputs(), 1),
		checkNames("class", s.ClassNames, net.Classes()),
		checkRequirement(s.Requirement, net),
	)
}

func checkNominal(n *models.Nominal, net *models.Network) error {
	switch {
	case n == nil:
		return nil
	case n.Error == nil:
		return errors.New("the nominal error has no figure")
	case len(n.SetBy) > 0 && len(n.SetBy) != len(n.Error):
		return fmt.Errorf("the nominal error has %d figures, but names %d places that set them", len(n.Error), len(n.SetBy))
	}
	return checkFigures("the nominal error", n.Error, net)
}

func checkData(d *models.DataSource) error {
	switch {
	case d == nil:
		return nil
	case !(d.Holdout >= 0 && d.Holdout < 1), d.Training != nil && !(d.Training.Holdout >= 0 && d.Training.Holdout < 1):
		return errors.New("the holdout is not a share below 1")
	case d.LabelsSHA256 != "" && d.Labels == "":
		return errors.New("it has the hash of a labels file, but not its name")
	}
	return nil
}

func checkFigures(name string, figures models.PerOutput, net *models.Network) error {
	if err := figures.Validate(net.Outputs()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if slices.ContainsFunc(figures, func(x float64) bool { return !(x >= 0) }) {
		return fmt.Errorf("%s is negative", name)
	}
	return nil
}

func checkNames(kind string, names []string, counts ...int) error {
	if len(names) > 0 && !slices.Contains(counts, len(names)) {
		return fmt.Errorf("it lists %d %s names where the network needs %d", len(names), kind, counts[0])
	}
	return nil
}

func checkRequirement(r *models.Requirement, net *models.Network) error {
	if r == nil {
		return nil
	}
	within := func(v *float64, most float64) bool { return v == nil || *v >= 0 && *v <= most }
	switch {
	case !within(&r.Capacity, math.MaxFloat64):
		return errors.New("the capacity is negative")
	case !within(&r.FaultRate, 1) || !within(r.MinCertifiedAccuracy, 1):
		return errors.New("the fault rate or the certified accuracy is not between 0 and 1")
	case !slices.Contains([]string{"", "domain", "data"}, r.Scope):
		return fmt.Errorf("the scope %.40q is neither domain nor data", r.Scope)
	}
	faults, err := fault.Recorded(*r)
	err = cmp.Or(err, checkFigures("epsilon", r.Epsilon, net), checkFigures("the requirement's nominal error", r.NominalError, net))
	if err != nil || faults.Count == nil {
		return err
	}
	return faults.Count.Validate(net, faults.Model)
}
