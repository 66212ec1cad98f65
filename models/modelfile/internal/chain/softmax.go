package chain

import (
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/tensor"
)

// softmax covers a group of values, along the axes from…to−1.
type softmax struct {
	head            models.Softmax
	from, to, group int
	integer         *integerHead // if the runtime computes it on codes
}

// Softmax applies a softmax or log-softmax over the axes from…to−1.
func (f *Flow) Softmax(head models.Softmax, from, to int) *Flow {
	s := softmax{head, from, to, tensor.Count(f.shape[from:to]), nil}
	// PyTorch's Categorical normalises its logits first, which changes neither function.
	if last := f.uncast(); last.op == (softmax{models.LogSoftmaxHead, from, to, s.group, nil}) {
		return last.parent.then(s).standsFor(last.parent, f)
	}
	return f.then(s)
}

// SoftmaxAlong applies a softmax or log-softmax along one axis.
func (f *Flow) SoftmaxAlong(head models.Softmax, axis int) *Flow {
	axis = tensor.Axis(axis, len(f.shape))
	return f.Softmax(head, axis, axis+1)
}

// speltSoftmax recognises z − logsumexp(z), and e/Σe for e = exp(z − max z). It returns nil for anything else.
func (f *Flow) speltSoftmax(operator Operator, g *Flow) *Flow {
	r, ok := g.op.(reduction)
	if !ok || g.parent != f || len(r.axes) != 1 {
		return nil
	}
	if operator == Subtract && r.kind == LogSumExp {
		return f.SoftmaxAlong(models.LogSoftmaxHead, r.axes[0])
	}
	if operator == Divide && r.kind == Total && f.op == function("exp") {
		if z, axes := f.parent.lessIts(Largest); z != nil && slices.Equal(axes, r.axes) {
			return z.SoftmaxAlong(models.SoftmaxHead, axes[0])
		}
	}
	return nil
}
