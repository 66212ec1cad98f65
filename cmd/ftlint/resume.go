package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/internal/checkpoint"
	"ftnet/internal/plain"
	"ftnet/internal/shard"
	"ftnet/lint"
)

func defineCheckpointDir(flags *pflag.FlagSet, folder *string, of string) {
	flags.StringVar(folder, "checkpoint-dir", "", "the `FOLDER` in which a long "+of+" saves its state, to resume after a kill\n"+
		"(default: beside the first --output, else in the user's cache)")
}

func checkpointPlace(folder string, outputs []output) checkpoint.Place {
	place := checkpoint.Place{Folder: folder}
	if i := slices.IndexFunc(outputs, func(o output) bool { return !isStandardOutput(o.path) }); i >= 0 {
		place.Output = outputs[i].path
	}
	return place
}

func (a *app) note(text string) { fmt.Fprintln(a.stderr, "ftlint:", plain.Line(text)) }

// keptProofs is a command's checkpoint.
type keptProofs struct {
	*lint.Checkpoint
	keeper *checkpoint.Keeper
	// Each listed campaign has one of its own, in the folder or the user's cache.
	folder    string
	campaigns []*checkpoint.Keeper
}

// quietTime outlasts a run with the default limit, which is not worth saving.
const quietTime = 2 * configs.DefaultTimeLimit

// keepProofs saves from the start where a shard or a folder shows that a long run is meant.
func (a *app) keepProofs(folder string, outputs []output, part shard.Shard, questions []question) *keptProofs {
	keeper, quiet := checkpoint.New(checkpointPlace(folder, outputs), a.note), quietTime
	if folder != "" || part.Count > 0 {
		quiet = 0
	}
	identity := []any{part, wantCharts(outputs)}
	for _, q := range questions {
		identity = append(identity, q.path, q.settings.AllValues())
	}
	resumed := func(path string, spent time.Duration) {
		a.note(fmt.Sprintf("resuming %s from %s, with %s done", path, keeper.Path(), spent.Round(100*time.Millisecond)))
	}
	return &keptProofs{Checkpoint: lint.OpenCheckpoint(keeper, quiet, resumed, identity...), keeper: keeper, folder: folder}
}

// howToResume ends a sentence, if there is a saved state.
func (k *keptProofs) howToResume() string {
	if k.keeper.Path() == "" {
		return ""
	}
	return ": run the same command to resume it from " + k.keeper.Path()
}

// leaveProofs removes the checkpoint once the reports are safe, unless the proofs can still go on.
func (a *app) leaveProofs(k *keptProofs, interrupted bool, writeErr error) {
	if !interrupted && writeErr == nil {
		for _, keeper := range append(k.campaigns, k.keeper) {
			keeper.Remove()
		}
	} else if interrupted && k.keeper.Path() != "" {
		a.note("the run was interrupted" + k.howToResume())
	}
}
