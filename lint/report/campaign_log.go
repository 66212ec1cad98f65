package report

import (
	"context"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"

	"ftnet/lint/audit"
	"ftnet/lint/campaign"
	"ftnet/lint/inject"
	"ftnet/models/fault"
)

// mostLogged is the most faults that a line of the log spells out. Noise on every weight of a
// large network would take gigabytes.
const mostLogged = 100_000

// WriteTrialLog writes a line of CSV for each fault set of a study, in order. No cell holds text of the user's.
func WriteTrialLog(ctx context.Context, w io.Writer, s *campaign.Study, log *campaign.Log) error {
	out, perRow, sweep := csv.NewWriter(w), s.Campaigns[0].Plan.PerRow, len(s.Campaigns) > 1
	weighted := slices.ContainsFunc(s.Campaigns, func(t *inject.Totals) bool { return t.Plan.NeverEmpty })
	line := func(cells []string, number, row, weight string) error {
		if perRow {
			cells = slices.Insert(cells, 1, row)
		}
		if sweep {
			cells = slices.Insert(cells, 0, number)
		}
		if weighted {
			cells = append(cells, weight)
		}
		return out.Write(cells)
	}
	err := line([]string{
		"trial", campaign.FaultsColumn, "fault_count", "changed_rows", "non_finite_rows",
		"accuracy", "sdc_rate", "mse", "mean_deviation", "mean_squared_deviation", "max_deviation",
	}, "campaign", campaign.RowColumn, "weight")
	for i := 0; i < len(s.Campaigns) && err == nil; i++ {
		weight := "1"
		if s.Campaigns[i].Plan.NeverEmpty {
			weight = csvCell(&s.Campaigns[i].Chance)
		}
		err = log.Read(ctx, s, i, func(l *inject.Logged) error {
			f := audit.FiguresOf(l.Figures)
			return line([]string{
				strconv.FormatInt(l.Trial, 10), spellSet(l.Faults), strconv.Itoa(l.Faults.Size()), strconv.Itoa(l.Changed), strconv.Itoa(l.NonFinite),
				csvCell(f.Accuracy), csvCell(f.SDC), csvCell(f.MSE), csvCell(f.Mean), csvCell(f.Squared), csvCell(f.Max),
			}, strconv.Itoa(i+1), strconv.Itoa(l.Row), weight)
		})
	}
	out.Flush()
	if err != nil {
		return err
	}
	return out.Error()
}

func spellSet(set fault.Set) string {
	switch {
	case len(set) == 0:
		return campaign.NoFaults
	case len(set) > mostLogged:
		return campaign.TooManyFaults
	}
	text := set.String()
	if !strings.ContainsAny(text, ",=^wb") {
		text += "=0" // or a spreadsheet would take 1:5 for a time
	}
	return text
}
