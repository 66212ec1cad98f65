package fold

import (
	"cmp"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// merger is a copy of a node with weights, while a run of nodes merges into it.
type merger struct {
	models.Node
	weights, bias []float64
	steps         []step
	roundings     float64 // that the run adds to each term
	swing         float64
}

// newMerger copies the node's parameters, and takes in the formats and the steps of the run.
func newMerger(node models.Node, run []*models.Node) *merger {
	m := &merger{Node: node, swing: 1}
	switch o := node.Op.(type) {
	case *op.Dense:
		m.Op = new(*o)
	case *op.Conv:
		m.Op = new(*o)
	}
	for _, p := range m.Op.Parameters() {
		p.Values = slices.Clone(p.Values)
	}
	m.weights, m.bias = m.Op.Parameters()[0].Values, m.Op.Parameters()[1].Values
	m.File.Constants = slices.Clone(m.File.Constants)
	for _, other := range run {
		m.steps = append(m.steps, stepsOf(other)...)
		m.File.Sums = m.File.Sums.Coarser(other.File.Sums)
	}
	for _, other := range run {
		m.roundings += m.constantRoundings(other)
	}
	for _, s := range m.steps {
		m.roundings++
		if s.arithmetic == op.Over { // a runtime may multiply by the reciprocal
			m.roundings++
		}
	}
	if m.File.Constants == nil && m.roundings > 0 {
		m.File.Constants = make([]float64, m.Width())
		for i := range m.File.Constants {
			_, m.File.Constants[i] = m.Op.(models.Linear).Offset(i)
		}
	}
	return m
}

// mostRoundings leaves no bound in any format.
const mostRoundings = 1 << 53

// constantRoundings counts the roundings in the constants that the file computes for a node.
func (m *merger) constantRoundings(node *models.Node) float64 {
	norm, ok := node.Op.(*op.BatchNorm)
	if !ok {
		return float64(node.File.Folded)
	}
	const deviation = 5 // one for variance + eps, and four for a square root that is only nearly right
	format := cmp.Or(m.File.Sums, models.Float64).Format()
	underflow := format.Tiny / (slices.Min(norm.Variance.Values) + norm.Eps)
	if !(underflow < 0.5) {
		return mostRoundings
	}
	return float64(node.File.Folded) + deviation + math.Floor(underflow/format.Unit)
}

func (m *merger) row(i int) []float64 {
	length := len(m.weights) / len(m.bias)
	return m.weights[i*length : (i+1)*length]
}

// finish writes the account of the rounding. It fails if a merged number is not finite, or if
// no one format both rounds most and overflows first.
func (m *merger) finish(original models.Node, run []*models.Node) (merged models.Node, ok bool) {
	formats := []models.Precision{original.File.Sums, original.File.Activation}
	for _, node := range run {
		formats = append(formats, node.File.Sums, node.File.Activation)
		m.swing *= max(node.File.Swing, 1)
	}
	if slices.Contains(formats, models.Float16) && slices.Contains(formats, models.BFloat16) {
		return merged, false
	}
	parameters := m.Op.Parameters()
	parameters[1].Absent = parameters[1].Absent && parameters[1].Max() == 0
	if m.roundings > 0 {
		if cmp.Or(m.File.Sums, models.Float64) == models.Float64 { // merging has rounded as much as the file does
			m.roundings = 2*m.roundings + float64(len(m.row(0)))
		}
		m.File.Folded = int(min(float64(m.File.Folded)+m.roundings, mostRoundings))
		m.File.Swing = min(max(m.File.Swing, 1)*m.swing, math.MaxFloat64)
	}
	return m.Node, models.Finite(parameters[0].Max()) && models.Finite(parameters[1].Max())
}

// intoRows merges a run that follows a node's sums. Each row of weights gives plane values.
func intoRows(node models.Node, run []*models.Node, plane int) (models.Node, bool) {
	m, last := newMerger(node, run), run[len(run)-1]
	m.File.Sums = m.File.Sums.Coarser(node.File.Activation) // any cast is now within the sums
	for _, other := range run[:len(run)-1] {
		m.File.Sums = m.File.Sums.Coarser(other.File.Activation)
	}
	m.Activation, m.Plane = last.Activation, last.Plane
	m.File.Activation, m.File.Steepest, m.File.HeadConstants = last.File.Activation, last.File.Steepest, last.File.HeadConstants
	if len(m.steps) > 0 && m.steps[0].arithmetic == op.Plus { // a bias as an operation of its own
		for i, v := range m.steps[0].by {
			m.File.Constants[i] += math.Abs(v)
			if i%plane == 0 {
				m.bias[i/plane] += v
			}
		}
		m.steps = m.steps[1:]
	}
	if len(m.steps) == 0 {
		return m.finish(node, run)
	}
	for i, a := range compose(m.steps, m.Width()) {
		if i%plane == 0 {
			row := m.row(i / plane)
			m.swing = max(m.swing, a.swing(max(slices.Max(row), -slices.Min(row)), m.File.Constants[i], m.File.Sums))
			for j := range row {
				row[j] *= a.scale
			}
			m.bias[i/plane] = float64(m.bias[i/plane]*a.scale) + a.shift
		}
		m.File.Constants[i] = m.File.Constants[i]*math.Abs(a.scale) + a.size
	}
	return m.finish(node, run)
}

// newInputMerger is for a run that comes before the node.
func newInputMerger(node models.Node, run []*models.Node) *merger {
	for _, other := range run {
		node.File.Sums = node.File.Sums.Coarser(other.File.Activation)
	}
	return newMerger(node, run)
}

// intoColumns merges a run that scales a dense node's inputs.
func intoColumns(node models.Node, run []*models.Node) (models.Node, bool) {
	m := newInputMerger(node, run)
	if len(m.steps) == 0 {
		return m.finish(node, run)
	}
	columns := compose(m.steps, len(m.row(0)))
	for _, a := range columns {
		m.swing = max(m.swing, a.swing(1, 0, m.File.Sums))
	}
	for i := range m.bias {
		row := m.row(i)
		for j := range columns {
			a := &columns[j]
			m.bias[i] += row[j] * a.shift
			m.File.Constants[i] += math.Abs(row[j]) * a.size
			row[j] *= a.scale
		}
	}
	return m.finish(node, run)
}

// reordered merges one node before a dense one, if it passes on each value exactly once.
// Weights that were added up or left out would no longer size the file's rounding.
func reordered(node models.Node, run []*models.Node) (models.Node, bool) {
	order, ok := run[0].Op.(*op.Select)
	if !ok || !slices.Equal(slices.Sorted(slices.Values(order.From)), op.Copy(order.In).From) {
		return node, false
	}
	m := newInputMerger(node, run)
	for i := range m.bias {
		row := m.row(i)
		for j, weight := range node.Op.(*op.Dense).Into(i) {
			row[order.From[j]] = weight
		}
	}
	return m.finish(node, run)
}
