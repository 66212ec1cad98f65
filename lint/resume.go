package lint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"ftnet/configs"
	"ftnet/internal/checkpoint"
	"ftnet/internal/shard"
	"ftnet/lint/prove"
)

// Checkpoint keeps the proofs of one command, for all its models, until the command's results are written.
type Checkpoint struct {
	keeper  *checkpoint.Keeper
	resumed func(path string, spent time.Duration)
	quiet   time.Time             // nothing is saved before this
	proofs  map[string]savedProof // by the model's path and its settings
}

type savedProof struct {
	Inputs map[string]string `json:"inputs"`
	State  *prove.State      `json:"state"`
}

// OpenCheckpoint reads what the same command left, which identity names. A command that ends within
// the quiet time saves nothing. resumed is told of each proof that goes on from a saved state.
func OpenCheckpoint(keeper *checkpoint.Keeper, quiet time.Duration, resumed func(path string, spent time.Duration), identity ...any) *Checkpoint {
	c := &Checkpoint{keeper: keeper, resumed: resumed, quiet: time.Now().Add(quiet), proofs: map[string]savedProof{}}
	if saved := checkpoint.Open[map[string]savedProof](keeper, "lint", identity); saved != nil {
		maps.Copy(c.proofs, *saved)
		c.quiet = time.Time{}
	}
	return c
}

// saving is for one job. A failure rate has none, as its count of bits takes most of the time and is not saved.
func (c *Checkpoint) saving(j *Job) (saving prove.Saving) {
	if c == nil || j.Terms.UpsetRate > 0 {
		return saving
	}
	name, inputs := fmt.Sprintf("%q %q", j.Path, j.Settings.Values(configs.AllFlags)), j.Inputs()
	if old := c.proofs[name]; old.State != nil && maps.Equal(old.Inputs, inputs) {
		saving.From = old.State
		c.resumed(j.Path, old.State.Outcome.Elapsed)
	}
	saving.Offer = func(take func() *prove.State, moment prove.Moment) {
		gather := func() any {
			c.proofs[name] = savedProof{inputs, take()}
			return c.proofs
		}
		if (moment == prove.AtInterrupt || c.keeper.Due()) && time.Now().After(c.quiet) {
			c.keeper.SaveFrom(gather)
		} else if moment == prove.AtEnd {
			gather()
		}
	}
	return saving
}

// Inputs names, beside its settings, all that a job's proofs depend on: mostly the hashes of its files.
func (j *Job) Inputs() map[string]string {
	inputs := map[string]string{"model": j.Model.SHA256, "external data": strings.Join(j.Model.ExternalSHA256, " "), "reference": j.ReferenceSHA256()}
	if j.Data != nil {
		inputs["data"], inputs["labels"] = j.Data.SHA256, j.Data.LabelsSHA256
	}
	if j.Terms.Spec != nil {
		inputs["property"] = j.Terms.Spec.SHA256
	}
	if j.Terms.Budget != nil { // ε′ may be measured, and another processor may round otherwise
		inputs["value of ε − ε′"] = fmt.Sprint([]float64(j.Terms.Budget))
	}
	if j.Terms.Protected != nil {
		for _, file := range j.Terms.Protected.Files {
			inputs["list of protected bits"] += file.SHA256
		}
	}
	maps.DeleteFunc(inputs, func(_, value string) bool { return value == "" })
	return inputs
}

func (j *Job) analyse(ctx context.Context, limits prove.Limits, options Options) (*prove.Findings, error) {
	extras := prove.Extras{Curve: options.Charts}
	if options.Shards != nil {
		return prove.Merge(ctx, j.Question(), limits, extras, options.Shards)
	}
	extras.Saving = options.Checkpoint.saving(j)
	return prove.Analyse(ctx, j.Question(), j.leavingTimeForAdvice(limits), extras)
}

// RunShard does one shard's part of the proofs, within the job's limits.
func (j *Job) RunShard(ctx context.Context, part shard.Shard, options Options) (*prove.Outcome, error) {
	if j.Terms.UpsetRate > 0 {
		return nil, errors.New("a failure rate cannot be sharded: ask for --upset-rate in a run of its own, with no --shard")
	}
	limits := j.Limits()
	limits.Progress = options.Progress
	return prove.AnalyseShard(ctx, j.Question(), limits, part, options.Checkpoint.saving(j))
}
