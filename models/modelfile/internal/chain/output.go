package chain

import (
	"slices"
	"strconv"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
)

// Output returns the flow to build from a graph's outputs. They may be one network's scores,
// probabilities and top class. Among others, the user must choose.
func (g *Graph) Output(names []string, value func(index int) Value) *Flow {
	if len(names) == 0 {
		refusal.Raise("the model has no output")
	}
	if len(names) == 1 || slices.Contains(names, g.Select) {
		chosen := g.Choose("outputs", names)
		g.nameOutput(names[chosen])
		return AsFlow(value(chosen))
	}
	var scores, fullest *Flow
	most := -1
	for i := range names {
		var f *Flow
		if err := refusal.Catch(func() { f = AsFlow(value(i)) }); err != nil {
			refusal.Raise("%w (that is for the output %.80q; --select can choose one of %s)", err, names[i], refusal.List(names))
		}
		base, heads := f.scores()
		if i > 0 && base != scores {
			g.Choose("outputs from different branches", names)
		}
		if scores = base; heads > most {
			fullest, most = f, heads
			g.nameOutput(names[i])
		}
	}
	return fullest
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
		switch f.op.(type) {
		case nil:
		case softmax, decision, bothClasses:
			heads++
		default:
			if f.op != activation(models.NewActivation(models.Sigmoid)) {
				return f, heads
			}
			heads++
		}
	}
	return f, heads
}
