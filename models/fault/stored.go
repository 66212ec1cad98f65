package fault

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"ftnet/models"
)

// Levels lists the values at which a site can be stuck, with commas between: numbers, and "min" and
// "max" for the least and the greatest of its tensor or of its activation's range. Empty is 0 alone.
type Levels string

// ParseLevels reads levels in any letter case, and gives them one spelling and order.
func ParseLevels(text string) (Levels, error) {
	var levels []string
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		part = strings.TrimSpace(part)
		word := map[string]string{"min": "min", "smallest": "min", "max": "max", "largest": "max"}[part]
		if value, err := strconv.ParseFloat(part, 64); err == nil && models.Finite(value) {
			word = fmt.Sprint(value + 0)
		}
		if word == "" {
			return "", fmt.Errorf("%q is not a stuck value: write a finite number, min or max, or several with commas between", part)
		}
		levels = append(levels, word)
	}
	if all := strings.Join(slices.Compact(slices.Sorted(slices.Values(levels))), ","); all != "0" {
		return Levels(all), nil
	}
	return "", nil
}

func (l Levels) String() string { return cmp.Or(string(l), "0") }

// Values gives the levels of a site whose least and greatest values are these. Each becomes the
// nearest code, if the site holds codes.
func (l Levels) Values(extent models.Interval, held models.Coding) (values []float64) {
	for word := range strings.SplitSeq(string(l), ",") {
		value := extent.Lo
		if word == "max" {
			value = extent.Hi
		} else if word != "min" {
			value, _ = strconv.ParseFloat(word, 64) // the empty word is 0
		}
		values = append(values, held.Nearest(value))
	}
	return values
}

// Protection is the stored bits that cannot fail. Nil protects none. Where faults are not flips, a
// value is safe only if all its bits are.
type Protection struct {
	// Tensors has the mask of the bits that are safe in every value of a tensor, and Values those of single values.
	Tensors map[TensorID]uint32
	Values  map[TensorID]map[int]uint32
}

// Safe is the mask of a value's protected bits.
func (p *Protection) Safe(t *Tensor, index int) uint32 {
	if p == nil {
		return 0
	}
	return p.Tensors[t.TensorID] | p.Values[t.TensorID][index]
}

// Open is the mask of the bits of a stored value that can fail.
func (b Behaviour) Open(t *Tensor, index int) uint32 {
	open := t.Format.AllBits() &^ b.Protection.Safe(t, index)
	if b.Model.Effect() == Flip {
		open &= b.Bits.Of(t.Format)
	}
	return open
}

// OpenBits is the mask of the bits of any site that can fail.
func (b Behaviour) OpenBits(a *Atlas, site Fault) uint32 {
	if site.Store != Signal {
		t := a.Tensor(site)
		return b.Open(t, t.Index(site))
	}
	return b.Bits.Of(a.Net.Node(a.Node(site)).Held().Format)
}

// Exposed reports whether a tensor is not protected as a whole.
func (b Behaviour) Exposed(t *Tensor) bool { return b.Open(t, -1) != 0 }

// Drifting reports whether a tensor's values drift. Only protecting all of it stops that.
func (b Behaviour) Drifting(t *Tensor) bool { return b.Drift > 0 && b.Exposed(t) }

// Reach holds a stored value, and all that at most n faults can make of it, drift aside. It is
// unlimited where that includes NaN or an infinity.
func (b Behaviour) Reach(t *Tensor, n int) func(index int) models.Interval {
	var stuck models.Interval
	if b.Model.Effect() == Stuck {
		levels := b.StuckAt.Values(t.Extent(), models.Coding{})
		stuck = models.Interval{Lo: slices.Min(levels), Hi: slices.Max(levels)}
	}
	alike, openInAll := b.Protection == nil || len(b.Protection.Values[t.TensorID]) == 0, b.Open(t, -1)
	return func(index int) models.Interval {
		value, held, open := t.Values[index], t.Coding(index), openInAll
		if !alike {
			open = b.Open(t, index)
		}
		switch {
		case open == 0:
		case b.Model.Effect() == Flip:
			return held.Reach(value, open, n)
		case b.Model.Effect() == Stuck:
			return models.Point(value).Hull(models.Interval{Lo: held.Nearest(stuck.Lo), Hi: held.Nearest(stuck.Hi)})
		}
		return models.Point(value)
	}
}

// mostChoices keeps a list of a site's faults short enough to try one by one.
const mostChoices = 600

// Choices lists every fault of a site that counts as at most n. It is nil where they are endless or
// too many, and empty where the site cannot fail.
func (b Behaviour) Choices(a *Atlas, site Fault, n int) []Fault {
	choices := []Fault{}
	add := func(value float64, flips uint32) {
		site.Value, site.Flips = value, flips
		choices = append(choices, site)
	}
	node := a.Net.Node(a.Node(site))
	held, extent := node.Held(), node.Range()
	if t := a.Tensor(site); t != nil {
		held, extent = t.Coding(t.Index(site)), t.Extent()
		if b.Open(t, t.Index(site)) == 0 {
			return choices
		}
	}
	switch b.Model.Effect() {
	case Zero:
		add(0, 0)
	case Stuck:
		for _, value := range b.StuckAt.Values(extent, held) {
			add(value, 0)
		}
	case Flip:
		add(0, 0)
		for open := b.OpenBits(a, site); open != 0 && len(choices) <= mostChoices; open &= open - 1 {
			for _, fewer := range choices {
				if bits.OnesCount32(fewer.Flips) < n {
					add(0, fewer.Flips|open&-open)
				}
			}
		}
		choices = choices[1:]
	case AnyValue:
		if !held.Format.Integer() || !site.OnNeuron() || site.Channel {
			return nil
		}
		values := b.Values(extent)
		for code := held.Code(values.Lo); code <= held.Code(values.Hi); code++ {
			if values.Contains(held.Value(code)) {
				add(held.Value(code), 0)
			}
		}
	default:
		return nil
	}
	if len(choices) >= mostChoices {
		return nil
	}
	return choices
}

// Sign is the number that entry i of Signs stands for.
func (f Fault) Sign(i int) float64 { return float64(strings.IndexByte("-0+", f.Signs[i]) - 1) }

// Drifted is a stored value after a drift fault of its tensor.
func (f Fault) Drifted(t *Tensor, index int) float64 {
	share := f.Value * f.Sign(index/t.PerUnit)
	if units := t.Units(); len(f.Signs) > units+1 {
		share *= f.Sign(units + 1 + index%t.PerUnit)
	}
	return t.Values[index] + share*math.Abs(t.Values[index])
}

// Stores is what a stored value holds under a fault of its own.
func (f Fault) Stores(t *Tensor) float64 {
	index := t.Index(f)
	if f.Moves {
		return t.Values[index] + f.Value
	}
	if f.Flips != 0 {
		return t.Coding(index).Flip(t.Values[index], f.Flips)
	}
	return t.Coding(index).Nearest(f.Value)
}
