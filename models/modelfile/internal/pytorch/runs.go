package pytorch

import (
	"slices"
	"strconv"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/statedict"
)

// piece is a module that holds no others.
type piece struct {
	statedict.Unit
	activation string // its class, if it is or may be one
	reached    bool   // by the model's own code, as in a ModuleList
	needsPlace string // its description, if no rule could place it among other modules
	onMaps     bool   // it works on feature maps, whose shapes the model's own code may change
}

func (p piece) linear() bool { return p.In > 0 && !p.Norm }

// held describes an activation whose place is not recorded, with the settings that --activation must repeat.
func (p piece) held(g *chain.Graph) chain.Held {
	held := chain.Held{Name: p.Name + ": " + p.activation, Trained: p.activation == "PReLU"}
	if strings.HasSuffix(p.activation, "Softmax") {
		return held
	}
	held.Function = p.Apply(g.Input([]int{chain.Batch, chain.AnyWidth}, "")).OnlyActivation()
	switch {
	case held.Function.Kind != models.Unknown:
		held.Name = p.Name + ": " + held.Function.String()
	case p.activation == "PReLU":
		refusal.Raise("the file does not say where %.80q runs, and no --activation stands for it: %s", held.Name, refusal.ExportCure)
	}
	return held
}

// run is pieces that the file says run one after another.
type run []piece

func (r run) apply(flow *chain.Flow) *chain.Flow {
	for _, p := range r {
		flow = p.Apply(flow)
	}
	return flow
}

// leaveActivationsOpen allows for a functional activation between two layers that have none listed.
func (r run) leaveActivationsOpen() {
	for i, p := range r {
		if p.linear() {
			r[i].reached = true
			r[i].Apply = func(x *chain.Flow) *chain.Flow { return p.Apply(x.Unrecorded("")) }
		}
	}
}

// runs lists what is under m, and reports whether the file records all that m does with it.
func (m module) runs() (runs []run, recorded bool) {
	m.refuseHooks()
	children := m.children()
	switch class := m.builtIn(); {
	case m.bystander():
		return nil, true
	case slices.Contains(wrappers, m.Class) && len(children) == 1:
		return children[0].runs()
	case class == "Sequential":
		m.fieldsByName().RefuseRest()
		return inSequence(children)
	case class != "" && !slices.Contains([]string{"Module", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict"}, class):
		return []run{{m.leaf()}}, true
	}
	m.refuseLooseTensors()
	if len(children) == 0 && m.builtIn() == "" {
		return []run{{m.customLeaf()}}, true
	}
	statedict.RefuseSkipName(m.graph, m.className())
	m.graph.HeadUnseen = true
	m.graph.Assume("The file does not hold the code that calls the parts of module %s, which is taken to be a plain chain: "+
		"no skip connections, no scaling, and nothing between its layers but activations.", m)
	// Numbered layers and activations are a sequence. Layers alone leave the activations to the code.
	if m.numbered(children) && slices.ContainsFunc(children, module.isActivation) &&
		slices.ContainsFunc(children, func(child module) bool { return child.builtIn() == "Linear" }) {
		runs, _ = inSequence(children)
		for _, r := range runs {
			r.leaveActivationsOpen()
		}
		return runs, false
	}
	for _, child := range children {
		inner, _ := child.runs()
		runs = append(runs, inner...)
	}
	return runs, false
}

func (m module) numbered(children []module) bool {
	for i, child := range children {
		if child.path != Join(m.path, strconv.Itoa(i)) {
			return false
		}
	}
	return true
}

func inSequence(children []module) (runs []run, recorded bool) {
	recorded = true
	var current run
	for _, child := range children {
		if inner, known := child.runs(); known {
			current = append(current, slices.Concat(inner...)...)
		} else {
			runs, current, recorded = append(append(runs, current), inner...), nil, false
		}
	}
	return append(runs, current), recorded
}

// units makes each run with a layer one unit. Of the rest, only BatchNorms can be given a place.
func units(g *chain.Graph, runs []run) (all []statedict.Unit) {
	for _, r := range runs {
		layers := slices.DeleteFunc(slices.Clone(r), func(p piece) bool { return !p.linear() })
		for _, p := range r {
			if p.onMaps || p.needsPlace != "" && len(layers) == 0 {
				refusal.Raise("the file does not hold the code that calls module %s: %s, or name an nn.Sequential with --select", p.needsPlace, refusal.ExportCure)
			}
		}
		if len(layers) > 0 {
			unit := layers[0].Unit
			unit.Out, unit.Run, unit.Apply = layers[len(layers)-1].Out, len(r) > 1, r.apply
			for _, layer := range layers[:len(layers)-1] {
				if layer.reached {
					unit.Reached = append(unit.Reached, layer.Unit)
				}
			}
			all = append(all, unit)
			continue
		}
		for _, p := range r {
			if p.Norm {
				all = append(all, p.Unit)
			} else if p.activation != "" {
				g.Held = append(g.Held, p.held(g))
			}
		}
	}
	if len(g.Held) > 0 {
		g.Assume("The file does not say where %s run. They are taken to be among the hidden activations, or a final one that analysis stops before.",
			g.HeldNames())
	}
	return all
}

// refuseHooks refuses code that is attached to one module, but for the hooks whose effect is read from its tensors.
func (m module) refuseHooks() {
	for _, hook := range slices.Concat(m.entries("_forward_pre_hooks"), m.entries("_forward_hooks")) {
		object, _ := hook.Value.(*pickle.Object)
		if object == nil || m.builtIn() != "Linear" && !m.convolves() || !strings.HasPrefix(string(object.Class), "torch.nn.utils.") {
			refusal.Raise("module %s has a forward hook, whose code the file does not hold: remove the hook before saving, or %s", m, refusal.ExportCure)
		}
	}
	if m.get("forward") != nil && !slices.Contains(wrappers, m.Class) {
		refusal.Raise("module %s has had its forward replaced by code that the file does not hold: %s", m, refusal.ExportCure)
	}
}

// refuseLooseTensors refuses tensors that only a class's own code would know how to use.
func (m module) refuseLooseTensors() {
	fields := m.fieldsByName()
	for _, pair := range pickle.Entries(m.State) {
		name, _ := pair.Key.(string)
		m.graph.Spend(1 + len(m.path)/8)
		if t := AsTensor(Join(m.path, name), pair.Value); t != nil && !strings.HasSuffix(name, "example_input_array") {
			fields[name] = t
		}
	}
	fields.RefuseRest()
}
