package campaign

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"ftnet/internal/bounded"
	"ftnet/internal/shard"
	"ftnet/lint/audit"
	"ftnet/lint/inject"
	"ftnet/lint/protect"
	"ftnet/models"
	"ftnet/models/fault"
)

// The versions of the JSON. A study has the earliest that can describe it, so that a program which
// knows only of values before the head, or only of folded chains, refuses just what it would misread.
const logitSchema, headSchema, graphSchema = 1, 2, 3

// Independence is what every figure about a hardened model rests on.
const Independence = "The copies of a neuron in this hardened model are assumed to fail independently."

// Study is one campaign, or a sweep of several, on one model and one set of rows.
type Study struct {
	Tool        string        `json:"tool_version"`
	Model       bounded.File  `json:"model"`
	Data        bounded.File  `json:"data"`
	Labels      *bounded.File `json:"labels"`
	Widths      []int         `json:"widths"`
	InputShape  []int         `json:"input_shape,omitempty"` // unless the network is a chain of dense layers
	LayerNames  []string      `json:"layer_names,omitempty"` // in the file, from layer 1
	Activations []string      `json:"activations"`
	Assumptions []string      `json:"assumptions"`
	Hardened    bool          `json:"hardened,omitempty"` // every format then states [Independence]
	Confidence  float64       `json:"confidence"`

	Protected *protect.Protected `json:"protected,omitempty"`
	// CriticalBits is for the caller to write.
	CriticalBits *CriticalBits `json:"critical_bits,omitempty"`
	// MaxSDCRate is the requirement, if there is one. See [Study.Meets].
	MaxSDCRate *float64 `json:"max_sdc_rate,omitempty"`

	// NumberFormat is set for a network that holds codes, and for a quantised copy, which Quantised then describes.
	NumberFormat models.Precision `json:"number_format,omitempty"`
	Quantised    *audit.Quantised `json:"quantised,omitempty"`
	Rounding     models.Rounding  `json:"rounding,omitempty"` // of an integer network

	ReferenceSHA256 string   `json:"reference_sha256,omitempty"`
	ExternalSHA256  []string `json:"external_sha256,omitempty"` // of the files that hold the model's weights
	// TrainedOn says that the model was trained on some of the rows, which are then no sample of other inputs.
	TrainedOn bool `json:"trained_on_rows,omitempty"`
	// ID is that of the listed requirement that the study is, if it is one.
	ID string `json:"id,omitempty"`
	// Settings, by flag name, let verify run the study again. Shared names those that were only defaults.
	Settings map[string]string `json:"settings,omitempty"`
	Shared   []string          `json:"shared_settings,omitempty"`

	Outline  *audit.Result `json:"-"` // the model, for a report
	Probed   *audit.Harm   `json:"-"` // see [Options]
	Critical int           `json:"-"` // how many neurons to rank
	Eval     []string      `json:"-"` // the ftlint eval command that opens the model and the rows
	// Campaigns are all whole, or all the same shard.
	Campaigns []*inject.Totals `json:"-"`
}

// Results works out each campaign's figures.
func (s *Study) Results() []*inject.Result {
	results := make([]*inject.Result, len(s.Campaigns))
	for i, totals := range s.Campaigns {
		results[i] = totals.Result(s.Confidence, s.Critical)
	}
	return results
}

// Population carries a campaign's figures over to other inputs. It is nil if they say nothing of those.
func (s *Study) Population(r *inject.Result) *audit.Population {
	if s.TrainedOn {
		return nil
	}
	return audit.PopulationOf(r, s.Confidence)
}

// Gated reports whether the study has a requirement and can be held to it, which one shard cannot.
func (s *Study) Gated() bool { return s.MaxSDCRate != nil && s.Campaigns[0].Shard.Count == 0 }

// Meets reports whether all the results of a gated study are within its MaxSDCRate.
func (s *Study) Meets(results ...*inject.Result) bool {
	return !slices.ContainsFunc(results, func(r *inject.Result) bool { return !(r.Harm() <= *s.MaxSDCRate) })
}

// require sets the requirement, which only a classifier can have. Nil changes nothing.
func (s *Study) require(limit *float64, classifier bool) error {
	if limit != nil && !classifier {
		return errors.New("--max-sdc-rate limits changes of the top class, and the model is not a classifier: add --task classification if it is one")
	}
	s.MaxSDCRate = cmp.Or(limit, s.MaxSDCRate)
	return nil
}

// LayerName is the name of layer l in the file, if it has one.
func (s *Study) LayerName(l int) string {
	if l < 1 || l > len(s.LayerNames) {
		return ""
	}
	return s.LayerNames[l-1]
}

// Schema is the version of the study's JSON.
func (s *Study) Schema() int {
	switch first := s.Campaigns[0]; {
	case s.NumberFormat != "", slices.ContainsFunc(s.Campaigns, func(t *inject.Totals) bool { return t.Unfolded || !inFirstSchema(&t.Plan) || t.Channels != nil }):
		return graphSchema
	case first.Head != "":
		return headSchema
	default:
		return logitSchema
	}
}

// inFirstSchema reports whether a reader of schema 1 would take a plan for what it is.
func inFirstSchema(p *inject.Plan) bool {
	onNeurons := 0
	for _, s := range p.Sources {
		_, notANumber := strconv.ParseFloat(s.StuckAt.String(), 64)
		named := s.Bits != fault.Bits{Numbered: s.Bits.Numbered}
		if s.Model > fault.WeightBitFlip || s.Layers != nil || s.Protection != nil || notANumber != nil || named {
			return false
		}
		if s.Model.Target() == fault.OnNeuron {
			onNeurons++
		}
	}
	differ := len(p.Sources) == 2 && p.Sources[0].Model.Effect() == p.Sources[1].Model.Effect() &&
		(p.Sources[0].Bits != p.Sources[1].Bits || p.Sources[0].StuckAt != p.Sources[1].StuckAt)
	return onNeurons <= 1 && len(p.Sources)-onNeurons <= 1 && !differ && p.Sites == nil && p.List == nil && !p.NeverEmpty && p.MinAccuracy == nil
}

func checkSchema(schema, newest int) error {
	if schema > newest {
		return fmt.Errorf("it has schema %d, and this ftlint reads up to %d: use a newer ftlint", schema, newest)
	}
	return nil
}

// ShardState is what a shard's JSON holds for merging.
type ShardState struct {
	shard.Shard
	Critical  int              `json:"critical"`
	Eval      []string         `json:"eval"`
	Campaigns []*inject.Totals `json:"campaigns"`
	Outline   *audit.Result    `json:"outline,omitempty"`
}

// ShardState is nil unless the study is one shard.
func (s *Study) ShardState() *ShardState {
	if part := s.Campaigns[0].Shard; part.Count > 0 {
		return &ShardState{part, s.Critical, s.Eval, s.Campaigns, s.Outline}
	}
	return nil
}

func readShard(path string) (*Study, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var stored struct {
		Schema int `json:"schema"`
		Study
		Shard *ShardState `json:"shard"`
	}
	err = json.Unmarshal(content, &stored)
	if err := checkSchema(stored.Schema, graphSchema); err != nil {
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
	stored.Critical, stored.Eval, stored.Campaigns, stored.Outline = state.Critical, state.Eval, state.Campaigns, state.Outline
	return &stored.Study, nil
}

// inputs is what the shards of a study must share. Their files may have been in other folders.
func (s *Study) inputs() string {
	labels := ""
	if s.Labels != nil {
		labels = s.Labels.SHA256
	}
	return fmt.Sprint(s.Model.SHA256, s.ExternalSHA256, s.Data.SHA256, labels, s.Widths, s.Activations, s.NumberFormat, s.Rounding, len(s.Campaigns), s.ID)
}

// Merge reads the JSON of every shard of a study, in any order, and gives the whole. Its
// requirement is maxSDCRate if that is set, and else the strictest that a shard was run with.
// A listed requirement keeps its own: shared says that maxSDCRate is only a default, and so no attempt to change it.
func Merge(paths []string, maxSDCRate *float64, shared bool) (*Study, error) {
	var shards []*Study
	for _, path := range paths {
		shard, err := readShard(path)
		if err != nil {
			return nil, err
		}
		shards = append(shards, shard)
		if shard.inputs() != shards[0].inputs() {
			return nil, fmt.Errorf("%s is about another model, number format or rounding, other data or other campaigns than %s", path, paths[0])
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
	for _, shard := range shards {
		if shard.MaxSDCRate != nil && (whole.MaxSDCRate == nil || *shard.MaxSDCRate < *whole.MaxSDCRate) {
			whole.MaxSDCRate = shard.MaxSDCRate
		}
	}
	if whole.ID != "" && maxSDCRate != nil {
		if !shared && (whole.MaxSDCRate == nil || *whole.MaxSDCRate != *maxSDCRate) {
			return nil, fmt.Errorf("--max-sdc-rate would change the requirement %s: make the change in the config, and run the shards again", whole.ID)
		}
		maxSDCRate = nil
	}
	return &whole, whole.require(cmp.Or(maxSDCRate, whole.MaxSDCRate), whole.Campaigns[0].Classifier)
}
