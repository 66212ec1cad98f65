package property

import (
	"encoding/binary"
	"math"
	"slices"

	"ftnet/models"
)

// bound limits one input.
type bound struct {
	input int
	models.Interval
}

// conjunction is a formula that holds if all its parts do.
type conjunction struct {
	bounds     []bound
	conditions []int
	choices    [][]alternative // one alternative of each must hold
}

// alternative holds if the inputs are within the bounds and the outputs meet one of the clauses.
// Alternatives share their slices, so none is changed in place.
type alternative struct {
	bounds  []bound
	clauses [][]int
	line    int
}

// anyOutputs is the clauses of an alternative that says nothing about the outputs.
var anyOutputs = [][]int{nil}

// formula reads a formula, and adds it, or its negation, to the conjunction.
func (p *parser) formula(into *conjunction, negated bool) {
	if !p.open() {
		switch found := p.found(); found {
		case `"true"`, `"false"`:
			into.require((found == `"true"`) != negated)
		default:
			p.fail("expected a condition, such as (<= Y_0 1), and found %s", found)
		}
		return
	}
	switch name := p.word(); string(name) {
	case "not":
		p.formula(into, !negated)
		p.close()
	case "and", "or":
		p.connective(into, (string(name) == "and") != negated, func(part *conjunction) { p.formula(part, negated) })
	case "=>":
		premise := true
		p.connective(into, negated, func(part *conjunction) {
			p.formula(part, negated != premise)
			if premise == (p.peek() == ')') {
				p.fail(`"=>" takes two conditions`)
			}
			premise = false
		})
	case "<=", "<", ">=", ">", "=", "==":
		p.comparison(into, name, negated)
	case "!=":
		p.comparison(into, []byte("="), !negated)
	default:
		p.fail("%s is not supported in a condition: use and, or, not, =>, <=, <, >=, > and =", quote(name))
	}
}

// connective reads the parts of an "and" or an "or", up to its ")".
func (p *parser) connective(into *conjunction, all bool, read func(*conjunction)) {
	if p.peek() == ')' {
		p.fail(`an "and" or "or" has no conditions in it`)
	}
	var choice []alternative
	for p.more() {
		if all {
			read(into)
			continue
		}
		var part conjunction
		line := p.line // more has skipped to the part
		read(&part)
		choice = append(choice, p.multiplyOut(part, line)...)
		p.limitClauses(len(choice))
	}
	if !all {
		into.choices = append(into.choices, p.gather(choice))
	}
}

// require adds a formula that is true or false whatever the variables are.
func (c *conjunction) require(holds bool) {
	if !holds {
		c.choices = append(c.choices, nil)
	}
}

// gather makes one alternative of all those that are about the outputs alone, so that regions can share its clauses.
func (p *parser) gather(choice []alternative) (gathered []alternative) {
	var outputsOnly alternative
	for _, a := range choice {
		if len(a.bounds) > 0 {
			gathered = append(gathered, a)
		} else if p.spend(len(a.clauses)) {
			outputsOnly.clauses, outputsOnly.line = append(outputsOnly.clauses, a.clauses...), a.line
		}
	}
	if outputsOnly.clauses != nil {
		p.limitClauses(len(outputsOnly.clauses))
		gathered = append(gathered, outputsOnly)
	}
	return gathered
}

// multiplyOut turns a conjunction into a choice.
func (p *parser) multiplyOut(c conjunction, line int) []alternative {
	product := []alternative{{c.bounds, anyOutputs, line}}
	if c.conditions != nil {
		product[0].clauses = [][]int{c.conditions}
	}
	// Short choices go first, so that their clauses are multiplied once and not for each region.
	slices.SortStableFunc(c.choices, func(a, b []alternative) int { return len(a) - len(b) })
	for _, choice := range c.choices {
		p.limitClauses(len(product) * len(choice))
		var next []alternative
		for _, a := range product {
			for _, b := range choice {
				if !p.spend(1 + len(a.bounds) + len(b.bounds)) {
					return nil
				}
				next = append(next, alternative{slices.Concat(a.bounds, b.bounds), p.both(a.clauses, b.clauses), max(a.line, b.line)})
			}
		}
		product = next
	}
	return product
}

// both is the clauses that are met where one of a and one of b are.
func (p *parser) both(a, b [][]int) (clauses [][]int) {
	switch {
	case len(a) == 1 && a[0] == nil:
		return b
	case len(b) == 1 && b[0] == nil:
		return a
	}
	p.limitClauses(len(a) * len(b))
	for _, x := range a {
		for _, y := range b {
			if !p.spend(1 + len(x) + len(y)) {
				return anyOutputs
			}
			clauses = append(clauses, slices.Concat(x, y))
		}
	}
	return clauses
}

func (p *parser) limitClauses(count int) {
	if count > maxClauses {
		p.failAt(p.opened, "multiplied out into an \"or\" of \"and\"s, the property is over the limit of %d clauses", maxClauses)
	}
}

// spend counts values against their limit, and reports whether to go on.
func (p *parser) spend(values int) bool {
	p.spent += values
	if p.spent > maxValues {
		p.failAt(p.opened, "multiplied out into regions and clauses, the property is over the limit of %d numbers", maxValues)
	}
	return p.err == nil
}

// regions makes the property of all that was asserted. Alternatives with one box become one region, and empty ones are dropped.
func (p *parser) regions(all conjunction) *Property {
	if p.err != nil {
		return nil
	}
	common := narrowed(models.UnlimitedBox(p.sizes[input]), all.bounds)
	all.bounds, p.opened = nil, 0
	var boxes []models.Box
	var clauses [][][]int
	var key []byte
	places := map[string]int{}
	for _, a := range p.multiplyOut(all, 0) {
		if !p.spend(len(common)) {
			return nil
		}
		box := narrowed(common, a.bounds)
		if slices.ContainsFunc(box, empty) {
			continue
		}
		if slices.ContainsFunc(a.clauses, func(clause []int) bool { return len(clause) == 0 }) {
			p.failAt(a.line, "a region has no condition on the outputs, so every output would be unsafe there")
		}
		key = key[:0]
		for _, v := range box {
			key = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(key, math.Float64bits(v.Lo)), math.Float64bits(v.Hi))
		}
		place, seen := places[string(key)]
		if !seen {
			places[string(key)] = len(boxes)
			boxes, clauses = append(boxes, box), append(clauses, slices.Clip(a.clauses))
		} else if p.spend(len(a.clauses)) {
			clauses[place] = append(clauses[place], a.clauses...)
		}
	}
	if len(boxes) == 0 {
		p.failEmpty(common)
	}
	property := &Property{}
	shared := map[*[]int]*Unsafe{}
	for r, box := range boxes {
		first := &clauses[r][0]
		if shared[first] == nil {
			shared[first] = p.unsafe(clauses[r])
		}
		property.Regions = append(property.Regions, Region{box, shared[first]})
	}
	return property
}

func (p *parser) failEmpty(common models.Box) {
	const vacuous = "so the property would hold of any network"
	if j := slices.IndexFunc(common, empty); j >= 0 {
		p.failAt(0, "input %d must be at least %v and at most %v, %s", j, common[j].Lo, common[j].Hi, vacuous)
	}
	p.failAt(0, "every region is empty: the assertions contradict each other, %s", vacuous)
}

func empty(v models.Interval) bool { return v.Lo > v.Hi || math.IsInf(v.Lo, 1) || math.IsInf(v.Hi, -1) }

func narrowed(box models.Box, bounds []bound) models.Box {
	box = slices.Clone(box)
	for _, b := range bounds {
		box[b.input] = models.Interval{Lo: max(box[b.input].Lo, b.Lo), Hi: min(box[b.input].Hi, b.Hi)}
	}
	return box
}

// unsafe makes a set of the clauses, with only the conditions that they use.
func (p *parser) unsafe(clauses [][]int) *Unsafe {
	u := &Unsafe{}
	places := map[int]int{}
	for _, clause := range clauses {
		if !p.spend(len(clause)) {
			return nil
		}
		own := make([]int, len(clause))
		for k, c := range clause {
			if _, seen := places[c]; !seen {
				places[c] = len(u.Conditions)
				u.Conditions = append(u.Conditions, p.conditions[c])
			}
			own[k] = places[c]
		}
		slices.Sort(own)
		u.Clauses = append(u.Clauses, slices.Compact(own))
	}
	return u
}
