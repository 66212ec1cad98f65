package harden

import (
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// rewriter builds the network with copies. Scaling, pooling and routing carry the copies along,
// and the next weights take their mean. Before any other operator, extra nodes take that mean.
type rewriter struct {
	old, net  *models.Network
	constants [][]float64 // by old node, for the values that have no copy

	// Entry i is for old node i.
	became  []int
	layouts []layout
	merged  []int // the new node that has its very values, or 0 for none yet
}

// rewrite replaces each neuron or channel by its copies. The function and the layers stay.
func rewrite(old *models.Network, c copies, constants [][]float64) *models.Network {
	r := &rewriter{
		old: old, net: &models.Network{InputShape: old.InputShape, Head: old.Head}, constants: constants,
		became: []int{0}, layouts: []layout{unchanged(old.Inputs())}, merged: make([]int, len(old.Nodes)+1),
	}
	wanted, continues := map[int]layout{}, map[int]bool{}
	for l, layer := range layersOf(old) {
		for k, i := range layer.nodes {
			wanted[i], continues[i] = layoutOf(c[l]).spread(layer.plane), k > 0
		}
	}
	for i := 1; i <= len(old.Nodes); i++ {
		node, want := old.Node(i), wanted[i]
		var o models.Op
		var from []int
		if want == nil && i < len(old.Nodes) {
			o, want = carry(node.Op, r.received(i))
		} else if continues[i] {
			o = adjusting(node.Op, want)
		}
		if want == nil {
			want = unchanged(node.Width())
		}
		if o != nil {
			from = r.sources(i)
		} else {
			o, from = r.produce(i, want)
		}
		r.add(node, o, from...)
		rewritten := r.net.Node(len(r.net.Nodes))
		rewritten.Name, rewritten.Activation, rewritten.Gain = node.Name, node.Activation, node.Gain
		r.became, r.layouts = append(r.became, len(r.net.Nodes)), append(r.layouts, want)
	}
	return r.net
}

// add appends a node with no activation, which has the arithmetic and the feature maps of another.
func (r *rewriter) add(like *models.Node, o models.Op, from ...int) int {
	node := models.Node{Op: o, From: from, Activation: models.NewActivation(models.Identity)}
	node.File = models.Computation{Sums: like.File.Sums, Activation: like.File.Activation}
	if like.Plane > 0 && node.Width()%like.Plane == 0 {
		node.Plane = like.Plane
	}
	r.net.Nodes = append(r.net.Nodes, node)
	return len(r.net.Nodes)
}

// sources are the new nodes that hold the copies of what old node i reads.
func (r *rewriter) sources(i int) []int { return pick(r.became, r.old.Node(i).From, 1) }

// received is the layout of those nodes' values, one after another.
func (r *rewriter) received(i int) (joined layout) {
	start := 0
	for _, from := range r.old.Node(i).From {
		for _, old := range r.layouts[from] {
			joined = append(joined, start+old)
		}
		start += r.old.Width(from)
	}
	return joined
}

// mergedSources are the new nodes that hold exactly what old node i reads.
func (r *rewriter) mergedSources(i int) (sources []int) {
	for _, from := range r.old.Node(i).From {
		if r.layouts[from].keeps(r.old.Width(from)) {
			r.merged[from] = r.became[from]
		} else if r.merged[from] == 0 {
			r.merged[from] = r.merge(from)
		}
		sources = append(sources, r.merged[from])
	}
	return sources
}

// merge adds nodes that take the mean of the copies of old node i's values. It adds the copies in
// pairs, so that many need few nodes. It starts with a selection, since scaling that directly
// follows a layer could count as part of that layer.
func (r *rewriter) merge(i int) int {
	node, at, held := r.old.Node(i), r.became[i], r.layouts[i]
	width := node.Width()
	counts := held.counts(width)
	for {
		places := held.places(width)
		left, right := &op.Select{In: len(held)}, &op.Select{In: len(held)}
		held = nil
		most := slices.Max(counts)
		for pair := 0; pair == 0 || 2*pair < most; pair++ {
			for old, own := range places {
				if pair == 0 || 2*pair < len(own) {
					held = append(held, old)
					left.From, right.From = append(left.From, placeOf(own, 2*pair)), append(right.From, placeOf(own, 2*pair+1))
				}
			}
		}
		if slices.Max(right.From) == op.Zero {
			at = r.add(node, left, at)
		} else {
			at = r.add(node, &op.Add{Width: len(held), Signs: []float64{1, 1}}, r.add(node, left, at), r.add(node, right, at))
		}
		if len(held) == width {
			break
		}
	}
	divisors, constants := make([]float64, width), make([]float64, width)
	for j, count := range counts {
		divisors[j] = float64(max(count, 1))
		if count == 0 {
			constants[j] = r.constants[i][j]
		}
	}
	if slices.Max(counts) > 1 {
		at = r.add(node, scaling(op.Over, divisors, node.Plane), at)
	}
	if slices.ContainsFunc(constants, func(v float64) bool { return v != 0 }) {
		at = r.add(node, scaling(op.Plus, constants, node.Plane), at)
	}
	return at
}

func placeOf(places []int, nth int) int {
	if nth < len(places) {
		return places[nth]
	}
	return op.Zero
}

// scaling has one constant for each channel if that is enough, and else one for each value.
func scaling(arithmetic op.Arithmetic, by []float64, plane int) *op.Scale {
	s := &op.Scale{Repeat: op.Repeat{Width: len(by), Plane: max(plane, 1)}, Arithmetic: arithmetic}
	for channel := range slices.Chunk(by, s.Plane) {
		if slices.Min(channel) != slices.Max(channel) {
			return scaling(arithmetic, by, 1)
		}
		s.By.Values = append(s.By.Values, channel[0])
	}
	return s
}

// produce gives the operator that computes the wanted copies of old node i's values, and its sources.
func (r *rewriter) produce(i int, want layout) (models.Op, []int) {
	node := r.old.Node(i)
	constants := func() []float64 { return models.Received(node, r.constants, nil) }
	switch o := node.Op.(type) {
	case *op.Dense:
		return denseRows(denseReading(o, r.received(i), constants), want), r.sources(i)
	case *op.Conv:
		if reading := convReading(o, r.received(i), constants); reading != nil {
			wide, _ := convFilters(reading, want)
			return wide, r.sources(i)
		}
	}
	from := r.mergedSources(i)
	if want.keeps(node.Width()) {
		return node.Op, from
	}
	in, _ := node.Op.Size()
	wide, reads := widen(node.Op, want)
	switch add, adds := node.Op.(*op.Add); {
	case adds && !slices.ContainsFunc(node.From, func(from int) bool { return r.old.Width(from) != add.Width }):
		for k := range from {
			from[k] = r.add(node, &op.Select{In: add.Width, From: want}, from[k])
		}
	case reads != nil:
		from = []int{r.add(node, &op.Select{In: in, From: reads}, from...)}
	}
	return wide, from
}
