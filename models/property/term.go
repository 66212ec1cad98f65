package property

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
)

// maxBits limits the exact fractions that terms are worked out in.
const maxBits = 1 << 13

// term is a linear expression. Nearly all are one variable or one number, which need no exact arithmetic.
type term struct {
	sum      *sum
	number   []byte // as it was written, unless the term is a sum or a variable
	value    float64
	variable variable
}

// sum is a linear expression in exact fractions.
type sum struct {
	weights  map[variable]*big.Rat
	constant *big.Rat
	combined bool // some weight is not simply a number that the file gives
}

func (t term) isVariable() bool { return t.sum == nil && t.number == nil }

func (p *parser) term() term {
	if p.open() {
		return p.operation()
	}
	word := p.word()
	if len(word) == 0 {
		p.fail("expected a number or a variable, and found %s", p.found())
		return term{}
	}
	if c := word[0]; (c < '0' || c > '9') && c != '-' && c != '+' && c != '.' {
		return term{variable: p.variable(word)}
	}
	value, err := strconv.ParseFloat(string(word), 64)
	if err != nil || math.IsInf(value, 0) || bytes.IndexByte(word, '_') >= 0 {
		p.fail("%s is not a finite number", quote(word))
	}
	return term{number: word, value: value}
}

// operation reads the rest of a term such as (+ a b).
func (p *parser) operation() term {
	name := p.word()
	if len(name) != 1 || !bytes.ContainsAny(name, "+-*/") {
		p.fail("%s is not supported in a term: use +, -, * and /", quote(name))
		return term{}
	}
	first := p.term()
	if name[0] == '-' && first.number != nil && p.peek() == ')' && first.number[0] != '-' && first.number[0] != '+' {
		p.close()
		return term{number: append([]byte{'-'}, first.number...), value: -first.value}
	}
	total := p.exact(first)
	if name[0] == '-' && p.peek() == ')' {
		total.scale(big.NewRat(-1, 1))
	}
	for p.more() {
		total = p.apply(name[0], total, p.exact(p.term()))
	}
	return term{sum: total}
}

// apply works out one operation, and uses up both operands.
func (p *parser) apply(operator byte, a, b *sum) *sum {
	if operator == '*' && len(a.weights) == 0 {
		a, b = b, a
	}
	switch {
	case operator == '+' || operator == '-':
		if operator == '-' {
			b.scale(big.NewRat(-1, 1))
		}
		a.add(b)
		p.limitBits(b.weights, a)
		return a
	case len(b.weights) > 0:
		p.fail("a product or quotient of variables is not linear")
	case operator == '*':
		a.scale(b.constant)
	case b.constant.Sign() == 0:
		p.fail("a division by zero")
	default:
		a.scale(b.constant.Inv(b.constant))
		a.combined = a.combined || len(a.weights) > 0
	}
	a.combined = a.combined || b.combined
	p.limitBits(a.weights, a)
	return a
}

// limitBits stops fractions that grow without end. It looks at the constant and the weights that changed.
func (p *parser) limitBits(changed map[variable]*big.Rat, s *sum) {
	bits := func(r *big.Rat) int { return r.Num().BitLen() + r.Denom().BitLen() }
	longest := bits(s.constant)
	for v := range changed {
		if w := s.weights[v]; w != nil {
			longest = max(longest, bits(w))
		}
	}
	if p.spend(len(changed)) && longest > maxBits {
		p.fail("a number, worked out exactly, is over the limit of %d bits", maxBits)
	}
}

// exact is the term as a sum. That of a term that is one already is not a copy.
func (p *parser) exact(t term) *sum {
	if t.sum != nil {
		return t.sum
	}
	s := &sum{weights: map[variable]*big.Rat{}, constant: new(big.Rat)}
	if t.isVariable() {
		s.weights[t.variable] = big.NewRat(1, 1)
		return s
	}
	_, exponent, _ := bytes.Cut(bytes.ToLower(t.number), []byte("e"))
	if len(t.number) > maxBits/8 || len(bytes.TrimLeft(exponent, "+-0")) > 3 || bytes.ContainsAny(t.number, "xX") {
		p.fail("%s is not a decimal number of a size that can be worked with", quote(t.number))
	}
	if p.err == nil {
		s.constant.SetString(string(t.number))
	}
	return s
}

func (s *sum) scale(by *big.Rat) {
	if by.Sign() == 0 {
		clear(s.weights)
	}
	for _, w := range s.weights {
		s.combined = s.combined || !isUnit(w) && !isUnit(by)
		w.Mul(w, by)
	}
	s.combined = s.combined || s.constant.Sign() != 0 && len(s.weights) == 0 && !isUnit(by)
	s.constant.Mul(s.constant, by)
}

func isUnit(r *big.Rat) bool { return r.IsInt() && r.Num().BitLen() == 1 }

func (s *sum) add(other *sum) {
	s.combined = s.combined || other.combined || len(s.weights)+len(other.weights) == 0
	s.constant.Add(s.constant, other.constant)
	for v, w := range other.weights {
		own := s.weights[v]
		if own == nil {
			s.weights[v] = new(big.Rat).Set(w)
			continue
		}
		s.combined = true
		own.Add(own, w)
		if own.Sign() == 0 {
			delete(s.weights, v)
		}
	}
}

// difference is a − b, and leaves both as they are.
func (p *parser) difference(a, b term) *sum {
	d := &sum{weights: map[variable]*big.Rat{}, constant: new(big.Rat)}
	below := p.exact(b)
	d.add(below)
	d.scale(big.NewRat(-1, 1))
	d.combined = below.combined && len(below.weights) > 0
	above := *p.exact(a)
	above.combined = above.combined && len(above.weights) > 0
	d.add(&above)
	return d
}
