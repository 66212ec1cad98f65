package chart

import (
	"image/color"
	"math"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"ftnet/internal/plain"
)

// Text longer than this many characters is cut, so that it leaves room for the data.
const longestTitle, longestName, longestLabel = 80, 48, 20

const margin, legendRow = 8, 14

var (
	ink      = color.Gray{Y: 0x22}
	gridGrey = color.Gray{Y: 0xe4}
)

func shown(label string, longest int) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if r == 0xfffe || r == 0xffff { // not allowed in XML
			return unicode.ReplacementChar
		}
		return r
	}, plain.Line(label)))
	if len(runes) > longest {
		runes = append(runes[:longest-1], '…')
	}
	return string(runes)
}

func textStyle(size vg.Length) text.Style {
	return text.Style{Color: ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

func (c Chart) draw(canvas draw.Canvas) {
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	canvas = draw.Crop(canvas, margin, -2*margin, margin, -margin)
	canvas.Min.Y += drawLegend(canvas, c.legend())

	xs, ys := c.values()
	m := marks{Chart: c, x: newScale(c.X, xs), y: newScale(c.Y, ys)}
	p := plot.New()
	p.Title.Text, p.Title.Padding, p.Title.TextStyle.Font = shown(c.Title, longestTitle), margin, textStyle(12).Font
	setAxis(&p.X, m.x)
	setAxis(&p.Y, m.y)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = gridGrey, gridGrey
	if len(c.Categories) > 0 {
		p.X.Tick.Marker, grid.Vertical.Color = c.categoryTicks(), nil
	}
	p.Add(grid, m)
	p.Draw(canvas)
}

func setAxis(axis *plot.Axis, s scale) {
	axis.Min, axis.Max, axis.Padding = 0, 1, 0
	axis.Label.Text, axis.Label.Padding, axis.Label.TextStyle.Font = shown(s.Label, longestName), 4, textStyle(10).Font
	axis.Tick.Marker, axis.Tick.Length, axis.Tick.Label.Font = s.ticks(), 4, textStyle(9).Font
}

// values lists what each axis must cover.
func (c Chart) values() (xs, ys []float64) {
	for _, series := range c.Series {
		for _, point := range series.Points {
			xs, ys = append(xs, point.X), append(ys, point.Y)
			if point.Low < point.High {
				ys = append(ys, point.Low, point.High)
			}
		}
	}
	for _, bars := range c.Bars {
		ys = append(append(ys, 0), bars.Values...)
	}
	for _, box := range c.Boxes {
		ys = append(ys, box.Min, box.LowerQuartile, box.Median, box.UpperQuartile, box.Max)
	}
	if c.Threshold != nil {
		ys = append(ys, c.Threshold.Y)
	}
	return xs, ys
}

// categoryTicks names as many categories as there is room for.
func (c Chart) categoryTicks() plot.ConstantTicks {
	widest := vg.Length(0)
	for _, name := range c.Categories {
		widest = max(widest, textStyle(9).Width(shown(name, longestLabel)))
	}
	slots := float64(len(c.Categories))
	stride := int(math.Ceil(float64(widest+margin) * slots / (0.85 * width)))
	var ticks plot.ConstantTicks
	for i := 0; i < len(c.Categories); i += stride {
		ticks = append(ticks, plot.Tick{Value: (float64(i) + 0.5) / slots, Label: shown(c.Categories[i], longestLabel)})
	}
	return ticks
}

// entry is a name in the legend, and how to draw its sample.
type entry struct {
	name   string
	sample func(draw.Canvas)
}

func (c Chart) legend() []entry {
	var entries []entry
	add := func(name string, sample func(draw.Canvas)) {
		if name != "" {
			entries = append(entries, entry{shown(name, longestName), sample})
		}
	}
	for i, series := range c.Series {
		add(series.Name, func(at draw.Canvas) {
			if !series.Scatter {
				at.StrokeLine2(series.line(i), at.Min.X, at.Center().Y, at.Max.X, at.Center().Y)
			}
			if series.hasMarkers() {
				at.DrawGlyphNoClip(marker(i), at.Center())
			}
		})
	}
	for i, bars := range c.Bars {
		add(bars.Name, func(at draw.Canvas) { fill(at, colour(i), draw.Crop(at, 4, -4, 3, -3).Rectangle) })
	}
	if c.Threshold != nil {
		add(c.Threshold.Name, func(at draw.Canvas) {
			at.StrokeLine2(thresholdLine(), at.Min.X, at.Center().Y, at.Max.X, at.Center().Y)
		})
	}
	return entries
}

// drawLegend sets the entries in rows along the bottom, where they hide no data, and returns
// the height that they take.
func drawLegend(canvas draw.Canvas, entries []entry) vg.Length {
	const sample, gap, mostRows = 20, 4, 6
	style := textStyle(9)
	style.YAlign = text.YCenter
	var corners []vg.Point // of each entry, with Y counted down from the legend's top
	next := vg.Point{Y: legendRow}
	for _, e := range entries {
		needs := sample + gap + style.Width(e.name)
		if next.X > 0 && next.X+needs > canvas.Size().X {
			next = vg.Point{Y: next.Y + legendRow}
		}
		if next.Y > mostRows*legendRow {
			break
		}
		corners = append(corners, next)
		next.X += needs + 3*gap
	}
	if len(corners) == 0 {
		return 0
	}
	total := corners[len(corners)-1].Y
	for i, corner := range corners {
		at := canvas
		at.Min = canvas.Min.Add(vg.Point{X: corner.X, Y: total - corner.Y})
		at.Max = at.Min.Add(vg.Point{X: sample, Y: legendRow})
		entries[i].sample(at)
		canvas.FillText(style, vg.Point{X: at.Max.X + gap, Y: at.Center().Y + 1}, entries[i].name)
	}
	return total + gap
}
