package pytorch

import (
	"slices"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
)

// module is a pickled torch.nn.Module. The pickle names its class but holds none of its code, so
// only PyTorch's own classes say what they compute.
type module struct {
	*pickle.Object
	graph *chain.Graph
	path  string
	depth int
}

// wrappers only call the one module that they hold.
var wrappers = []pickle.Global{
	"torch.nn.parallel.data_parallel.DataParallel", "torch.nn.parallel.distributed.DistributedDataParallel",
	"torch._dynamo.eval_frame.OptimizedModule", "torch.optim.swa_utils.AveragedModel",
}

func isModule(o *pickle.Object) bool { return o.Attributes().Get("_modules") != nil }

func (m module) get(attribute string) any { return m.Attributes().Get(attribute) }

func (m module) entries(attribute string) []pickle.Pair {
	pairs := pickle.Entries(m.get(attribute))
	m.graph.Spend(len(pairs))
	return pairs
}

// builtIn is the name of a class of torch.nn, or "".
func (m module) builtIn() string {
	if !strings.HasPrefix(string(m.Class), "torch.nn.modules.") {
		return ""
	}
	return m.className()
}

func (m module) className() string {
	return string(m.Class[strings.LastIndex(string(m.Class), ".")+1:])
}

func (m module) String() string {
	return strings.TrimPrefix(refusal.List([]string{m.path})+" of class "+refusal.List([]string{m.className()}), `"" `)
}

func (m module) children() (children []module) {
	if m.depth > maxNesting {
		refusal.Raise("modules are nested deeper than the limit of %d", maxNesting)
	}
	for _, pair := range m.entries("_modules") {
		name, _ := pair.Key.(string)
		if object, ok := pair.Value.(*pickle.Object); ok {
			child := module{object, m.graph, Join(m.path, name), m.depth + 1}
			m.graph.Spend(16 + len(child.path)/8)
			children = append(children, child)
		}
	}
	return children
}

// fields returns the module's own parameters and buffers, in the order of its state dict.
func (m module) fields() (tensors []*tensor.Tensor) {
	for _, pair := range slices.Concat(m.entries("_parameters"), m.entries("_buffers")) {
		name, _ := pair.Key.(string)
		m.graph.Spend(32 + len(m.path)/8)
		if t := AsTensor(Join(m.path, name), pair.Value); t != nil {
			tensors = append(tensors, t)
		}
	}
	return tensors
}

func (m module) fieldsByName() statedict.Fields {
	fields := statedict.Fields{}
	for _, t := range m.fields() {
		fields[t.Name[strings.LastIndex(t.Name, ".")+1:]] = t
	}
	fields.DropCounters()
	return fields
}

// fieldsInUse is fieldsByName as the code of a class of torch.nn finds the names. A plain attribute
// comes before a parameter, unless a hook overwrites it on each call.
func (m module) fieldsInUse(hooked statedict.Dims, names ...string) statedict.Fields {
	fields := m.fieldsByName()
	for _, pair := range pickle.Entries(m.State) {
		m.graph.Spend(1)
		name, _ := pair.Key.(string)
		if _, overwritten := hooked[name]; overwritten || !slices.Contains(names, name) {
			continue
		}
		delete(fields, name)
		if t := AsTensor(Join(m.path, name), pair.Value); t != nil {
			fields[name] = t
		} else if pair.Value != nil {
			refusal.Raise("the %s of module %s is not a tensor", name, m)
		}
	}
	return fields
}

// hooked lists the tensors that PyTorch's own hooks compute before each call.
func (m module) hooked() statedict.Dims {
	dims := statedict.Dims{}
	for _, pair := range m.entries("_forward_pre_hooks") {
		hook := module{Object: pair.Value.(*pickle.Object), graph: m.graph} // as refuseHooks has checked
		name, named := hook.get("name").(string)
		if !named { // a pruning method
			name, _ = hook.get("_tensor_name").(string)
		}
		if _, twice := dims[name]; twice {
			refusal.Raise("several hooks compute the tensor %.80q of module %s, which is not supported: %s", name, m, refusal.ExportCure)
		}
		dims[name], _ = hook.get("dim").(int)
	}
	return dims
}

// tensors returns what the module's state dict would hold.
func (m module) tensors() []*tensor.Tensor {
	tensors := m.fields()
	for _, child := range m.children() {
		tensors = append(tensors, child.tensors()...)
	}
	return tensors
}

// bystander reports a loss or a metric, which a training class holds beside its network.
func (m module) bystander() bool {
	return strings.HasPrefix(string(m.Class), "torch.nn.modules.loss.") || strings.HasPrefix(string(m.Class), "torchmetrics.")
}

func traceModule(root module) *chain.Flow {
	g := root.graph
	g.State = root.tensors
	if parts := statedict.Parts(g); !g.Selected && len(parts) > 1 {
		return root.traceParts(parts)
	} else if !g.Selected && g.Select != "" {
		root = root.selected(g.Select)
		g.Assume("Only module %s is read.", root)
	}
	if training, _ := root.get("training").(bool); training {
		g.Assume(chain.EvalMode)
	}
	runs, recorded := root.runs()
	if recorded {
		return slices.Concat(runs...).apply(g.Input(nil, ""))
	}
	return statedict.Arrange(g, units(g, runs))
}

// traceParts reads several submodules, with code that the file does not hold between them.
func (m module) traceParts(parts []string) *chain.Flow {
	var all []run
	for _, part := range parts {
		runs, _ := m.selected(part).runs()
		all = append(all, runs...)
	}
	m.graph.Assume("Only the modules %s are read, and are taken to have nothing between them but activations.", refusal.List(parts))
	return statedict.Arrange(m.graph, units(m.graph, all))
}

func (m module) selected(path string) module {
	for _, child := range m.children() {
		if child.path == path {
			m.graph.Selected = true
			return child
		}
		if strings.HasPrefix(path, child.path+".") {
			return child.selected(path)
		}
	}
	refusal.Raise("--select %.80q names nothing in the file", path)
	return m
}
