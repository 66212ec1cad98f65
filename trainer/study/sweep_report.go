package study

import (
	"math"
	"slices"
	"strings"

	"ftnet/internal/chart"
	"ftnet/internal/figure"
)

const sweepTable, sweepPicture = "sweep.csv", "sweep.svg"

func (p point) value(column measure) float64 {
	if p.figures == nil {
		return math.NaN()
	}
	return p.figures.values[column]
}

func (p point) outcome() string {
	if p.err != nil {
		return "failed"
	}
	return string(p.figures.verdict)
}

// applying keeps the columns that some point has a value for.
func applying(points []point, columns ...measure) []measure {
	return slices.DeleteFunc(columns, func(column measure) bool {
		return !slices.ContainsFunc(points, func(p point) bool { return !math.IsNaN(p.value(column)) })
	})
}

func pointTable(axes []axis, points []point, columns []measure, cell func(point, measure) any) *sheet {
	t := &sheet{}
	for _, a := range axes {
		t.header = append(t.header, a.key)
	}
	for _, column := range columns {
		t.header = append(t.header, measureNames[column])
	}
	t.header = append(t.header, "verdict")
	for _, p := range points {
		var cells []any
		for _, value := range p.values {
			cells = append(cells, value)
		}
		for _, column := range columns {
			cells = append(cells, cell(p, column))
		}
		t.add(append(cells, p.outcome())...)
	}
	return t
}

// shownTable has the few columns that fit a terminal.
func shownTable(axes []axis, points []point) *sheet {
	proved := append(applying(points, certifiedAccuracy, provedBound), oneFaultBound)[0]
	columns := applying(points, accuracy, mse, expectedMSE, nominalError, proved, attackedAccuracy, toleratedFaults)
	return pointTable(axes, points, columns, point.rounded)
}

// rounded is a value for people to read. A bound is rounded so that it stays true.
func (p point) rounded(column measure) any {
	switch value := p.value(column); {
	case math.IsNaN(value), column == toleratedFaults:
		return value
	case column == accuracy, column == certifiedAccuracy:
		return figure.PercentDown(value)
	case column == attackedAccuracy:
		return figure.PercentUp(value)
	case column == provedBound, column == oneFaultBound:
		return figure.Up(value)
	default:
		return figure.Near(value)
	}
}

func saveSweep(folder string, axes []axis, points []point) error {
	var columns []measure
	for column := range measures {
		columns = append(columns, column)
	}
	t := pointTable(axes, points, columns, func(p point, column measure) any { return p.value(column) })
	t.header = append(t.header, "model", "error")
	for i, p := range points {
		if p.err != nil {
			t.rows[i] = append(t.rows[i], "", p.err.Error())
		} else {
			t.rows[i] = append(t.rows[i], p.figures.model, "")
		}
	}
	if err := t.save(folder, sweepTable); err != nil {
		return err
	}
	return saveChart(folder, sweepPicture, tradeOff(axes, points))
}

var chartAxes = map[measure]chart.Axis{
	accuracy:          {Label: "Accuracy with no faults", Percent: true},
	mse:               {Label: "Mean squared error with no faults", Log: true},
	certifiedAccuracy: {Label: "Certified accuracy under the faults", Percent: true},
	toleratedFaults:   {Label: "Faults proved to be tolerated", Whole: true},
	provedBound:       {Label: "Proved bound on the faults' effect", Log: true},
	oneFaultBound:     {Label: "Proved bound on one fault's effect", Log: true},
}

// tradeOff joins the points along the first key, with one line for each combination of the others.
func tradeOff(axes []axis, points []point) chart.Chart {
	x := append(applying(points, certifiedAccuracy, toleratedFaults, provedBound), oneFaultBound)[0]
	y := append(applying(points, accuracy), mse)[0]
	c := chart.Chart{Title: "Accuracy against certified tolerance, by " + axes[0].key, X: chartAxes[x], Y: chartAxes[y]}
	for line := range slices.Chunk(points, len(axes[0].values)) {
		series := chart.Series{Name: strings.Join(assignments(axes[1:], line[0].values[1:]), " ")}
		for _, p := range line {
			series.Points = append(series.Points, chart.Point{X: p.value(x), Y: p.value(y), Label: p.values[0]})
		}
		c.Series = append(c.Series, series)
	}
	return c
}
