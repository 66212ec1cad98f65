package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"

	"ftnet/internal/lists"
	"ftnet/lint/audit"
	"ftnet/lint/campaign"
	"ftnet/lint/inject"
)

// writeStudyCSV writes a row for each campaign, then for each of its layers, bits and critical neurons or channels.
// No cell holds text of the user's.
func writeStudyCSV(w io.Writer, s *campaign.Study, results []*inject.Result) error {
	header := []string{"faults", "fault_rate", "only_layers", "scope", "layer", "neuron", "bit", "trials", "rows", "fault_sets", "max_deviation"}
	names := []string{"mean_squared_deviation", "mean_deviation", "sdc_rate", "non_finite_rate", "accuracy", "mse"}
	for _, q := range results[0].Quantiles {
		names = append(names, fmt.Sprint("quantile_", q.Share))
	}
	for _, name := range names {
		header = append(header, name, name+"_low", name+"_high")
	}
	extras := slices.DeleteFunc(extraColumns(s), func(c extraColumn) bool {
		return !slices.ContainsFunc(results, func(r *inject.Result) bool { return c.of(r) != "" })
	})
	usual := len(header)
	header = append(header, lists.Map(extras, func(c extraColumn) string { return c.name })...)
	records := [][]string{header}
	for _, r := range results {
		whole := len(records)
		add := func(place []string, f inject.Figures, quantiles ...inject.Quantile) {
			record := slices.Concat([]string{campaign.DescribeSources(r.Plan), csvCell(campaign.RateOf(r.Plan)), strings.Trim(fmt.Sprint(r.Plan.Layers), "[]")}, place,
				[]string{fmt.Sprint(r.Trials), fmt.Sprint(r.Rows), fmt.Sprint(f.Sets), csvCell(audit.FiguresOf(f).Max)})
			for _, e := range []*inject.Estimate{f.MeanSquaredDeviation, f.MeanDeviation, f.SDCRate, &f.NonFiniteRate, f.Accuracy, f.MSE} {
				record = append(record, csvCells(e)...)
			}
			for _, q := range quantiles {
				record = append(record, csvCells(&q.Estimate)...)
			}
			records = append(records, append(record, make([]string, len(header)-len(record))...))
		}
		add([]string{"all", "", "", ""}, r.Figures, r.Quantiles...)
		copy(records[whole][usual:], lists.Map(extras, func(c extraColumn) string { return c.of(r) }))
		if r.Rare != nil {
			add([]string{"given_a_fault", "", "", ""}, r.Rare.Figures)
		}
		for _, p := range r.Layers {
			add([]string{"layer", fmt.Sprint(p.Layer), "", ""}, p.Figures)
		}
		for _, p := range r.Bits {
			add([]string{"bit", "", "", fmt.Sprint(p.Bit)}, p.Figures)
		}
		for _, p := range r.Critical {
			add([]string{unitName(p), fmt.Sprint(p.Layer), fmt.Sprint(p.Neuron), ""}, p.Figures)
		}
	}
	addColumn := func(name, text string) {
		records[0] = append(records[0], name)
		for i := 1; i < len(records); i++ {
			records[i] = append(records[i], text)
		}
	}
	if head := results[0].Head; head != "" {
		addColumn("after_head", head)
	}
	if s.Rounding != "" {
		addColumn("rounding", string(s.Rounding))
	}
	if q := s.Quantised; q != nil {
		addColumn("quantised_to", string(q.Format))
		addColumn("fault_free_accuracy_before", csvCell(q.AccuracyBefore))
		addColumn("fault_free_accuracy_after", csvCell(q.AccuracyAfter))
		addColumn("fault_free_mse_before", csvCell(q.MSEBefore))
		addColumn("fault_free_mse_after", csvCell(q.MSEAfter))
		addColumn("fault_free_largest_change", csvCell(q.LargestChange))
	}
	if s.Protected != nil {
		addColumn("protected_bits", fmt.Sprint(s.Protected.Bits))
	}
	if s.Hardened {
		addColumn("assumption", campaign.Independence)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// extraColumn is a figure of a whole campaign that only some studies have.
type extraColumn struct {
	name string
	of   func(*inject.Result) string
}

func extraColumns(s *campaign.Study) []extraColumn {
	chips := func(cell int) func(*inject.Result) string {
		return func(r *inject.Result) string {
			if r.Chips == nil {
				return ""
			}
			return append(csvCells(&r.Chips.Share), fmt.Sprint(r.Chips.MinAccuracy), fmt.Sprint(r.Chips.Worst.Number), fmt.Sprint(r.Chips.WorstAccuracy))[cell]
		}
	}
	gate := func(cell int) func(*inject.Result) string {
		return func(r *inject.Result) string {
			if !s.Gated() {
				return ""
			}
			return []string{csvCell(s.MaxSDCRate), fmt.Sprint(r.Harm()), string(audit.GateOf(s.Meets(r)))}[cell]
		}
	}
	chance := func(r *inject.Result) string {
		if r.Rare == nil {
			return ""
		}
		return fmt.Sprint(r.Rare.Chance)
	}
	population := func(bound func(*audit.Population) *float64) func(*inject.Result) string {
		return func(r *inject.Result) string {
			return csvCell(bound(cmp.Or(s.Population(r), &audit.Population{})))
		}
	}
	return []extraColumn{
		{"fault_probability", chance}, {"min_accuracy", chips(3)}, {"chips", chips(0)}, {"chips_low", chips(1)}, {"chips_high", chips(2)},
		{"worst_chip", chips(4)}, {"worst_chip_accuracy", chips(5)}, {"max_sdc_rate", gate(0)}, {"gated_rate", gate(1)}, {"verdict", gate(2)},
		{"population_harm_at_most", population(func(p *audit.Population) *float64 { return p.HarmAtMost })},
		{"population_faulty_accuracy_at_least", population(func(p *audit.Population) *float64 { return p.FaultyAccuracyAtLeast })},
	}
}

func csvCell(x *float64) string {
	if x == nil {
		return ""
	}
	return fmt.Sprint(*x)
}

func csvCells(e *inject.Estimate) []string {
	if e == nil {
		return make([]string, 3)
	}
	cells, interval := []string{csvCell(&e.Value), "", ""}, e.Interval
	if interval != nil {
		cells[1] = fmt.Sprint(interval.Lo)
	}
	if interval != nil && interval.Bounded() {
		cells[2] = fmt.Sprint(interval.Hi)
	}
	return cells
}
