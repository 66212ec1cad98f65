package job

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/prove"
	"ftnet/models"
)

// method names the solver and the fault-aware terms.
func (r *Result) method() string {
	cfg := r.Config
	if cfg.Model.Solver == configs.PseudoInverse {
		return cfg.Model.Solver
	}
	terms := []string{cfg.Model.Solver}
	if r.Training != nil {
		terms[0] = cfg.Train.Optimizer
	}
	if cfg.Model.Int8() {
		terms = append(terms, "int8")
	}
	if cfg.Loss.Theorem2.Auto {
		terms = append(terms, "theorem2 auto")
	}
	for _, term := range []struct {
		name  string
		value float64
	}{
		{"theorem2", cfg.Loss.Theorem2.Value}, {"multi_node", cfg.Loss.MultiNode}, {"certified", cfg.Loss.Certified},
		{"dropout", cfg.Train.Dropout}, {"weight_decay", cfg.Train.WeightDecay},
	} {
		if term.value > 0 {
			terms = append(terms, fmt.Sprint(term.name, " ", term.value))
		}
	}
	if cfg.Loss.KeepError {
		terms = append(terms, models.KeptErrorMethod)
	}
	if len(cfg.Loss.MaxWeight) > 0 {
		terms = append(terms, fmt.Sprint("max_weight ", cfg.Loss.MaxWeight))
	}
	return strings.Join(terms, ", ")
}

// WriteSummary says what was trained and how it does with no faults. The verdict is in Lint.
func (r *Result) WriteSummary(w io.Writer) {
	line := func(label, format string, args ...any) {
		fmt.Fprintf(w, "%-9s %s\n", label, plain.Line(fmt.Sprintf(format, args...)))
	}
	line("Trained", "%s in %s", r.method(), r.Elapsed.Round(time.Millisecond))
	if t := r.Training; t != nil {
		resumed := ""
		if t.ResumedAt > 0 {
			resumed = ", resumed at step " + figure.Whole(t.ResumedAt)
		}
		line("", "%s steps%s; kept epoch %s of %s", figure.Whole(t.Steps), resumed, figure.Whole(t.Kept.Epoch), figure.Whole(t.Epochs))
	}
	label := "No faults"
	for _, score := range r.Scores {
		if r.Record.Task == models.Classification {
			line(label, "accuracy %s on %s", figure.PercentDown(score.Accuracy), figure.Count(score.Rows, score.Name))
		} else {
			line(label, "MSE %s and largest error %s on %s", figure.Near(score.MSE), figure.Near(score.LargestError), figure.Count(score.Rows, score.Name))
		}
		label = ""
	}
	for _, text := range r.nominalLines() {
		line("", "%s", text)
	}
	if last := r.Scores[len(r.Scores)-1]; last.ExpectedMSE != nil {
		how := "exact"
		if last.Sampled {
			how = "sampled"
		}
		line("Faults", "expected MSE %s on the %ss at fault rate %v (%s)", figure.Near(*last.ExpectedMSE), last.Name, r.Config.Faults.Rate, how)
	}
	if k, eaten := r.eatenByNominal(); eaten {
		line("Noise?", "ε′ takes %s of ε = %v for %s, before any fault. If the targets are noisy, set faults.nominal_error: 0 to ask only how far faults move the output.",
			figure.Near(r.Record.Nominal.Error[k]), r.Config.Faults.Epsilon.Of(k), r.outputName(k))
	}
	if h := r.Hardening; h != nil {
		line("Hardened", "from %s to %s, whose copies must fail independently", figure.Whole(h.Before.Neurons), figure.Count(h.After.Neurons, "neuron"))
		for _, text := range slices.Concat(h.Differences, h.Unsplit) {
			line("", "%s", text)
		}
		if h.Shortfall != "" {
			line("", "It falls short: %s", h.Shortfall)
		}
	}
	line("Saved", "%s", r.Config.Output)
}

func (r *Result) outputName(k int) string {
	return outputName(r.Record.TargetNames, r.Network.Outputs(), k)
}

func outputName(targets []string, outputs, k int) string {
	if len(targets) == outputs && targets[k] != "" {
		return strconv.Quote(targets[k])
	}
	return fmt.Sprint("output ", k)
}

// nominalLines gives the measured ε′ of the first outputs, and what sets each.
func (r *Result) nominalLines() (lines []string) {
	const mostShown = 12
	nominal := r.Record.Nominal
	if nominal == nil {
		return nil
	}
	if len(nominal.Error) == 1 {
		lines = []string{fmt.Sprintf("ε′ %s, measured on %s and set by %s", figure.Near(nominal.Error[0]), nominal.MeasuredOn, nominal.SetBy[0])}
	} else {
		lines = []string{"ε′, measured on " + nominal.MeasuredOn + ":"}
		for k, miss := range nominal.Error[:min(len(nominal.Error), mostShown)] {
			lines = append(lines, fmt.Sprintf("  %s for %s, set by %s", figure.Near(miss), r.outputName(k), nominal.SetBy[k]))
		}
	}
	if rest := len(nominal.Error) - mostShown; rest > 0 {
		lines = append(lines, fmt.Sprintf("  at most %s for the other %s", figure.Up(slices.Max(nominal.Error[mostShown:])), figure.Count(rest, "output")))
	}
	if given := r.Config.Faults.NominalError; given != nil {
		lines = append(lines, fmt.Sprintf("The requirement takes ε′ as %s, from faults.nominal_error.", given))
	}
	return lines
}

// eatenByNominal finds, when the requirement is missed, an output whose measured ε′ is most of its ε.
func (r *Result) eatenByNominal() (output int, eaten bool) {
	faults := r.Config.Faults
	if r.Record.Nominal == nil || faults.Epsilon == nil || faults.NominalError != nil || r.Lint.Verdict() == prove.Certified {
		return 0, false
	}
	shares := slices.Clone(r.Record.Nominal.Error)
	for k := range shares {
		shares[k] /= faults.Epsilon.Of(k)
	}
	output = floats.MaxIdx(shares)
	// Drawn rows have no noise where ε′ is measured.
	return output, shares[output] > 0.5 && !r.Config.Data.Drawn()
}
