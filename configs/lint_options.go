package configs

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"ftnet/models"
	"ftnet/models/fault"
)

// LintGroup is a set of related settings. Groups combine with |.
type LintGroup uint16

// The groups.
const (
	ModelFlags       LintGroup = 1 << iota // --activation, --select, --input-shape, --layer-order, --rounding, --reference
	FormatFlags                            // --number-format
	DataFlags                              // --data, --labels, --target, --task
	FaultFlags                             // --input-range, --fault-model, --fault-unit, --capacity, --faults, --ignore-recorded
	HardwareFlags                          // --drift, --stuck-at, --bits, --protect
	RequirementFlags                       // --scope, --epsilon, --before-head, --nominal-error, --min-certified-accuracy, --radius, --spec, --precision
	UpsetFlags                             // --upset-rate, --scrub-interval, --max-fit
	LimitFlags                             // --time-limit, --work-limit
	RateFlags                              // --fault-rate, --seed, --confidence
	ReportFlags                            // --failure-rate, --accepted-risk, --baseline, --rule

	AllFlags = ReportFlags<<1 - 1
)

// lintOption is one setting. Its name is the flag, the config key and, in capitals, the variable.
type lintOption struct {
	group      LintGroup
	name, help string
	isSwitch   bool // it needs no value on the command line
	set        func(l *Lint, text string) error
	unset      func(l *Lint)
	text       func(l *Lint) string // empty if it is not set
}

func option[T any](group LintGroup, name string, field func(*Lint) *T, parse func(string) (T, error), help string) lintOption {
	return lintOption{
		group: group, name: name, help: help, isSwitch: reflect.TypeFor[T]().Kind() == reflect.Bool,
		set: func(l *Lint, text string) (err error) {
			*field(l), err = parse(text)
			return err
		},
		unset: func(l *Lint) { *field(l) = *new(T) },
		text: func(l *Lint) string {
			if value := reflect.ValueOf(*field(l)); !value.IsZero() {
				return settingText(reflect.Indirect(value))
			}
			return ""
		},
	}
}

func settingText(value reflect.Value) string {
	if value.Kind() != reflect.Slice {
		return fmt.Sprint(value.Interface())
	}
	parts := make([]string, value.Len())
	for i := range parts {
		parts[i] = settingText(value.Index(i))
	}
	return strings.Join(parts, ",")
}

var lintOptions = []lintOption{
	option(ModelFlags, "activation", func(l *Lint) *[]models.Activation { return &l.Activations }, models.ParseActivations,
		"the activations' `NAMES`, if the file lacks them: one for all hidden layers, or one each and then any after the output layer"),
	option(ModelFlags, "select", func(l *Lint) *string { return &l.Select }, verbatim,
		"the `KEYS` of the model, in a file that holds several: one, or its parts in the order in which they run"),
	option(ModelFlags, "input-shape", func(l *Lint) *[]int { return &l.InputShape }, inputShape,
		"the `SHAPE` of one row, such as 3,32,32, where neither the file nor the data gives it"),
	option(ModelFlags, "layer-order", func(l *Lint) *[]string { return &l.LayerOrder }, nameList,
		"the layers' `NAMES` from input to output, where the file leaves the order open"),
	option(ModelFlags, "rounding", func(l *Lint) *models.Rounding { return &l.Rounding }, models.ParseRounding,
		"an integer model's `ROUNDING` of sums to codes: double (default for .tflite), single or float (default for ONNX)"),
	option(ModelFlags, "reference", func(l *Lint) *string { return &l.Reference }, verbatim,
		"a `FILE` of inputs with the outputs that your own runtime gave, which the model must match"),

	option(FormatFlags, "number-format", func(l *Lint) *models.Precision { return &l.NumberFormat }, numberFormat,
		"quantise a float model to this `TYPE` first: float32, float16, bfloat16 or int8 (default: file, its own)"),

	option(DataFlags, "data", func(l *Lint) *string { return &l.Data }, verbatim,
		"a `FILE` of rows to judge on: CSV, TSV, .npy, .npz or IDX"),
	option(DataFlags, "labels", func(l *Lint) *string { return &l.Labels }, verbatim,
		"a `FILE` of labels or targets, where they are not in the data"),
	option(DataFlags, "target", func(l *Lint) *[]string { return &l.Target }, nameList,
		"the target `COLUMNS` (default: those after the model's inputs)"),
	option(DataFlags, "task", func(l *Lint) *models.Task { return &l.Task }, oneWordOf(models.Regression, models.Classification),
		"the `TASK`, regression or classification, where the model and data leave it open"),

	option(FaultFlags, "input-range", func(l *Lint) *string { return &l.InputRange }, ranges,
		"the input box, `LO:HI`: one range for all inputs, or a list with one each"),
	option(FaultFlags, "fault-model", func(l *Lint) *[]fault.Model { return &l.FaultModels }, listOf(fault.ParseModel),
		"the `MODEL`: crash (default), byzantine, stuck-at or bit-flip of neurons; synapse-crash or synapse-byzantine;\n"+
			"weight-bit-flip, weight-stuck-at or weight-drift of stored values"),
	option(FaultFlags, "fault-unit", func(l *Lint) *fault.Unit { return &l.FaultUnit }, fault.ParseUnit,
		"the `UNIT` that fails in a convolution: neuron (default), which is one output value, or channel"),
	option(FaultFlags, "capacity", func(l *Lint) *float64 { return &l.Capacity }, positive,
		"the `LIMIT` λ on a Byzantine signal (default: its sender's range)"),
	option(FaultFlags, "faults", func(l *Lint) *fault.Count { return &l.Faults }, fault.ParseCount,
		"at most `N` faults in total, or N1,N2… in each layer"),
	option(FaultFlags, ignoreRecordedOption, func(l *Lint) *bool { return &l.IgnoreRecorded }, scalar[bool],
		"take no faults or thresholds from the requirement that the model records"),

	option(HardwareFlags, "drift", func(l *Lint) *float64 { return &l.Drift }, drift,
		"the `SHARE` of itself by which every weight and bias may be off at once, such as 3%"),
	option(HardwareFlags, "stuck-at", func(l *Lint) **fault.Levels { return &l.StuckAt }, optional(fault.ParseLevels),
		"the `VALUES` at which a neuron or stored value can stick: numbers, min or max (default 0)"),
	option(HardwareFlags, "bits", func(l *Lint) *fault.Bits { return &l.Bits }, fault.ParseBits,
		"the `BITS` that can flip, from 0: such as 0,23-30, or sign, exponent, mantissa (default: all)"),
	option(HardwareFlags, protectOption, func(l *Lint) *[]string { return &l.Protect }, nameList,
		"`WHAT` cannot fail: biases, output-layer, a tensor's name, or a file from --critical-bits; may be repeated"),

	option(RequirementFlags, "scope", func(l *Lint) *string { return &l.Scope }, oneWordOf(DomainScope, DataScope),
		"the `SCOPE`: domain (the whole box) or data (each row; default for classifiers)"),
	option(RequirementFlags, "epsilon", func(l *Lint) *models.PerOutput { return &l.Epsilon }, epsilons,
		"the `ERROR` ε allowed in what the model returns, its own included: one for all outputs, or one each"),
	option(RequirementFlags, "before-head", func(l *Lint) *bool { return &l.BeforeHead }, scalar[bool],
		"judge the values before a final softmax or activation"),
	option(RequirementFlags, "nominal-error", func(l *Lint) *models.PerOutput { return &l.NominalError }, perOutput,
		"the network's own `ERROR` ε′ (default: measured, else recorded, else 0)"),
	option(RequirementFlags, "min-certified-accuracy", func(l *Lint) **float64 { return &l.MinCertifiedAccuracy }, optional(fraction),
		"the `SHARE` of rows, 0 to 1, that must be proved right under the faults"),
	option(RequirementFlags, "radius", func(l *Lint) *float64 { return &l.Radius }, positive,
		"the `DISTANCE` by which every input of a row may be off, together with the faults"),
	option(RequirementFlags, "spec", func(l *Lint) *string { return &l.Spec }, verbatim,
		"a VNN-LIB `FILE`, gzipped or not: no input and fault set may reach its unsafe set"),
	option(RequirementFlags, "precision", func(l *Lint) *models.Precision { return &l.Precision }, oneWordOf(models.AsFile, models.Exact, models.Float32),
		"the `ARITHMETIC` of the claim: file (default), exact or float32"),

	option(UpsetFlags, "upset-rate", func(l *Lint) *float64 { return &l.UpsetRate }, upsetRate,
		"the `RATE` at which one stored bit flips, per hour, for a failure rate in FIT"),
	option(UpsetFlags, "scrub-interval", func(l *Lint) *time.Duration { return &l.ScrubInterval }, longSpan,
		"the `TIME` between scrubs of the memory, such as 10m, 1h or 30d; with no scrubbing, the mission, such as 5y"),
	option(UpsetFlags, "max-fit", func(l *Lint) *float64 { return &l.MaxFIT }, positive,
		"the most `FAILURES` in 10⁹ hours that upsets may cause"),

	option(LimitFlags, "time-limit", func(l *Lint) **time.Duration { return &l.TimeLimit }, optional(scalar[time.Duration]),
		"the `TIME` for refining each model's proofs; 0 for near-free bounds (default "+DefaultTimeLimit.String()+")"),
	option(LimitFlags, "work-limit", func(l *Lint) *int64 { return &l.WorkLimit }, work,
		"the `WORK` for refining, in millions of multiply-adds: the same on every machine"),

	option(RateFlags, "fault-rate", func(l *Lint) *[]float64 { return &l.FaultRates }, listOf(fraction),
		"the probability `P` of each of many independent faults"),
	option(RateFlags, "seed", func(l *Lint) *uint64 { return &l.Seed }, scalar[uint64],
		"the `SEED` of sampled figures"),
	option(RateFlags, "confidence", func(l *Lint) *float64 { return &l.Confidence }, confidence,
		"the `LEVEL` of the confidence bounds on shares of rows, and of a campaign's intervals (default 0.95)"),

	option(ReportFlags, "failure-rate", func(l *Lint) *float64 { return &l.FailureRate }, positive,
		"the `RATE` at which one neuron, channel or connection fails, per hour, for the service life"),
	option(ReportFlags, "accepted-risk", func(l *Lint) *float64 { return &l.AcceptedRisk }, risk,
		"the `RISK` of more faults than are certified that ends the service life"),
	option(ReportFlags, "baseline", func(l *Lint) *string { return &l.Baseline }, verbatim,
		"an earlier JSON `REPORT`: fail a model that has become less tolerant"),
	option(ReportFlags, ruleOption, func(l *Lint) *[]RuleLevel { return &l.Rules }, ruleLevels,
		"`RULE=LEVEL` sets a rule to off, note, warning or error; may be repeated"),
}

// Values gives the settings of the groups that are set, by flag name, as [ParseLint] reads them.
func (l Lint) Values(groups LintGroup) map[string]string {
	values := map[string]string{}
	for _, o := range lintOptions {
		if text := o.text(&l); o.group&groups != 0 && text != "" {
			values[o.name] = text
		}
	}
	return values
}

// Arguments gives the flags that set the groups' settings as they are now.
func (l Lint) Arguments(groups LintGroup) []string {
	var arguments []string
	values := l.Values(groups)
	for _, o := range lintOptions {
		if text, ok := values[o.name]; ok && o.isSwitch {
			arguments = append(arguments, "--"+o.name)
		} else if ok && strings.HasPrefix(text, "-") {
			arguments = append(arguments, "--"+o.name+"="+text)
		} else if ok {
			arguments = append(arguments, "--"+o.name, text)
		}
	}
	return arguments
}

// ParseLint reads settings given by flag name.
func ParseLint(values map[string]string) (Lint, error) {
	l := DefaultLint()
	for name, text := range values {
		at := slices.IndexFunc(lintOptions, func(o lintOption) bool { return o.name == name })
		if at < 0 {
			return l, fmt.Errorf("%q is not a setting", name)
		}
		if err := lintOptions[at].set(&l, text); err != nil {
			return l, fmt.Errorf("%s: %w", name, err)
		}
	}
	if l.Data == "" && (l.Labels != "" || l.Target != nil) {
		return l, errors.New("--labels and --target describe the rows of --data: add --data FILE")
	}
	if (l.FailureRate == 0) != (l.AcceptedRisk == 0) {
		return l, errors.New("the service life needs both --failure-rate and --accepted-risk")
	}
	return l, nil
}
