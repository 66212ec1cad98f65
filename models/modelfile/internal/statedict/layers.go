// Package statedict reads a model whose file has tensors and names but no graph. It groups the
// tensors into layers, and orders them only where their shapes and names leave no choice.
package statedict

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

const defaultEps = 1e-5

// Unit is a piece of a model whose inside is known: a layer, a BatchNorm or a whole nn.Sequential.
type Unit struct {
	Name    string
	In, Out int
	Norm    bool            // a BatchNorm, which is placed beside a layer
	Run     bool            // several modules, named after the first layer among them
	Reached []Unit          // the layers of a run, but the last, whose outputs the model's own code can reach
	Tie     tensor.Identity // of a single layer's weights
	Apply   func(*chain.Flow) *chain.Flow
}

// Fields are the tensors of one module, by their names within it.
type Fields map[string]*tensor.Tensor

// take removes and returns a field, or nil.
func (f Fields) take(name string) *tensor.Tensor {
	t := f[name]
	delete(f, name)
	return t
}

// Trace reads a state dict, whose tensors are named by their keys.
func Trace(g *chain.Graph, tensors []*tensor.Tensor) *chain.Flow {
	g.State = whole(tensors)
	if graph := record.Graph(g.OwnRecord); graph != nil {
		return onnx.TraceOver(g, graph, tensors)
	}
	g.WeightsOnly = true
	before, tensors := takeScaling(g, op.InputEnd, tensors)
	after, tensors := takeScaling(g, op.OutputEnd, tensors)
	units := selectedUnits(g, tensors)
	flow := run(g, slices.Concat(before, arranged(g, units), after))
	if g.OwnRecord == nil {
		g.Uneven, g.HeadUnseen = uneven(units), true
		g.Assume("The file has no graph, so the model is taken to be a plain chain on flat rows: no skip connections, no scaling, " +
			"and nothing between its layers but activations. " + chain.BeforeAnyHead)
	}
	return flow
}

// takeScaling separates the scaling at one end from the other tensors. Only ftnet's record says what their names mean.
func takeScaling(g *chain.Graph, end op.End, tensors []*tensor.Tensor) (scaling []Unit, others []*tensor.Tensor) {
	others = slices.Clone(tensors)
	take := func(a op.Arithmetic, operator chain.Operator) {
		at := slices.IndexFunc(others, func(t *tensor.Tensor) bool { return t.Name == end.Name(a) && t.Rank() == 1 })
		if at < 0 || g.OwnRecord == nil {
			return
		}
		by := others[at]
		scaling = append(scaling, Unit{Norm: true, Apply: func(x *chain.Flow) *chain.Flow { return chain.AsFlow(chain.Binary(operator, x, by)) }})
		others = slices.Delete(others, at, at+1)
	}
	take(op.Minus, chain.Subtract)
	take(op.Over, chain.Divide)
	return scaling, others
}

// Layers lists the selected layers in the order in which they run, for a reader that knows what lies between them.
func Layers(g *chain.Graph, tensors []*tensor.Tensor) []Unit {
	g.State = whole(tensors)
	units := selectedUnits(g, tensors)
	if at := slices.IndexFunc(units, func(u Unit) bool { return u.Norm }); at >= 0 {
		refusal.Raise("the file does not say where BatchNorm %.80q runs: %s", units[at].Name, refusal.ExportCure)
	}
	return inParts(g, units)
}

func whole(state []*tensor.Tensor) func() []*tensor.Tensor {
	return func() []*tensor.Tensor { return state }
}

// DropCounters removes the tensors that weight averaging and profilers add to a module.
func (f Fields) DropCounters() {
	for _, name := range []string{"n_averaged", "total_ops", "total_params"} {
		delete(f, name)
	}
}

func selectedUnits(g *chain.Graph, tensors []*tensor.Tensor) (units []Unit) {
	modules := map[string]Fields{}
	var declared []string // it decides nothing, but is the likeliest order to suggest
	for _, t := range selected(g, tensors) {
		module, field := splitKey(t.Name)
		if modules[module] == nil {
			modules[module], declared = Fields{}, append(declared, module)
		}
		if modules[module][field] != nil {
			refusal.Damaged("two tensors are named %.80q", t.Name)
		}
		modules[module][field] = t
	}
	for _, name := range declared {
		fields := modules[name]
		fields.DropCounters()
		switch {
		case fields["running_mean"] != nil:
			g.Assume("The file does not record BatchNorm's eps, which is taken to be PyTorch's default of 1e-5.")
			units = append(units, fields.BatchNorm(name, defaultEps))
		case fields["centres"] != nil && fields["sigma"] != nil && g.OwnRecord != nil:
			units = append(units, fields.radial(name))
		case fields.weighClasses(name):
			g.Assume("Module %.80q is taken to be a loss with class weights, and no part of the network.", name)
		case len(fields) > 0:
			RefuseSkipName(g, name)
			if fields["bias"] == nil && g.Order == nil && hasWord(name, "emb", "embed", "embedding", "embeddings", "wte") {
				refusal.Raise("%.80q has no bias and is named like an embedding, which looks rows up by index and is not supported: %s", name, plainCure)
			}
			units = append(units, fields.Linear(g, name, nil))
		}
	}
	return units
}

// uneven describes two layers of a Sequential with no index free between them, where others have
// one for their activation. A ModuleList of layers has none free at all.
func uneven(units []Unit) string {
	byName := map[string]Unit{}
	for _, unit := range units {
		byName[unit.Name] = unit
	}
	spaced := map[string]bool{}
	var touching [][2]string
	for _, unit := range units {
		container, index, ok := position(unit.Name)
		if !ok || unit.Norm {
			continue
		}
		index--
		for ; index >= 0; index-- {
			before, taken := byName[container+strconv.Itoa(index)]
			if !taken {
				spaced[container] = spaced[container] || index > 0 // a first module is a Flatten or the like
			} else if !before.Norm {
				touching = append(touching, [2]string{before.Name, unit.Name})
			}
			if !before.Norm {
				break
			}
		}
	}
	for _, pair := range touching {
		if container, _, _ := position(pair[0]); spaced[container] {
			return fmt.Sprintf("layers %.80q and %.80q have no index between them for an activation, as the others do", pair[0], pair[1])
		}
	}
	return ""
}

// weighClasses recognises the loss that a training class holds beside its network.
func (f Fields) weighClasses(name string) bool {
	weights := cmp.Or(f["weight"], f["pos_weight"])
	return len(f) == 1 && weights != nil && weights.Rank() < 2 && hasWord(name[strings.LastIndex(name, ".")+1:], "loss", "criterion")
}

const plainCure = "if the model is a plain chain of fully connected layers, say so by listing them with --layer-order"

// RefuseSkipName refuses a name that contradicts the assumption of a plain chain, unless the user vouches for it.
func RefuseSkipName(g *chain.Graph, name string) {
	if g.Order == nil && hasWord(name, "skip", "shortcut", "residual", "res", "resnet", "resblock", "resblocks", "highway") {
		refusal.Raise("the name %.80q suggests a skip (residual) connection, which the file does not record: %s; %s", name, refusal.ExportCure, plainCure)
	}
}

func splitKey(key string) (module, field string) {
	at := strings.Index("."+key, ".parametrizations.")
	if at < 0 {
		at = strings.LastIndex(key, ".") + 1
	}
	return strings.TrimSuffix(key[:at], "."), key[at:]
}

// foreignField matches the tensors of PyTorch's recurrent and attention layers.
var foreignField = regexp.MustCompile(`^(weight_[ih]h|in_proj_)`)

// RefuseRest refuses a module that has tensors left which nothing uses.
func (f Fields) RefuseRest() {
	var names []string
	for _, field := range slices.Sorted(maps.Keys(f)) {
		if foreignField.MatchString(field) {
			chain.Unsupported(f[field].Name)
		}
		names = append(names, f[field].Name)
	}
	if len(names) > 0 {
		refusal.Raise("no layer uses the tensor %s, and the file does not say what the model does with it: %s, "+
			"or name the network's prefix with --select if the tensor is no part of it", refusal.List(names), refusal.ExportCure)
	}
}

// Linear reads the fields as a fully connected layer.
func (f Fields) Linear(g *chain.Graph, name string, dims Dims) Unit {
	weight := f.Parameter(g, "weight", dims)
	switch {
	case weight == nil:
		f.RefuseRest()
		refusal.Raise("layer %.80q has no weights", name)
	case weight.Rank() > 2:
		refusal.Raise("tensor %.80q is %d-D, so it belongs to a convolution or a bilinear layer, and the file records no strides, padding or pooling: %s",
			weight.Name, weight.Rank(), refusal.ExportCure)
	case weight.Rank() < 2:
		refusal.Raise("tensor %.80q is a vector without running statistics, so it belongs to a LayerNorm, a PReLU or the like, "+
			"and the file does not say which: %s; if it is a loss's weights, name the network's prefix with --select",
			weight.Name, refusal.ExportCure)
	}
	bias := f.Parameter(g, "bias", dims)
	f.RefuseRest()
	if bias != nil && !slices.Equal(bias.Shape, weight.Shape[:1]) {
		refusal.Raise("layer %.80q has weights of shape %v but a bias of shape %v: weights must be stored as outputs × inputs",
			name, weight.Shape, bias.Shape)
	}
	return Unit{Name: name, In: weight.Shape[1], Out: weight.Shape[0], Tie: weight.Identity(),
		Apply: func(x *chain.Flow) *chain.Flow { return x.Linear(name, weight, bias) }}
}

// BatchNorm reads the fields as a batch normalisation.
func (f Fields) BatchNorm(name string, eps float64) Unit {
	norm := chain.Norm{Name: name, Eps: eps,
		Mean: f.take("running_mean"), Variance: f.take("running_var"), Weight: f.take("weight"), Bias: f.take("bias")}
	f.take("num_batches_tracked")
	f.RefuseRest()
	norm.RequireStatistics()
	return Unit{Name: name, In: norm.Mean.Count(), Out: norm.Mean.Count(), Norm: true, Tie: norm.Mean.Identity(),
		Apply: func(x *chain.Flow) *chain.Flow { return x.BatchNorm(norm) }}
}

func (f Fields) radial(name string) Unit {
	centres, sigma := f.take("centres"), f.take("sigma")
	f.RefuseRest()
	if centres.Rank() != 2 {
		refusal.Damaged("the centres of layer %.80q have the shape %v", name, centres.Shape)
	}
	return Unit{Name: name, In: centres.Shape[1], Out: centres.Shape[0], Tie: centres.Identity(),
		Apply: func(x *chain.Flow) *chain.Flow { return x.Radial(name, centres, sigma) }}
}
