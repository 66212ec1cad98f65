package quantise

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// mostTerms is the longest sum whose whole number float64 still tells.
const mostTerms = 1 << 17

// rectifies reports whether a step's node is a ReLU. A step that can give nothing negative is not, unless it says so.
func (l *lowering) rectifies(s *step, t target, negative bool) bool {
	return s.beforeWeights && t.code(math.Inf(-1)) == t.To.Zero && (models.Finite(t.limits.Lo) || l.fromFile && negative && !t.activated)
}

// sum adds a layer or a mean, and the node that turns its sums into codes.
func (l *lowering) sum(s *step, t target) (int, error) {
	from, in, err := l.coded(s, 0)
	if err != nil {
		return 0, err
	}
	if pool, ok := s.Op.(*op.AvgPool); ok && l.fromFile && l.rounding == models.FloatRounding && (pool.Kernel != pool.Map || pool.Before != [2]int{} || pool.After != [2]int{}) {
		return l.mean32(s, pool, from, in, t)
	}
	o, repeat, weighs := op.CloneOp(s.Op), op.Repeat{Width: s.width}, s.Op.Role() == models.Weighs
	var units []op.Unit
	if weighs {
		repeat.Plane = op.BiasPlane(o)
		units, err = l.codeLayer(s, o, in, t.To)
	} else {
		units, err = l.meanUnits(s, in, t.To)
	}
	if err != nil {
		return 0, err
	}
	sums := l.add(s, o, from)
	l.Node(sums).Gain = s.Gain
	lo, hi := t.ends()
	r, activation := op.NewRequantise(repeat, units, t.To, lo, hi, l.rectifies(s, t, weighs))
	node := l.add(s, r, sums)
	l.Node(node).Activation, l.Node(node).File.Rounding = activation, l.rounding
	return node, nil
}

// codeLayer gives the bias the coding of the sums, and returns a unit for each coding of the weights.
func (l *lowering) codeLayer(s *step, o models.Op, in, to models.Coding) ([]op.Unit, error) {
	weights, bias := o.Parameters()[0], o.Parameters()[1]
	switch {
	case weights.Format != models.Int8 && weights.Format != models.Uint8 || weights.Codings == nil:
		return nil, s.refuse("has weights that are not 8-bit codes, and %w", ErrFloat)
	case len(bias.Values)%len(weights.Codings) != 0:
		return nil, s.refuse("has several scales among the weights of one output, and an integer sum can have only one")
	case op.WeightsPerUnit(o) > mostTerms:
		return nil, s.refuse("sums %d terms, over the limit of %d for an integer layer", op.WeightsPerUnit(o), mostTerms)
	}
	if len(weights.Codings) > 1 {
		each := make([]models.Coding, len(bias.Values))
		for i := range each {
			each[i] = weights.Coding(i * op.WeightsPerUnit(o))
		}
		weights.Codings = each
	}
	stored, units := *bias, make([]op.Unit, len(weights.Codings))
	bias.Format, bias.Codings = models.Int32, make([]models.Coding, len(units))
	for i, c := range weights.Codings {
		step := in.Scale * c.Scale
		factor := step / to.Scale
		if l.rounding == models.FloatRounding {
			factor = float64(float32(step) / float32(to.Scale))
		}
		units[i], bias.Codings[i] = op.Unit{Step: step, Multiplier: l.rounding.Multiplier(factor)}, models.Coding{Format: models.Int32, Scale: step}
	}
	for i, value := range bias.Values {
		own := bias.Coding(i)
		var code int32
		if was := stored.Coding(i); was.Format.Integer() {
			if was.Format != models.Int32 || was.Zero != 0 || math.Abs(was.Scale/own.Scale-1) > 1e-5 {
				return nil, s.refuse("has a bias that is not int32 with the scale of its inputs times that of its weights, and %w", ErrFloat)
			}
			code = was.Code(value)
		} else if own.Range().Contains(value) {
			code = own.Code(float64(float32(value)/float32(own.Scale)) * own.Scale)
		} else {
			return nil, s.refuse("has a bias of %g, which does not fit 32 bits at the scale of its sums", value)
		}
		bias.Values[i] = own.Value(code)
	}
	return units, nil
}

// meanUnits has a unit for each place of an average pool, or one if all divide by the same count.
func (l *lowering) meanUnits(s *step, in, to models.Coding) ([]op.Unit, error) {
	pool := s.Op.(*op.AvgPool)
	units := make([]op.Unit, s.width/pool.Channels)
	var terms []models.Term
	for place := range units {
		terms = pool.Row(terms[:0], place)
		count := math.Round(1 / terms[0].Weight)
		if count > mostTerms {
			return nil, s.refuse("sums %.0f terms, over the limit of %d for an integer layer", count, mostTerms)
		}
		factor := in.Scale / (to.Scale * count)
		if l.rounding == models.FloatRounding {
			factor = float64(float32(in.Scale) / float32(to.Scale*count))
		}
		units[place] = op.Unit{Step: in.Scale / count, Multiplier: l.rounding.Multiplier(factor)}
		if l.rounding != models.FloatRounding && in == to {
			units[place].Count = int32(count)
		}
	}
	if !slices.ContainsFunc(units, func(u op.Unit) bool { return u != units[0] }) {
		return units[:1], nil
	}
	return units, nil
}

// mean32 adds a mean over windows, which ONNX Runtime takes in float32. Only a global one has an integer sum.
func (l *lowering) mean32(s *step, pool *op.AvgPool, from int, in models.Coding, t target) (int, error) {
	if last := pool.Row(nil, s.width-1); pool.CountPadding && math.Round(1/last[0].Weight) != float64(pool.Kernel[0]*pool.Kernel[1]) {
		return 0, s.refuse("has both ceil_mode and count_include_pad, on which runtimes differ: export it without count_include_pad")
	}
	mean := &op.Mean32{Pool: pool, From: in, To: t.To, ByColumns: t.Float && pool.Stride[1] <= 2}
	mean.Lo, mean.Hi = t.ends()
	if to, _ := t.held(t.To); !t.Float {
		mean.Early = to.Zero
	}
	node := l.add(s, mean, l.add(s, pool, from), from)
	if l.rectifies(s, t, false) {
		l.Node(node).Activation = models.NewActivation(models.ReLU)
	}
	return node, nil
}

func (l *lowering) addition(s *step, add *op.Add, t target) (int, error) {
	nodes, from, err := l.codedPair(s)
	if err != nil {
		return 0, err
	}
	if len(add.Signs) != len(nodes) || add.Signs[0] != 1 {
		return 0, s.refuse("is not a sum or difference of two tensors, which is all that is supported on codes")
	}
	sign := add.Signs[1]
	node := l.add(s, op.NewIntegerAdd(s.width, sign, from, t.To, t.clipped(l.adder(sign, from, t))), nodes[:]...)
	if l.rectifies(s, t, from[0].Range().Lo+from[1].Range().Times(sign).Lo < 0) {
		l.Node(node).Activation = models.NewActivation(models.ReLU)
	}
	return node, nil
}
