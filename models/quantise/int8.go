package quantise

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fold"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

func toInt8(net *models.Network, rows models.Matrix, rounding models.Rounding) (*models.Network, error) {
	for i, node := range net.Nodes {
		switch node.Op.(type) {
		case *op.Radial:
			return nil, fmt.Errorf("%s has no int8 form: integer runtimes have no kernel for distances to centres", net.NodeLabel(i+1))
		case *op.LayerNorm:
			return nil, fmt.Errorf("%s has no int8 form: it divides by a deviation that depends on the row", net.NodeLabel(i+1))
		}
	}
	if rows.Rows == 0 || rows.Cols != net.Inputs() {
		return nil, fmt.Errorf("int8 takes its scales from rows of data, and needs at least one of %d values", net.Inputs())
	}
	folded := joined(spellOut(fold.Network(spellOut(net, ends(net)), false), nil))
	m := &marker{Network: &models.Network{InputShape: net.InputShape, Head: net.Head}, rounding: rounding, source: folded}
	m.sums, m.values = observe(folded, rows)
	if err := m.markAll(); err != nil {
		return nil, err
	}
	integer, err := lower(m.Network, rounding, false)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(integer.Widths(), net.Widths()) {
		return nil, fmt.Errorf("in int8 its layers would have the widths %v, and not %v", integer.Widths(), net.Widths())
	}
	return integer, nil
}

// ends tells the nodes that only prepare the inputs, or scale and reorder the outputs.
func ends(net *models.Network) []bool {
	outside := make([]bool, len(net.Nodes)+1)
	outside[0] = true
	for i, node := range net.Nodes {
		switch node.Op.(type) {
		case *op.Scale, *op.Scale32, *op.BatchNorm, *op.Clip, *op.Select:
			outside[i+1] = !slices.ContainsFunc(node.From, func(from int) bool {
				return !outside[from] || from > 0 && net.Node(from).Activation.Kind != models.Identity
			})
		}
	}
	for i := len(net.Nodes); i > 0 && len(net.Node(i).From) == 1 && !net.Node(i).Activates(); i = net.Node(i).From[0] {
		switch net.Node(i).Op.(type) {
		case *op.Scale, *op.Scale32, *op.Select:
			outside[i] = true
		default:
			return outside
		}
	}
	return outside
}

// spellOut turns the scaling and BatchNorms of the chosen nodes into steps of float32, which nothing
// folds. With none chosen, it turns every BatchNorm into a product and a sum.
func spellOut(net *models.Network, chosen []bool) *models.Network {
	spelt, at := &models.Network{InputShape: net.InputShape, Head: net.Head}, []int{0}
	for i, node := range net.Nodes {
		ops := []models.Op{node.Op}
		if norm, ok := node.Op.(*op.BatchNorm); ok && (chosen == nil || chosen[i+1]) {
			ops = normSteps(norm, chosen != nil)
		}
		from := renumber(node.From, at)
		for k, o := range ops {
			if scale, ok := o.(*op.Scale); ok && chosen != nil && chosen[i+1] {
				o = &op.Scale32{Step: *scale}
			}
			part := node
			part.Op, part.From = o, from
			if k < len(ops)-1 {
				part.Activation = models.NewActivation(models.Identity)
			}
			spelt.Nodes = append(spelt.Nodes, part)
			from = []int{len(spelt.Nodes)}
		}
		at = append(at, len(spelt.Nodes))
	}
	return spelt
}

// normSteps may take the mean off first, so that a large one does not swamp float32.
func normSteps(norm *op.BatchNorm, meanFirst bool) (steps []models.Op) {
	count := max(len(norm.Weight.Values), len(norm.Bias.Values), len(norm.Mean.Values), len(norm.Variance.Values))
	factor, shift := models.Parameter{Name: norm.Weight.Name}, models.Parameter{Name: norm.Bias.Name}
	for k := range count {
		i := k * max(norm.Plane, 1)
		offset, _ := norm.Offset(i)
		factor.Values, shift.Values = append(factor.Values, norm.Row(nil, i)[0].Weight), append(shift.Values, offset)
	}
	if meanFirst {
		steps, shift = append(steps, &op.Scale{Repeat: norm.Repeat, Arithmetic: op.Minus, By: norm.Mean}), norm.Bias
	}
	return append(steps, &op.Scale{Repeat: norm.Repeat, Arithmetic: op.Times, By: factor}, &op.Scale{Repeat: norm.Repeat, Arithmetic: op.Plus, By: shift})
}

// observe gives ranges that hold 0 and each node's values on the rows, before and after its activation.
func observe(net *models.Network, rows models.Matrix) (sums, values []models.Interval) {
	prepared, size, count := batch.Prepare[float64](net), batch.TileRows(net), len(net.Nodes)+1
	tiles, seen := make([]*batch.Tile[float64], parallel.Workers()), make([][]models.Interval, parallel.Workers())
	parallel.For((rows.Rows+size-1)/size, func(worker, n int) {
		if tiles[worker] == nil {
			tiles[worker], seen[worker] = prepared.NewTile(), make([]models.Interval, 2*count)
		}
		tile, own := tiles[worker], seen[worker]
		tile.Enter(rows.Slice(n*size, min(rows.Rows, (n+1)*size)).Values)
		own[count] = widened(own[count], tile.Values[0])
		for i := 1; i < count; i++ {
			z, a := tile.Sums(i), net.Node(i).Activation
			own[i] = widened(own[i], z)
			kernel.Activate(a, z, z)
			if a.Exact() {
				own[count+i] = a.Image(own[i]).Hull(models.Interval{})
			} else {
				own[count+i] = widened(own[count+i], z)
			}
		}
	})
	all := make([]models.Interval, 2*count)
	for _, own := range seen {
		for i, v := range own {
			all[i] = all[i].Hull(v)
		}
	}
	return all[:count], all[count:]
}

// widened is unlimited if a value is NaN.
func widened(v models.Interval, values []float64) models.Interval {
	for _, x := range values {
		if !v.Contains(x) {
			v = v.Hull(models.Point(x)).Sane()
		}
	}
	return v
}

// marker copies a float network, with coded parameters and a mark wherever values must be codes.
type marker struct {
	*models.Network
	rounding     models.Rounding
	source       *models.Network
	sums, values []models.Interval
}

// spanning is the coding whose codes span a range that holds 0.
func spanning(v models.Interval) models.Coding {
	scale := cmp.Or(normalScale(v.Width()/255), 1)
	return models.Coding{Format: models.Int8, Scale: scale, Zero: int32(min(math.RoundToEven(-v.Lo/scale), 255)) + math.MinInt8}
}

// normalScale rounds to float32, and keeps clear of scales whose products underflow.
func normalScale(scale float64) float64 {
	if scale == 0 {
		return 0
	}
	return float64(float32(max(scale, 0x1p-60)))
}

var identity = models.NewActivation(models.Identity)

func (m *marker) add(node models.Node, o models.Op, activation models.Activation, from ...int) int {
	node.Op, node.From, node.Activation = o, from, activation
	m.Nodes = append(m.Nodes, node)
	return len(m.Nodes)
}

func (m *marker) mark(node int, to models.Coding) int {
	return m.add(models.Node{}, &Mark{Quantise: op.Quantise{Width: m.Width(node), To: to, TiesAway: m.rounding != models.FloatRounding}}, identity, node)
}

func (m *marker) markAll() error {
	if !(m.values[0].Magnitude() < math.MaxFloat32) {
		return errors.New("a row has a value that is not finite in float32")
	}
	outside, beforeWeights := ends(m.source), make([]bool, len(m.source.Nodes)+1)
	for i, node := range slices.Backward(m.source.Nodes) {
		for _, from := range node.From {
			beforeWeights[from] = beforeWeights[from] || beforeWeights[i+1] || node.Op.Role() == models.Weighs
		}
	}
	at, coded := []int{0}, map[int]int{} // the nodes of the values, and of the codes of those that are floats
	for i, node := range m.source.Nodes {
		if !(max(m.sums[i+1].Magnitude(), m.values[i+1].Magnitude()) < math.MaxFloat32) {
			return fmt.Errorf("%s overflows float32 on one of the rows", m.source.NodeLabel(i+1))
		}
		from := renumber(node.From, at)
		for k, source := range node.From {
			if _, ok := m.Coding(from[k]); !ok && !outside[i+1] {
				if coded[source] == 0 {
					coded[source] = m.mark(from[k], spanning(m.values[source]))
				}
				from[k] = coded[source]
			}
		}
		at = append(at, m.markNode(i+1, from, outside[i+1], beforeWeights[i+1]))
	}
	return nil
}

// markNode adds node i, and returns the node that then has its values.
func (m *marker) markNode(i int, from []int, outside, beforeWeights bool) int {
	node := *m.source.Node(i)
	o, a := node.Op, node.Activation
	in, _ := m.Coding(from[0])
	if !outside {
		o = coded(o, in)
	}
	_, copies := o.(interface{ Copies() })
	_, means := o.(*op.AvgPool)
	if a.Exact() && a.Range().Lo == 0 && beforeWeights && !copies && !outside {
		return m.mark(m.add(node, o, a, from...), spanning(m.values[i]))
	}
	last := m.add(node, o, identity, from...)
	switch {
	case a.Kind == models.Identity && outside, copies && len(from) == 1 && !outside:
	case means && m.rounding != models.FloatRounding: // those runtimes' means keep their coding
		last = m.mark(last, in)
	default:
		last = m.mark(last, spanning(m.sums[i]))
	}
	if a.Kind == models.Identity {
		return last
	}
	return m.mark(m.add(node, op.Copy(node.Width()), a, last), spanning(m.values[i]))
}

// coded returns an operator with its first parameter in int8, given the coding of its inputs.
func coded(o models.Op, in models.Coding) models.Op {
	if len(o.Parameters()) == 0 {
		return o
	}
	o = op.CloneOp(o)
	p := o.Parameters()[0]
	if scale, ok := o.(*op.Scale); ok && scale.Arithmetic == op.Over { // a divisor's code could be 0
		scale.Arithmetic = op.Times
		for i, v := range p.Values {
			p.Values[i] = 1 / v
		}
	}
	scale := p.Max() / math.MaxInt8
	if o.Role() == models.Weighs { // the bias must leave room in 32 bits
		bias := o.Parameters()[1]
		scale, bias.Format, bias.Codings = max(scale, bias.Max()/(in.Scale*(1<<30))), "", nil
	}
	c := models.Coding{Format: models.Int8, Scale: cmp.Or(normalScale(scale), 1)}
	p.Format, p.Codings = c.Format, []models.Coding{c}
	for i, v := range p.Values {
		p.Values[i] = c.Value(c.Code(v))
	}
	return o
}
