package html

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/internal/figure"
)

// The diagram's measures. Boxes stand in one column, skips run in lanes to their left, and marks stand to their right.
const (
	rowHeight, boxHeight = 31, 21
	boxLeft, boxRight    = 70, 450
	widestLane           = 14
	rowsOnAPage          = 32
)

// Box is the input, a step of the graph or the head.
type Box struct {
	Y                         int
	Class                     string
	Number, Kind, Name, Shape string
	Marks                     []Mark
}

// Mark says why a layer is weak.
type Mark struct {
	Y           int
	Class, Text string
}

// Sheet is as much of the diagram as fits a printed page.
type Sheet struct {
	Top, Height   int
	Boxes         []Box
	Lines, Arrows string // SVG paths
}

// Diagram is nil for a model with no graph.
func (m Model) Diagram() (sheets []Sheet) {
	if m.Graph == nil {
		return nil
	}
	marks := m.marks()
	boxes, reads := []Box{{Class: "end", Kind: "input", Shape: figure.Axes(m.InputShape), Marks: marks[0]}}, [][]int{nil}
	for _, step := range m.Graph {
		box := Box{Class: "route", Kind: strings.ReplaceAll(step.Kind, "_", " "), Name: ending(step.Name, 24), Shape: figure.Axes(step.Shape)}
		if step.Activation != "" && step.Activation != step.Kind {
			box.Kind = beginning(box.Kind+", "+step.Activation, 20)
		}
		if step.Layer > 0 {
			box.Class, box.Number, box.Marks = "layer", fmt.Sprint(step.Layer), marks[step.Layer]
		}
		boxes, reads = append(boxes, box), append(reads, step.From)
	}
	last := Box{Class: "end", Kind: "output", Shape: fmt.Sprint(m.Widths[len(m.Widths)-1])}
	if m.Head != nil {
		last.Kind = beginning(*m.Head, 24) + ", output"
	}
	boxes, reads = append(boxes, last), append(reads, []int{len(boxes) - 1})
	for i := range boxes {
		box := &boxes[i]
		box.Y = i * rowHeight
		for k := range box.Marks {
			box.Marks[k].Y = box.Y + 14 + 12*k - 6*(len(box.Marks)-1)
		}
		if box.Marks != nil {
			box.Class += " " + box.Marks[0].Class
		}
	}
	lines, arrows := wires(reads)
	count := (len(boxes) + rowsOnAPage - 1) / rowsOnAPage
	for part := range slices.Chunk(boxes, (len(boxes)+count-1)/count) {
		sheets = append(sheets, Sheet{part[0].Y - (rowHeight-boxHeight)/2, len(part) * rowHeight, part, lines, arrows})
	}
	return sheets
}

// wires joins each box to those that it reads. All skips from one box share a lane, and short ones run inside long ones.
func wires(reads [][]int) (lines, arrows string) {
	type skip struct {
		from, lane int
		to         []int
	}
	skips := make([]skip, len(reads))
	for to, sources := range reads {
		for _, from := range sources {
			if from == to-1 {
				middle, top := (boxLeft+boxRight)/2, to*rowHeight
				lines += fmt.Sprintf("M%d %dV%d", middle, top-rowHeight+boxHeight, top-4)
				arrows += fmt.Sprintf("M%d %dl-4-6h8z", middle, top)
			} else if from >= 0 && from < to {
				skips[from].from, skips[from].to = from, append(skips[from].to, to)
			}
		}
	}
	skips = slices.DeleteFunc(skips, func(s skip) bool { return s.to == nil })
	slices.SortStableFunc(skips, func(a, b skip) int { return (slices.Max(a.to) - a.from) - (slices.Max(b.to) - b.from) })
	lanes := 1
	for i := range skips {
		s := &skips[i]
		for slices.ContainsFunc(skips[:i], func(o skip) bool { return o.lane == s.lane && o.from < slices.Max(s.to) && s.from < slices.Max(o.to) }) {
			s.lane++
		}
		lanes = max(lanes, s.lane+1)
	}
	for _, s := range skips {
		x := boxLeft - 8 - float64(s.lane+1)*min(widestLane, float64(boxLeft-10)/float64(lanes))
		for _, to := range s.to {
			// A skip leaves low and enters high, so that two at one box stay apart.
			lines += fmt.Sprintf("M%d %dH%.1fV%dH%d", boxLeft, s.from*rowHeight+boxHeight-5, x, to*rowHeight+6, boxLeft-4)
			arrows += fmt.Sprintf("M%d %dl-6-4v8z", boxLeft, to*rowHeight+6)
		}
	}
	return lines, arrows
}

// marks gathers, by layer, what each requirement shows to be weak.
func (m Model) marks() map[int][]Mark {
	worst, intolerant := map[int][]string{}, map[int][]string{}
	for _, e := range m.Entries {
		if !m.SameNetwork(e) {
			continue
		}
		layers, sampled := e.MostHarmed()
		evidence := " (witnessed)"
		if sampled {
			evidence = " (sampled)"
		}
		for _, l := range layers {
			worst[l] = append(worst[l], e.ID+evidence)
		}
		for _, l := range e.Intolerant() {
			intolerant[l] = append(intolerant[l], e.ID)
		}
	}
	marks := map[int][]Mark{}
	add := func(class, text string, byLayer map[int][]string) {
		if m.ID != "" {
			text += ": "
		}
		for l, names := range byLayer {
			marks[l] = append(marks[l], Mark{Class: class, Text: beginning(text+strings.Join(names, ", "), 62)})
		}
	}
	add("worst", "▲ most harm", worst)
	add("weak", "△ no fault proved tolerable", intolerant)
	return marks
}

// HasWeakPlaces reports whether the diagram has any mark.
func (m Model) HasWeakPlaces() bool { return len(m.marks()) > 0 }

func beginning(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most-1]) + "…"
	}
	return text
}

// ending keeps the part of a long name where those of a deep model differ.
func ending(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return "…" + string(letters[len(letters)-most+1:])
	}
	return text
}
