package statedict

import (
	"slices"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Parts lists the prefixes that the user selected, in the order in which they run.
func Parts(g *chain.Graph) []string {
	parts := strings.Split(g.Select, ",")
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return parts
}

// Under reports whether a name is the prefix, or lies within it.
func Under(name, prefix string) bool { return name == prefix || strings.HasPrefix(name, prefix+".") }

// selected keeps the tensors under the prefixes that the user selected, if there are any.
func selected(g *chain.Graph, tensors []*tensor.Tensor) []*tensor.Tensor {
	if g.Selected || g.Select == "" {
		return tensors
	}
	var inside []*tensor.Tensor
	parts := Parts(g)
	for i, part := range parts {
		before := len(inside)
		for _, t := range tensors {
			if strings.HasPrefix(t.Name, part+".") {
				inside = append(inside, t)
			}
		}
		if len(inside) == before {
			refusal.Raise("--select %.80q names nothing in the file, whose modules are %s", part, refusal.List(moduleNames(tensors)))
		}
		if slices.ContainsFunc(parts[:i], func(other string) bool { return Under(part, other) || Under(other, part) }) {
			refusal.Raise("--select names the tensors of %.80q twice", part)
		}
	}
	g.Selected = true
	g.Assume("Only the tensors under %s are read, and %d others are left out.", refusal.List(parts), len(tensors)-len(inside))
	return inside
}

func moduleNames(tensors []*tensor.Tensor) (names []string) {
	for _, t := range tensors {
		if module, _ := splitKey(t.Name); module != "" {
			names = append(names, module)
		}
	}
	return slices.Compact(names)
}

// inParts orders the layers within each selected part, and the parts as the user listed them.
func inParts(g *chain.Graph, layers []Unit) (ordered []Unit) {
	parts := Parts(g)
	if len(parts) == 1 {
		return chained(layers)
	}
	for _, part := range parts {
		own := slices.DeleteFunc(slices.Clone(layers), func(u Unit) bool { return !Under(u.Name, part) })
		if len(own) == 0 {
			continue // it is a BatchNorm
		}
		own = chained(own)
		if last := len(ordered) - 1; last >= 0 && ordered[last].Out != own[0].In {
			refusal.Raise("%.80q takes %d values, but %.80q before it gives %d: give --select every part, in the order in which they run",
				own[0].Name, own[0].In, ordered[last].Name, ordered[last].Out)
		}
		ordered = append(ordered, own...)
	}
	if len(ordered) == 0 {
		return chained(nil)
	}
	return ordered
}
