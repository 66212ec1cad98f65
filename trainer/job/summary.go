package job

import (
	"fmt"
	"io"
	"strings"
	"time"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/plain"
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
	if nominal := r.Record.Nominal; nominal != nil {
		line("", "ε′ %s, measured on %s", figure.Near(nominal.Error[0]), nominal.MeasuredOn)
	}
	if last := r.Scores[len(r.Scores)-1]; last.ExpectedMSE != nil {
		how := "exact"
		if last.Sampled {
			how = "sampled"
		}
		line("Faults", "expected MSE %s on the %ss at fault rate %v (%s)", figure.Near(*last.ExpectedMSE), last.Name, r.Config.Faults.Rate, how)
	}
	line("Saved", "%s", r.Config.Output)
}
