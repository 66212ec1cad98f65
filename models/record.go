package models

// Task says what a network's outputs mean.
type Task string

// The tasks. The empty one is "not known".
const (
	Regression     Task = "regression"
	Classification Task = "classification"
)

// Record is what a model file says about its network besides the weights. Every part is optional.
type Record struct {
	Task        Task         `json:"task,omitempty"`
	Box         Box          `json:"input_box,omitempty"`
	InputNames  []string     `json:"input_names,omitempty"`
	TargetNames []string     `json:"target_names,omitempty"`
	ClassNames  []string     `json:"class_names,omitempty"` // in the order of the outputs
	Requirement *Requirement `json:"requirement,omitempty"`
	Nominal     *Nominal     `json:"nominal_error,omitempty"`
	Data        *DataSource  `json:"data,omitempty"`
	Provenance  *Provenance  `json:"provenance,omitempty"`
	// Hardened says that some neurons are copies of one another, which must fail independently.
	Hardened bool `json:"hardened,omitempty"`
	// HeadUnknown says that the weights are from a file which left open whether an activation follows them.
	HeadUnknown bool `json:"head_unknown,omitempty"`
}

// Requirement is the tolerance that a network was made for, as a file stores it. fault.Recorded
// reads its faults.
type Requirement struct {
	FaultModel           string    `json:"fault_model,omitempty"`
	FaultUnit            string    `json:"fault_unit,omitempty"`
	Capacity             float64   `json:"capacity,omitempty"`
	StuckAt              string    `json:"stuck_at,omitempty"`
	Bits                 string    `json:"bits,omitempty"`
	Drift                float64   `json:"drift,omitempty"`
	Protect              []string  `json:"protect,omitempty"`
	Faults               []int     `json:"faults,omitempty"` // one total, or one count for each layer
	FaultRate            float64   `json:"fault_rate,omitempty"`
	Epsilon              PerOutput `json:"epsilon,omitempty"`
	NominalError         PerOutput `json:"nominal_error,omitempty"` // ε′, if it is given and not measured
	MinCertifiedAccuracy *float64  `json:"min_certified_accuracy,omitempty"`
	Scope                string    `json:"scope,omitempty"`
}

// Nominal is ε′, the fault-free network's own largest error. It is measured, never proved.
type Nominal struct {
	Error      PerOutput `json:"error"`       // of what the model returns
	MeasuredOn string    `json:"measured_on"` // such as "4,001 grid points"
	// SetBy says, for each figure of Error, where it was largest, such as "row 17 of arm.csv".
	SetBy []string `json:"set_by,omitempty"`
	// Network is the [Network.Digest] of what was measured. A tool that edits the weights may
	// well keep the record.
	Network string `json:"network_sha256,omitempty"`
}

// Fits reports whether nothing shows that ε′ was measured on another network.
func (n *Nominal) Fits(net *Network) bool { return n.Network == "" || n.Network == net.Digest() }

// DataSource names the rows that a network was judged on, so that they can be found again.
type DataSource struct {
	Source       string  `json:"source"`
	Labels       string  `json:"labels,omitempty"`
	SHA256       string  `json:"sha256"` // of Source
	LabelsSHA256 string  `json:"labels_sha256,omitempty"`
	Holdout      float64 `json:"holdout,omitempty"` // the share of rows held out; 0 means all rows
	Seed         uint64  `json:"seed,omitempty"`    // of that split
	// Training describes the rows that were trained on, which may be in another file.
	Training *TrainingRows `json:"training,omitempty"`
}

// Files names the source and any labels, as alternatives.
func (d *DataSource) Files() string {
	if d.Labels == "" {
		return d.Source
	}
	return d.Source + " or " + d.Labels
}

// TrainingRows lets the training file be known by its inputs' values, however they are saved.
type TrainingRows struct {
	// Digests of all the file's rows: in its order, and in any order.
	Ordered   string `json:"ordered"`
	Unordered string `json:"unordered"`

	Holdout float64 `json:"holdout,omitempty"` // the share of the file that no training has seen
	Seed    uint64  `json:"seed,omitempty"`    // of that split

	// Sample holds the smallest hashes of the rows trained on, in order, to find them among other rows.
	Sample []uint32 `json:"sample"`
	// Repeats is the share of those rows that have a twin, and so the chance that a fresh row has one.
	Repeats float64 `json:"repeats,omitempty"`
}

// TrainingHashNote is the key in [Provenance.Notes] of the training file's SHA-256.
const TrainingHashNote = "training_data_sha256"

// KeptErrorMethod is in the note "method" of a model that fttrain tune has made.
const KeptErrorMethod = "keep_error"

// Provenance says what made the file. It holds no time, so that one seed gives one file.
type Provenance struct {
	Tool    string            `json:"tool"`
	Version string            `json:"version"`
	Notes   map[string]string `json:"notes,omitempty"`
}
