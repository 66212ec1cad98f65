package inject

import (
	"errors"
	"fmt"
	"reflect"
)

// Totals is the raw outcome of a campaign or of one shard. It can be stored as JSON, merged
// with the other shards by [Merge], and turned into figures by [Totals.Result].
type Totals struct {
	Plan       Plan   `json:"plan"` // with the Trials that an exhaustive campaign came to
	Shard      Shard  `json:"shard"`
	Rows       int    `json:"rows"`
	Outputs    int    `json:"outputs"`
	Classifier bool   `json:"classifier"`
	HasLabels  bool   `json:"has_labels"`
	HasTargets bool   `json:"has_targets"`
	Head       string `json:"head,omitempty"` // the head that deviations and errors come after, if any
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
	if len(shards) == 0 {
		return nil, errors.New("there are no shards to merge")
	}
	count, seen := shards[0].Shard.Count, map[int]bool{}
	whole := shards[0].setting()
	for _, shard := range shards {
		if err := shard.validate(); err != nil {
			return nil, err
		}
		if shard.Head != shards[0].Head {
			return nil, fmt.Errorf("of shards %d/%d and %d/%d, one measures what the model returns and one the values before its head: "+
				"run all with one version of ftlint, and all with --before-head or all without", shards[0].Shard.Index, count, shard.Shard.Index, shard.Shard.Count)
		}
		if shard.Unfolded != shards[0].Unfolded {
			return nil, fmt.Errorf("of shards %d/%d and %d/%d, one is of the model as its file stores it and one has its scaling folded in: "+
				"run all with one version of ftlint", shards[0].Shard.Index, count, shard.Shard.Index, shard.Shard.Count)
		}
		if !reflect.DeepEqual(shard.setting(), shards[0].setting()) {
			return nil, fmt.Errorf("shard %d/%d is from another campaign than shard %d/%d: all need the same settings and seed",
				shard.Shard.Index, shard.Shard.Count, shards[0].Shard.Index, count)
		}
		if seen[shard.Shard.Index] {
			return nil, fmt.Errorf("shard %d/%d is given twice", shard.Shard.Index, count)
		}
		seen[shard.Shard.Index] = true
		whole.Tally.merge(&shard.Tally)
		whole.Float32 = whole.Float32 || shard.Float32
		if shard.Shard.Index == 1 {
			whole.Baseline, whole.Chance, whole.Plan = shard.Baseline, shard.Chance, shard.Plan
		}
	}
	for index := 1; index <= count; index++ {
		if !seen[index] {
			return nil, fmt.Errorf("shard %d/%d is missing", index, count)
		}
	}
	whole.Shard = Shard{}
	return &whole, nil
}

// validate checks a stored shard against its own plan.
func (t *Totals) validate() error {
	if t.Rows < 1 || t.Outputs < 1 || len(t.Plan.Sources) == 0 && t.Plan.List == nil || t.Plan.NeverEmpty && !(t.Chance > 0 && t.Chance <= 1) ||
		t.Shard.Index < 1 || t.Shard.Index > t.Shard.Count {
		return errors.New("a shard is damaged: run it again")
	}
	if _, _, trials := t.Shard.trials(t.Plan.Trials); t.Tally.All.Sets != trials*int64(t.setsPerTrial()) {
		return fmt.Errorf("shard %d/%d does not hold its %d trials: run it again", t.Shard.Index, t.Shard.Count, trials)
	}
	return nil
}
