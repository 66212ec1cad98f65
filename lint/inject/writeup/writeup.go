// Package writeup presents fault-injection campaigns as a table, JSON or CSV, and reads back the
// JSON of shards to merge them.
package writeup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"ftnet/internal/plain"
	"ftnet/lint/inject"
)

// The versions of the JSON. A campaign that measures after a head has the later one, so that a
// program which knows only of values before the head refuses it.
const logitSchema, headSchema = 1, 2

// recipeSchema stands for how a trial's faults follow from the seed.
const recipeSchema = 1

// independence is what every figure about a hardened model rests on.
const independence = "The copies of a neuron in this hardened model are assumed to fail independently."

// File names an input.
type File struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Study is one campaign, or a sweep of several, on one model and one set of rows.
type Study struct {
	Tool        string   `json:"tool_version"`
	Model       File     `json:"model"`
	Data        File     `json:"data"`
	Labels      *File    `json:"labels"`
	Widths      []int    `json:"widths"`
	Activations []string `json:"activations"`
	Assumptions []string `json:"assumptions"`
	Hardened    bool     `json:"hardened,omitempty"` // see [Study.MarkHardened]
	Confidence  float64  `json:"confidence"`

	Critical int      `json:"-"` // how many neurons to rank
	Eval     []string `json:"-"` // the ftlint eval command that opens the model and the rows
	// Campaigns are all whole, or all the same shard.
	Campaigns []*inject.Totals `json:"-"`
}

// MarkHardened makes every format say that the model's copies are assumed to fail independently.
func (s *Study) MarkHardened() {
	s.Hardened, s.Assumptions = true, append(s.Assumptions, independence)
}

// Formats lists the formats.
func Formats() []string { return []string{"table", "json", "csv"} }

// Write writes the study in one of [Formats].
func (s *Study) Write(w io.Writer, format string) error {
	results := make([]*inject.Result, len(s.Campaigns))
	for i, totals := range s.Campaigns {
		results[i] = totals.Result(s.Confidence, s.Critical)
	}
	switch format {
	case "json":
		return s.writeJSON(w, results)
	case "csv":
		return s.writeCSV(w, results)
	default:
		return s.writeTable(w, results)
	}
}

// Recipe is what ftlint eval needs to draw a campaign's trial again.
type Recipe struct {
	Schema int `json:"schema"`
	inject.Plan
}

// ParseRecipe reads the value of eval's --campaign.
func ParseRecipe(text string) (inject.Plan, error) {
	var recipe Recipe
	if err := json.Unmarshal([]byte(text), &recipe); err != nil || recipe.Schema < 1 {
		return recipe.Plan, errors.New("it is not as ftlint inject printed it: copy the whole command, with its quotes")
	}
	return recipe.Plan, checkSchema(recipe.Schema, recipeSchema)
}

func checkSchema(schema, newest int) error {
	if schema > newest {
		return fmt.Errorf("it has schema %d, and this ftlint reads up to %d: use a newer ftlint", schema, newest)
	}
	return nil
}

// replay is the command that shows a trial. It names the faults where eval's own flags can.
func (s *Study) replay(plan inject.Plan, trial inject.Trial) string {
	command, faults := append(slices.Clone(s.Eval), "--row", fmt.Sprint(trial.Row)), strings.Join(trial.Faults, ",")
	switch {
	case !trial.Plain:
		recipe, _ := json.Marshal(Recipe{recipeSchema, plan}) // a valid plan has only finite numbers
		command = append(command, "--trial", fmt.Sprint(trial.Number), "--campaign", string(recipe))
	case len(plan.Sources) == 1 && plan.Uses(inject.Crash):
		command = append(command, "--crash", faults)
	default:
		command = append(command, "--fault", faults)
	}
	return plain.Command(command...)
}

// shardState is what a shard's JSON holds for merging.
type shardState struct {
	inject.Shard
	Critical  int              `json:"critical"`
	Eval      []string         `json:"eval"`
	Campaigns []*inject.Totals `json:"campaigns"`
}

func readShard(path string) (*Study, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var stored struct {
		Schema int `json:"schema"`
		Study
		Shard *shardState `json:"shard"`
	}
	err = json.Unmarshal(content, &stored)
	if err := checkSchema(stored.Schema, headSchema); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a shard's JSON: %w", path, err)
	}
	state := stored.Shard
	if state == nil || len(state.Campaigns) == 0 || slices.Contains(state.Campaigns, nil) || state.Critical < 0 ||
		!(stored.Confidence > 0 && stored.Confidence < 1) {
		return nil, fmt.Errorf("%s is not a shard: write one with ftlint inject --shard I/N --output FILE.json", path)
	}
	stored.Critical, stored.Eval, stored.Campaigns = state.Critical, state.Eval, state.Campaigns
	return &stored.Study, nil
}

// inputs is what the shards of a study must share. Their files may have been in other folders.
func (s *Study) inputs() string {
	labels := ""
	if s.Labels != nil {
		labels = s.Labels.SHA256
	}
	return fmt.Sprint(s.Model.SHA256, s.Data.SHA256, labels, s.Widths, s.Activations, len(s.Campaigns))
}

// Merge reads the JSON of every shard of a study, in any order, and gives the whole.
func Merge(paths []string) (*Study, error) {
	var shards []*Study
	for _, path := range paths {
		shard, err := readShard(path)
		if err != nil {
			return nil, err
		}
		if shards = append(shards, shard); shard.inputs() != shards[0].inputs() {
			return nil, fmt.Errorf("%s is about another model, other data or other campaigns than %s", path, paths[0])
		}
	}
	whole := *slices.MinFunc(shards, func(a, b *Study) int { return a.Campaigns[0].Shard.Index - b.Campaigns[0].Shard.Index })
	whole.Campaigns = nil
	for i := range shards[0].Campaigns {
		var parts []*inject.Totals
		for _, shard := range shards {
			parts = append(parts, shard.Campaigns[i])
		}
		merged, err := inject.Merge(parts)
		if err != nil {
			return nil, err
		}
		whole.Campaigns = append(whole.Campaigns, merged)
	}
	return &whole, nil
}
