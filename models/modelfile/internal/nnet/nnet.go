// Package nnet reads Stanford's .nnet text format for ReLU networks.
package nnet

import (
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

const (
	maxSize       = 1 << 30
	byteOrderMark = "\ufeff"
)

// Starts reports whether a file begins as a .nnet file does, with a comment or with four counts.
func Starts(head []byte) bool {
	matched, _ := regexp.Match(`^`+byteOrderMark+`?\s*(//|(\d+\s*,\s*){3}\d+[\s,]*[\r\n])`, head)
	return matched
}

type parser struct {
	*chain.Graph
	rest string
	line int
}

// Trace reads a model. Its header's scaling becomes part of the network, and its ranges the input box.
func Trace(g *chain.Graph, file *io.SectionReader) *chain.Flow {
	g.Format = "NNet"
	text := strings.TrimPrefix(string(tensor.ReadAll(file, "the file", maxSize)), byteOrderMark)
	p := &parser{Graph: g, rest: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)}
	counts := p.counts("the counts of layers, inputs, outputs and the widest layer", 4)
	widths := p.counts("the widths", counts[0]+1)
	inputs, outputs := widths[0], widths[counts[0]]
	if inputs != counts[1] || outputs != counts[2] {
		refusal.Raise("line %d: the widths do not start and end with the %d inputs and %d outputs of the line before", p.line, counts[1], counts[2])
	}
	p.numbers("the flag that the format no longer uses", 1)
	p.box(p.numbers("the least inputs", inputs), p.numbers("the greatest inputs", inputs))
	means, ranges := p.numbers("the means", inputs+1), p.numbers("the ranges", inputs+1)
	vector := func(values []float64) *tensor.Tensor {
		return g.Of(tensor.Float64, values, len(values)).Named("scaling")
	}

	g.Assume("The format names no arithmetic, and its tools use float32 or float64. It is taken to be float32.")
	x := chain.Value(g.Input([]int{chain.Batch, inputs}, tensor.Float32))
	x = chain.Binary(chain.Divide, chain.Binary(chain.Subtract, x, vector(means[:inputs])), vector(ranges[:inputs]))
	for l := 1; l < len(widths); l++ {
		if l > 1 {
			x = chain.Activate(x, models.NewActivation(models.ReLU))
		}
		name := "layer " + strconv.Itoa(l)
		weights, bias := p.matrix("the weights of "+name, widths[l], widths[l-1]), p.matrix("the biases of "+name, widths[l], 1)
		x = chain.AsFlow(x).Linear(name, weights, bias.Reshape(-1))
	}
	if p.next() != "" {
		refusal.Raise("line %d: there are numbers after the last layer", p.line)
	}
	return chain.AsFlow(chain.Binary(chain.Add, chain.Binary(chain.Multiply, x, vector(ranges[inputs:])), vector(means[inputs:])))
}

func (p *parser) box(lows, highs []float64) {
	if slices.Equal(lows, highs) { // any requirement is easy to meet at one point
		p.Assume("The header's input ranges are a single point, which is taken as a placeholder and not as the input box.")
		return
	}
	for i, low := range lows {
		p.Record.Box = append(p.Record.Box, models.Interval{Lo: low, Hi: highs[i]})
	}
	p.InputClip = slices.Clone(p.Record.Box)
	p.Assume("The header's input ranges are the input box, and the format clips inputs to them.")
}

// next returns the next line that is neither empty nor a comment, or "" at the end.
func (p *parser) next() string {
	for len(p.rest) > 0 {
		var line string
		line, p.rest, _ = strings.Cut(p.rest, "\n")
		p.line++
		if line = strings.Trim(line, ", \t"); line != "" && !strings.HasPrefix(line, "//") {
			return line
		}
	}
	return ""
}

func (p *parser) numbers(what string, count int) []float64 {
	line := p.next()
	if line == "" {
		refusal.Damaged("it ends at line %d, before %s", p.line, what)
	}
	if found := strings.Count(line, ",") + 1; found != count {
		refusal.Damaged("line %d has %d values where %s need %d", p.line, found, what, count)
	}
	values := make([]float64, 0, count)
	for field := range strings.SplitSeq(line, ",") {
		value, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil {
			refusal.Raise("line %d: %.40q, among %s, is not a number", p.line, field, what)
		}
		values = append(values, value)
	}
	return values
}

func (p *parser) counts(what string, count int) []int {
	values := p.numbers(what, count)
	if slices.ContainsFunc(values, func(v float64) bool { return v != math.Trunc(v) || v < 1 || v > maxSize }) {
		refusal.Raise("line %d: %s must be positive whole numbers", p.line, what)
	}
	return p.Of(tensor.Float64, values, count).Ints()
}

func (p *parser) matrix(what string, rows, columns int) *tensor.Tensor {
	var values []float64
	for range rows {
		values = append(values, p.numbers(what, columns)...)
	}
	return p.Of(tensor.Float64, values, rows, columns).Named(what)
}
