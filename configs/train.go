package configs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"ftnet/models"
	"ftnet/models/fault"
)

// The words that settings choose from. Loading puts them in lower case.
const (
	HermiteSource = "hermite"
	BoxSource     = "box"

	MLP = "mlp"
	RBF = "rbf"

	ClosedForm    = "closed-form"
	PseudoInverse = "pseudo-inverse"
	Gradient      = "gradient"

	Adam  = "adam"
	AdamW = "adamw"
	SGD   = "sgd"

	Cosine   = "cosine"
	Linear   = "linear"
	Constant = "constant"

	SpreadStart = "spread"
	RandomStart = "random"

	ScalingAuto   = "auto"
	ScalingFolded = "folded"
	ScalingApart  = "apart"

	CPU  = "cpu"
	CUDA = "cuda"
)

// Train is fttrain's settings. A tuning value of zero means that the trainer chooses.
type Train struct {
	Seed   uint64      `mapstructure:"seed"`
	Data   TrainData   `mapstructure:"data"`
	Model  TrainModel  `mapstructure:"model"`
	Faults TrainFaults `mapstructure:"faults"`
	Loss   TrainLoss   `mapstructure:"loss"`
	Train  TrainLoop   `mapstructure:"train"`
	Proof  TrainProof  `mapstructure:"proof"`
	// Harden splits neurons in the saved model, if training leaves the requirement open.
	Harden bool   `mapstructure:"harden"`
	Output string `mapstructure:"output"`
}

// TrainData says which rows to learn from. Paths are from the working folder once loaded.
type TrainData struct {
	Source  string      `mapstructure:"source"` // a path, HermiteSource or BoxSource
	Labels  string      `mapstructure:"labels"`
	Target  []string    `mapstructure:"target"`
	Task    models.Task `mapstructure:"task"`    // if empty, the data decides before training starts
	Holdout float64     `mapstructure:"holdout"` // the share of Source that is not trained on
	Test    TestData    `mapstructure:"test"`
	// InputRange is the box: one range for all inputs, or one each. Else it is the data's extent.
	InputRange []Range     `mapstructure:"input_range"`
	Hermite    HermiteData `mapstructure:"hermite"`
	Box        BoxData     `mapstructure:"box"`
}

// Drawn reports whether the rows are made on the spot, and not read from a file.
func (d TrainData) Drawn() bool { return d.Source == HermiteSource || d.Source == BoxSource }

// BoxData shapes the rows that are drawn from the box, and that the model to fine-tune labels.
type BoxData struct {
	Rows int `mapstructure:"rows"`
}

// TestData names rows that are used for nothing but the closing figures.
type TestData struct {
	Source string `mapstructure:"source"`
	Labels string `mapstructure:"labels"`
}

// HermiteData shapes the built-in task.
type HermiteData struct {
	From          float64 `mapstructure:"from"`
	To            float64 `mapstructure:"to"`
	Rows          int     `mapstructure:"rows"`
	NoiseVariance float64 `mapstructure:"noise_variance"`
	Normalize     bool    `mapstructure:"normalize"` // divide by the function's maximum
	Grid          bool    `mapstructure:"grid"`      // evenly spaced inputs, not random ones
}

// TrainModel is the network's shape.
type TrainModel struct {
	Type string `mapstructure:"type"`
	// From is a model file to fine-tune. It gives the shape, so Hidden is then empty, and
	// Activation is set only for a file that does not record it.
	From       string   `mapstructure:"from"`
	Select     string   `mapstructure:"select"`      // which model in From
	LayerOrder []string `mapstructure:"layer_order"` // of a file with no graph

	Hidden     []int               `mapstructure:"hidden"`
	Activation []models.Activation `mapstructure:"activation"` // one, or one for each layer: see ForLayer
	K          []float64           `mapstructure:"k"`          // likewise; none keeps the activation's own
	Start      string              `mapstructure:"start"`      // SpreadStart unless set
	Weights    models.Precision    `mapstructure:"weights"`    // float32 unless set
	Scaling    string              `mapstructure:"scaling"`    // ScalingAuto unless set

	Centers      Centers `mapstructure:"centers"`
	Sigma        float64 `mapstructure:"sigma"`
	Bias         bool    `mapstructure:"bias"` // of an RBF's outputs
	Solver       string  `mapstructure:"solver"`
	LearnCenters bool    `mapstructure:"learn_centers"`
	LearnSigma   bool    `mapstructure:"learn_sigma"`
}

// Int8 reports whether the network is trained and saved in integers.
func (m TrainModel) Int8() bool { return m.Weights == models.Int8 }

// Reformed reports whether the settings choose the saved model's form, which is otherwise that of any From.
func (m TrainModel) Reformed() bool {
	return m.Int8() || m.Scaling == ScalingFolded || m.Scaling == ScalingApart
}

// TrainFaults is the requirement.
type TrainFaults struct {
	fault.Hypothesis     `mapstructure:",squash"`
	Written              WrittenFaults    `mapstructure:",squash"`
	Epsilon              models.PerOutput `mapstructure:"epsilon"`
	NominalError         models.PerOutput `mapstructure:"nominal_error"` // ε′; measured unless set
	Scope                string           `mapstructure:"scope"`         // "domain" or "data"; set from the task before training
	MinCertifiedAccuracy *float64         `mapstructure:"min_certified_accuracy"`
}

// WrittenFaults is the keys that take the text of ftlint's flags. Loading reads them into the hypothesis.
type WrittenFaults struct {
	Model   []string `mapstructure:"model"`
	Drift   string   `mapstructure:"drift"`
	StuckAt []string `mapstructure:"stuck_at"`
	Bits    []string `mapstructure:"bits"`
}

// Required is the count of faults to tolerate. A threshold with no count means one fault, and drift needs no count.
func (f TrainFaults) Required() fault.Count {
	if len(f.Count) == 0 && (f.Epsilon != nil || f.MinCertifiedAccuracy != nil || f.Model == fault.WeightDrift) {
		return fault.Count{1}
	}
	return f.Count
}

// Requirement is the settings as a model file records them.
func (f TrainFaults) Requirement() *models.Requirement {
	f.Count = f.Required()
	r := f.Hypothesis.Requirement()
	r.Epsilon, r.NominalError, r.MinCertifiedAccuracy, r.Scope = f.Epsilon, f.NominalError, f.MinCertifiedAccuracy, f.Scope
	return r
}

// Budget is ε − ε′ for each output. It is nil unless both are given.
func (f TrainFaults) Budget() (budget models.PerOutput) {
	if f.Epsilon == nil || f.NominalError == nil {
		return nil
	}
	for k := range max(len(f.Epsilon), len(f.NominalError)) {
		budget = append(budget, f.Epsilon.Of(k)-f.NominalError.Of(k))
	}
	return budget
}

// TrainLoss holds the fault-aware terms. Each is off at zero.
type TrainLoss struct {
	Theorem2  Weight    `mapstructure:"theorem2"`
	MultiNode float64   `mapstructure:"multi_node"`
	Certified float64   `mapstructure:"certified"`
	KeepError bool      `mapstructure:"keep_error"` // Certified is only where its share starts
	MaxWeight []float64 `mapstructure:"max_weight"` // one, or one for each weight matrix; 0 is no limit
}

// TrainLoop steers the optimiser.
type TrainLoop struct {
	Epochs       int     `mapstructure:"epochs"`
	BatchSize    int     `mapstructure:"batch_size"`
	Optimizer    string  `mapstructure:"optimizer"` // Adam unless set
	LearningRate float64 `mapstructure:"learning_rate"`
	Schedule     string  `mapstructure:"schedule"` // Cosine unless set
	WeightDecay  float64 `mapstructure:"weight_decay"`
	Dropout      float64 `mapstructure:"dropout"`
	InputNoise   float64 `mapstructure:"input_noise"` // a share of each input's spread
	Device       string  `mapstructure:"device"`      // CPU unless set
	Threads      int     `mapstructure:"threads"`
	// Checkpoint is where to save progress. fttrain sets it from Output if it is empty.
	Checkpoint      string        `mapstructure:"checkpoint"`
	CheckpointEvery time.Duration `mapstructure:"checkpoint_every"`
	Metrics         string        `mapstructure:"metrics"` // a CSV log, or empty for none
}

// TrainProof limits the closing proof. What is not set is as in a bare run of ftlint.
type TrainProof struct {
	TimeLimit *time.Duration `mapstructure:"time_limit"`
	WorkLimit int64          `mapstructure:"work_limit"`
}

// ForLayer picks layer l's value, counted from 1, out of a list that has one for all layers or one
// for each. An empty list gives the zero value.
func ForLayer[T any](values []T, l int) (value T) {
	if len(values) == 0 {
		return value
	}
	return values[min(l, len(values))-1]
}

// Weight is a loss term's weight, or "auto".
type Weight struct {
	Auto  bool // adjusted until the budget is met
	Value float64
}

// On reports whether the term is used.
func (w Weight) On() bool { return w.Auto || w.Value > 0 }

// UnmarshalText reads a number or "auto".
func (w *Weight) UnmarshalText(text []byte) (err error) {
	w.Auto = strings.EqualFold(string(text), "auto")
	if w.Auto {
		return nil
	}
	w.Value, err = parseNumber(string(text))
	if err != nil || w.Value < 0 {
		return fmt.Errorf("%q is neither auto nor a weight of 0 or more", text)
	}
	return nil
}

// Centers places an RBF's centres: Count of them by k-means or, with From and To, a grid that has
// Count along each input.
type Centers struct {
	Count int       `mapstructure:"count"`
	From  []float64 `mapstructure:"from"` // one for all inputs, or one each
	To    []float64 `mapstructure:"to"`
}

// OnGrid reports whether the centres are evenly spaced.
func (c Centers) OnGrid() bool { return len(c.From) > 0 }

// UnmarshalText reads a bare count.
func (c *Centers) UnmarshalText(text []byte) (err error) {
	c.Count, err = strconv.Atoi(string(text))
	if err != nil {
		return errors.New("write a count such as 50, or a grid such as {from: -9, to: 9, count: 37}")
	}
	return nil
}

// Range is the values that an input can take.
type Range models.Interval

// UnmarshalText reads "LO:HI".
func (r *Range) UnmarshalText(text []byte) error {
	box, err := models.ParseBox(string(text), 1)
	if err != nil || !box.Bounded() {
		return fmt.Errorf("%q is not a finite range: write LO:HI, such as \"-4:4\", or a list with one for each input", text)
	}
	*r = Range(box[0])
	return nil
}
