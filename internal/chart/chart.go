// Package chart draws line, bar and box charts as SVG.
//
// Any data is accepted. A NaN is left out. A value that an axis cannot show, such as +Inf, or 0 on
// a log axis, is drawn as an arrow at that edge. All text is escaped, and the same chart always
// gives the same bytes.
package chart

import (
	"bytes"
	"fmt"
	"html"
	"strings"

	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Chart is one picture. It holds Series over a numeric X axis, or Bars or Boxes over Categories.
type Chart struct {
	Title string
	X, Y  Axis

	Series []Series

	Categories []string
	Bars       []Bars // side by side in each category
	Boxes      []Box  // one for each category

	Threshold *Threshold
}

// Axis says how to show one coordinate.
type Axis struct {
	Label   string
	Log     bool
	Percent bool // values from 0 to 1 are shown as 0% to 100%
	Whole   bool // ticks only at whole numbers
}

// Series is a line through points, in their order.
type Series struct {
	Name    string // for the legend; a series without one is left out of it
	Points  []Point
	Dashed  bool
	Scatter bool // markers with no line
}

// Point is one value. Where Low < High, that range is shaded along a line, or drawn as an error
// bar on a scattered point.
type Point struct {
	X, Y      float64
	Low, High float64
	Label     string // written beside the marker
}

// Bars is one bar for each category.
type Bars struct {
	Name   string
	Values []float64
}

// Box summarises a distribution.
type Box struct{ Min, LowerQuartile, Median, UpperQuartile, Max float64 }

// Threshold is a level line, such as a budget.
type Threshold struct {
	Name string
	Y    float64
}

// The picture's size in points.
const width, height = 480, 300

// SVG returns an <svg> element, which can be saved as a file or put straight into an HTML page.
// It scales with CSS's width, and holds no id, script or link.
func (c Chart) SVG() []byte {
	canvas := vgsvg.New(width, height)
	c.draw(draw.New(canvas))
	var document bytes.Buffer
	_, _ = canvas.WriteTo(&document) // a buffer takes every write

	// The canvas's own opening has an XML prologue, which HTML does not allow, and no title.
	_, body, _ := strings.Cut(document.String(), "<g ")
	// Readers who lack the font that the text was measured in get one of the same widths.
	body = strings.ReplaceAll(body, `style="font-family:Liberation Sans;`, `style="font-family:Liberation Sans,Arial,Helvetica,sans-serif;`)
	return fmt.Appendf(nil,
		`<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%d" height="%d" viewBox="0 0 %d %d">`+"\n<title>%s</title>\n<g %s",
		width*4/3, height*4/3, width, height, html.EscapeString(shown(c.Title, longestTitle)), body)
}
