package quantise

import (
	"fmt"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// step is a node of a marked network that has either an operator or an activation.
type step struct {
	models.Node
	label         string
	width         int
	readers       []int
	afterMark     bool // or is one
	beforeMark    bool
	beforeWeights bool
}

// split gives each activation a step of its own, and drops plain copies.
func split(net *models.Network) []step {
	steps, at := []step{{width: net.Inputs()}}, []int{0}
	add := func(node models.Node, label string, width int) int {
		s := step{Node: node, label: label, width: width, afterMark: isMark(node.Op)}
		for _, from := range node.From {
			steps[from].readers = append(steps[from].readers, len(steps))
			s.afterMark = s.afterMark || steps[from].afterMark
		}
		steps = append(steps, s)
		return len(steps) - 1
	}
	for i, node := range net.Nodes {
		bare := models.Node{Name: node.Name, Op: node.Op, Plane: node.Plane, Gain: node.Gain}
		for _, from := range node.From {
			bare.From = append(bare.From, at[from])
		}
		last := bare.From[0]
		if s, ok := node.Op.(*op.Select); !ok || len(node.From) > 1 || !slices.Equal(s.From, op.Copy(s.In).From) {
			last = add(bare, net.NodeLabel(i+1), node.Width())
		}
		if a := node.Activation; a.Kind != models.Identity {
			last = add(models.Node{Name: node.Name, Plane: node.Plane, From: []int{last}, Activation: a}, "the "+a.Name()+" after "+net.NodeLabel(i+1), node.Width())
		}
		at = append(at, last)
	}
	for i := len(steps) - 1; i > 0; i-- {
		for _, from := range steps[i].From {
			s, earlier := &steps[i], &steps[from]
			earlier.beforeMark = earlier.beforeMark || s.beforeMark || isMark(s.Op)
			earlier.beforeWeights = earlier.beforeWeights || s.beforeWeights || s.Op != nil && s.Op.Role() == models.Weighs
		}
	}
	return steps
}

func isMark(o models.Op) bool {
	_, ok := o.(*Mark)
	return ok
}

// limits gives the range of a step that only clips, and clips all values alike.
func (s *step) limits() (models.Interval, bool) {
	if clip, ok := s.Op.(*op.Clip); ok {
		return clip.Limits[0], !slices.ContainsFunc(clip.Limits, func(v models.Interval) bool { return v != clip.Limits[0] })
	}
	if s.Op == nil && s.Activation.Exact() {
		return s.Activation.Range(), true
	}
	return models.Interval{}, false
}

func (s *step) copies() bool {
	_, ok := s.Op.(interface{ Copies() })
	return ok
}

func (s *step) refuse(format string, args ...any) error {
	return fmt.Errorf("%s %w", s.label, fmt.Errorf(format, args...))
}
