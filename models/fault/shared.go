package fault

import (
	"fmt"
	"slices"

	"ftnet/models"
)

// checkUnshared refuses a stored value that the network uses as several parameters, as where a
// converter keeps equal tensors once. One fault in it would be several here, and no count would hold.
func (b Behaviour) checkUnshared(a *Atlas) error {
	type memory struct {
		name string // of the tensor, where its bytes are not known
		at   int64
	}
	exposed := slices.DeleteFunc(slices.Clone(a.Tensors()), func(t *Tensor) bool { return !b.Exposed(t) || t.Parameter.Place == nil })
	users := map[memory]*Tensor{}
	for _, t := range exposed {
		place := t.Parameter.Place
		if !slices.ContainsFunc(place.Views, repeats) && !slices.ContainsFunc(exposed, func(u *Tensor) bool { return u != t && mayOverlap(t, u) }) {
			continue
		}
		for i := range t.Values {
			value := memory{t.FileName(), int64(t.FileIndex(i))}
			if place.Format != "" {
				value = memory{"", place.Start + value.at*int64(place.Format.Bits()/8)}
			}
			if first := users[value]; first != nil {
				return fmt.Errorf("the file keeps tensor %.80q once, for several uses in layers %d and %d, so one fault in it would strike them all: "+
					"add it to --protect, or export the model with a copy for each use", t.FileName(), first.Layer, t.Layer)
			}
			users[value] = t
		}
	}
	return nil
}

func repeats(v models.View) bool { return v.Listed != nil || slices.Contains(v.Strides, 0) }

func mayOverlap(t, u *Tensor) bool {
	p, q := t.Parameter.Place, u.Parameter.Place
	if p.Format == "" || q.Format == "" {
		return p.Format == q.Format && t.FileName() == u.FileName() && t.FileName() != ""
	}
	end := func(t *Tensor) int64 { // views have no negative strides, so the last value is the furthest
		return t.Parameter.Place.Start + int64((t.FileIndex(len(t.Values)-1)+1)*t.Parameter.Place.Format.Bits()/8)
	}
	return p.Start < end(u) && q.Start < end(t)
}
