// Package statedict reads a model whose file has tensors and names but no graph. It groups the
// tensors into layers, and orders them only where their shapes and names leave no choice.
package statedict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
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
	g.WeightsOnly = true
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
	var units []Unit
	for _, name := range declared {
		fields := modules[name]
		fields.take("n_averaged") // the counter of torch.optim.swa_utils.AveragedModel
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
	flow := Arrange(g, units)
	if g.OwnRecord == nil {
		g.Uneven = uneven(units)
		g.Assume("The file has no graph, so the model is taken to be a plain chain on flat rows: no skip connections, no scaling, " +
			"and nothing between its layers but activations. Outputs are the last layer's, before any final activation.")
	}
	return flow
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
		for index--; index >= 0; index-- {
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
		refusal.Raise("the name %.80q suggests a skip (residual) connection, which is not supported: %s", name, plainCure)
	}
}

// selected keeps the tensors under the prefix that the user selected, if there are any.
func selected(g *chain.Graph, tensors []*tensor.Tensor) []*tensor.Tensor {
	var inside []*tensor.Tensor
	for _, t := range tensors {
		if strings.HasPrefix(t.Name, g.Select+".") {
			inside = append(inside, t)
		}
	}
	if g.Selected || g.Select == "" || len(inside) == 0 {
		return tensors
	}
	g.Selected = true
	g.Assume("Only the tensors under %.80q are read, and %d others are left out.", g.Select, len(tensors)-len(inside))
	return inside
}

func splitKey(key string) (module, field string) {
	at := strings.Index("."+key, ".parametrizations.")
	if at < 0 {
		at = strings.LastIndex(key, ".") + 1
	}
	return strings.TrimSuffix(key[:at], "."), key[at:]
}

// RefuseRest refuses a module that has tensors left which nothing uses.
func (f Fields) RefuseRest() {
	var names []string
	for _, field := range slices.Sorted(maps.Keys(f)) {
		if chain.Diagnosis(f[field].Name) != "" {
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
	weight := f.parameter(g, "weight", dims)
	switch {
	case weight == nil:
		f.RefuseRest()
		refusal.Raise("layer %.80q has no weights", name)
	case weight.Rank() > 2:
		refusal.Raise("tensor %.80q is %d-D, so it belongs to a convolution or a bilinear layer: only a plain chain of fully connected layers can be analysed",
			weight.Name, weight.Rank())
	case weight.Rank() < 2:
		refusal.Raise("tensor %.80q is a vector without running statistics, so it belongs to a LayerNorm, a GroupNorm or the like, "+
			"which makes each neuron depend on others; if it is a PReLU's one slope, %s, and if it is a loss's weights, name the network's prefix with --select",
			weight.Name, refusal.ExportCure)
	}
	bias := f.parameter(g, "bias", dims)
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
