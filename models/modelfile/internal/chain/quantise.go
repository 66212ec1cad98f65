package chain

import (
	"ftnet/models"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// lowerer is an operation that adds its own nodes.
type lowerer interface {
	lower(b *builder, f *Flow) layout
}

type quantisation struct {
	to       models.Coding
	tiesAway bool
}

// Quantise rounds every element to the value of a code.
func (f *Flow) Quantise(to models.Coding, tiesAway bool) *Flow {
	return f.then(quantisation{to, tiesAway})
}

func (q quantisation) lower(b *builder, f *Flow) layout {
	return b.addInPlace(f, &op.Quantise{Width: tensor.Count(f.sample), To: q.to, TiesAway: q.tiesAway}, b.whole(f.parent))
}
