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
	title         = "Neural Network File Format" // which early writers left without its slashes
)

// A file begins with a comment, with the format's title, or with lines of counts.
var start = regexp.MustCompile(`^` + byteOrderMark + `?\s*(//|` + title + `|(\d+\s*,\s*){3}\d+[\s,]*[\r\n]|\d+[ ,]*[\r\n]+(\d+ *, *){2,}\d+)`)

// Starts reports whether a file begins as a .nnet file does.
func Starts(head []byte) bool { return start.Match(head) }

type parser struct {
	*chain.Graph
	rest string
	line int
}

// Trace reads a model. Its header's clipping and scaling become part of the network, and its ranges the input box.
func Trace(g *chain.Graph, file *io.SectionReader) *chain.Flow {
	g.Format = "NNet"
	text := strings.TrimPrefix(string(tensor.ReadAll(file, "the file", maxSize)), byteOrderMark)
	p := &parser{Graph: g, rest: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)}
	widths := p.widths()
	h := p.header(widths)

	g.Assume("The format names no arithmetic, and its tools use float32 or float64. It is taken to be float32.")
	x := h.prepare(g, g.Input([]int{chain.Batch, widths[0]}, tensor.Float32))
	for l := 1; l < len(widths); l++ {
		if l > 1 {
			x = x.Activate(models.NewActivation(models.ReLU))
		}
		name := "layer " + strconv.Itoa(l)
		weights, bias := p.matrix("the weights of "+name, widths[l], widths[l-1]), p.matrix("the biases of "+name, widths[l], 1)
		x = x.Linear(name, weights, bias.Reshape(-1))
	}
	if p.next() != "" {
		refusal.Raise("line %d: there are numbers after the last layer", p.line)
	}
	return h.restore(g, x)
}

// widths reads the first two lines. Only the count of layers is needed from the first, and the
// format's readers pass over any widths beyond it.
func (p *parser) widths() []int {
	counts := p.counts("the counts of layers, inputs, outputs and the widest layer", 1)
	widths := p.counts("the widths", counts[0]+1)[:counts[0]+1]
	if len(counts) > 2 && (widths[0] != counts[1] || widths[counts[0]] != counts[2]) {
		refusal.Raise("line %d: the widths do not start and end with the %d inputs and %d outputs of the line before", p.line, counts[1], counts[2])
	}
	return widths
}

// next returns the next line that is neither empty nor a comment, or "" at the end.
func (p *parser) next() string {
	for len(p.rest) > 0 {
		var line string
		line, p.rest, _ = strings.Cut(p.rest, "\n")
		p.line++
		line, _, _ = strings.Cut(line, "//")
		line = strings.Trim(line, ", \t")
		if line != "" && !strings.HasPrefix(line, title) {
			return line
		}
	}
	return ""
}

// numbers reads a line, with commas or spaces between its values.
func (p *parser) numbers(what string) (values []float64) {
	line := p.next()
	if line == "" {
		refusal.Damaged("it ends at line %d, before %s", p.line, what)
	}
	fields := strings.SplitSeq(line, ",")
	if !strings.Contains(line, ",") {
		fields = strings.FieldsSeq(line)
	}
	for field := range fields {
		value, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil || math.IsNaN(value) {
			refusal.Raise("line %d: %.40q, among %s, is not a number", p.line, field, what)
		}
		values = append(values, value)
	}
	return values
}

func (p *parser) refuseCount(what string, found, needed int) {
	refusal.Damaged("line %d has %d values where %s need %d", p.line, found, what, needed)
}

func (p *parser) counts(what string, least int) []int {
	values := p.numbers(what)
	if len(values) < least {
		p.refuseCount(what, len(values), least)
	}
	if slices.ContainsFunc(values[:least], func(v float64) bool { return v != math.Trunc(v) || v < 1 || v > maxSize }) {
		refusal.Raise("line %d: %s must be positive whole numbers", p.line, what)
	}
	return p.Of(tensor.Float64, values, len(values)).Ints()
}

func (p *parser) matrix(what string, rows, columns int) *tensor.Tensor {
	var values []float64
	for range rows {
		row := p.numbers(what)
		if len(row) != columns {
			p.refuseCount(what, len(row), columns)
		}
		values = append(values, row...)
	}
	return p.Of(tensor.Float64, values, rows, columns).Named(what)
}
