package html

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/lint/inject"
)

// HarmChart is a grid of layers by bits. Each cell has its figure as well as a shade, so it reads in black and white.
type HarmChart struct {
	Caption string
	Bits    []int // from the top one down
	Rows    []HarmRow
	Key     []HarmCell
}

// HarmRow is one layer's sites of one kind.
type HarmRow struct {
	Label string
	Cells []HarmCell
}

// HarmCell has a Shade from 0, for no harm seen, up to 5. It has no text where no flip was tried.
type HarmCell struct {
	Shade      int
	Text, Note string
}

// HarmChart is nil where no single flips were tried.
func (e Entry) HarmChart() *HarmChart {
	if e.Harm == nil || len(e.Harm.Cells) == 0 {
		return nil
	}
	cells, chart := e.Harm.Cells, &HarmChart{}
	top, fewest, most := 0, int64(math.MaxInt64), int64(0)
	for _, c := range cells {
		top, fewest, most = max(top, c.Bit), min(fewest, c.Flips), max(most, c.Flips)
	}
	// On a few rows and flips, nearly every share would be 0.
	const leastAnswers = 1000
	draw := e.deviationScale(chart)
	if e.Harm.Classes && most*int64(e.Harm.Rows) >= leastAnswers {
		draw = shareScale(chart)
	}
	for bit := top; bit >= 0; bit-- {
		chart.Bits = append(chart.Bits, bit)
	}
	for _, c := range cells {
		label := fmt.Sprint(c.Layer, " ", c.Sites)
		if c.Layer == 0 {
			label = string(inject.Inputs)
		}
		if last := len(chart.Rows) - 1; last < 0 || chart.Rows[last].Label != label {
			chart.Rows = append(chart.Rows, HarmRow{label, make([]HarmCell, top+1)})
		}
		cell := draw(c)
		cell.Note = fmt.Sprintf("Bit %d: %s, %s of rows harmed, largest deviation %s", c.Bit, figure.Count(int(c.Flips), "flip"), figure.Percent(c.Harmed), figure.Rough(c.Largest))
		chart.Rows[len(chart.Rows)-1].Cells[top-c.Bit] = cell
	}
	flips, inputs := figure.Count(int(most), "flip"), figure.Count(e.Harm.Rows, "row")
	if fewest < most {
		flips = figure.Whole(int(fewest)) + " to " + flips
	}
	if e.Terms != nil && e.Terms.Scope != configs.DataScope {
		inputs = figure.Count(e.Harm.Rows, "random point") + " of the box"
	}
	if e.Campaign != nil && e.Harm.Probed {
		chart.Caption += " These flips were drawn apart from the campaign, whose sets have several faults."
	}
	chart.Caption += fmt.Sprintf(" Each cell rests on %s and %s, so a flip that was not tried can do worse. A blank cell is a bit that is absent, protected or was not tried.", flips, inputs)
	return chart
}

func shareScale(chart *HarmChart) func(inject.Cell) HarmCell {
	chart.Caption = "The percentage of rows that get another class, or no number at all, when that one bit flips."
	chart.Key = key("none seen", "under 0.1%", "under 1%", "under 10%", "under 50%", "50% or more")
	return func(c inject.Cell) HarmCell {
		cell := HarmCell{Shade: 1 + passed(c.Harmed, 0.001, 0.01, 0.1, 0.5), Text: fmt.Sprintf("%.0f", 100*c.Harmed)}
		if c.Harmed == 0 {
			cell.Shade = 0
		} else if c.Harmed < 0.001 {
			cell.Text = "<.1"
		} else if c.Harmed < 0.0095 {
			cell.Text = fmt.Sprintf(".%.0f", 1000*c.Harmed)
		}
		return cell
	}
}

// deviationScale shades in steps around the budget, or else around the middle cell's deviation.
func (e Entry) deviationScale(chart *HarmChart) func(inject.Cell) HarmCell {
	var seen []float64
	for _, c := range e.Harm.Cells {
		if c.Largest > 0 {
			seen = append(seen, c.Largest)
		}
	}
	slices.Sort(seen)
	middle, step := 1.0, 10.0
	if e.Terms != nil && e.Terms.Budget != nil && slices.Min(e.Terms.Budget) > 0 {
		middle = slices.Min(e.Terms.Budget)
	} else if seen != nil {
		middle = oneDigit(seen[len(seen)*2/3])
		step = min(max(math.Round(math.Sqrt(seen[len(seen)-1]/middle)), 2), step)
	}
	edges := []float64{middle / step / step, middle / step, middle, middle * step}
	under := func(i int) string { return "under " + figure.Rough(edges[i]) }
	chart.Caption = "The largest change of an output when that one bit flips, to one digit. e5 is of the order of 10⁵, and ∞ is an output that is no finite number."
	chart.Key = key("no change", under(0), under(1), under(2), under(3), "more")
	return func(c inject.Cell) HarmCell {
		if c.NotFinite {
			return HarmCell{Shade: 5, Text: "∞"}
		}
		if c.Largest == 0 {
			return HarmCell{Text: "0"}
		}
		text := strings.TrimPrefix(strconv.FormatFloat(oneDigit(c.Largest), 'f', -1, 64), "0")
		if len(text) > 3 {
			text = fmt.Sprint("e", math.Floor(math.Log10(c.Largest)))
		}
		return HarmCell{Shade: 1 + passed(c.Largest, edges...), Text: text}
	}
}

func oneDigit(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 0, 64), 64)
	return rounded
}

// passed counts the rising edges that a value has reached.
func passed(value float64, edges ...float64) int {
	return len(slices.DeleteFunc(slices.Clone(edges), func(edge float64) bool { return value < edge }))
}

func key(texts ...string) (cells []HarmCell) {
	for shade, text := range texts {
		cells = append(cells, HarmCell{Shade: shade, Text: text})
	}
	return cells
}
