package inject

import (
	"errors"
	"fmt"
	"reflect"

	"ftnet/internal/shard"
)

// Totals is the raw outcome of a campaign or of one shard. It can be stored as JSON, merged
// with the other shards by [Merge], and turned into figures by [Totals.Result].
type Totals struct {
	Plan       Plan        `json:"plan"` // with the Trials that an exhaustive campaign came to
	Shard      shard.Shard `json:"shard"`
	Rows       int         `json:"rows"`
	Outputs    int         `json:"outputs"`
	Classifier bool        `json:"classifier"`
	HasLabels  bool        `json:"has_labels"`
	HasTargets bool        `json:"has_targets"`
	Head       string      `json:"head,omitempty"` // the head that deviations and errors come after, if any
	// Channels lists the layers that are ranked by channel.
	Channels []int `json:"channels,omitempty"`
	// Unfolded says that the network keeps scaling apart from its weights. ftlint 0.1.0 folded it in,
	// so its trials had other faults.
	Unfolded bool `json:"unfolded,omitempty"`
	// Chance is the probability that a set has a fault, if only such sets were drawn.
	Chance   float64  `json:"chance,omitempty"`
	Float32  bool     `json:"float32"`
	Baseline baseline `json:"baseline"`
	Tally    tally    `json:"tally"`
}

// setsPerTrial and rowsPerSet multiply to the number of rows.
func (t *Totals) setsPerTrial() int { return t.Rows / t.rowsPerSet() }

func (t *Totals) rowsPerSet() int {
	if t.Plan.PerRow {
		return 1
	}
	return t.Rows
}

// setting is what all shards of a campaign have in common.
func (t *Totals) setting() Totals {
	common := *t
	common.Shard.Index, common.Float32, common.Baseline, common.Tally = 0, false, baseline{}, tally{}
	common.Chance = 0       // processors may round it differently
	if t.Plan.List != nil { // the file may have been in another folder
		common.Plan.List = &List{SHA256: t.Plan.List.SHA256}
	}
	return common
}

// Merge joins every shard of a campaign, given in any order, into what one run would have given.
func Merge(shards []*Totals) (*Totals, error) {
	var numbers []shard.Shard
	for _, part := range shards {
		if err := part.validate(); err != nil {
			return nil, err
		}
		if err := part.belongsWith(shards[0]); err != nil {
			return nil, err
		}
		numbers = append(numbers, part.Shard)
	}
	if err := shard.CheckAll(numbers); err != nil {
		return nil, err
	}
	whole := shards[0].setting()
	for _, part := range shards {
		whole.Tally.merge(&part.Tally)
		whole.Float32 = whole.Float32 || part.Float32
		if part.Shard.Index == 1 {
			whole.Baseline, whole.Chance, whole.Plan = part.Baseline, part.Chance, part.Plan
		}
	}
	whole.Shard = shard.Shard{}
	return &whole, nil
}

func (t *Totals) belongsWith(first *Totals) error {
	switch {
	case t.Head != first.Head:
		return fmt.Errorf("of shards %s and %s, one measures what the model returns and one the values before its head: "+
			"run all with one version of ftlint, and all with --before-head or all without", first.Shard, t.Shard)
	case t.Unfolded != first.Unfolded:
		return fmt.Errorf("of shards %s and %s, one is of the model as its file stores it and one has its scaling folded in: "+
			"run all with one version of ftlint", first.Shard, t.Shard)
	case !reflect.DeepEqual(t.setting(), first.setting()):
		return fmt.Errorf("shard %s is from another campaign than shard %s: all need the same settings and seed", t.Shard, first.Shard)
	}
	return nil
}

// validate checks a stored shard against its own plan.
func (t *Totals) validate() error {
	if t.Rows < 1 || t.Outputs < 1 || len(t.Plan.Sources) == 0 && t.Plan.List == nil || t.Plan.NeverEmpty && !(t.Chance > 0 && t.Chance <= 1) ||
		!t.Shard.Valid() {
		return errors.New("a shard is damaged: run it again")
	}
	if _, _, trials := trialsOf(t.Shard, t.Plan.Trials); t.Tally.All.Sets != trials*int64(t.setsPerTrial()) {
		return fmt.Errorf("shard %d/%d does not hold its %d trials: run it again", t.Shard.Index, t.Shard.Count, trials)
	}
	return nil
}
