package quantise

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// origin goes back over tables of one code, and returns where they start and what they make of each code there.
func (l *lowering) origin(node int) (first int, of func(code int32) int32) {
	table, ok := l.Node(node).Op.(*op.Lookup)
	if !ok || table.By.Values != nil && slices.Min(table.By.Values) != slices.Max(table.By.Values) {
		return node, func(code int32) int32 { return code }
	}
	first, earlier := l.origin(l.Node(node).From[0])
	least, _ := table.From.Limits()
	return first, func(code int32) int32 { return int32(table.TableOf(0)[earlier(code)-least]) }
}

// product makes one table of an activation that is spelt as a gate, with codes between its parts.
func (l *lowering) product(s *step, t target) (int, error) {
	nodes, from, err := l.codedPair(s)
	if err != nil {
		return 0, err
	}
	first, a := l.origin(nodes[0])
	second, b := l.origin(nodes[1])
	if first != second {
		return 0, s.refuse("multiplies two computed values that spell no activation: gates on a branch, as in squeeze-and-excitation and attention, are not supported")
	}
	gated, multiply := &op.Lookup{Repeat: op.Repeat{Width: s.width}, Name: "gated", Part: models.Activates, To: t.To}, t.clipped(l.multiplier(from, t))
	gated.From, _ = l.Coding(first)
	gated.Table = op.Tabulate(gated.From, models.Coding{}, t.To, func(code, _ int32) int32 { return multiply(a(code), b(code)) })
	const span = 16 // codes, over which rounding adds little to the slope
	for i, code := range gated.Table[span:] {
		gated.K = max(gated.K, math.Abs(float64(code-gated.Table[i]))*t.To.Scale/(span*gated.From.Scale))
	}
	return l.add(s, gated, first), nil
}

// prune drops the nodes that do not lead to the last one that counts, such as the parts of a product.
func (l *lowering) prune(last int) {
	used := make([]bool, last+1)
	used[last] = true
	for i := last; i > 0; i-- {
		for _, from := range l.Node(i).From {
			used[from] = used[from] || used[i]
		}
	}
	var kept []models.Node
	at := []int{0}
	for i, node := range l.Nodes[:last] {
		if used[i+1] {
			node.From = renumber(node.From, at)
			kept = append(kept, node)
		}
		at = append(at, len(kept))
	}
	l.Nodes = kept
}
