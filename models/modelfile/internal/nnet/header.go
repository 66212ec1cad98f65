package nnet

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// header is what a file does around its layers. A list is nil where the file has only a placeholder.
type header struct {
	lows, highs   []float64
	means, ranges []float64 // one for each input, and then one for all outputs
}

// header reads the five lines after the widths. Many files fill them with zeros, and some leave them out.
func (p *parser) header(widths []int) (h header) {
	switch p.linesBefore(widths) {
	case 0:
		return h
	case 1:
		p.next()
		return h
	}
	p.next() // a flag that the format no longer uses
	inputs := widths[0]
	lows, highs := p.numbers("the least inputs"), p.numbers("the greatest inputs")
	switch shortest := min(len(lows), len(highs)); {
	case slices.Equal(lows, highs): // any requirement is easy to meet at one point
		p.Assume("The header's input ranges are a single point, which is taken as a placeholder: inputs are not clipped, and there is no input box.")
	case shortest < inputs:
		p.refuseCount("the least and the greatest inputs", shortest, inputs)
	default:
		h.lows, h.highs = lows[:inputs], highs[:inputs]
	}
	h.means = p.scaling("the means", p.numbers("the means"), inputs, 0)
	ranges := p.numbers("the ranges")
	if h.means == nil && all(ranges, 0) {
		p.Assume("The header's means and ranges are all 0, which is taken as a placeholder: nothing is scaled.")
		return h
	}
	h.ranges = p.scaling("the ranges", ranges, inputs, 1)
	if slices.Contains(h.ranges, 0) {
		refusal.Raise("line %d: one of the ranges that scale the inputs and outputs is 0: write 1 for no scaling", p.line)
	}
	return h
}

// linesBefore counts the lines that the layers leave over for the header. It is −1 unless a row of
// weights could follow those, so that a file that is cut off is not taken for one without a header.
func (p *parser) linesBefore(widths []int) int {
	ahead, lines := *p, 0
	for ahead.next() != "" {
		lines++
	}
	for _, width := range widths[1:] {
		lines -= 2 * width
	}
	if lines != 0 && lines != 1 {
		return lines
	}
	ahead = *p
	if refusal.Catch(func() {
		for range lines {
			ahead.next()
		}
		for l := 1; l < len(widths); l++ {
			ahead.matrix("", widths[l], widths[l-1])
			ahead.matrix("", widths[l], 1)
		}
	}) != nil {
		return -1
	}
	return lines
}

// scaling gives a line of means or ranges its proper length, or returns nil if it changes nothing.
// For the outputs, some of the format's readers take the value after the inputs' and some the last.
func (p *parser) scaling(what string, values []float64, inputs int, neutral float64) []float64 {
	if all(values, neutral) {
		return nil
	}
	if len(values) == inputs && values[inputs-1] == neutral {
		return append(values, neutral)
	}
	if len(values) <= inputs {
		p.refuseCount(what+" of the inputs and the output", len(values), inputs+1)
	}
	if !all(values[inputs:], values[inputs]) {
		refusal.Raise("line %d: %s have %d different values after those of the %d inputs, and the format's readers disagree on which is the outputs': keep one",
			p.line, what, len(values)-inputs, inputs)
	}
	return values[:inputs+1]
}

func all(values []float64, wanted float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return v != wanted })
}

// prepare clips and scales the inputs.
func (h header) prepare(g *chain.Graph, x *chain.Flow) *chain.Flow {
	if h.lows != nil {
		for i, low := range h.lows {
			g.Record.Box = append(g.Record.Box, models.Interval{Lo: low, Hi: h.highs[i]})
		}
		x = step(g, step(g, x, chain.Maximum, "least inputs", h.lows), chain.Minimum, "greatest inputs", h.highs)
		g.Assume("The header's input ranges are the input box, and the format clips inputs to them.")
	}
	x = step(g, x, chain.Subtract, "input means", h.means[:max(len(h.means)-1, 0)])
	return step(g, x, chain.Divide, "input ranges", h.ranges[:max(len(h.ranges)-1, 0)])
}

// restore gives the outputs their own units.
func (h header) restore(g *chain.Graph, y *chain.Flow) *chain.Flow {
	y = step(g, y, chain.Multiply, "output range", h.ranges[max(len(h.ranges)-1, 0):])
	return step(g, y, chain.Add, "output mean", h.means[max(len(h.means)-1, 0):])
}

func step(g *chain.Graph, x *chain.Flow, operator chain.Operator, name string, values []float64) *chain.Flow {
	if len(values) == 0 {
		return x
	}
	return chain.AsFlow(chain.Binary(operator, x, g.Of(tensor.Float64, values, len(values)).Named(name)))
}
