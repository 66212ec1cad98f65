package property

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"ftnet/internal/figure"
)

// mostNamed is how many terms, conditions or clauses a description spells out.
const mostNamed = 4

// String writes the condition with VNN-LIB's names, as in "Y_0 ≤ Y_1".
func (c Condition) String() string {
	var above, below []string
	for k, w := range c.Weights {
		name := fmt.Sprint("Y_", k)
		if math.Abs(w) != 1 {
			name = fmt.Sprintf("%.10g·%s", math.Abs(w), name)
		}
		if w > 0 {
			above = append(above, name)
		} else if w < 0 {
			below = append(below, name)
		}
	}
	left, right, limit, signs := above, below, c.Limit, [2]string{"≥", ">"}
	if first := slices.IndexFunc(c.Weights, func(w float64) bool { return w != 0 }); first >= 0 && c.Weights[first] < 0 {
		left, right, limit, signs = below, above, 0-c.Limit, [2]string{"≤", "<"}
	}
	sign, bound := signs[0], abridged(right, " + ")
	if c.Strict {
		sign = signs[1]
	}
	switch {
	case right == nil:
		bound = fmt.Sprintf("%.10g", limit)
	case limit > 0:
		bound += fmt.Sprintf(" + %.10g", limit)
	case limit < 0:
		bound += fmt.Sprintf(" − %.10g", -limit)
	}
	return fmt.Sprintf("%s %s %s", abridged(left, " + "), sign, bound)
}

func abridged(parts []string, joint string) string {
	return joined(len(parts), joint, func(i int) string { return parts[i] })
}

func joined(count int, joint string, part func(int) string) string {
	var parts []string
	for i := range min(count, mostNamed) {
		parts = append(parts, part(i))
	}
	if count > mostNamed {
		parts[mostNamed-1] = figure.Whole(count-mostNamed+1) + " more"
	}
	return strings.Join(parts, joint)
}

// DescribeClause puts a clause, by its index, into words.
func (u *Unsafe) DescribeClause(clause int) string {
	conditions := u.Clauses[clause]
	return joined(len(conditions), " and ", func(i int) string { return u.Conditions[conditions[i]].String() })
}

// String puts the set, or its first few clauses, into words.
func (u *Unsafe) String() string { return joined(len(u.Clauses), ", or ", u.DescribeClause) }

// Nearest is the index of a clause that the outputs meet or, if they are safe, of the one that they come closest to.
func (u *Unsafe) Nearest(outputs []float64) (nearest int) {
	deepest := math.Inf(-1)
	for c := range u.Clauses {
		alone := Unsafe{u.Conditions, u.Clauses[c : c+1]}
		if alone.Contains(outputs) {
			return c
		}
		if depth := alone.DepthAt(outputs); depth > deepest {
			nearest, deepest = c, depth
		}
	}
	return nearest
}

// String says in a few words what is unsafe.
func (p *Property) String() string {
	first := p.Regions[0].Unsafe
	switch {
	case len(p.Regions) == 1:
		return "unsafe where " + first.String()
	case slices.ContainsFunc(p.Regions, func(r Region) bool { return r.Unsafe != first }):
		return fmt.Sprintf("each of %s has its own unsafe set; the first's is %s", figure.Count(len(p.Regions), "region"), first)
	}
	return fmt.Sprintf("in each of %s, unsafe where %s", figure.Count(len(p.Regions), "region"), first)
}
