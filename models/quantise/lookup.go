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
	if t.clips() {
		f.Name, f.Part = "clip", models.Activates
	}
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
	from := l.nodes[at]
	var coded bool
	f.From, coded = l.Coding(from)
	if !coded {
		return 0, first.refuse("has inputs that are not quantised, and %w", ErrFloat)
	}
	f.tabulate(l.rounding, t)
	if f.idle() && (f.Part == models.Adjusts || l.impliedReLU && l.Node(from).Activates()) {
		return from, nil
	}
	node := l.add(first, &f.Lookup, from)
	if l.rectifies(last, t, false) || f.Name == "shift" && l.rectifies(last, t, true) {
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
	default:
		return s.refuse("has no integer form, and %w", ErrFloat)
	}
	switch {
	case s.Op == nil:
		f.Name, f.Part = s.Activation.Name(), models.Activates
	case s.Op.Role() == models.Activates:
		f.Name, f.Part = s.Op.Kind(), models.Activates
	case f.Part == models.Adjusts || f.parts == nil:
		f.Name, f.Part = s.Op.Kind(), models.Adjusts
	}
	switch {
	case constant.Values == nil:
	case len(constant.Codings) == 1 && constant.Format != models.Int32 && f.By.Values == nil:
		f.By, f.Repeat = constant, repeat
	case slices.Min(constant.Values) == slices.Max(constant.Values):
		general := part
		part = func(x, _ float32) float32 { return general(x, float32(constant.Values[0])) }
	default:
		return s.refuse("has constants that are not 8-bit codes of one scale, and %w", ErrFloat)
	}
	f.parts = slices.Insert(f.parts, 0, part)
	return nil
}

var arithmetic = map[op.Arithmetic]func(x, by float32) float32{
	op.Plus:  func(x, by float32) float32 { return x + by },
	op.Minus: func(x, by float32) float32 { return x - by },
	op.Times: func(x, by float32) float32 { return x * by },
	op.Over:  func(x, by float32) float32 { return x / by },
}

func leak(x, slope float32) float32 {
	if x < 0 {
		return x * slope
	}
	return x
}

func activate32(a models.Activation, x float32) float32 { return float32(a.Eval(float64(x))) }

func (f *function) tabulate(rounding models.Rounding, t target) {
	var by models.Coding
	if f.By.Values != nil {
		by = f.By.Codings[0]
	}
	code := func(a, b int32) int32 {
		x := float32(f.From.Value(a))
		for _, part := range f.parts {
			x = part(x, float32(by.Value(b)))
		}
		if math.IsNaN(float64(x)) {
			x = float32(math.Inf(-1))
		}
		return t.code(float64(x))
	}
	if len(f.parts) == 1 && f.By.Values != nil && f.Name == string(op.Plus) {
		code = op.AddCodes(rounding, 1, [2]models.Coding{f.From, by}, f.To)
	}
	lo, hi := t.code(math.Inf(-1)), t.code(math.Inf(1))
	f.Table = op.Tabulate(f.From, by, f.To, func(a, b int32) int32 { return min(max(code(a, b), lo), hi) })
}

// idle reports whether the table changes no code.
func (f *function) idle() bool {
	return f.From == f.To && slices.Equal(f.Table, op.Tabulate(f.From, models.Coding{}, f.To, func(a, _ int32) int32 { return a }))
}
