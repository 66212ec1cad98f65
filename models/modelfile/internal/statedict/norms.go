package statedict

import (
	"slices"

	"ftnet/models/modelfile/internal/chain"
)

// place is where a BatchNorm runs: after so many layers, before or after their last activation.
type place struct {
	layers    int
	activated bool
}

// withNorms puts each BatchNorm where its name or its width says that it runs.
func withNorms(g *chain.Graph, layers, norms []Unit) []Unit {
	slices.SortStableFunc(norms, func(a, b Unit) int { return byNumber(words(a.Name), words(b.Name)) })
	// Names such as bn1 and fc1 are trusted only if all such pairs fit: some models number a
	// BatchNorm after the layer that it precedes.
	tags := make([]string, len(layers))
	for i, layer := range layers {
		tags[i] = tag(layer.Name)
	}
	if slices.ContainsFunc(norms, func(norm Unit) bool {
		at, ok := byTag(tags, norm)
		return ok && layers[at.layers-1].Out != norm.In
	}) {
		tags = nil
	}
	placed := map[place][]Unit{}
	for _, norm := range norms {
		at, ok := byIndex(layers, norm)
		if !ok {
			at, ok = byTag(tags, norm)
		}
		if !ok {
			at, ok = byWidth(layers, norm)
		}
		// After the last layer, what lies before the BatchNorm could be an activation that nobody names.
		if !ok || at == (place{len(layers), true}) {
			askOrder("the shapes and names leave it open where BatchNorm "+orderFlag([]string{norm.Name})+
				" runs (write "+activationWord+" before one that follows the activation)", slices.Concat(layers, norms))
		}
		placed[at] = append(placed[at], norm)
		assumePlace(g, layers, norm, at)
	}
	sequence := slices.Concat(placed[place{0, false}], placed[place{0, true}])
	for i, layer := range layers {
		sequence = append(append(sequence, layer), placed[place{i + 1, false}]...)
		if after := placed[place{i + 1, true}]; after != nil {
			sequence = append(append(sequence, activationPlace), after...)
		}
	}
	return sequence
}

func assumePlace(g *chain.Graph, layers []Unit, norm Unit, at place) {
	switch {
	case at.layers == 0:
		g.Assume("BatchNorm %.80q is taken to run on the input.", norm.Name)
	case at.activated:
		g.Assume("BatchNorm %.80q is taken to run after the activation of %.80q; --layer-order can say otherwise.", norm.Name, layers[at.layers-1].Name)
	default:
		g.Assume("BatchNorm %.80q is taken to run directly after %.80q, before any activation; --layer-order can say otherwise.", norm.Name, layers[at.layers-1].Name)
	}
}

// byIndex places a BatchNorm among the layers of its own Sequential. A skipped index is a module
// without weights, and the first of those after a layer is taken to be its activation.
func byIndex(layers []Unit, norm Unit) (at place, found bool) {
	container, index, ok := position(norm.Name)
	if !ok {
		return at, false
	}
	for i, layer := range layers {
		switch sibling, other, ok := position(layer.Name); {
		case !ok || sibling != container:
		case other < index:
			at, found = place{i + 1, index > other+1}, true
		case !found:
			return place{i, other == index+1}, true
		}
	}
	return at, found
}

func byTag(tags []string, norm Unit) (place, bool) {
	own := tag(norm.Name)
	at := slices.Index(tags, own)
	return place{layers: at + 1}, own != "" && at >= 0 && !slices.Contains(tags[at+1:], own)
}

func byWidth(layers []Unit, norm Unit) (place, bool) {
	widths := []int{layers[0].In}
	for _, layer := range layers {
		widths = append(widths, layer.Out)
	}
	at := slices.Index(widths, norm.In)
	return place{layers: at}, at >= 0 && !slices.Contains(widths[at+1:], norm.In)
}
