package chart

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"slices"
	"testing"
)

// texts parses a picture, and returns its text. Only shapes and text may be in it.
func texts(t *testing.T, svg []byte) []string {
	t.Helper()
	var found []string
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return found
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if !slices.Contains([]string{"svg", "title", "g", "path", "text"}, token.Name.Local) {
				t.Fatalf("unexpected element %s", token.Name.Local)
			}
		case xml.CharData:
			found = append(found, string(token))
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const name = `<script>"&$x^2$`
	svg := Chart{
		Title: name, X: Axis{Label: name}, Y: Axis{Label: "a\x00\xff\uffff\nb"}, Categories: []string{name},
		Series: []Series{{Name: name, Points: []Point{{Label: name}}}}, Threshold: &Threshold{Name: name},
	}.SVG()
	found := slices.DeleteFunc(texts(t, svg), func(text string) bool { return text != name })
	if len(found) != 7 {
		t.Errorf("the name is there %d times, want 7", len(found))
	}
}

func TestAnyNumbersGiveTheSameFinitePicture(t *testing.T) {
	inf := math.Inf(1)
	for _, values := range [][]float64{
		{}, {0}, {3, 3}, {inf}, {-inf, inf, math.NaN()}, {0, 1e-9, 1e14, inf}, {1, 1 + 1e-15}, {-1, -2},
		{-math.MaxFloat64, math.MaxFloat64}, {5e-324, 1e-323}, {1e299, -1e299}, {1e308, 1.7e308},
	} {
		for _, axis := range []Axis{{}, {Log: true}, {Whole: true}, {Percent: true}} {
			lines := Chart{X: axis, Y: axis, Series: []Series{{}, {Scatter: true}}}
			boxes := Chart{Y: axis, Bars: []Bars{{Values: values}}}
			for _, v := range values {
				for i := range lines.Series {
					lines.Series[i].Points = append(lines.Series[i].Points, Point{X: v, Y: v, Low: v / 2, High: v})
				}
				lines.Threshold = &Threshold{Y: v}
				boxes.Categories, boxes.Boxes = append(boxes.Categories, ""), append(boxes.Boxes, Box{0, v, v, v, v})
			}
			for _, chart := range []Chart{lines, boxes} {
				svg := chart.SVG()
				texts(t, svg)
				if bytes.Contains(svg, []byte("NaN")) || bytes.Contains(svg, []byte("Inf")) || !bytes.Equal(svg, chart.SVG()) {
					t.Errorf("%v on %+v: not finite, or not repeatable", values, axis)
				}
			}
		}
	}
}

func TestTicksAreRoundAndInPlace(t *testing.T) {
	for _, c := range []struct {
		axis   Axis
		lo, hi float64
		want   []string
	}{
		{Axis{}, -0.1, 0.3, []string{"−0.1", "0", "0.1", "0.2", "0.3"}},
		{Axis{Whole: true}, 0, 2, []string{"0", "1", "2"}},
		{Axis{Percent: true}, 0.8, 0.95, []string{"80%", "85%", "90%", "95%"}},
		{Axis{Log: true}, 1, 20, []string{"1", "2", "5", "10", "20"}},
		{Axis{Log: true}, 1e-6, 1e12, []string{"1e−6", "0.001", "1", "1000", "1e6", "1e9", "1e12"}},
	} {
		ticks := newScale(c.axis, []float64{c.lo, c.hi}).ticks()
		var got []string
		for _, tick := range ticks {
			got = append(got, tick.Label)
		}
		if !slices.Equal(got, c.want) || math.Abs(ticks[0].Value-0.05/1.1) > 1e-9 {
			t.Errorf("%v to %v: got %v, want %v", c.lo, c.hi, ticks, c.want)
		}
	}
}
