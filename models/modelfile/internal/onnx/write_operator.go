package onnx

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"ftnet/models"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// network adds the nodes that turn the current value into a row of logits.
func (g *writer) network(net *models.Network) error {
	values, place := []written{g.written}, 0
	for i := range net.Nodes {
		n := &nodeWriter{writer: g, Node: &net.Nodes[i], prefix: strconv.Itoa(place) + "."}
		n.gatherSources(values)
		count := len(g.nodes)
		if err := n.operator(); err != nil {
			return fmt.Errorf("%s: %w", net.NodeLabel(i+1), err)
		}
		if n.Name != "" && n.Op.Role() != models.Weighs && len(g.nodes) > count { // weights name their layer
			g.rename(g.claim(n.Name))
		}
		g.activate(n.Activation, n.File.Activation)
		values, place = append(values, g.written), place+2
		if n.Activation.Kind == models.Gaussian {
			place--
		}
	}
	g.flatten()
	return nil
}

// nodeWriter writes one node of a network.
type nodeWriter struct {
	*writer
	*models.Node
	prefix  string // of a parameter with no name, as in a state dict
	sources []written
}

// gatherSources brings the node's sources to the type that it computes in. In a frame, a node with
// stored tensors has the type that its file gave it, and any other that of its first source.
func (n *nodeWriter) gatherSources(values []written) {
	kind := values[n.From[0]].kind
	stored := slices.DeleteFunc(n.Op.Parameters(), func(p *models.Parameter) bool { return p.Name == "" && n.Op.Role() != models.Weighs })
	if n.frame != nil && (len(stored) > 0 || !kind.Float()) {
		kind = tensor.Type(cmp.Or(n.File.Sums, models.Float64))
		for _, p := range stored {
			if own := tensor.Type(p.Format); own.Float() && own.Size() > kind.Size() {
				kind = own
			}
		}
	}
	for _, from := range n.From {
		n.written = values[from]
		n.cast(kind)
		n.sources = append(n.sources, n.written)
	}
}

// parameter stores a parameter under its own name, if it has one.
func (n *nodeWriter) parameter(p models.Parameter, role string, shape ...int) string {
	return n.array(cmp.Or(p.Name, n.prefix+role), n.kind, p.Values, shape...)
}

// lacks reports whether a bias can be left out, as it was in its file.
func lacks(bias models.Parameter) bool { return bias.Absent && bias.Max() == 0 }

var arithmetic = map[op.Arithmetic]string{op.Plus: "Add", op.Minus: "Sub", op.Times: "Mul", op.Over: "Div"}

func (n *nodeWriter) operator() error {
	if add, ok := n.Op.(*op.Add); ok {
		n.sum(add)
		return nil
	}
	n.join(n.sources)
	switch o := n.Op.(type) {
	case *op.Dense:
		n.dense(o)
	case *op.Radial:
		n.radial(o)
	case *op.Conv:
		n.conv(o)
	case *op.MaxPool:
		n.add("MaxPool", nil, n.pool(o.Window, o.Channels)...)
	case *op.AvgPool:
		n.averagePool(o)
	case *op.Scale:
		n.add(arithmetic[o.Arithmetic], []string{n.parameter(o.By, o.Kind(), n.broadcast(len(o.By.Values), o.Plane)...)})
	case *op.PReLU:
		n.add("PRelu", []string{n.parameter(o.Slopes, "weight", n.broadcast(len(o.Slopes.Values), o.Plane)...)})
	case *op.BatchNorm:
		n.batchNorm(o)
	case *op.LayerNorm:
		n.layerNorm(o)
	case *op.Clip:
		n.limit(o)
	case *op.Select:
		n.pick(o.From)
	default:
		return fmt.Errorf("the operator %s cannot be written as ONNX", o.Kind())
	}
	return nil
}

// join makes the values, one after another, the current one.
func (g *writer) join(parts []written) {
	g.written = parts[0]
	if len(parts) == 1 {
		return
	}
	uneven := slices.ContainsFunc(parts, func(part written) bool { return !slices.Equal(part.shape[1:], parts[0].shape[1:]) })
	names, size := make([]string, len(parts)), 0
	for i, part := range parts {
		g.written = part
		if uneven {
			g.flatten()
		}
		names[i], size = g.name, size+g.shape[0]
	}
	g.name, g.shape = names[0], slices.Concat([]int{size}, g.shape[1:])
	g.add("Concat", names[1:], integerAttribute("axis", 1))
}

// broadcast is the shape in which count constants meet the rows as [op.Repeat] says. It reshapes
// the rows if they have no such axes.
func (g *writer) broadcast(count, plane int) []int {
	plane = max(plane, 1)
	if count == 1 {
		return nil
	}
	first, last := g.axesOf(count*plane), g.axesOf(plane)
	if first < 0 || last < 0 {
		g.view(slices.DeleteFunc([]int{tensor.Count(g.shape) / count / plane, count, plane}, func(size int) bool { return size == 1 })...)
		return g.broadcast(count, plane)
	}
	return slices.Concat(g.shape[first:last], slices.Repeat([]int{1}, len(g.shape)-last))
}

// axesOf is the axis from which on a row's shape holds so many values, or −1.
func (g *writer) axesOf(values int) (axis int) {
	axis = len(g.shape)
	for axis >= 0 && tensor.Count(g.shape[axis:]) != values {
		axis--
	}
	return axis
}

func (n *nodeWriter) dense(d *op.Dense) {
	n.flatten()
	n.shape = []int{d.Out}
	if !lacks(d.Bias) {
		n.add("Gemm", []string{n.parameter(d.Weights, "weight", d.Out, d.In), n.parameter(d.Bias, "bias", d.Out)}, integerAttribute("transB", 1))
		return
	}
	columns := models.Parameter{Name: d.Weights.Name, Values: make([]float64, d.In*d.Out)}
	for at, value := range d.Weights.Values {
		columns.Values[at%d.In*d.Out+at/d.In] = value
	}
	n.add("MatMul", []string{n.parameter(columns, "weight", d.In, d.Out)})
}

func (n *nodeWriter) radial(r *op.Radial) {
	n.flatten()
	centres, sigma := n.parameter(r.Centres, "centres", r.Out, r.In), n.parameter(r.Sigma, "sigma", r.Out)
	n.withList("Unsqueeze", 13, "axes", []int{1})
	n.add("Sub", []string{centres})
	n.add("Mul", []string{n.name})
	n.withList("ReduceSum", 13, "axes", []int{2}, integerAttribute("keepdims", 0))
	n.add("Div", []string{sigma})
	n.shape = []int{r.Out}
}

func (n *nodeWriter) batchNorm(b *op.BatchNorm) {
	switch plane := max(b.Plane, 1); {
	case tensor.Count(n.shape[1:]) == plane:
	case plane == 1:
		n.flatten()
	default:
		n.view(b.Width/plane, plane)
	}
	var operands []string
	for i, p := range b.Parameters() {
		each := models.Parameter{Name: p.Name, Values: slices.Repeat(p.Values, n.shape[0]/len(p.Values))}
		operands = append(operands, n.parameter(each, []string{"weight", "bias", "running_mean", "running_var"}[i], n.shape[0]))
	}
	n.add("BatchNormalization", operands, floatAttribute("epsilon", b.Eps))
}

func (n *nodeWriter) layerNorm(l *op.LayerNorm) {
	run := len(l.Weight.Values)
	if n.shape[len(n.shape)-1] != run {
		n.view(slices.Concat(slices.Repeat([]int{l.Width / run}, min(l.Width/run-1, 1)), []int{run})...)
	}
	weight, bias := n.parameter(l.Weight, "weight", run), n.parameter(l.Bias, "bias", run)
	if n.has(17) {
		n.add("LayerNormalization", []string{weight, bias}, floatAttribute("epsilon", l.Eps))
		return
	}
	values, last := n.name, integersAttribute("axes", -1)
	n.add("ReduceMean", nil, last)
	n.from(values, "Sub")
	centred := n.name
	n.withConstant("Pow", 2)
	n.add("ReduceMean", nil, last)
	n.withConstant("Add", l.Eps)
	n.add("Sqrt", nil)
	n.from(centred, "Div")
	n.add("Mul", []string{weight})
	n.add("Add", []string{bias})
}

// from adds a node whose second operand is the current value.
func (g *writer) from(first, op string) {
	second := g.name
	g.name = first
	g.add(op, []string{second})
}

func (g *writer) limit(c *op.Clip) {
	var lows, highs []float64
	for _, limits := range c.Limits {
		lows, highs = append(lows, limits.Lo), append(highs, limits.Hi)
	}
	if slices.Min(lows) == slices.Max(lows) && slices.Min(highs) == slices.Max(highs) && c.Limits[0].Bounded() {
		g.clip(lows[0], highs[0])
		return
	}
	if !math.IsInf(slices.Max(lows), -1) {
		g.add("Max", []string{g.setting("min", lows, g.shape...)})
	}
	if !math.IsInf(slices.Min(highs), 1) {
		g.add("Min", []string{g.setting("max", highs, g.shape...)})
	}
}

func (n *nodeWriter) sum(a *op.Add) {
	rows := n.sources
	if slices.ContainsFunc(rows, func(row written) bool { return tensor.Count(row.shape) != a.Width }) {
		n.join(rows)
		joined := n.written
		rows = nil
		for places := range slices.Chunk(op.Copy(a.Width*len(a.Signs)).From, a.Width) {
			n.written = joined
			n.pick(places)
			rows = append(rows, n.written)
		}
	}
	n.written = rows[0]
	if a.Signs[0] < 0 {
		n.add("Neg", nil)
	}
	for k, row := range rows[1:] {
		total := n.written
		n.written = row
		n.view(total.shape...)
		n.from(total.name, map[float64]string{1: "Add", -1: "Sub"}[a.Signs[k+1]])
	}
}

// pick selects values as [op.Select] does, by whole channels if it can.
func (g *writer) pick(from []int) {
	if slices.Equal(from, op.Copy(tensor.Count(g.shape)).From) {
		return
	}
	places := wholeChannels(from, tensor.Count(g.shape[1:]))
	if places == nil {
		g.flatten()
		places = slices.Clone(from)
	}
	if slices.Contains(places, op.Zero) {
		rank := len(g.shape) + 1
		pads := make([]int, 2*rank)
		pads[rank+1] = 1 // at the end of axis 1
		g.withList("Pad", 11, "pads", pads)
		for i, place := range places {
			if place == op.Zero {
				places[i] = g.shape[0]
			}
		}
	}
	g.add("Gather", []string{g.integers("places", places...)}, integerAttribute("axis", 1))
	g.shape = slices.Concat([]int{len(places)}, g.shape[1:])
}

// wholeChannels lists the channels that a selection copies, or is nil if it takes them apart.
func wholeChannels(from []int, plane int) (channels []int) {
	for run := range slices.Chunk(from, plane) {
		first, step := run[0]/plane*plane, 1
		if run[0] == op.Zero {
			first, step = op.Zero, 0
		}
		for j, place := range run {
			if place != first+j*step || len(run) < plane {
				return nil
			}
		}
		channels = append(channels, min(first, first/plane))
	}
	return channels
}
