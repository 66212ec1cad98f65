package chain

import (
	"slices"

	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/op"
)

// ByColumns reports whether the flow is a matrix with a column, not a row, for each sample.
func (f *Flow) ByColumns() bool { return len(f.shape) == 2 && f.sample[1] != f.shape[1] }

func (f *Flow) isLayer() bool {
	switch f.op.(type) {
	case dense, radial, convolution:
		return true
	}
	return false
}

// Core cuts the layers out of a chain that [Graph.Build] accepts, as closely as the named flows
// allow, and folds only what lies between the cuts. The input and the output must be named.
func (g *Graph) Core(output *Flow, named func(*Flow) bool) (core *models.Network, entry, exit *Flow) {
	g.Build(output)
	var path []*Flow
	for f := output; f != nil; f = f.parent {
		path = append(path, f)
	}
	to := len(path) - 1 - slices.IndexFunc(path, (*Flow).isLayer)
	slices.Reverse(path)
	from := slices.IndexFunc(path, (*Flow).isLayer) - 1
	for !named(path[from]) || path[from].ByColumns() {
		from--
	}
	for !named(path[to]) {
		to++
	}
	cut := *path[from]
	cut.parent, cut.op = nil, nil
	last := &cut
	for _, f := range path[from+1 : to+1] {
		switch f.op.(type) {
		case decision, bothClasses:
			refusal.Raise("one function or branch holds both the last layer and the choice of class: inline it, with onnx.inliner")
		}
		step := *f
		step.parent, last = last, &step
	}
	core = fold.Network(g.Build(last), false)
	core.Layers = op.LegacyLayers(core)
	return core, path[from], path[to]
}
