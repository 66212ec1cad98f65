package configs

import (
	"slices"
	"time"

	"ftnet/models"
	"ftnet/models/fault"
)

// The scopes of a proof.
const (
	DomainScope = "domain" // every input in the box
	DataScope   = "data"   // each row of the data
)

// DefaultTimeLimit applies where neither a time limit nor a work limit is set.
const DefaultTimeLimit = 5 * time.Second

// DefaultConfidence is the level of sampled figures where none is set.
const DefaultConfidence = 0.95

// Lint is ftlint's settings for one model. A zero field is not set: the model's record, or else
// a default, fills it when the model is loaded.
type Lint struct {
	Activations []models.Activation
	Select      string // prefixes have commas between them
	InputShape  []int
	LayerOrder  []string
	Reference   string

	Rounding     models.Rounding
	NumberFormat models.Precision

	Data, Labels string
	Target       []string
	Task         models.Task

	InputRange  string        // as [models.ParseBox] reads it
	FaultModels []fault.Model // only a campaign takes several
	FaultUnit   fault.Unit
	Capacity    float64
	Faults      fault.Count
	// IgnoreRecorded leaves out the requirement in the model's record, as each listed requirement does.
	IgnoreRecorded bool

	Drift   float64
	StuckAt *fault.Levels
	Bits    fault.Bits
	Protect []string

	Scope                string
	Epsilon              models.PerOutput
	NominalError         models.PerOutput
	BeforeHead           bool
	MinCertifiedAccuracy *float64
	Spec                 string
	Radius               float64

	UpsetRate     float64 // of one stored bit, in an hour
	ScrubInterval time.Duration
	MaxFIT        float64

	Precision models.Precision
	TimeLimit *time.Duration
	WorkLimit int64

	FaultRates []float64 // only a campaign takes several
	Seed       uint64
	Confidence float64

	FailureRate  float64 // of one neuron, channel or connection, in an hour
	AcceptedRisk float64
	Baseline     string
	Rules        []RuleLevel // a later one overrides an earlier one

	Listing Listing
	Signals Signals
	// Campaign is nil unless the requirement is a campaign. It has the values of [CampaignKeys].
	Campaign map[string]string

	// Shared names the settings that are from a variable or the config, and so may be meant for other models or commands.
	Shared []string
}

// IsShared reports whether a setting, by its flag's name, is among Shared.
func (l Lint) IsShared(name string) bool { return slices.Contains(l.Shared, name) }

// Drop unsets a setting, by its flag's name, and reports whether it was set.
func (l *Lint) Drop(name string) bool {
	o := optionNamed(name)
	wasSet := o.text(l) != ""
	o.unset(l)
	return wasSet
}

// RuleLevel turns a rule, given by its ID or name, off or to another severity.
type RuleLevel struct{ Rule, Level string }

// RuleOff is the level of a rule that reports nothing.
const RuleOff = "off"

func (r RuleLevel) String() string { return r.Rule + "=" + r.Level }

// DefaultLint is the settings of a bare run: nothing is set.
func DefaultLint() Lint { return Lint{} }
