package quantise

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// function is what a run of steps does to each value, in float32. It may depend on one stored constant.
type function struct {
	op.Lookup
	parts []func(x, by float32) float32
}

// lookUp tabulates the run of element-wise steps that leads from codes to step i. It may be empty.
func (l *lowering) lookUp(i int, t target) (int, error) {
	last := &l.steps[i]
	f := &function{Lookup: op.Lookup{Repeat: op.Repeat{Width: last.width}, Name: "recode", Part: models.Adjusts, K: 1, To: t.To}}
	first, at := last, i
	for ; at > 0 && l.nodes[at] == 0; at = first.From[0] {
		reader := first
		first = &l.steps[at]
		if _, sums := first.Op.(models.Linear); sums && first.Op.Role() != models.Adjusts || first.copies() {
			return 0, reader.refuse("takes values of %s that are not quantised, and %w", first.label, ErrFloat)
		}
		if err := f.prepend(first); err != nil {
			return 0, err
		}
	}
	if f.parts == nil && t.clips() {
		f.Name, f.Part = "clip", models.Activates
	}
	from := l.nodes[at]
	var coded bool
	f.From, coded = l.Coding(from)
	if !coded {
		return 0, first.refuse("has inputs that are not quantised, and %w", ErrFloat)
	}
	f.Table = l.table(f, t)
	if f.idle() && (f.Part == models.Adjusts || l.fromFile && l.Node(from).Activates()) {
		return from, nil
	}
	node := l.add(first, &f.Lookup, from)
	if f.Part == models.Adjusts && l.rectifies(last, t, f.Name == string(op.Plus)) {
		l.Node(node).Activation = models.NewActivation(models.ReLU)
	}
	return node, nil
}

// prepend takes in the step before those that the function has.
func (f *function) prepend(s *step) error {
	var part func(x, by float32) float32
	var constant models.Parameter
	var repeat op.Repeat
	limits, clips := s.limits()
	switch o := s.Op.(type) {
	case nil:
		part, f.K = func(x, _ float32) float32 { return activate32(s.Activation, x) }, f.K*s.Activation.K()
	case *op.Clip:
		if !clips {
			return s.refuse("clips each value to a range of its own, which is not supported on codes")
		}
		part = func(x, _ float32) float32 { return float32(limits.Clamp(float64(x))) }
	case *op.PReLU:
		part, constant, repeat, f.K = leak, o.Slopes, o.Repeat, f.K*max(1, o.Slopes.Max())
	case *op.Scale:
		part, constant, repeat, f.K = arithmetic[o.Arithmetic], o.By, o.Repeat, f.K*op.WeightMax(o)
	case *op.BatchNorm:
		return s.refuse("is not folded into the layer before it, and %w", ErrFloat)
	default:
		return s.refuse("has no integer form, so a quantised model cannot have it: use the float model")
	}
	switch {
	case s.Op == nil:
		f.Name, f.Part = s.Activation.Name(), models.Activates
	case s.Op.Role() == models.Activates:
		f.Name, f.Part = s.Op.Kind(), models.Activates
	case f.Part == models.Adjusts:
		f.Name = s.Op.Kind()
	}
	switch distinct := slices.Compact(slices.Sorted(slices.Values(constant.Values))); {
	case constant.Values == nil:
	case len(constant.Codings) == 1 && constant.Format != models.Int32 && f.By.Values == nil:
		f.By, f.Repeat = constant, repeat
	case len(distinct) == 1:
		general := part
		part = func(x, _ float32) float32 { return general(x, float32(constant.Values[0])) }
	case s.Op.Role() == models.Activates && f.By.Values == nil && len(distinct) <= op.Codes: // slopes do not fail
		f.By, f.Repeat = places(constant.Values, distinct), repeat
		part = func(x, place float32) float32 { return leak(x, float32(distinct[min(int(place), len(distinct)-1)])) }
	default:
		return s.refuse("has constants that are not 8-bit codes of one scale, and %w", ErrFloat)
	}
	f.parts = slices.Insert(f.parts, 0, part)
	return nil
}

// places stands in for float constants, with the place of each in a sorted list as its code.
func places(values, sorted []float64) models.Parameter {
	p := models.Parameter{Values: make([]float64, len(values)), Format: models.Uint8, Codings: []models.Coding{{Format: models.Uint8, Scale: 1}}, Absent: true}
	for i, v := range values {
		at, _ := slices.BinarySearch(sorted, v)
		p.Values[i] = float64(at)
	}
	return p
}

// table is the function's results, by the runtime's own kernel where it has one.
func (l *lowering) table(f *function, t target) []int16 {
	var by models.Coding
	if f.By.Values != nil {
		by = f.By.Codings[0]
	}
	from := [2]models.Coding{f.From, by}
	codes := inFloat32(from, t, func(x, by float32) float32 {
		for _, part := range f.parts {
			x = part(x, by)
		}
		if math.IsNaN(float64(x)) {
			return -math.MaxFloat32
		}
		return x
	})
	if len(f.parts) == 1 && by.Format != "" {
		switch op.Arithmetic(f.Name) {
		case op.Plus:
			codes = l.adder(1, from, t)
		case op.Times:
			codes = l.multiplier(from, t)
		default:
		}
	}
	return op.Tabulate(f.From, by, f.To, t.clipped(codes))
}

// idle reports whether the table changes no code.
func (f *function) idle() bool {
	return f.From == f.To && slices.Equal(f.Table, op.Tabulate(f.From, models.Coding{}, f.To, func(a, _ int32) int32 { return a }))
}
