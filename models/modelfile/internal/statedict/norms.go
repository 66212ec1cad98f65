package statedict

import (
	"slices"
	"strings"

	"ftnet/models/modelfile/internal/chain"
)

// place is where a BatchNorm runs: after so many layers, before or after their last activation.
type place struct {
	layers    int
	activated bool
}

var unsettled = place{layers: -1}

// withNorms puts each BatchNorm where its name or its width says that it runs.
func withNorms(g *chain.Graph, layers, units []Unit) []Unit {
	norms := slices.DeleteFunc(slices.Clone(units), func(u Unit) bool { return !u.Norm })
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
		if !ok || at == unsettled || at == (place{len(layers), true}) {
			askOrder("the shapes and names leave it open where BatchNorm "+orderFlag([]string{norm.Name})+
				" runs (write "+activationWord+" before one that follows the activation)", units)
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
	case layers[at.layers-1].Run:
		g.Assume("BatchNorm %.80q is taken to run after the sequence that starts with %.80q; --layer-order can say otherwise.", norm.Name, layers[at.layers-1].Name)
	case at.activated:
		g.Assume("BatchNorm %.80q is taken to run after the activation of %.80q; --layer-order can say otherwise.", norm.Name, layers[at.layers-1].Name)
	default:
		g.Assume("BatchNorm %.80q is taken to run directly after %.80q, before any activation; --layer-order can say otherwise.", norm.Name, layers[at.layers-1].Name)
	}
}

// byIndex places a BatchNorm among the layers and blocks of its own Sequential. A skipped index is a
// module without weights, and the first of those after a layer is taken to be its activation.
func byIndex(layers []Unit, norm Unit) (at place, found bool) {
	container, index, ok := position(norm.Name)
	if !ok {
		return at, false
	}
	for i, layer := range layers {
		switch other, inside, ok := entry(container, layer.Name); {
		case !ok:
		case other < index && inside == "":
			at, found = place{i + 1, index > other+1}, true
		case other < index: // the block may end in its activation
			at, found = unsettled, true
		case found && at != unsettled:
			return at, true
		case i == 0:
			return place{}, true
		case other == index+1 && !startsLate(inside): // no room is left for an activation
			return place{i, true}, true
		default: // an activation or a dropout lies between
			return unsettled, true
		}
	}
	return at, found
}

// startsLate reports whether a layer, named within its block, is known not to be the block's first module.
func startsLate(name string) bool {
	index, _, ok := entry("", name)
	return ok && index > 0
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
	if at > 0 && at < len(layers) && !layers[at-1].Run {
		// A Sequential may end in its last layer's activation, which a BatchNorm outside it would follow.
		container, _, numbered := position(layers[at-1].Name)
		if _, _, listed := position(norm.Name); numbered && !listed && !strings.HasPrefix(layers[at].Name, container) {
			return unsettled, true
		}
	}
	return place{layers: at}, at >= 0 && !slices.Contains(widths[at+1:], norm.In)
}
