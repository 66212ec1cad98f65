package statedict

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// activationWord stands for a layer's activation in the user's order.
const activationWord = "act"

const maxName = 512

const branchCure = "list one chain's layers or prefixes with --select A,B, or " + refusal.ExportCure

// Arrange passes the input through the units in the user's order, or else in the only one that their
// shapes and names allow. Between two layers, the activation is left for the user to name.
func Arrange(g *chain.Graph, units []Unit) *chain.Flow { return run(g, arranged(g, units)) }

func arranged(g *chain.Graph, units []Unit) []Unit {
	if len(units) > 2*chain.MaxLayers {
		refusal.Raise("the network has more than the limit of %d layers", chain.MaxLayers)
	}
	if at := slices.IndexFunc(units, func(u Unit) bool { return len(u.Name) > maxName }); at >= 0 {
		refusal.Raise("the name %.80q is longer than the limit of %d bytes", units[at].Name, maxName)
	}
	var sequence []Unit
	if g.Order != nil && g.OwnRecord == nil {
		sequence = asGiven(units, g.Order)
		g.Assume("The order of the layers is as given: %s.", refusal.List(g.Order))
		g.Order = nil
	} else {
		units = withoutAliases(units)
		layers := inParts(g, slices.DeleteFunc(slices.Clone(units), func(u Unit) bool { return u.Norm }))
		if g.OwnRecord == nil && len(layers) > 1 {
			g.Assume("The layers are taken to run once each, in the order that their shapes and names give: %s.", refusal.List(names(layers)))
		}
		sequence = withNorms(g, layers, units)
		if slices.ContainsFunc(layers, func(u Unit) bool { return u.Run }) || !wholeSequential(units) {
			doubtSkips(g, layers)
		}
	}
	return sequence
}

func run(g *chain.Graph, sequence []Unit) *chain.Flow {
	flow := g.Input([]int{chain.Batch, chain.AnyWidth}, "")
	for _, unit := range sequence {
		if !unit.Norm {
			flow = flow.Unrecorded("")
		}
		flow = unit.Apply(flow)
	}
	return flow
}

// activationPlace makes a BatchNorm that comes next follow the activation.
var activationPlace = Unit{Name: activationWord, Apply: func(x *chain.Flow) *chain.Flow { return x }}

func asGiven(units []Unit, order []string) []Unit {
	var sequence []Unit
	used := map[tensor.Identity]bool{}
	for _, name := range order {
		matches := slices.DeleteFunc(slices.Clone(units), func(u Unit) bool { return u.Name != name })
		if len(matches) == 0 {
			matches = slices.DeleteFunc(slices.Clone(units), func(u Unit) bool { return !strings.HasSuffix(u.Name, "."+name) })
		}
		if len(matches) == 0 && name == activationWord {
			matches = []Unit{activationPlace}
		}
		if len(matches) != 1 {
			refusal.Raise("--layer-order names %.80q, which is not exactly one of %s", name, refusal.List(names(units)))
		}
		sequence, used[matches[0].Tie] = append(sequence, matches[0]), true
	}
	for _, unit := range units {
		if !used[unit.Tie] {
			refusal.Raise("--layer-order leaves out %.80q, and every layer must be used: list it, or choose a part with --select", unit.Name)
		}
	}
	return sequence
}

func askOrder(problem string, units []Unit) {
	refusal.Raise("%s: list the layers in the order in which they run, such as --layer-order %s", problem, orderFlag(names(units)))
}

func orderFlag(list []string) string {
	plain := "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._,"
	if flag := strings.Join(list, ","); strings.Trim(flag, plain) == "" && len(flag) < 2000 {
		return flag
	}
	return "A,B,… with the names " + refusal.List(list)
}

// withoutAliases handles layers that appear under several names. Within one Sequential that is a
// layer used again. Where a Sequential lists all the layers, their names outside it are aliases.
func withoutAliases(units []Unit) []Unit {
	distinct := map[tensor.Identity]bool{}
	containers := map[string][]Unit{}
	for _, unit := range units {
		distinct[unit.Tie] = true
		if container, _, ok := position(unit.Name); ok {
			containers[container] = append(containers[container], unit)
		}
	}
	if len(distinct) == len(units) {
		return units
	}
	var complete [][]Unit
	for _, members := range containers {
		held := map[tensor.Identity]bool{}
		for _, member := range members {
			held[member.Tie] = true
		}
		if len(held) == len(distinct) {
			complete = append(complete, members)
		}
	}
	if len(complete) != 1 {
		askOrder("some layers share their weights, and the file does not say whether they are one layer with two names or run twice", units)
	}
	return complete[0]
}

// chained returns the one order in which the layers fit together.
func chained(layers []Unit) []Unit {
	if len(layers) == 0 {
		refusal.Raise("the file holds no fully connected layer")
	}
	// A generator's output fits its discriminator's input, but they are not one network.
	if parts := prefixes(layers); len(parts) > 1 && slices.ContainsFunc(parts, namesAModel) && !ofOneModel(parts) {
		refusal.Raise("the file holds several models, %s: choose one with --select, or list its parts with --select A,B", refusal.List(parts))
	}
	if a, b, found := rivals(names(layers)); found {
		refusal.Raise("the names %.80q and %.80q suggest several models or branches: %s; %s", a, b, branchCure, plainCure)
	}
	orders, complete := chains(layers, byNumber)
	if len(orders) == 1 && complete {
		return orders[0]
	}
	if len(orders) > 0 || !complete {
		if byRoles, complete := chains(layers, byRole); len(byRoles) == 1 && complete {
			return byRoles[0]
		}
		askOrder("the shapes and names of the layers leave their order open", append(orders, layers)[0])
	}
	orders, _ = chains(layers, func(_, _ []string) int { return 0 })
	if len(orders) > 0 && len(prefixes(layers)) < 2 {
		askOrder("the shapes of the layers do not fit in the order of their numbers", orders[0])
	}
	if parts := prefixes(layers); len(parts) > 1 {
		refusal.Raise("the layers do not form one chain, so the file holds several models or branches, %s: choose one with --select, or list its parts with --select A,B", refusal.List(parts))
	}
	var shapes []string
	for _, layer := range layers {
		shapes = append(shapes, fmt.Sprintf("%s: %d→%d", layer.Name, layer.In, layer.Out))
	}
	refusal.Raise("the layers %s do not form one chain: the model has a branch, a skip connection, several heads or an unused layer: %s",
		refusal.List(shapes), branchCure)
	return nil
}

// prefixes lists the outermost containers of several layers that tell the layers apart.
func prefixes(layers []Unit) []string {
	for depth := 1; ; depth++ {
		counts := map[string]int{}
		var found []string
		for _, layer := range layers {
			if parts := strings.Split(layer.Name, "."); len(parts) > depth {
				prefix := strings.Join(parts[:depth], ".")
				counts[prefix]++
				if (counts[prefix] > 1 || layer.Run) && !slices.Contains(found, prefix) {
					found = append(found, prefix)
				}
			}
		}
		if len(found) != 1 {
			return found
		}
	}
}

// chains finds up to two orders in which each layer's width fits the next and no two names are
// out of order. The search is complete unless it ran out of steps.
func chains(layers []Unit, compare func(a, b []string) int) (orders [][]Unit, complete bool) {
	split := make([][]string, len(layers))
	for i, layer := range layers {
		split[i] = words(layer.Name)
	}
	later, waiting := make([][]int, len(layers)), make([]int, len(layers))
	for i := range layers {
		for j := range layers {
			if compare(split[i], split[j]) < 0 {
				later[i] = append(later[i], j)
				waiting[j]++
			}
		}
	}
	release := func(i, change int) {
		waiting[i] -= change
		for _, j := range later[i] {
			waiting[j] += change
		}
	}
	steps := 20 * chain.MaxLayers
	var extend func(order []Unit)
	extend = func(order []Unit) {
		steps--
		if len(order) == len(layers) {
			orders = append(orders, slices.Clone(order))
		}
		for i, layer := range layers {
			if waiting[i] == 0 && steps > 0 && len(orders) < 2 && (len(order) == 0 || order[len(order)-1].Out == layer.In) {
				release(i, -1)
				extend(append(order, layer))
				release(i, +1)
			}
		}
	}
	extend(make([]Unit, 0, len(layers)))
	return orders, steps > 0
}
