package rules

import (
	"fmt"
	"slices"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/advice"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/models"
)

var unboundedSignal = Rule{
	ID: "FT007", Name: "unbounded-signal", Severity: audit.Warning,
	Summary: "An unbounded activation or input has no limit",
	Reason: "ReLU and its kin can output any value, so with no input box a crash can cost any amount. The same holds for a " +
		"faulty connection from an unlimited input, and for a Byzantine fault with no capacity after such an activation.",
	Fix:     "Set `--input-range`, or give `--data` to use its extent. For Byzantine faults set `--capacity`.",
	Fixture: Fixture{About: "A ReLU network with no input box.", network: Uniform(models.ReLU, 1)},
	check: func(a *audit.Case) []string {
		cure := advice.UnboundedCure(a)
		if cure == "" || a.Verdict() == prove.Certified {
			return nil
		}
		at := slices.IndexFunc(a.Layers, a.Unbounded)
		return message("Nothing limits the size of a faulty signal in layer %d: add %s.", at+1, cure)
	},
}

var outsideBox = Rule{
	ID: "FT009", Name: "data-outside-box", Severity: audit.Warning,
	Summary: "Rows lie outside the input box",
	Reason: "A proof over the box says nothing of inputs outside it. Rows out there show that the box is too small, or that the " +
		"data is in other units than the model expects. With `--scope data` every row is covered all the same.",
	Fix: "Widen `--input-range`, or scale the data as the model expects it.",
	Fixture: Fixture{
		About: "One row is at 3, and the box ends at 1.",
		Flags: "--input-range=-1:1 --data rows.csv", network: Uniform(models.Sigmoid, 1),
		files: map[string]string{"rows.csv": "x\n0\n3\n"},
	},
	check: checkOutsideBox,
}

func checkOutsideBox(a *audit.Case) []string {
	box := a.StatedBox
	// Held-out rows may well pass the extent of the training rows, and the proof covers each.
	if a.Data == nil || box == nil || a.Terms.BoxSource == audit.Measured || a.Given.Data == "" && a.Terms.BoxSource == audit.Recorded {
		return nil
	}
	outside, example := 0, ""
	for row := range a.Data.Rows {
		input := a.Rows.Inputs.Row(row)
		if box.Contains(input) {
			continue
		}
		for i := 0; example == ""; i++ {
			if !box[i].Contains(input[i]) {
				example = fmt.Sprintf("in row %d, %s is %v, outside %s", row, inputName(a, i), input[i], box[i:i+1])
			}
		}
		outside++
	}
	if outside == 0 {
		return nil
	}
	effect := "The claim does not cover them."
	if a.Terms.Scope == configs.DataScope {
		effect = "The box was widened to hold them."
	}
	return message("The input box leaves out %s of %s: %s. %s", figure.Whole(outside), figure.Count(a.Data.Rows, "row"), example, effect)
}

func inputName(a *audit.Case, i int) string {
	if names := a.Rows.InputNames; i < len(names) {
		return fmt.Sprintf("%q", names[i])
	}
	return fmt.Sprint("input ", i)
}

var staleRecord = Rule{
	ID: "FT013", Name: "stale-record", Severity: audit.Warning,
	Summary: "The recorded ε′ does not fit the question",
	Reason: "A model file's ε′ was measured on the inputs that the network was trained for. Outside their box the network's own " +
		"error may be far larger, and the budget smaller than it seems.",
	Fix: "Give `--data` with targets that cover the new inputs, or set `--nominal-error`.",
	Fixture: Fixture{
		About: "ε′ was measured from −1 to 1, and the question is about −5 to 5.",
		Flags: "--input-range=-5:5 --faults 1 --epsilon 0.2", network: Uniform(models.Sigmoid, 1),
		record: models.Record{Box: models.Box{{Lo: -1, Hi: 1}}, Nominal: &models.Nominal{Error: models.PerOutput{0.01}, MeasuredOn: "101 grid points"}},
	},
	check: func(a *audit.Case) []string {
		t, recorded := a.Terms, a.Record.Box
		if t.Epsilon == nil || t.NominalSource != audit.Recorded || len(recorded) != len(t.Box) {
			return nil
		}
		for i, asked := range t.Box {
			if recorded[i].Hull(asked) != recorded[i] {
				return message("The recorded ε′ = %s was measured with input %d in %s, but the question covers %s.",
					audit.DescribeFigures(t.NominalError), i, recorded[i:i+1], t.Box[i:i+1])
			}
		}
		return nil
	},
}
