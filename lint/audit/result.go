package audit

import (
	"math"
	"slices"
	"time"

	"ftnet/configs"
	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// Result is all that is known about one model under one requirement. Its JSON form is an entry of a report's "models".
// Its text may hold users' file and column names, so a format must escape all of it.
type Result struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"` // empty if the file could not be read
	configs.Listing
	// ReferenceSHA256 is the hash of the file that --reference names, if any.
	ReferenceSHA256 string `json:"reference_sha256,omitempty"`
	// Error says why the model could not be judged. The result then holds at most the widths and
	// weight maxima, and Terms is nil.
	Error string `json:"error,omitempty"`

	Format     string   `json:"format"`
	InputShape []int    `json:"input_shape"`
	Widths     []int    `json:"widths"`
	Operators  []string `json:"operators"` // each kind once
	// Chain says that each layer is fully connected to the one before, and to nothing else.
	Chain       bool     `json:"-"`
	Activations []string `json:"activations"`
	Head        *string  `json:"head"`
	Hardened    bool     `json:"hardened,omitempty"` // its copies of neurons must fail independently
	// Quantised is set if the result is about a copy that --number-format made.
	Quantised *Quantised `json:"quantised,omitempty"`

	Inputs  *Signals `json:"inputs,omitempty"`
	Outputs *Signals `json:"outputs,omitempty"`
	Graph   []Step   `json:"graph,omitempty"` // only with charts

	// Campaign is set if the requirement is one. The result then has no terms, layers or proved figures.
	Campaign *Campaign `json:"campaign,omitempty"`
	Harm     *Harm     `json:"harm,omitempty"` // only with charts, where bits flip

	Terms       *Terms       `json:"terms"`
	Layers      []Layer      `json:"layers"`
	Requirement *Requirement `json:"requirement"`           // nil without a fault count
	Reliability *Reliability `json:"reliability,omitempty"` // nil without an upset rate
	Data        *Data        `json:"data"`
	Findings    []Finding    `json:"findings"`
	// Unjudged says, for each part of the requirement that could not be judged, what to add.
	Unjudged []string `json:"unjudged,omitempty"`

	Critical    []Critical   `json:"critical,omitempty"` // the worst first
	Curve       []CurvePoint `json:"curve,omitempty"`    // only with charts
	Weights     []Histogram  `json:"weights,omitempty"`  // likewise; one for each layer with weights
	Expected    *Expected    `json:"expected_error,omitempty"`
	ServiceLife *ServiceLife `json:"service_life,omitempty"`

	Claim       string   `json:"claim,omitempty"` // what was shown, in one sentence
	Assumptions []string `json:"assumptions,omitempty"`
	// FileAssumptions are those of the Assumptions that fill in what the files leave open.
	FileAssumptions []string `json:"-"`
	Advice          Advice   `json:"advice,omitzero"`

	Version  string            `json:"version"`            // of ftlint
	Command  string            `json:"command,omitempty"`  // reproduces this result
	Settings map[string]string `json:"settings,omitempty"` // by flag name, without what the model records
	Effort   Effort            `json:"effort,omitzero"`

	Schema int `json:"-"` // of the report that a baseline was read from
}

// Verdict is the requirement's. It is empty where there is no fault count or no threshold.
func (r *Result) Verdict() prove.Verdict {
	if r.Requirement == nil || r.Requirement.Verdict == nil {
		return ""
	}
	return *r.Requirement.Verdict
}

// HasTheorem reports whether the theorem speaks of these faults.
func (r *Result) HasTheorem() bool {
	return r.Terms == nil || r.Terms.Model.Paper() || slices.ContainsFunc(r.Layers, func(l Layer) bool { return l.TheoremBound.Finite() && l.TheoremBound > 0 })
}

// NotJudged reports whether a part of the requirement could not be judged, and no other part is violated.
func (r *Result) NotJudged() bool { return r.Unjudged != nil && r.Verdict() != prove.Violated }

// Failed reports whether the model must not pass a gate. No rule's level can make a requirement
// pass that is not certified.
func (r *Result) Failed() bool {
	return r.Error != "" || len(r.Unjudged) > 0 || r.Verdict() != "" && r.Verdict() != prove.Certified ||
		r.Campaign != nil && r.Campaign.Verdict == NotMet ||
		slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity == Error })
}

// Layer describes a layer that can fail. Its errors are for one fault in it, and its tolerated
// counts for faults in it alone. Where connections or stored values fail, the output layers come last.
// A layer's drift is its one fault.
type Layer struct {
	Name         string   `json:"name,omitempty"` // in the model file
	Kind         string   `json:"kind,omitempty"` // of the operator that begins it, such as "conv"
	Shape        []int    `json:"shape"`          // its neurons, or its channels and the size of a map
	Neurons      int      `json:"neurons"`
	Activation   string   `json:"activation"`
	K            *float64 `json:"k"`
	WeightMaxIn  *float64 `json:"weight_max_in"`  // nil with no weights, or with centres
	WeightMaxOut *float64 `json:"weight_max_out"` // of the layers that read it; nil if none has weights

	// Sites counts the stored values, or their bits, that can fail in it. It is nil for other faults.
	Sites *int `json:"sites,omitempty"`

	TheoremBound Bound    `json:"theorem_bound"`
	ProvedBound  Bound    `json:"proved_bound"`
	WitnessError *float64 `json:"witness_error"`
	Witness      *Witness `json:"witness"`

	ToleratedTheorem *int     `json:"tolerated_theorem"`
	ToleratedProved  *int     `json:"tolerated_proved"`
	RecommendedK     *float64 `json:"recommended_k"` // if only this layer's K changes
}

// Requirement is what is known about the fault count that was asked for.
type Requirement struct {
	Verdict      *prove.Verdict   `json:"verdict"` // on all the thresholds, --max-fit included; nil without any
	Budget       models.PerOutput `json:"budget"`
	TheoremBound Bound            `json:"theorem_bound"`
	ProvedBound  Bound            `json:"proved_bound"`
	RecommendedK *float64         `json:"recommended_k"`
	Witness      *Witness         `json:"witness"`
	// Safety is nil without a property. Where that is all that is required, and it is violated, Witness is the breach.
	Safety *Safety `json:"property,omitempty"`
	// Outputs has each output's own figures, unless the question is only about classes.
	Outputs []Output `json:"outputs,omitempty"`
	// Misclassified is, for a classifier, the first right row that faults were seen to break.
	Misclassified *Witness `json:"misclassified,omitempty"`
	// Attacks has every such row.
	Attacks []Attack `json:"attacks,omitempty"`
}

// Output is what is known about the change of one output under the requirement's faults.
type Output struct {
	Name         string   `json:"name"`
	Epsilon      *float64 `json:"epsilon"`
	NominalError *float64 `json:"nominal_error"`
	Budget       *float64 `json:"budget"`
	TheoremBound Bound    `json:"theorem_bound"`
	ProvedBound  Bound    `json:"proved_bound"`
	// WitnessError is this output's change under Witness or, without one, under the requirement's.
	WitnessError *float64 `json:"witness_error"`
	Witness      *Witness `json:"witness,omitempty"`
}

// Witness is an input and a fault set that change some output by Error.
type Witness struct {
	Input  []float64 `json:"input"`
	Row    *int      `json:"row,omitempty"` // in the data, from 0; under a radius, Input is near it
	Faults fault.Set `json:"faults"`
	Error  float64   `json:"error"`
	// NotFinite says that an output became NaN or infinite. Error is then [fault.Broken], which is over every budget.
	NotFinite bool `json:"not_finite,omitempty"`
	// Replay is the ftlint eval command. The requirement's witnesses and the most critical site have one.
	Replay string `json:"replay,omitempty"`

	Changes []float64 `json:"-"` // of each output
}

// Attack is a fault set, as [fault.ParseSet] reads it, that takes a row's true class off the top.
type Attack struct {
	Row    int    `json:"row"`
	Faults string `json:"faults"`
	// Input is, under a radius, the input near the row at which they do. It is nil for the row itself.
	Input []float64 `json:"input,omitempty"`
}

// Critical is a site where one fault does much harm.
type Critical struct {
	Witness
	RowsBroken *int `json:"rows_broken,omitempty"` // for a classifier: right rows seen to break
}

// CurvePoint is what is known about a total number of faults.
type CurvePoint struct {
	Faults            int         `json:"faults"`
	TheoremBound      Bound       `json:"theorem_bound"`
	ProvedBound       Bound       `json:"proved_bound"`
	Witness           *Witness    `json:"witness"`
	CertifiedAccuracy *float64    `json:"certified_accuracy"`
	AttackedAccuracy  *float64    `json:"attacked_accuracy"`
	Sampled           *Population `json:"sampled,omitempty"`
}

// Data is what was measured and proved on the rows.
type Data struct {
	Path         string  `json:"path"`
	SHA256       string  `json:"sha256"`
	Labels       string  `json:"labels,omitempty"`
	LabelsSHA256 string  `json:"labels_sha256,omitempty"`
	Holdout      float64 `json:"holdout,omitempty"` // the share of the file that training held out, if only that was used

	Rows              int      `json:"rows"`
	Accuracy          *float64 `json:"accuracy"`           // with no fault
	CertifiedAccuracy *float64 `json:"certified_accuracy"` // proved right under every fault set
	AttackedAccuracy  *float64 `json:"attacked_accuracy"`  // not broken by any witness
	MSE               *float64 `json:"mse"`                // with no fault
	ExpectedMSE       *float64 `json:"expected_mse"`       // at the fault rate: see [Expected]

	Sampled *Population `json:"sampled,omitempty"`
}

// Histogram counts a layer's weights, as trained, in equal bins from Min to Max. For a
// radial layer the values are its centres.
type Histogram struct {
	Layer  int     `json:"layer"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
	Counts []int   `json:"counts"`
}

// Expected is the mean squared error under independent random faults. It is an average, not a bound.
type Expected struct {
	// Against is "targets", or "fault-free outputs" where the rows have no numeric targets.
	Against string      `json:"against"`
	Over    string      `json:"over"`            // the inputs, such as "1,000 rows"
	Exact   bool        `json:"exact"`           // a closed form; otherwise sampled
	At      *RatePoint  `json:"at"`              // at --fault-rate; nil if only the curve was asked for
	Worst   *RatePoint  `json:"worst"`           // the largest over true rates from 0 to twice that
	Curve   []RatePoint `json:"curve,omitempty"` // by rising rate; only with charts
}

// RatePoint is the expected error at one fault rate. Low and High are a 95% confidence interval,
// and equal MSE where it is exact.
type RatePoint struct {
	Rate float64 `json:"rate"`
	MSE  float64 `json:"mse"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// ServiceLife is how long a device may run before the chance that it has more faults than are
// certified reaches the accepted risk.
type ServiceLife struct {
	FailureRate  float64     `json:"failure_rate"` // of one site, in an hour
	AcceptedRisk float64     `json:"accepted_risk"`
	Sites        int         `json:"sites"`  // that can fail
	Faults       fault.Count `json:"faults"` // the certified count, or 0 if none is
	Hours        Bound       `json:"hours"`  // unbounded if every site may fail
	Statement    string      `json:"statement"`
}

// Advice says what to do next.
type Advice struct {
	Next         string `json:"next,omitempty"`          // a sentence or two
	Harden       string `json:"harden,omitempty"`        // a command, where splitting neurons would help
	Retrain      string `json:"retrain,omitempty"`       // a command of fttrain or, for an integer network, lines for its config
	RetrainFirst bool   `json:"retrain_first,omitempty"` // it is likelier to work than Harden
	// Protect is the memory to protect against flips. Its list includes what was protected already.
	Protect *protect.Advice `json:"protect,omitempty"`
}

// Effort is what the proofs cost.
type Effort struct {
	Work    int64         `json:"work"` // in the units of --work-limit
	Stopped prove.Stop    `json:"stopped"`
	Shards  int           `json:"shards,omitempty"` // that were merged, whose work is summed
	Runs    []prove.Run   `json:"runs,omitempty"`
	Elapsed time.Duration `json:"-"` // left out so that a work limit gives the same bytes each time
}

// Severity is how much a finding matters. An error fails the run.
type Severity string

// The severities.
const (
	Note    Severity = "note"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Finding is one thing that a rule found.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Command  string   `json:"command,omitempty"` // the ftlint harden command that would cure it
}

// Share turns a number of rows into their share.
func (d *Data) Share(rows int) *float64 { return new(float64(rows) / float64(d.Rows)) }

// RowsIn turns a share back into rows.
func (d *Data) RowsIn(share float64) int { return int(math.Round(share * float64(d.Rows))) }
