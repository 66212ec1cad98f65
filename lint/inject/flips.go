package inject

import (
	"context"
	"math/bits"
	"slices"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
)

// Cell is what was seen of single flips of one bit, in one layer's sites of one kind.
type Cell struct {
	Layer int      `json:"layer"`
	Sites SiteKind `json:"sites"`
	Bit   int      `json:"bit"`
	Flips int64    `json:"flips"`
	// Harmed is the share of rows that got a NaN or, in a classifier, another top class.
	Harmed    float64 `json:"harmed_rows"`
	Largest   float64 `json:"max_deviation"` // of the outputs that were finite
	NotFinite bool    `json:"not_finite,omitempty"`
}

const widestSite = 32 // bits

var cellKinds = []SiteKind{Neurons, Weights, Biases}

// cellOf gives the place of a set among its layer's cells, if it is one flipped bit and nothing else.
func cellOf(hits []changes.Hit) (place int, single bool) {
	if len(hits) != 1 || bits.OnesCount32(hits[0].Flips) != 1 {
		return 0, false
	}
	kind := Weights
	if hits[0].OnNeuron() {
		kind = Neurons
	} else if hits[0].Kind == changes.SetBias {
		kind = Biases
	}
	return slices.Index(cellKinds, kind)*widestSite + bits.TrailingZeros32(hits[0].Flips), true
}

// Cells is by layer, kind and bit. It is nil where noise would mix with the flips' own effect.
func (t *Totals) Cells() (cells []Cell) {
	if t.Plan.Uses(fault.Model.Transient) {
		return nil
	}
	for i, layer := range t.Tally.Cells {
		for place := range layer[:min(len(layer), len(cellKinds)*widestSite)] {
			if c := &layer[place]; c.Sets > 0 {
				rows := float64(c.Sets) * float64(t.rowsPerSet())
				cells = append(cells, Cell{i + t.Plan.firstLayer(), cellKinds[place/widestSite], place % widestSite, c.Sets, (c.total(changedRows) + c.total(brokenRows)) / rows, c.Largest, c.total(brokenRows) > 0})
			}
		}
	}
	return cells
}

// MostProbedRows is how many rows [ProbeFlips] takes of a small network.
const MostProbedRows = 100

// ProbeFlips samples single flips in each layer's sites of each kind, so that few biases get as many as
// many weights. It takes evenly spaced rows, and as many of those and of flips as about a second allows.
// The result depends on neither the clock nor the cores.
func ProbeFlips(ctx context.Context, whole *Subject, b fault.Behaviour, format models.Precision, seed uint64) (cells []Cell, rows int, _ error) {
	const work, leastRows, leastFlips, mostFlips = 1e11, 4, 8, 128 // flips are for one cell
	net, source := whole.Network, fault.Hypothesis{Behaviour: b, Count: fault.Count{1}}
	type stratum struct {
		layer, bits, sites int
		kind               SiteKind
	}
	var strata []stratum
	atlas, columns := fault.NewAtlas(net), 0
	for _, t := range atlas.Tensors() {
		if !b.Model.OnStored() || !b.Exposed(t) {
			continue
		}
		s := stratum{t.Layer, bits.OnesCount32(b.Open(t, -1)), len(t.Values), map[fault.Store]SiteKind{fault.Weight: Weights, fault.Bias: Biases}[t.Store]}
		if last := len(strata) - 1; last >= 0 && strata[last].layer == s.layer && strata[last].kind == s.kind {
			strata[last].sites += s.sites
			continue
		}
		strata, columns = append(strata, s), columns+s.bits
	}
	for l, open := range b.Sites(net) {
		if !b.Model.OnStored() && open > 0 {
			width := bits.OnesCount32(b.OpenBits(atlas, fault.Fault{Layer: l + 1}))
			strata, columns = append(strata, stratum{l + 1, width, open / max(width, 1), Neurons}), columns+width
		}
	}
	passes := int(work / float64(max(columns*net.MultiplyAdds(), 1)))
	rows = min(max(passes/16, leastRows), MostProbedRows, whole.Rows.Rows)
	flips := min(max(passes/rows, leastFlips), mostFlips)
	subject := &Subject{Network: net, Rows: models.NewMatrix(rows, whole.Rows.Cols), Classifier: whole.Classifier}
	for i := range rows {
		copy(subject.Rows.Row(i), whole.Rows.Row(i*whole.Rows.Rows/rows))
	}
	for _, s := range strata {
		plan := Plan{Sources: []fault.Hypothesis{source}, Layers: []int{s.layer}, Sites: []SiteKind{s.kind}, Format: format, Seed: seed, Exhaustive: s.sites <= flips}
		if !plan.Exhaustive {
			plan.Trials = int64(flips * max(s.bits, 1))
		}
		if err := plan.NameFormat(net); err != nil {
			return nil, 0, err
		}
		totals, err := Run(ctx, subject, plan, Options{})
		if err != nil {
			return nil, 0, err
		}
		cells = append(cells, totals.Cells()...)
	}
	return cells, rows, nil
}
