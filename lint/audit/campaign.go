package audit

import (
	"cmp"
	"math"
	"slices"

	"ftnet/lint/inject"
	"ftnet/lint/protect"
	"ftnet/models"
)

// Gate says whether a campaign's measured rate is within its limit. It is no verdict of a proof, and shares no word with one.
type Gate string

// The outcomes of a gate.
const (
	Met    Gate = "met"
	NotMet Gate = "not met"
)

// GateOf gives the word.
func GateOf(met bool) Gate {
	if met {
		return Met
	}
	return NotMet
}

// Campaign is a requirement that is measured by injecting faults.
type Campaign struct {
	Verdict    Gate               `json:"verdict,omitempty"` // of all the runs; empty without a limit
	MaxSDCRate *float64           `json:"max_sdc_rate,omitempty"`
	Confidence float64            `json:"confidence"`
	Protected  *protect.Protected `json:"protected,omitempty"`
	// Shared names the settings that were defaults, from a variable or the config. Rivals win over them.
	Shared []string `json:"shared_settings,omitempty"`
	Runs   []*Run   `json:"runs"`
}

// Harm is the share of rows with another class or a NaN. It is nil unless the outputs are classes.
func (f Figures) Harm() *float64 {
	if f.SDC == nil || f.NonFinite == nil {
		return nil
	}
	return new(*f.SDC + *f.NonFinite)
}

// Sparse reports whether its sets have so few faults that the harm of a part of them is mostly that place's own.
func (r *Run) Sparse() bool {
	const mostFaults = 2
	return r.MeanFaults <= mostFaults*cmp.Or(r.Rare, &Rare{Chance: 1}).Chance
}

// Worst is the run that did most harm, or else moved the outputs most.
func (c *Campaign) Worst() *Run {
	key := func(r *Run) float64 { return *cmp.Or(r.Gated, r.Harm(), r.Squared, new(math.Inf(1))) }
	return slices.MaxFunc(c.Runs, func(a, b *Run) int { return cmp.Compare(key(a), key(b)) })
}

// Run is one campaign of a sweep, or the only one. Its figures are measured, and bound nothing.
type Run struct {
	Trials  int64 `json:"trials"`
	Rows    int   `json:"rows"`
	Sampled bool  `json:"sampled"`
	Figures
	FaultRate       *float64    `json:"fault_rate"`
	MeanFaults      float64     `json:"mean_faults"`
	HealthyAccuracy *float64    `json:"fault_free_accuracy"`
	HealthyMSE      *float64    `json:"fault_free_mse"`
	Quantiles       []Quantile  `json:"quantiles"`
	Layers          []Part      `json:"layers"`
	Bits            []Part      `json:"bits"`
	Critical        []Part      `json:"critical_neurons"`
	Worst           []Trial     `json:"worst_trials"`
	FirstNonFinite  *Trial      `json:"first_non_finite_trial"`
	Plan            inject.Plan `json:"plan"`
	Arithmetic      string      `json:"arithmetic"`
	Head            string      `json:"after_head,omitempty"`
	Rare            *Rare       `json:"given_a_fault,omitempty"`
	Chips           *Chips      `json:"chips,omitempty"`
	Gated           *float64    `json:"gated_rate,omitempty"`
	Population      *Population `json:"population,omitempty"`
}

// Rare is the figures of the sets that have a fault, where only those were drawn.
type Rare struct {
	Chance float64 `json:"probability"`
	Figures
}

// Chips takes each trial for a device with lasting faults.
type Chips struct {
	MinAccuracy float64          `json:"min_accuracy"`
	Share       float64          `json:"share"`
	ShareCI     *models.Interval `json:"share_ci"`
	Worst       Chip             `json:"worst"`
}

// Chip is one such device.
type Chip struct {
	Trial      int64    `json:"trial"`
	Accuracy   float64  `json:"accuracy"`
	FaultCount int      `json:"fault_count"`
	Faults     []string `json:"faults"`
	Replay     string   `json:"replay"`
}

// Figures is [inject.Figures] as it is stored. An interval is nil where every set was tried.
type Figures struct {
	Sets        int64            `json:"fault_sets"`
	Squared     *float64         `json:"mean_squared_deviation"`
	SquaredCI   *models.Interval `json:"mean_squared_deviation_ci"`
	Mean        *float64         `json:"mean_deviation"`
	MeanCI      *models.Interval `json:"mean_deviation_ci"`
	Max         *float64         `json:"max_deviation"`
	SDC         *float64         `json:"sdc_rate"`
	SDCCI       *models.Interval `json:"sdc_rate_ci"`
	NonFinite   *float64         `json:"non_finite_rate"`
	NonFiniteCI *models.Interval `json:"non_finite_rate_ci"`
	Accuracy    *float64         `json:"accuracy"`
	AccuracyCI  *models.Interval `json:"accuracy_ci"`
	MSE         *float64         `json:"mse"`
	MSECI       *models.Interval `json:"mse_ci"`
}

// Part is the figures of the sets with a fault in one layer, neuron or bit.
type Part struct {
	Layer   *int   `json:"layer,omitempty"`
	Name    string `json:"name,omitempty"` // of the layer
	Neuron  *int   `json:"neuron,omitempty"`
	Channel bool   `json:"channel,omitempty"` // Neuron is the number of a feature map
	Bit     *int   `json:"bit,omitempty"`
	Figures
}

// Quantile is the deviation that a share of the sets stays within.
type Quantile struct {
	Share     float64          `json:"share"`
	Deviation float64          `json:"deviation"`
	CI        *models.Interval `json:"deviation_ci"`
}

// Trial is one fault set, at the row where it did most harm.
type Trial struct {
	Trial      int64    `json:"trial"`
	Row        int      `json:"row"`
	Deviation  *float64 `json:"deviation"`
	FaultCount int      `json:"fault_count"`
	Faults     []string `json:"faults"`
	Replay     string   `json:"replay"`
}

func unpack(e *inject.Estimate) (*float64, *models.Interval) {
	if e == nil {
		return nil, nil
	}
	return &e.Value, e.Interval
}

// FiguresOf gives the stored form.
func FiguresOf(f inject.Figures) (j Figures) {
	j.Sets = f.Sets
	if f.MeanSquaredDeviation != nil {
		j.Max = &f.MaxDeviation
	}
	j.Squared, j.SquaredCI = unpack(f.MeanSquaredDeviation)
	j.Mean, j.MeanCI = unpack(f.MeanDeviation)
	j.SDC, j.SDCCI = unpack(f.SDCRate)
	j.NonFinite, j.NonFiniteCI = unpack(&f.NonFiniteRate)
	j.Accuracy, j.AccuracyCI = unpack(f.Accuracy)
	j.MSE, j.MSECI = unpack(f.MSE)
	return j
}
