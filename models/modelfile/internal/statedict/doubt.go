package statedict

import (
	"fmt"
	"regexp"
	"slices"

	"ftnet/models/modelfile/internal/chain"
)

// doubt notes the first reason why the model may not be what it is read as, unless the user vouches for it.
func doubt(g *chain.Graph, format string, args ...any) {
	if g.Doubt == "" && g.Order == nil && g.OwnRecord == nil {
		g.Doubt = fmt.Sprintf(format, args...)
	}
}

// doubtSkips looks for room for a skip connection among the values that the model's own code can
// reach. A sum needs two of one width, with or without a layer on the shortcut. A concatenation
// needs one as wide as two before it.
func doubtSkips(g *chain.Graph, layers []Unit) {
	widths, places := []int{layers[0].In}, []string{"the input"}
	for _, layer := range layers {
		for _, reached := range append(slices.Clone(layer.Reached), layer) {
			widths, places = append(widths, reached.Out), append(places, reached.output())
		}
	}
	first := map[int]int{}
	for j, width := range widths {
		if i, repeated := first[width]; repeated {
			doubt(g, "The file has no graph, and %s is as wide as %s (%d), so a skip connection could add them", places[j], places[i], width)
			return
		}
		for i, part := range widths[:j] {
			if other, found := first[width-part]; found && other != i && j < len(widths)-1 {
				doubt(g, "The file has no graph, and %s is as wide as %s and %s together (%d), so a skip connection could join them",
					places[j], places[i], places[other], width)
				return
			}
		}
		first[width] = j
	}
}

func (u Unit) output() string {
	if u.Run {
		return fmt.Sprintf("the output of the sequence from %.80q", u.Name)
	}
	return fmt.Sprintf("the output of %.80q", u.Name)
}

var bareIndex = regexp.MustCompile(`^((module|_orig_mod)\.)*\d+$`)

// wholeSequential reports whether the names are those of a model that is itself an nn.Sequential:
// bare indices, with some left free for activations. Under any other name they could be a
// ModuleList's, whose owner may do anything between them.
func wholeSequential(units []Unit) bool {
	spaced := false
	for _, unit := range units {
		_, index, _ := position(unit.Name)
		if !bareIndex.MatchString(unit.Name) {
			return false
		}
		spaced = spaced || index >= len(units)
	}
	return spaced
}
