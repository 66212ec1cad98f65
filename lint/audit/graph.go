package audit

import (
	"cmp"
	"slices"
	"strings"

	"ftnet/models"
)

// Step is one box in a diagram of the network: a layer, a pooling, or a place where branches join.
// Steps count from 1, and 0 is the input.
type Step struct {
	Layer      int    `json:"layer,omitempty"` // 0 for none
	Name       string `json:"name,omitempty"`
	Kind       string `json:"kind"`
	Activation string `json:"activation,omitempty"`
	Shape      []int  `json:"shape"`
	From       []int  `json:"from"`
}

// GraphOf lists the steps, each after those that it reads.
func GraphOf(net *models.Network) (steps []Step) {
	w, layerAt := Weighed{Network: net, All: net.Layers()}, map[int]int{}
	for i, layer := range w.All {
		layerAt[layer.Node] = i + 1
	}
	sources := make([][]int, len(net.Nodes)+1) // the steps whose values each node holds
	sources[0] = []int{0}
	for i := 1; i <= len(net.Nodes); i++ {
		node := net.Node(i)
		for _, from := range node.From {
			sources[i] = append(sources[i], sources[from]...)
		}
		sources[i] = slices.Compact(slices.Sorted(slices.Values(sources[i])))
		step := Step{Layer: layerAt[i], Name: node.Name, Kind: node.Op.Kind(), Shape: w.axes(i), From: sources[i]}
		switch l := step.Layer; {
		case l > 0:
			step.Name, step.Kind = cmp.Or(w.First(l).Name, node.Name), w.First(l).Op.Kind()
			if !w.All[l-1].Output {
				step.Activation = activationName(node)
			}
		case len(step.From) > 1 && node.Op.Role() == models.Routes:
			if step.Kind == "select" {
				step.Kind = "join"
			}
		case !strings.HasSuffix(step.Kind, "pool") && (i < len(net.Nodes) || len(step.From) == 1):
			continue
		}
		steps = append(steps, step)
		sources[i] = []int{len(steps)}
	}
	return steps
}
