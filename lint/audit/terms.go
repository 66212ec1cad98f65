package audit

import (
	"ftnet/lint/protect"
	"ftnet/models"
	"ftnet/models/fault"
)

// Terms is the question that was asked, with every default filled in.
type Terms struct {
	Task models.Task `json:"task"`
	fault.Hypothesis
	// Protected is what Protect comes to in this network.
	Protected *protect.Protected `json:"protected,omitempty"`

	Scope     string           `json:"scope"`
	Precision models.Precision `json:"precision"`          // never [models.AsFile], but the format that it stands for
	Rounding  models.Rounding  `json:"rounding,omitempty"` // of an integer network
	// NumberFormat is that of the quantised copy, if the question is not about the file.
	NumberFormat models.Precision `json:"number_format,omitempty"`
	// BeforeHead says that the model has a head, and that errors are of the logits before it.
	BeforeHead bool `json:"before_head,omitempty"`

	Box       models.Box `json:"input_box"` // nil is unlimited
	BoxSource Source     `json:"input_box_source"`

	Epsilon              models.PerOutput `json:"epsilon"`
	NominalError         models.PerOutput `json:"nominal_error"`
	NominalSource        Source           `json:"nominal_error_source"`
	NominalSetBy         []string         `json:"nominal_error_set_by,omitempty"` // the row that sets each figure of ε′
	Budget               models.PerOutput `json:"budget"`                         // ε − ε′, rounded down
	MinCertifiedAccuracy *float64         `json:"min_certified_accuracy"`
	Radius               float64          `json:"radius,omitempty"` // by which every input of a row may be off, within Box
	Spec                 *Spec            `json:"spec,omitempty"`

	UpsetRate  float64  `json:"upset_rate,omitempty"` // of one stored bit, in an hour
	ScrubHours float64  `json:"scrub_interval_hours,omitempty"`
	MaxFIT     *float64 `json:"max_fit,omitempty"`
}

// Source says where the box or ε′ came from.
type Source string

// The sources.
const (
	Given      Source = "given"    // a flag, a variable or the config
	Measured   Source = "measured" // on the data
	Recorded   Source = "recorded" // in the model file
	OfProperty Source = "spec"     // the box is the hull of the property's regions
	Default    Source = "default"  // none of these: an unlimited box, or an ε′ of 0
)
