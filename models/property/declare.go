package property

import (
	"slices"
	"strconv"
	"strings"
)

// side says whether a variable is an input or an output.
type side int

const (
	input side = iota
	output
)

func (s side) String() string { return [...]string{"input", "output"}[s] }

type variable struct {
	side  side
	index int
}

// tensor is all of a side's variables, as VNN-LIB 2 declares them.
type tensor struct {
	side  side
	shape []int
}

// parser turns VNN-LIB into a [Property].
type parser struct {
	scanner
	sizes    [2]int // the network's, by side
	declared [2]int
	scalars  map[string]variable
	tensors  map[string]tensor

	conditions []Condition
	known      map[conditionKey]int
	weights    map[string][]float64 // conditions that differ only in their limits share these
	spent      int                  // against maxValues
}

// command reads one command, and adds what it asserts.
func (p *parser) command(all *conjunction) {
	p.opened = p.line
	if !p.open() {
		p.fail(`expected a VNN-LIB command, such as "(assert", and found %s`, p.found())
		return
	}
	switch name := p.word(); string(name) {
	case "assert":
		p.formula(all, false)
		p.close()
	case "declare-const", "declare-fun":
		p.declareScalar()
	case "declare-network":
		p.declareNetwork()
	case "vnnlib-version", "set-logic", "set-info", "set-option", "check-sat", "get-model", "get-value", "exit":
		p.skip()
	default:
		p.fail("the command %s is not supported: a property is made of declare-const or declare-network, and assert", quote(name))
	}
}

func (p *parser) declareScalar() {
	name := string(p.word())
	if p.open() {
		p.close() // the empty arguments of declare-fun
	}
	p.realType()
	p.close()
	letter, digits, _ := strings.Cut(name, "_")
	index, err := strconv.Atoi(digits)
	v := variable{side(slices.Index([]string{"X", "Y"}, letter)), index}
	_, repeated := p.scalars[name]
	switch {
	case err != nil || v.side < 0 || index < 0 || strconv.Itoa(index) != digits:
		p.fail("%.40q is neither an input, X_0, X_1…, nor an output, Y_0, Y_1…", name)
	case len(p.tensors) > 0:
		p.fail("declare-const cannot be mixed with declare-network")
	case repeated:
		p.fail("%s is declared twice", name)
	case index >= p.sizes[v.side]:
		p.fail("%s is declared, but the model's last %s is %s_%d", name, v.side, letter, p.sizes[v.side]-1)
	default:
		p.scalars[name] = v
		p.declared[v.side]++
	}
}

func (p *parser) realType() {
	name := p.word()
	if !slices.Contains([]string{"real", "float16", "float32", "float64"}, strings.ToLower(string(name))) {
		p.fail("the type %s is not supported: variables must be Real", quote(name))
	}
}

func (p *parser) declareNetwork() {
	if p.declared != [2]int{} {
		p.fail("a property can be about one network only")
	}
	p.word()
	for p.more() {
		p.open()
		switch name := p.word(); string(name) {
		case "declare-input":
			p.declareTensor(input)
		case "declare-output":
			p.declareTensor(output)
		default:
			p.fail("%s is not supported: a network declares one input and one output", quote(name))
		}
	}
}

func (p *parser) declareTensor(s side) {
	name := string(p.word())
	p.realType()
	shape := p.indices()
	p.skip() // its name in the ONNX file
	size := 1.0
	for _, n := range shape {
		size *= float64(n)
	}
	_, repeated := p.tensors[name]
	switch {
	case repeated:
		p.fail("%.40q is declared twice", name)
	case p.declared[s] > 0:
		p.fail("a network with several %s tensors is not supported", s)
	case size != float64(p.sizes[s]):
		p.fail("the %s %.40q has %g values, but the model's has %d", s, name, size, p.sizes[s])
	}
	p.tensors[name], p.declared[s] = tensor{s, shape}, p.sizes[s]
}

// variable looks a name up, and reads any indices after it. A tensor is flattened with its last index fastest.
func (p *parser) variable(name []byte) variable {
	if v, ok := p.scalars[string(name)]; ok {
		return v
	}
	t, ok := p.tensors[string(name)]
	if !ok {
		p.fail("%s is not declared", quote(name))
		return variable{}
	}
	indices, flat := p.indices(), 0
	for k, i := range indices {
		if k < len(t.shape) && i < t.shape[k] {
			flat = flat*t.shape[k] + i
			continue
		}
		p.fail("%s has the shape %v, and no value at %v", quote(name), t.shape, indices)
	}
	if len(indices) < len(t.shape) {
		p.fail("%s has the shape %v, so it needs %d indices", quote(name), t.shape, len(t.shape))
	}
	return variable{t.side, flat}
}

func (p *parser) checkSizes() {
	for s, declared := range p.declared {
		if declared != p.sizes[s] {
			p.failAt(0, "the property declares %d of the model's %d %ss", declared, p.sizes[s], side(s))
		}
	}
}
