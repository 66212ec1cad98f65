package chart

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// palette is Okabe and Ito's, which colour-blind readers can tell apart. Shapes differ too, for print.
var (
	palette = [...]color.NRGBA{
		{0x00, 0x72, 0xb2, 0xff}, {0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
		{0xe6, 0x9f, 0x00, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x55, 0x55, 0x55, 0xff},
	}
	shapes = [...]draw.GlyphDrawer{
		draw.CircleGlyph{}, draw.BoxGlyph{}, draw.RingGlyph{}, draw.CrossGlyph{}, draw.SquareGlyph{}, draw.PlusGlyph{},
	}
)

func colour(i int) color.NRGBA { return palette[i%len(palette)] }

func faint(c color.NRGBA) color.NRGBA {
	c.A = 0x30
	return c
}

func marker(i int) draw.GlyphStyle {
	return draw.GlyphStyle{Color: colour(i), Radius: 2.5, Shape: shapes[i%len(shapes)]}
}

func thresholdLine() draw.LineStyle {
	return draw.LineStyle{Color: ink, Width: 1, Dashes: []vg.Length{2, 2}}
}

func (s Series) line(i int) draw.LineStyle {
	style := draw.LineStyle{Color: colour(i), Width: 1.4}
	if s.Dashed {
		style.Dashes = []vg.Length{5, 3}
	}
	return style
}

func (s Series) hasMarkers() bool { return s.Scatter || len(s.Points) <= 40 }

func fill(canvas draw.Canvas, c color.Color, area vg.Rectangle) {
	canvas.SetColor(c)
	canvas.Fill(area.Path())
}

// marks draws a chart's data inside its axes.
type marks struct {
	Chart
	x, y   scale
	canvas draw.Canvas
}

// Plot implements [plot.Plotter].
func (m marks) Plot(canvas draw.Canvas, _ *plot.Plot) {
	m.canvas = canvas
	for i, bars := range m.Bars {
		m.bars(i, bars)
	}
	for slot, box := range m.Boxes[:min(len(m.Boxes), len(m.Categories))] {
		m.box(slot, box)
	}
	for i, series := range m.Series {
		series.Points = slices.DeleteFunc(slices.Clone(series.Points), func(p Point) bool { return math.IsNaN(p.X) || math.IsNaN(p.Y) })
		m.ranges(i, series)
		m.series(i, series)
	}
	if m.Threshold != nil && !math.IsNaN(m.Threshold.Y) {
		y := m.level(m.Threshold.Y)
		canvas.StrokeLine2(thresholdLine(), canvas.Min.X, y, canvas.Max.X, y)
	}
}

func (m marks) level(y float64) vg.Length { return m.canvas.Y(m.y.position(y)) }

func (m marks) point(x, y float64) vg.Point {
	return vg.Point{X: m.canvas.X(m.x.position(x)), Y: m.level(y)}
}

// across is the place that lies a share of the way through a category.
func (m marks) across(slot int, share float64) vg.Length {
	return m.canvas.X((float64(slot) + share) / float64(len(m.Categories)))
}

// arrow marks a value that lies beyond the top or the bottom, and reports whether it does.
func (m marks) arrow(c color.Color, x vg.Length, y float64) bool {
	_, beyond := m.y.at(y)
	if beyond != 0 {
		tip := m.level(y)
		base := tip - 6*vg.Length(beyond)
		m.canvas.FillPolygon(c, []vg.Point{{X: x, Y: tip}, {X: x - 3.5, Y: base}, {X: x + 3.5, Y: base}})
	}
	return beyond != 0
}

func (m marks) series(i int, s Series) {
	runs := [][]vg.Point{nil} // a line breaks where a value is off the scale
	for _, p := range s.Points {
		at := m.point(p.X, p.Y)
		if m.arrow(colour(i), at.X, p.Y) {
			runs = append(runs, nil)
		} else {
			runs[len(runs)-1] = append(runs[len(runs)-1], at)
		}
		m.label(at, p.Label)
	}
	for _, run := range runs {
		if !s.Scatter && len(run) > 1 {
			m.canvas.StrokeLines(s.line(i), run)
		}
		if s.hasMarkers() || len(run) == 1 {
			for _, at := range run {
				m.canvas.DrawGlyphNoClip(marker(i), at)
			}
		}
	}
}

// label writes on the side of a point that faces the middle, so that it stays in the picture.
func (m marks) label(at vg.Point, label string) {
	if label == "" {
		return
	}
	style, offset := textStyle(8), vg.Point{X: 4, Y: 2}
	label = shown(label, longestLabel)
	if at.X+offset.X+style.Width(label) > m.canvas.Max.X+margin {
		style.XAlign, offset.X = text.XRight, -offset.X
	}
	m.canvas.FillText(style, at.Add(offset), label)
}

func (m marks) ranges(i int, s Series) {
	var lows, highs []vg.Point
	for _, p := range s.Points {
		if p.Low < p.High {
			lows, highs = append(lows, m.point(p.X, p.Low)), append(highs, m.point(p.X, p.High))
		}
	}
	if !s.Scatter && len(lows) > 1 {
		slices.Reverse(highs)
		m.canvas.FillPolygon(faint(colour(i)), append(lows, highs...))
		return
	}
	for j, low := range lows {
		m.whisker(colour(i), low.X, low.Y, highs[j].Y)
	}
}

func (m marks) whisker(c color.Color, x, from, to vg.Length) {
	style := draw.LineStyle{Color: c, Width: 0.8}
	m.canvas.StrokeLine2(style, x, from, x, to)
	m.canvas.StrokeLine2(style, x-3, from, x+3, from)
	m.canvas.StrokeLine2(style, x-3, to, x+3, to)
}

func (m marks) bars(i int, bars Bars) {
	each := 0.7 / float64(len(m.Bars))
	for slot, value := range bars.Values[:min(len(bars.Values), len(m.Categories))] {
		if math.IsNaN(value) {
			continue
		}
		left, right := m.across(slot, 0.15+each*float64(i)), m.across(slot, 0.15+each*float64(i+1))
		fill(m.canvas, colour(i), vg.Rectangle{Min: vg.Point{X: left, Y: m.level(0)}, Max: vg.Point{X: right, Y: m.level(value)}})
		m.arrow(ink, (left+right)/2, value)
	}
}

func (m marks) box(slot int, b Box) {
	if slices.ContainsFunc([]float64{b.Min, b.LowerQuartile, b.Median, b.UpperQuartile, b.Max}, math.IsNaN) {
		return
	}
	middle := m.across(slot, 0.5)
	half := min(m.across(slot, 0.8)-middle, 24)
	m.whisker(colour(0), middle, m.level(b.Min), m.level(b.Max))
	fill(m.canvas, colour(5), vg.Rectangle{
		Min: vg.Point{X: middle - half, Y: m.level(b.LowerQuartile)}, Max: vg.Point{X: middle + half, Y: m.level(b.UpperQuartile)},
	})
	m.canvas.StrokeLine2(draw.LineStyle{Color: ink, Width: 1.4}, middle-half, m.level(b.Median), middle+half, m.level(b.Median))
	m.arrow(colour(0), middle, b.Min)
	m.arrow(colour(0), middle, b.Max)
}
