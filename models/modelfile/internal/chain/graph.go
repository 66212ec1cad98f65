// Package chain is what every format lowers to. A reader traces its model's input through a short
// list of operations, as [Flow] values, and [Graph.Build] folds the chain that leads to the output
// into a network. What a network cannot represent exactly is refused by name.
package chain

import (
	"fmt"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Sizes that only a real input would fix stand in as large primes, so that shape arithmetic works
// on them as on any other size, and a reshape that suits only some batches does not fit.
const (
	Batch    = 1_000_003
	AnyWidth = 1_000_033
)

// MaxLayers is the most weight matrices that a network may have.
const MaxLayers = 1000

// EvalMode is the assumption for a module that was saved in training mode.
const EvalMode = "The module was saved in training mode, and is read as it runs after model.eval()."

// Dynamic reports whether a size depends on the input.
func Dynamic(size int) bool { return size > 0 && (size%Batch == 0 || size%AnyWidth == 0) }

// Request is the user's part in reading a file.
type Request struct {
	Select string
	Order  []string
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
	Format      string
	Record      models.Record // what the format itself says
	OwnRecord   []byte        // the record that ftnet wrote, if any
	Assumptions []string
	Held        []Held
	Uneven      string // why one activation may not stand for all layers, if so
	OutputName  string
	WeightsOnly bool
	Doubt       string // why the model may not be the chain that it is read as, if so
	InputClip   models.Box
	Selected    bool // whether Select chose something

	assumed map[string]bool
}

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

// Input starts a chain. Without a shape, the input is a batch of rows of any width.
// Without a type, it holds floats like the first layer's.
func (g *Graph) Input(shape []int, kind tensor.Type) *Flow {
	if kind != "" && !kind.Float() {
		g.Assume("The input holds %.40s, and the analysis also covers the numbers between whole ones.", kind)
	}
	if shape == nil {
		shape = []int{Batch, AnyWidth}
		g.Assume("The file does not record the input's shape, which is taken to be one row of features for each sample, as floats.")
	}
	if tensor.Count(shape) == 0 || len(shape) == 0 {
		refusal.Raise("the input has the shape %v, which holds no row of features", shape)
	}
	return (&Flow{graph: g, shape: shape}).as(kind)
}

// Unsupported refuses an operation or a layer, saying what kind of thing it is where that is known.
func Unsupported(name string) {
	refusal.Raise("%.80q %s: only a plain chain of fully connected layers can be analysed", name, diagnose(name))
}
