// Package chain is what every format lowers to. A reader traces its model's inputs through a short
// list of operations, as [Flow] values, and [Graph.Build] turns those that lead to the output into
// a network's nodes. What a network cannot represent exactly is refused by name.
package chain

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// EvalMode is the assumption for a module that was saved in training mode.
const EvalMode = "The module was saved in training mode, and is read as it runs after model.eval()."

// Request is the user's part in reading a file.
type Request struct {
	Select     string
	Order      []string
	InputShape []int // of one sample, for what the file leaves open
	// Rounding, if not empty, replaces the format's own in an integer model.
	Rounding models.Rounding
	OneRow   bool // a batch of any size is taken to be one row
}

// Selections lists the names in Select, which commas part.
func (r Request) Selections() []string {
	return strings.FieldsFunc(r.Select, func(c rune) bool { return c == ',' })
}

// Held is an activation module that a file holds without saying where it runs.
type Held struct {
	Name     string
	Function models.Activation // unknown for a softmax or a class of the user's own
	Trained  bool              // so it certainly runs
}

// HeldNames lists the modules for a message.
func (g *Graph) HeldNames() string {
	var names []string
	for _, held := range g.Held {
		names = append(names, held.Name)
	}
	return refusal.List(names)
}

// Graph collects what a reader finds in one file.
type Graph struct {
	*tensor.Budget
	Request
	Format string
	Record models.Record // what the format itself says
	// SignedSums names the weights that meet int8 codes in a kernel whose sums never saturate.
	SignedSums  []string
	OwnRecord   []byte // the record that ftnet wrote, if any
	Assumptions []string
	External    []string // the SHA-256 of each other file that was read
	Held        []Held
	Uneven      string   // why one activation may not stand for all layers, if so
	InputNames  []string // where the format has them
	OutputName  string
	WeightsOnly bool
	// HeadUnseen says that code which the file does not hold may apply a final activation.
	HeadUnseen bool
	Doubt      string // why the model may not be the chain that it is read as, if so
	Selected   bool   // whether Select chose something
	// State lists the tensors of the PyTorch model that the file is of, as its state dict would. It is nil for other files.
	State func() []*tensor.Tensor

	inputs  int
	assumed map[string]bool
}

// BeforeAnyHead ends the assumption about a state dict, until the user names its head.
const BeforeAnyHead = "Outputs are the last layer's, before any final activation."

// Assume notes, once, a sentence that the reading rests on.
func (g *Graph) Assume(format string, args ...any) {
	sentence := fmt.Sprintf(format, args...)
	if g.assumed == nil {
		g.assumed = map[string]bool{}
	}
	if !g.assumed[sentence] {
		g.assumed[sentence], g.Assumptions = true, append(g.Assumptions, sentence)
	}
}

// Choose returns the index of the one candidate, or of the one that Select names.
func (g *Graph) Choose(what string, names []string) int {
	if at := slices.Index(names, g.Select); at >= 0 && g.Select != "" {
		g.Selected = true
		return at
	}
	if len(names) > 1 {
		refusal.Raise("the file holds several %s, %s: choose one with --select", what, refusal.List(names))
	}
	return 0
}

// Unsupported refuses an operation or a layer, saying what kind of thing it is where that is known.
func Unsupported(name string) {
	refusal.Raise("%.80q %s", name, diagnose(name))
}
