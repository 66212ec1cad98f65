package pytorch

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
)

const (
	maxNesting = 64
	maxKey     = 512
)

// RecordEntry is where an archive holds ftnet's record.
const RecordEntry = "extra/ftnet.json"

// search finds the state dicts and modules in a checkpoint.
type search struct {
	graph  *chain.Graph
	seen   map[*pickle.Object]bool
	paths  []string
	found  []*pickle.Object
	beside []string // tensors that are part of no model
}

// Trace reads the model in an unpickled file.
func Trace(g *chain.Graph, root any) *chain.Flow {
	s := &search{graph: g, seen: map[*pickle.Object]bool{}}
	s.visit("", root, 0)
	if len(s.found) == 0 {
		refuseContent(g, root, s.beside)
	}
	s.dropCopies()
	if tensors := s.joinEntries(); tensors != nil {
		g.Format = "PyTorch state dict"
		return statedict.Trace(g, tensors)
	}
	chosen := s.choose()
	if path := s.paths[chosen]; path != "" {
		g.Assume("The model is the checkpoint's entry %.80q.", path)
	}
	if len(s.beside) > 0 {
		g.Assume("The checkpoint's tensors %s are taken to be no part of the model. If they scale its input or output, the analysis is in the scaled units.",
			refusal.List(s.beside))
	}
	if model := s.found[chosen]; isModule(model) {
		g.Format = "PyTorch module"
		return traceModule(module{Object: model, graph: g})
	}
	g.Format = "PyTorch state dict"
	refuseStacked(s.found[chosen])
	return statedict.Trace(g, StateTensors(s.found[chosen]))
}

var secondParametrisation = regexp.MustCompile(`(^|\.)parametrizations\.[^.]+\.1$`)

// refuseStacked looks in a state dict's list of modules for a parametrisation on top of another,
// which need not have a tensor of its own.
func refuseStacked(dict *pickle.Object) {
	for _, pair := range pickle.Entries(dict.Attributes().Get("_metadata")) {
		if name, _ := pair.Key.(string); len(name) <= maxKey && secondParametrisation.MatchString(name) {
			statedict.RefuseParametrisation(name)
		}
	}
}

func refuseContent(g *chain.Graph, root any, tensors []string) {
	if object, ok := root.(*pickle.Object); ok && strings.HasPrefix(string(object.Class), "sklearn.") {
		refusal.Raise("this is a pickled scikit-learn estimator: convert it with skl2onnx")
	} else if ok && isModule(object) {
		module{Object: object, graph: g}.runs() // names the cause, such as quantised layers
	}
	if _, alone := root.(*tensor.Tensor); alone {
		refusal.Raise("the file holds one tensor, which no layer uses, and not a model: save model.state_dict()")
	}
	if len(tensors) > 0 {
		refusal.Raise("no layer uses the tensors %s, as none is named like a layer's weight: save the state dict of nn.Linear layers, or %s",
			refusal.List(tensors), refusal.ExportCure)
	}
	refusal.Raise("the pickle holds no state dict and no torch.nn.Module with weights: save model.state_dict()")
}

// joinEntries serves a selection of several parts that starts with the name of a checkpoint's
// entry. It returns the tensors of the state dicts that it reaches, under their full names.
func (s *search) joinEntries() (tensors []*tensor.Tensor) {
	parts := statedict.Parts(s.graph)
	for i, path := range s.paths {
		if len(parts) == 1 || isModule(s.found[i]) || !slices.ContainsFunc(parts, func(part string) bool { return statedict.Under(part, path) }) {
			continue
		}
		refuseStacked(s.found[i])
		for _, t := range StateTensors(s.found[i]) {
			tensors = append(tensors, t.Named(Join(path, t.Name)))
		}
	}
	return tensors
}

// choose applies Select, which may also name a part of a model after the model's own path.
func (s *search) choose() int {
	g := s.graph
	for i, path := range s.paths {
		if inside, ok := strings.CutPrefix(g.Select, path+"."); ok && path != "" && !slices.Contains(s.paths, g.Select) {
			g.Select = strings.ReplaceAll(inside, ","+path+".", ",")
			return i
		}
	}
	if root := slices.Index(s.paths, ""); root >= 0 && len(s.paths) > 1 {
		s.paths[root] = "."
	}
	return g.Choose("models", s.paths)
}

func (s *search) visit(path string, value any, depth int) {
	if depth > maxNesting {
		refusal.Raise("the checkpoint is nested deeper than the limit of %d", maxNesting)
	}
	s.graph.Spend(1)
	switch v := value.(type) {
	case *tensor.Tensor:
		if v.Type.Float() && v.Rank() > 0 {
			s.beside = append(s.beside, path)
		}
	case pickle.Tuple:
		s.visitItems(path, v, depth)
	case *pickle.Object:
		if !s.seen[v] {
			s.seen[v] = true
			s.visitObject(path, v, depth)
		}
	}
}

func (s *search) visitObject(path string, o *pickle.Object, depth int) {
	if isModule(o) {
		if m := (module{Object: o, graph: s.graph}); !m.bystander() && len(m.tensors()) > 0 {
			s.paths, s.found = append(s.paths, path), append(s.found, o)
		}
		return
	}
	if o.Get("param_groups") != nil || o.Attributes().Get("param_groups") != nil {
		return // an optimiser
	}
	stateDict := slices.ContainsFunc(o.Pairs, isWeight)
	if stateDict {
		s.paths, s.found = append(s.paths, path), append(s.found, o)
	}
	for _, pair := range slices.Concat(o.Pairs, pickle.Entries(o.State)) {
		key, ok := pair.Key.(string)
		if index, isIndex := pair.Key.(int); isIndex {
			key, ok = strconv.Itoa(index), true
		}
		_, isTensor := pair.Value.(*tensor.Tensor)
		// Lightning keeps the constructor's arguments, which may hold an untrained copy of the model.
		settings := key == "hyper_parameters" && o.Get("state_dict") != nil
		if ok && !settings && (!stateDict || !isTensor) {
			s.visit(s.child(path, key), pair.Value, depth+1)
		}
	}
	s.visitItems(path, o.Items, depth)
}

func (s *search) visitItems(path string, items []any, depth int) {
	for i, item := range items {
		switch item.(type) {
		case *tensor.Tensor, pickle.Tuple, *pickle.Object:
			s.visit(s.child(path, strconv.Itoa(i)), item, depth+1)
		default:
			s.graph.Spend(1)
		}
	}
}

func (s *search) child(path, key string) string {
	joined := Join(path, key)
	s.graph.Spend(4 + len(joined)/8)
	return joined
}

// Join names an entry or an attribute within the thing at path.
func Join(path, key string) string {
	key = key[:min(len(key), maxKey)]
	if path == "" {
		return key
	}
	return path + "." + key
}

// isWeight reports whether an entry marks its dictionary as a state dict.
func isWeight(pair pickle.Pair) bool {
	key, _ := pair.Key.(string)
	if len(key) > maxKey {
		return false
	}
	field := key[strings.LastIndex(key, ".")+1:]
	if t, ok := pair.Value.(*tensor.Tensor); ok {
		return t.Rank() > 1 && (field == "weight" || strings.HasPrefix(field, "weight_") || strings.HasPrefix(field, "original"))
	}
	return field == "_packed_params" || field == "weight" && isOddTensor(pair.Value)
}

// isOddTensor reports a sparse, quantised, meta or subclassed tensor.
func isOddTensor(value any) bool {
	o, ok := value.(*pickle.Object)
	return ok && strings.HasPrefix(string(o.Class), "torch.") && strings.Contains(string(o.Class), "._rebuild")
}

// AsTensor returns a value that is a tensor, under a name, or else nil.
func AsTensor(name string, value any) *tensor.Tensor {
	if strings.HasSuffix(name, "_packed_params") {
		chain.Unsupported(name)
	}
	if isOddTensor(value) {
		refusal.Raise("tensor %.80q is sparse, quantised, without data or of a subclass (%.80s): save it as a plain dense float tensor",
			name, value.(*pickle.Object).Class)
	}
	if t, ok := value.(*tensor.Tensor); ok {
		return t.Named(name)
	}
	return nil
}

// StateTensors lists the tensors of a state dict, named by their keys.
func StateTensors(dict *pickle.Object) []*tensor.Tensor {
	var tensors []*tensor.Tensor
	for _, pair := range dict.Pairs {
		key, _ := pair.Key.(string)
		if t := AsTensor(Join("", key), pair.Value); t != nil {
			tensors = append(tensors, t)
		}
	}
	return tensors
}

// dropCopies leaves one of several entries that hold the very same tensors, a module if there is one.
func (s *search) dropCopies() {
	if len(s.found) != 2 || s.graph.Select != "" {
		return
	}
	var held [2][]tensor.Identity
	for i, model := range s.found {
		tensors := StateTensors(model)
		if isModule(model) {
			tensors = module{Object: model, graph: s.graph}.tensors()
		}
		for _, t := range tensors {
			held[i] = append(held[i], t.Identity())
		}
	}
	if slices.Equal(held[0], held[1]) {
		keep := max(0, slices.IndexFunc(s.found, isModule))
		s.paths, s.found = s.paths[keep:keep+1], s.found[keep:keep+1]
	}
}
