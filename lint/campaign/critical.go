package campaign

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"ftnet/configs"
	"ftnet/internal/shard"
	"ftnet/lint"
	"ftnet/lint/inject"
	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// CriticalBits is the bits whose flip alone broke a row.
type CriticalBits struct {
	Path  string `json:"path"`
	Count int    `json:"count"`
	// Budget, if set, is the change of an output that also breaks a row.
	Budget models.PerOutput `json:"budget,omitempty"`

	net  *models.Network
	bits []protect.Bit
}

// Write gives the list as CSV.
func (c *CriticalBits) Write(w io.Writer) error { return protect.WriteList(w, c.net, c.bits) }

// SettleCriticalBits turns --critical-bits into the campaign that it stands for. It refuses other
// flags that ask for another, and gives way to them if it is itself from a variable or the config.
func (s *Settings) SettleCriticalBits(shared *configs.Lint) error {
	rival := ""
	for _, name := range []string{"fault-rate", "weight-faults", "weight-fault-rate", "trials", "margin", "fault-list", "fault-source", "per-row", "each-layer", "shard"} {
		if s.Given[name] {
			rival = "--" + name
		}
	}
	if s.Given["faults"] && !slices.Equal(shared.Faults, fault.Count{1}) {
		rival = "--faults"
	}
	if s.Given["fault-model"] && !slices.Equal(shared.FaultModels, []fault.Model{fault.WeightBitFlip}) {
		rival = "--fault-model"
	}
	switch {
	case rival != "" && s.Given["critical-bits"]:
		return fmt.Errorf("--critical-bits tries every single flip of a stored bit on all rows, in one run: leave out %s", rival)
	case rival != "" || s.CriticalBits == "":
		s.CriticalBits = ""
		if s.Given["epsilon"] || s.Given["nominal-error"] {
			return errors.New("in a campaign, --epsilon and --nominal-error only say which bits are critical: add --critical-bits FILE")
		}
		return nil
	}
	s.WeightFaults, s.WeightFaultRates, s.FaultSources, s.FaultList, s.Shard = "", nil, nil, "", shard.Shard{}
	s.Exhaustive, s.PerRow, s.EachLayer = true, false, false
	if !s.Given["sites"] {
		s.Sites = nil
	}
	if !s.Given["layer"] {
		s.Layers = nil
	}
	shared.FaultModels, shared.Faults, shared.FaultRates = []fault.Model{fault.WeightBitFlip}, fault.Count{1}, nil
	return nil
}

// newCriticalBits is nil unless the settings ask for the list.
func newCriticalBits(job *lint.Job, s *Settings, classifier bool) (*CriticalBits, error) {
	if s.CriticalBits == "" {
		return nil, nil
	}
	c := &CriticalBits{Path: s.CriticalBits, net: job.Model.Network}
	if recorded := job.Model.Record.Requirement; job.Settings.Epsilon != nil || recorded != nil && recorded.Epsilon != nil {
		settled, rows := *job, *job.Data
		settled.Data = &rows
		if err := settled.Settle(); err != nil {
			return nil, err
		}
		c.Budget = settled.Terms.Budget
	}
	switch {
	case c.Budget == nil && !classifier:
		return nil, errors.New("the outputs are not classes, so --critical-bits needs the error that you allow: add --epsilon E")
	case c.Budget != nil && slices.Min(c.Budget) < 0:
		return nil, errors.New("the network's own error is over --epsilon, so every bit would be critical: raise it, or add --nominal-error 0")
	}
	return c, nil
}

// fill takes the flips that broke rows in the campaign. That knows nothing of a budget, which takes a search of its own.
func (c *CriticalBits) fill(ctx context.Context, subject *inject.Subject, plan *inject.Plan, broke map[string]int, progress func(prove.Progress)) error {
	if c.Budget != nil {
		q := protect.Question{Network: subject.Network, Rows: subject.Rows, Behaviour: plan.Sources[0].Behaviour, Classifier: subject.Classifier, Budget: c.Budget, CountRows: true}
		found, err := protect.Search(ctx, q, prove.Limits{Time: prove.NoTimeLimit, Progress: progress})
		if err != nil {
			return err
		}
		c.bits = slices.DeleteFunc(found.Bits, func(b protect.Bit) bool {
			kind := map[fault.Store]inject.SiteKind{fault.Weight: inject.Weights, fault.Bias: inject.Biases}[b.Tensor.Store]
			return !plan.Strikes(kind) || plan.Layers != nil && !slices.Contains(plan.Layers, b.Tensor.Layer)
		})
	}
	atlas := fault.NewAtlas(c.net)
	for notation, rows := range broke {
		set, err := fault.ParseSet(notation)
		if err != nil {
			return err
		}
		t := atlas.Tensor(set[0])
		c.bits = append(c.bits, protect.Bit{Tensor: t, Index: int32(t.Index(set[0])), Bit: int32(bits.TrailingZeros32(set[0].Flips)), Rows: int32(rows)})
	}
	c.Count = len(c.bits)
	return nil
}
