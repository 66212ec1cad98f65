package chain

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// bare returns a layout of one node that has no activation and that no other flow sees.
func (b *builder) bare(f *Flow, l layout) layout {
	if node := b.unshared(l); node != nil && !node.Activates() {
		return l
	}
	b.graph.Spend(b.width(l.nodes))
	return b.addInPlace(f, op.Copy(b.width(l.nodes)), l)
}

func (b *builder) activate(f *Flow, a models.Activation) layout {
	if a.Kind == models.Identity {
		return b.cast(f)
	}
	b.closeLayer()
	l := b.bare(f, b.whole(f.parent))
	node := b.node(l)
	if node.Name == "" {
		node.Name = f.name
	}
	node.Activation, node.File.Activation, node.File.Steepest = a, coarser(f.precision, l.casts), f.steepest
	l.casts = ""
	return l
}

func (b *builder) clip(f *Flow, c clip) layout {
	if a, ok := c.activation(); ok && f.weighed {
		return b.activate(f, a)
	}
	b.graph.Spend(tensor.Count(f.sample))
	return b.addClip(f, b.whole(f.parent), slices.Repeat([]models.Interval{models.Interval(c)}, tensor.Count(f.sample)))
}

func (b *builder) limit(f *Flow, l limit) layout {
	from, c := b.whole(f.parent), l.within(f)
	limits := make([]models.Interval, tensor.Count(f.sample))
	for i, element := range b.met(from, c.shape, f.sample) {
		limits[i] = models.Interval{Lo: c.values[element], Hi: math.Inf(1)}
		if l.upper {
			limits[i] = models.Interval{Lo: math.Inf(-1), Hi: c.values[element]}
		}
	}
	return b.addClip(f, from, limits)
}

// addClip makes one node of two clips in a row.
func (b *builder) addClip(f *Flow, from layout, limits []models.Interval) layout {
	b.closeLayer()
	if node := b.unshared(from); node != nil {
		if earlier, ok := node.Op.(*op.Clip); ok {
			for i, was := range earlier.Limits {
				earlier.Limits[i] = models.Interval{Lo: limits[i].Clamp(was.Lo), Hi: limits[i].Clamp(was.Hi)}
			}
			node.File.Sums = coarser(coarser(node.File.Sums, from.casts), f.precision)
			return from
		}
	}
	return b.addInPlace(f, &op.Clip{Limits: limits}, from)
}

func (b *builder) prelu(f *Flow, p prelu) layout {
	b.closeLayer()
	from, r, slopes := b.laid(f, p.constant)
	return b.addInPlace(f, &op.PReLU{Repeat: r, Slopes: slopes}, from)
}

// gap is a node that code outside the file may apply an activation to.
type gap struct {
	unrecorded
	node int
}

func (u unrecorded) refuseModule() {
	if u.module != "" {
		refusal.Raise("module %s runs code that the file does not hold, where no --activation could stand for it: %s", u.module, refusal.ExportCure)
	}
}

func (b *builder) noteGap(f *Flow, u unrecorded) layout {
	if !b.open || b.gap != nil && b.gap.module != "" {
		u.refuseModule()
	}
	if !b.open || b.gap != nil && u.module == "" {
		return b.layouts[f.parent]
	}
	l := b.bare(f, b.whole(f.parent))
	b.gap = &gap{u, l.nodes[0]}
	return l
}

// closeLayer clears the note of a possible activation, when something else turns out to be there.
func (b *builder) closeLayer() {
	if b.gap != nil {
		b.gap.refuseModule()
	}
	b.open, b.gap = false, nil
}

// fillGap leaves an unknown activation in any gap before a new layer.
func (b *builder) fillGap(layer *Flow) {
	if b.gap != nil {
		node := b.net.Node(b.gap.node)
		node.Activation = models.Activation{}
		node.File.Activation = coarser(node.File.Sums, layer.precision) // a cast may be on either side of it
	}
	b.open, b.gap = true, nil
}
