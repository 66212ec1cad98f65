package chain

import (
	"slices"

	"ftnet/models/modelfile/internal/tensor"
)

// These find where a network begins and ends in its file, so that a writer can put another in its
// place. They are for flows that [Graph.Build] has accepted.

// Inputs lists the inputs that a flow depends on, in the order of the network's row.
func (f *Flow) Inputs() (inputs []*Flow) {
	seen := map[*Flow]bool{}
	for pending := []*Flow{f}; len(pending) > 0; {
		f, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if seen[f] {
			continue
		}
		seen[f], pending = true, append(pending, f.operands()...)
		if f.parent == nil {
			inputs = append(inputs, f)
		}
	}
	slices.SortFunc(inputs, func(f, g *Flow) int { return f.input.number - g.input.number })
	return inputs
}

// Parts lists the flows whose values, one after another, a flow holds unchanged. It goes back over
// reshapes, casts and concatenations until it meets an operation, or a flow that stop accepts.
func (f *Flow) Parts(stop func(*Flow) bool) (parts []*Flow) {
	joins, ok := f.op.(concatenation)
	if stop(f) || f.parent == nil || f.op != nil && (!ok || tensor.Count(f.sample[:joins.axis]) > 1) {
		return []*Flow{f}
	}
	for _, operand := range f.operands() {
		parts = append(parts, operand.Parts(stop)...)
	}
	return parts
}

// Logits is the earliest named flow that holds just the logits of an output, or nil.
func (f *Flow) Logits(named func(*Flow) bool) (logits *Flow) {
	for _, step := range slices.Backward(tailOf(f)) {
		switch step.op.(type) {
		case permutation, selection: // the network does these before its head
			return nil
		}
		f = step.parent
	}
	for ; ; f = f.parent {
		if named(f) {
			logits = f
		}
		if f.op != nil {
			return logits
		}
	}
}

// Returned is the flow that holds what the head gives, before any choice of class.
func (f *Flow) Returned() *Flow {
	for _, step := range tailOf(f) {
		switch step.op.(type) {
		case decision, bothClasses:
			return step.parent
		}
	}
	return f
}

// Sample counts the values of one sample, and says how many of them follow one another before
// those of the next sample.
func (f *Flow) Sample() (width, run int) {
	width = tensor.Count(f.sample)
	if width == tensor.Count(f.shape) {
		return width, width
	}
	return width, f.run
}
