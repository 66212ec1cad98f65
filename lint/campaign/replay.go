package campaign

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ftnet/internal/plain"
	"ftnet/lint"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/fold"
)

// A recipe is a plan with a schema, which stands for how a trial's faults follow from the seed.
// The first is for single neurons and for weights with all scaling folded in. It is still written
// wherever that makes no difference. The third is for a network that is quantised as a whole.
const foldedRecipe, storedRecipe, quantisedRecipe = 1, 2, 3

func (s *Study) recipe(r *inject.Result) string {
	schema := foldedRecipe
	if r.Unfolded || !inFirstSchema(&r.Plan) || slices.ContainsFunc(r.Plan.Sources, func(s fault.Hypothesis) bool { return s.Unit != "" }) {
		schema = storedRecipe
	}
	if s.NumberFormat != "" {
		schema = quantisedRecipe
	}
	plan, _ := json.Marshal(r.Plan) // a valid plan has only finite numbers
	return fmt.Sprintf(`{"schema":%d,%s`, schema, plan[1:])
}

// ReplayCommand is the command that shows a trial at its row.
func (s *Study) ReplayCommand(r *inject.Result, trial inject.Trial) string {
	return s.command(r, trial, "--row", fmt.Sprint(trial.Row))
}

// ChipCommand is the command that shows the least accurate trial on every row.
func (s *Study) ChipCommand(r *inject.Result) string { return s.command(r, r.Chips.Worst) }

// command names the faults where eval's own flags can.
func (s *Study) command(r *inject.Result, trial inject.Trial, rows ...string) string {
	command, faults := slices.Concat(s.Eval, rows), strings.Join(trial.Faults, ",")
	switch {
	case trial.Plain && faults == "":
	case !trial.Plain:
		command = append(command, "--trial", fmt.Sprint(trial.Number), "--campaign", s.recipe(r))
	case r.Plan.List == nil && len(r.Plan.Sources) == 1 && r.Plan.Sources[0].Model == fault.Crash:
		command = append(command, "--crash", faults)
	default:
		command = append(command, "--fault", faults)
	}
	return plain.Command(command...)
}

// Replay gives the logits of one trial for rows from…to−1 of the job's data. recipe is the value
// of --campaign in a [Study.ReplayCommand].
func Replay(job *lint.Job, recipe string, trial int64, from, to int) (models.Matrix, error) {
	var version struct{ Schema int }
	var plan inject.Plan
	err := errors.Join(json.Unmarshal([]byte(recipe), &version), json.Unmarshal([]byte(recipe), &plan))
	if newer := checkSchema(version.Schema, quantisedRecipe); newer != nil {
		return models.Matrix{}, fmt.Errorf("--campaign: %w", newer)
	}
	if err != nil || version.Schema < foldedRecipe {
		return models.Matrix{}, errors.New("--campaign: it is not as ftlint inject printed it: copy the whole command, with its quotes")
	}
	switch quantised := version.Schema == quantisedRecipe; {
	case !quantised && plan.Format == models.Int8:
		return models.Matrix{}, errors.New("--campaign: it is from ftlint 0.1.0, whose int8 rounded only the value that was hit: replay it with that release, or run the campaign again")
	case !quantised && numberFormat(job) != "":
		return models.Matrix{}, errors.New("--campaign: it ran on a network that was not quantised: name the float model, with --number-format file")
	case quantised && numberFormat(job) == "":
		return models.Matrix{}, errors.New("--campaign: it ran on a quantised network: copy the whole command, with its --number-format")
	}
	net := job.Model.Network
	if version.Schema == foldedRecipe {
		net = fold.Network(net, false)
	}
	if named := plan.List; named != nil {
		plan.List, err = ReadList(named.Path, net)
		if err == nil && plan.List.SHA256 != named.SHA256 {
			err = fmt.Errorf("%s has changed since the campaign", named.Path)
		}
		if err != nil {
			return models.Matrix{}, fmt.Errorf("--campaign: %w", err)
		}
	}
	return inject.Replay(net, job.Data.Inputs, plan, trial, from, to)
}
