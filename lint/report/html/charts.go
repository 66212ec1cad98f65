package html

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"ftnet/internal/chart"
	"ftnet/internal/figure"
	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/op"
)

// Figure is a chart and its caption.
type Figure struct {
	SVG     template.HTML // the chart package escapes its text
	Caption string
}

func newFigure(c chart.Chart, caption string) Figure {
	return Figure{template.HTML(strings.ReplaceAll(string(c.SVG()), "\t", " ")), caption} // Write would spell a tab out
}

func (e Entry) faultsAxis() chart.Axis {
	return chart.Axis{Label: "Faulty " + e.Site() + "s, in all layers together", Whole: true}
}

// curve leaves out the points that have no value.
func (e Entry) curve(name string, value func(audit.CurvePoint) *float64) chart.Series {
	series := chart.Series{Name: name}
	for _, point := range e.Curve {
		if y := value(point); y != nil {
			series.Points = append(series.Points, chart.Point{X: float64(point.Faults), Y: *y})
		}
	}
	return series
}

// AccuracyFigure charts the bracket on a classifier's accuracy against the number of faults.
func (e Entry) AccuracyFigure() Figure {
	c := chart.Chart{
		Title: "Accuracy against the number of faults", X: e.faultsAxis(), Y: chart.Axis{Label: "Rows that stay right", Percent: true},
		Series: []chart.Series{
			e.curve("Proved: at least", func(p audit.CurvePoint) *float64 { return p.CertifiedAccuracy }),
			e.curve("Witnessed: at most", func(p audit.CurvePoint) *float64 { return p.AttackedAccuracy }),
		},
	}
	c.Series[1].Dashed = true
	if required := e.Terms.MinCertifiedAccuracy; required != nil {
		c.Threshold = &chart.Threshold{Name: "Required", Y: *required}
	}
	return newFigure(c, "The true worst-case accuracy lies between the two lines. Where they coincide it is known exactly.")
}

// ErrorFigure charts the bracket on the worst error against the number of faults.
func (e Entry) ErrorFigure() Figure {
	proved := e.curve("Proved: at most", func(p audit.CurvePoint) *float64 { return (*float64)(&p.ProvedBound) })
	name := "Theorem: at most"
	if e.Terms.Rounding != "" {
		name = "Theorem, without rounding"
	}
	theorem := e.curve(name, func(p audit.CurvePoint) *float64 { return (*float64)(&p.TheoremBound) })
	witnessed := e.curve("Witnessed: at least", func(p audit.CurvePoint) *float64 {
		if p.Witness == nil {
			return nil
		}
		if p.Witness.NotFinite {
			return new(math.Inf(1))
		}
		return &p.Witness.Error
	})
	witnessed.Dashed = true
	c := chart.Chart{
		Title: "Error against the number of faults", X: e.faultsAxis(), Y: chart.Axis{Label: "Largest change of an output"},
		Series: []chart.Series{proved, witnessed},
	}
	caption := "The true worst error lies between the proved and the witnessed line. Where they coincide it is known exactly."
	// The theorem's bound can be many orders of magnitude higher, which would flatten the rest.
	_, highestProved := span(proved)
	switch _, highest := span(theorem); {
	case !e.HasTheorem():
	case highest == 0 || highest > 4*highestProved:
		caption += " The theorem's bound is off the scale."
	case highest > 1.02*highestProved: // else it would only hide the proved line
		c.Series = append(c.Series, theorem)
	}
	if slices.ContainsFunc(e.Curve, func(p audit.CurvePoint) bool { return !p.ProvedBound.Finite() }) {
		caption += " An arrow at the top means that no bound is proved."
	}
	if slices.ContainsFunc(e.Curve, func(p audit.CurvePoint) bool { return p.Witness != nil && p.Witness.NotFinite }) {
		caption += " On the witnessed line, it means that an output became NaN or infinite."
	}
	if budget := e.Terms.Budget; len(budget) == 1 {
		c.Threshold = &chart.Threshold{Name: "Budget", Y: budget[0]}
	}
	c.Y.Log = isWide(span(proved, witnessed))
	return newFigure(c, caption)
}

// span gives the lowest and highest of the values that a logarithmic axis can show.
func span(all ...chart.Series) (lowest, highest float64) {
	lowest = math.Inf(1)
	for _, series := range all {
		for _, point := range series.Points {
			if point.Y > 0 && models.Finite(point.Y) {
				lowest, highest = min(lowest, point.Y), max(highest, point.Y)
			}
		}
	}
	return lowest, highest
}

func isWide(lowest, highest float64) bool { return highest > 200*lowest }

// RateFigure charts the expected error against the fault rate.
func (e Entry) RateFigure() Figure {
	expected := e.Expected
	mean := chart.Series{Name: "Sampled, with its 95% interval"}
	if expected.Exact {
		mean.Name = "Exact expectation"
	}
	for _, point := range expected.Curve {
		mean.Points = append(mean.Points, chart.Point{X: point.Rate, Y: point.MSE, Low: point.Low, High: point.High})
	}
	c := chart.Chart{
		Title: "Error against the fault rate", Series: []chart.Series{mean},
		X: chart.Axis{Label: "Chance that each " + e.Site() + " is faulty", Percent: true}, Y: chart.Axis{Label: "Mean squared error"},
	}
	if expected.At != nil {
		c.Series = append(c.Series, chart.Series{Name: "The stated rate", Scatter: true, Points: []chart.Point{{X: expected.At.Rate, Y: expected.At.MSE}}})
	}
	return newFigure(c, fmt.Sprintf("Measured against the %s, on %s.", expected.Against, expected.Over))
}

// RateRows thins the curve to a table that fits beside its chart. Both ends stay.
func (e Entry) RateRows() []audit.RatePoint {
	const steps = 10
	curve := e.Expected.Curve
	if len(curve) <= steps {
		return curve
	}
	rows := make([]audit.RatePoint, steps+1)
	for i := range rows {
		rows[i] = curve[i*(len(curve)-1)/steps]
	}
	return rows
}

// Histogram is one weight matrix, as a thumbnail.
type Histogram struct {
	Title, Range string
	Bins         int
	Path         string // SVG bars, one unit wide and at most one high
}

// Histograms uses logarithmic heights, so that a single outlier shows.
func (e Entry) Histograms() []Histogram {
	all := make([]Histogram, len(e.Weights))
	for i, h := range e.Weights {
		var path strings.Builder
		tallest := math.Log1p(float64(slices.Max(h.Counts)))
		for bin, count := range h.Counts {
			if count > 0 {
				fmt.Fprintf(&path, "M%d.1 1v-%.3fh.8V1z", bin, math.Log1p(float64(count))/tallest)
			}
		}
		title := fmt.Sprint("Into layer ", h.Layer)
		if h.Layer > len(e.Activations) {
			title = "Into the outputs"
		} else if e.Layers[h.Layer-1].Kind == new(op.Radial).Kind() {
			title = fmt.Sprint("Centres of layer ", h.Layer)
		}
		all[i] = Histogram{title, figure.Near(h.Max), len(h.Counts), path.String()}
	}
	return all
}
