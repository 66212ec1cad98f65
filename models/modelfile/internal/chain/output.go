package chain

import (
	"slices"
	"strconv"

	"ftnet/models/modelfile/internal/refusal"
)

// Output returns the flow to build from a graph's outputs. They may be one network's scores,
// probabilities and top class, beside constants and inputs that pass through. Among others, the
// user must choose, and several that are chosen come one after another.
func (g *Graph) Output(names []string, value func(index int) Value) *Flow {
	if len(names) == 0 {
		refusal.Raise("the model has no output")
	}
	if len(names) == 1 || slices.Contains(names, g.Select) {
		chosen := g.Choose("outputs", names)
		g.nameOutput(names[chosen])
		return AsFlow(value(chosen))
	}
	if chosen := g.Selections(); len(chosen) > 1 && !slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }) {
		g.Selected = true
		return joinOutputs(chosen, func(name string) *Flow { return AsFlow(value(slices.Index(names, name))) })
	}
	var scores, fullest *Flow
	most := -1
	for i := range names {
		var v Value
		if err := refusal.Catch(func() { v = value(i) }); err != nil {
			refusal.Raise("%w (that is for the output %.80q; --select can choose one of %s)", err, names[i], refusal.List(names))
		}
		f, ok := v.(*Flow)
		if !ok || !f.weighed {
			g.Assume("The output %.80q passes through no layer, and is left out.", names[i])
			continue
		}
		base, heads := f.scores()
		if scores != nil && base != scores {
			g.Choose("outputs from different branches", names)
		}
		scores = base
		if heads > most {
			fullest, most = f, heads
			g.nameOutput(names[i])
		}
	}
	if fullest == nil {
		refusal.Raise("the model has no fully connected layer or convolution")
	}
	return fullest
}

func joinOutputs(names []string, flow func(name string) *Flow) *Flow {
	rows := make([]Value, len(names))
	for i, name := range names {
		f := flow(name)
		rows[i] = f.Reshape([]int{ranked(f.shape, max(len(f.shape), 1))[0], -1})
	}
	return AsFlow(Join(rows, 1))
}

// nameOutput keeps an output's name, unless it is only a number, such as its place in a tuple.
func (g *Graph) nameOutput(name string) {
	g.OutputName = ""
	if _, err := strconv.Atoi(name); err != nil {
		g.OutputName = name
	}
}

// scores goes back over the operations that turn scores into probabilities or classes, and counts them.
func (f *Flow) scores() (base *Flow, heads int) {
	for ; f.parent != nil; f = f.parent {
		f.graph.Spend(1)
		switch o := f.op.(type) {
		case nil, toFloat32:
		case *lookup:
			if !o.Recodes && o.Head != sigmoid {
				return f, heads
			}
			if !o.Recodes {
				heads++
			}
		case softmax, decision, bothClasses:
			heads++
		default:
			if f.op != activation(sigmoid) {
				return f, heads
			}
			heads++
		}
	}
	return f, heads
}
