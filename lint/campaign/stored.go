package campaign

import (
	"cmp"
	"slices"

	"ftnet/internal/lists"
	"ftnet/lint/audit"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

// Document is the JSON of a study. One campaign's figures stand at its top, and a sweep's in a list.
type Document struct {
	Schema int `json:"schema"`
	*audit.Run
	Sweep []*audit.Run `json:"sweep,omitempty"`
	*Study
	Harm    *audit.Harm `json:"harm,omitempty"`
	Verdict audit.Gate  `json:"verdict,omitempty"` // of all campaigns, under a max_sdc_rate
	Shard   *ShardState `json:"shard,omitempty"`
}

// Document works out the study's figures.
func (s *Study) Document() *Document {
	results := s.Results()
	d := &Document{Schema: s.Schema(), Study: s, Sweep: lists.Map(results, s.stored), Shard: s.ShardState()}
	if d.Shard == nil {
		d.Harm = cmp.Or(s.Probed, s.harm())
	}
	if s.Gated() {
		d.Verdict = audit.GateOf(s.Meets(results...))
	}
	if len(results) == 1 {
		d.Run, d.Sweep = d.Sweep[0], nil
	}
	return d
}

// harm takes each cell from the campaign that flipped it most often. It is nil if no set was a single flip.
func (s *Study) harm() *audit.Harm {
	var cells []inject.Cell
	for _, totals := range s.Campaigns {
		cells = append(cells, totals.Cells()...)
	}
	if cells == nil {
		return nil
	}
	byPlace := func(a, b inject.Cell) int { return cmp.Or(a.Layer-b.Layer, cmp.Compare(b.Sites, a.Sites), a.Bit-b.Bit) }
	slices.SortStableFunc(cells, func(a, b inject.Cell) int { return cmp.Or(byPlace(a, b), cmp.Compare(b.Flips, a.Flips)) })
	cells = slices.CompactFunc(cells, func(a, b inject.Cell) bool { return byPlace(a, b) == 0 })
	return &audit.Harm{Rows: s.Campaigns[0].Rows, Classes: s.Campaigns[0].Classifier, Cells: cells}
}

func (s *Study) stored(r *inject.Result) *audit.Run {
	trialOf := func(t inject.Trial) audit.Trial {
		return audit.Trial{Trial: t.Number, Row: t.Row, Deviation: t.Deviation, FaultCount: t.FaultCount, Faults: append([]string{}, t.Faults...), Replay: s.ReplayCommand(r, t)}
	}
	c := &audit.Run{
		Trials: r.Trials, Rows: r.Rows, Sampled: r.Plan.Sampled(), Figures: audit.FiguresOf(r.Figures), FaultRate: RateOf(r.Plan),
		MeanFaults: r.MeanFaults, HealthyAccuracy: r.HealthyAccuracy, HealthyMSE: r.HealthyMSE, Plan: r.Plan, Arithmetic: s.arithmetic(r), Head: r.Head,
		Population: s.Population(r),
		Quantiles: lists.Map(r.Quantiles, func(q inject.Quantile) audit.Quantile {
			return audit.Quantile{Share: q.Share, Deviation: q.Value, CI: q.Interval}
		}),
		Layers: lists.Map(r.Layers, func(p inject.Part) audit.Part {
			return audit.Part{Layer: &p.Layer, Name: s.LayerName(p.Layer), Figures: audit.FiguresOf(p.Figures)}
		}),
		Bits: lists.Map(r.Bits, func(p inject.Part) audit.Part { return audit.Part{Bit: &p.Bit, Figures: audit.FiguresOf(p.Figures)} }),
		Critical: lists.Map(r.Critical, func(p inject.Part) audit.Part {
			return audit.Part{Layer: &p.Layer, Name: s.LayerName(p.Layer), Neuron: &p.Neuron, Channel: p.Channel, Figures: audit.FiguresOf(p.Figures)}
		}),
		Worst: lists.Map(r.Worst, trialOf),
	}
	if r.NonFinite != nil {
		c.FirstNonFinite = new(trialOf(*r.NonFinite))
	}
	if r.Rare != nil {
		c.Rare = &audit.Rare{Chance: r.Rare.Chance, Figures: audit.FiguresOf(r.Rare.Figures)}
	}
	if chips := r.Chips; chips != nil {
		worst := audit.Chip{Trial: chips.Worst.Number, Accuracy: chips.WorstAccuracy, FaultCount: chips.Worst.FaultCount, Faults: append([]string{}, chips.Worst.Faults...), Replay: s.ChipCommand(r)}
		c.Chips = &audit.Chips{MinAccuracy: chips.MinAccuracy, Share: chips.Share.Value, ShareCI: chips.Share.Interval, Worst: worst}
	}
	if s.Gated() {
		c.Gated = new(r.Harm())
	}
	return c
}

// RateOf is the rate of the first source that has one. Noise or drift at every site comes last.
func RateOf(plan inject.Plan) (rate *float64) {
	for _, source := range plan.Sources {
		switch effect := source.Model.Effect(); {
		case source.Count != nil || source.Model.Transient():
		case inject.Everywhere(source) && (effect == fault.Noise || effect == fault.Drift):
			rate = &source.Rate
		default:
			return &source.Rate
		}
	}
	return rate
}

func (s *Study) arithmetic(r *inject.Result) string {
	if s.Rounding != "" {
		return string(models.Int8)
	}
	if r.Float32 {
		return "float32"
	}
	return "float64"
}
