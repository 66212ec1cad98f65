package tensor

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models/modelfile/internal/refusal"
)

// Arithmetic on constants is done here in float64, and by the file's runtime in the tensors' own
// type. So each computed element comes with its slack: how far the runtime's value may be from it.

// slack is a tensor of each element's slack, or nil if all are exact.
func (t *Tensor) slack() *Tensor {
	if s := t.storage; s.slack == nil && s.slip != 0 {
		s.slack = make([]float64, len(s.computed))
		for i, v := range s.computed {
			s.slack[i] = rounding.MulUp(math.Abs(v), s.slip)
		}
	}
	if t.storage.slack == nil {
		return nil
	}
	view := *t
	view.storage, view.budget = &Storage{computed: t.storage.slack}, &Budget{numbers: math.MaxInt64} // the values have paid
	return &view
}

// slacks lists the slack of the values, which are t's, once they are converted to a type. It is nil if all are exact.
func (t *Tensor) slacks(values []float64, kind Type) (slack []float64) {
	if view := t.slack(); view != nil {
		slack = view.Values()
	}
	if kind == t.Type || !kind.Float() {
		return slack
	}
	round := kind.rounder()
	for i, v := range values {
		if rounded := round(v); rounded != v && v == v {
			slack = added(slack, len(values), i, math.Abs(rounded-v))
		}
	}
	return slack
}

// added adds to one element's slack, and makes the list when it is first needed.
func added(slack []float64, count, i int, amount float64) []float64 {
	if amount == 0 {
		return slack
	}
	if slack == nil {
		slack = make([]float64, count)
	}
	slack[i] += amount
	return slack
}

func slackAt(slack []float64, i int) float64 {
	if slack == nil {
		return 0
	}
	return slack[i]
}

// ends are the limits of a value with slack.
func ends(value, slack float64) (lo, hi float64) {
	if slack == 0 {
		return value, value
	}
	slack += math.Abs(value) * 0x1p-53 // or the ends could round back to the value
	return value - slack, value + slack
}

// Slip is the largest relative error of an element, as the file's runtime computes it and converts it to a type.
func (t *Tensor) Slip(kind Type) (slip float64) {
	if t.storage.slack == nil && (kind == t.Type || !kind.Float()) {
		return t.storage.slip
	}
	values := t.Values()
	for i, slack := range t.slacks(values, kind) {
		if slack != 0 {
			slip = max(slip, slack/math.Abs(values[i]))
		}
	}
	return slip
}

// result is a computed tensor. Whole numbers must fit their type, and may not depend on rounding.
func (t *Tensor) result(kind Type, values, slack []float64, shape []int, fromBatch bool) *Tensor {
	result := t.derive(values, shape)
	result.Type, result.FromBatch = kind, fromBatch
	if fromBatch { // its sizes only stand in for the real ones
		return result
	}
	result.storage.slack = slack
	if !kind.Float() {
		if slack != nil {
			refusal.Raise("a whole number or a condition that is computed from tensor %.80q depends on how the runtime rounds: store the result instead", t.Name)
		}
		if at := slices.IndexFunc(values, func(v float64) bool { return !kind.holds(v) }); at >= 0 {
			refusal.Raise("integer arithmetic on tensor %.80q gives %v, which overflows %s and wraps around: compute with floats", t.Name, values[at], kind)
		}
	}
	return result
}

// Map applies a monotone function that the runtime computes exactly, giving a tensor of the stated type.
func (t *Tensor) Map(kind Type, function func(float64) float64) *Tensor {
	return t.mapped(kind, function, func(_, _, _ float64) float64 { return 0 })
}

// Apply applies a function, such as exp, that the runtime computes to within a few roundings of its
// result. A loose one may also err by roundings of its argument and of 1, as activations do.
func (t *Tensor) Apply(function func(float64) float64, loose bool) *Tensor {
	kind := t.Floats().Type
	format, round := kind.Precision().Format(), kind.rounder()
	return t.mapped(kind, function, func(x, slack, y float64) float64 {
		switch {
		case slack == 0 && (y == x || y == -x || y == math.Trunc(y) && round(y) == y && !loose):
			return 0
		case loose:
			return format.Activation(math.Abs(x), math.Abs(y))
		}
		return max(4*format.Unit*math.Abs(y), math.Abs(round(y)-y))
	})
}

func (t *Tensor) mapped(kind Type, function func(float64) float64, own func(x, slack, y float64) float64) *Tensor {
	values := t.Values()
	given := t.slacks(values, t.Type)
	var slack []float64
	for i, x := range values {
		values[i] = function(x)
		amount := own(x, slackAt(given, i), values[i])
		if lo, hi := ends(x, slackAt(given, i)); lo != hi {
			amount += max(math.Abs(function(lo)-values[i]), math.Abs(function(hi)-values[i]))
		}
		slack = added(slack, len(values), i, amount)
	}
	return t.result(kind, values, slack, t.Shape, t.FromBatch)
}

// Floats is the tensor itself, or for whole numbers the float32 that PyTorch promotes them to.
func (t *Tensor) Floats() *Tensor {
	if t.Type.Float() {
		return t
	}
	return t.Cast(Float32)
}

// promoted is the type of arithmetic on two tensors or, where runtimes have finer rules, a narrower one.
func promoted(t, u *Tensor) Type {
	switch {
	case t.Type.Float() == u.Type.Float():
		if t.Type == Bool || u.Type != Bool && u.Type.Size() < t.Type.Size() {
			return u.Type
		}
		return t.Type
	case u.Type.Float():
		return u.WithIntegers()
	}
	return t.WithIntegers()
}

// WithIntegers is the type of arithmetic between t's floats and whole numbers. A Python float makes that float32.
func (t *Tensor) WithIntegers() Type {
	if t.Type == Float64 && t.Rank() == 0 {
		return Float32
	}
	return t.Type
}

// Combine applies an arithmetic operation to the elements of two tensors, with broadcasting. Whole
// numbers are truncated.
func (t *Tensor) Combine(u *Tensor, function func(a, b float64) float64) *Tensor {
	kind := promoted(t, u)
	if kind.Float() {
		return t.combined(u, kind, function)
	}
	return t.combined(u, kind, func(a, b float64) float64 {
		result := math.Trunc(function(a, b))
		if result != a && result != b && max(math.Abs(a), math.Abs(b), math.Abs(result)) >= 1<<53 && !t.FromBatch && !u.FromBatch {
			refusal.Raise("integer arithmetic on tensor %.80q passes 2^53, where it may overflow: compute with floats", t.Name)
		}
		return result
	})
}

// Compare tests the elements of two tensors, with broadcasting.
func (t *Tensor) Compare(u *Tensor, test func(a, b float64) bool) *Tensor {
	return t.combined(u, Bool, func(a, b float64) float64 { return Truth(test(a, b)) })
}

func (t *Tensor) combined(u *Tensor, kind Type, function func(a, b float64) float64) *Tensor {
	shape, common := BroadcastShape(t.Shape, u.Shape), promoted(t, u)
	values, operands := t.Expand(shape).Values(), u.Values()
	left, right := t.Expand(shape).slacks(values, common), u.slacks(operands, common)
	unit, round := kind.Precision().Format().Unit, kind.rounder()
	var slack []float64
	u.derive(operands, u.Shape).Expand(shape).walk(func(element, index int) {
		a, b := values[element], operands[index]
		exact := function(a, b)
		values[element] = exact
		aSlack, bSlack, amount := slackAt(left, element), slackAt(right, index), 0.0
		if aSlack != 0 || bSlack != 0 {
			aLo, aHi := ends(a, aSlack)
			bLo, bHi := ends(b, bSlack)
			amount = max(math.Abs(function(aLo, bLo)-exact), math.Abs(function(aHi, bHi)-exact))
			if aSlack != 0 && bSlack != 0 {
				amount = max(amount, math.Abs(function(aLo, bHi)-exact), math.Abs(function(aHi, bLo)-exact))
			}
			if bSlack >= math.Abs(b) && math.IsInf(function(1, 0), 0) {
				amount = math.Inf(1) // a divisor that may be zero
			}
		}
		if rounded := round(exact); amount != 0 || rounded != exact {
			amount += max(2*unit*(math.Abs(exact)+amount), math.Abs(rounded-exact))
		}
		slack = added(slack, len(values), element, amount)
	})
	return t.result(kind, values, slack, shape, t.FromBatch || u.FromBatch)
}

// RefuseCancelled refuses a sum or difference in which little but rounding is left.
func (t *Tensor) RefuseCancelled() {
	if t.storage.slack == nil {
		return
	}
	largest := 0.0
	for _, v := range t.storage.computed {
		largest = max(largest, math.Abs(v))
	}
	if slices.Max(t.storage.slack) > largest*max(1e-4, 64*t.Type.Precision().Format().Unit) {
		refusal.Raise("constants that are computed from tensor %.80q cancel, so their value depends on how the runtime rounds in %s: store the result instead",
			t.Name, t.Type)
	}
}

// zeroSums has a zero for each sum along the listed axes, which keep the size 1.
func (t *Tensor) zeroSums(axes []int) *Tensor {
	shape := slices.Clone(t.Shape)
	for _, axis := range axes {
		shape[Axis(axis, t.Rank())] = 1
	}
	t.budget.Spend(Count(shape))
	return t.derive(make([]float64, Count(shape)), shape)
}

// Sum adds along the listed axes, which keep the size 1.
func (t *Tensor) Sum(axes []int) *Tensor {
	zeros, values := t.zeroSums(axes), t.Values()
	sums, shape, given := zeros.storage.computed, zeros.Shape, t.slacks(values, t.Type)
	gamma := t.Type.Precision().Format().Gamma(len(values) / max(1, len(sums)))
	var slack []float64
	zeros.Expand(t.Shape).walk(func(element, index int) {
		sums[index] += values[element]
		inherited := slackAt(given, element)
		slack = added(slack, len(sums), index, inherited+rounding.MulUp(gamma, math.Abs(values[element])+inherited))
	})
	if t.Type == Bool {
		return t.result(Int64, sums, slack, shape, t.FromBatch)
	}
	return t.result(t.Type, sums, slack, shape, t.FromBatch)
}

// Product is the matrix product of matrices or vectors.
func (t *Tensor) Product(u *Tensor) *Tensor {
	if min(t.Rank(), u.Rank()) < 1 || max(t.Rank(), u.Rank()) > 2 || t.Shape[t.Rank()-1] != u.Shape[0] {
		refusal.Raise("tensors %.80q and %.80q, of shapes %v and %v, cannot be multiplied", t.Name, u.Name, t.Shape, u.Shape)
	}
	rows, inner, columns := Count(t.Shape[:t.Rank()-1]), u.Shape[0], Count(u.Shape[1:])
	t.budget.Spend(Count([]int{rows, columns, 1 + inner/64}))
	kind := promoted(t, u)
	a, b, values := t.Values(), u.Values(), make([]float64, rows*columns)
	left, right, gamma := t.slacks(a, kind), u.slacks(b, kind), kind.Precision().Format().Gamma(inner)
	slack := make([]float64, len(values))
	for at := range values {
		var sum, size, inherited float64
		for i, j := at/columns*inner, at%columns; j < len(b); i, j = i+1, j+columns {
			sum += a[i] * b[j]
			size += math.Abs(a[i] * b[j])
			if left != nil || right != nil {
				inherited += slackAt(left, i)*(math.Abs(b[j])+slackAt(right, j)) + math.Abs(a[i])*slackAt(right, j)
			}
		}
		values[at], slack[at] = sum, inherited+rounding.MulUp(gamma, size+inherited)
	}
	if gamma == 0 {
		slack = nil
	}
	return t.result(kind, values, slack, slices.Concat(t.Shape[:t.Rank()-1], u.Shape[1:]), t.FromBatch || u.FromBatch)
}

// Times is a·b, for [Tensor.Combine].
func Times(a, b float64) float64 { return a * b }

// Over is a divided by b.
func Over(a, b float64) float64 { return a / b }

// Plus is a + b.
func Plus(a, b float64) float64 { return a + b }

// Minus is a − b.
func Minus(a, b float64) float64 { return a - b }
