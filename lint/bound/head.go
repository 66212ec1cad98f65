package bound

import (
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/op"
)

// HeadChange bounds how far each returned output moves when the logits, which lie in z, move by
// amounts in delta. It covers the rounding of the head in both evaluations.
func (t *Target) HeadChange(changes []float64, z, delta []models.Interval) {
	head := t.net.Head
	if head.None() {
		for k, moved := range delta {
			changes[k] = moved.Magnitude()
		}
		return
	}
	if head.Integer != nil {
		t.integerHeadChange(changes, z, delta)
		return
	}
	reached := make([]models.Interval, len(z))
	for k := range z {
		reached[k] = z[k].Hull(added(z[k], delta[k]))
	}
	for k := range changes {
		a, argument, moved, sign := head.Activation, z[k], delta[k], 1.0
		if head.Softmax != "" {
			argument, moved = lead(k, z, delta)
			a = models.NewActivation(models.Sigmoid)
		}
		if head.Softmax == models.LogSoftmaxHead {
			a, sign = models.NewActivation(models.Softplus), -1 // log σ(t) = −softplus(−t)
		}
		change, values := functionChange(a, argument.Times(sign), moved.Times(sign))
		scale := math.Abs(head.ScaleOf(k))
		change = rounding.AddUp(rounding.MulUp(scale, change), 2*t.headError(k, reached, values))
		changes[k] = change
		if math.IsNaN(change) {
			changes[k] = math.Inf(1)
		}
	}
}

// Furthest bounds how far each output can move under any faults. Only an integer network has such a
// limit, which is the range of its last codes.
func (t *Target) Furthest() []float64 {
	furthest := slices.Repeat([]float64{math.Inf(1)}, t.net.Outputs())
	if !t.net.Integer() {
		return furthest
	}
	var codes func(l int) []models.Interval
	codes = func(l int) []models.Interval {
		values := slices.Repeat([]models.Interval{models.Everything()}, t.net.Width(l))
		if held, ok := t.net.Coding(l); ok {
			return slices.Repeat([]models.Interval{held.Range()}, len(values))
		}
		if node := t.net.Node(max(l, 1)); l > 0 && len(node.From) == 1 && len(op.Biases(node.Op)) == 0 && node.Op.Role() != models.Weighs {
			op.Enclose(node.Op, values, codes(node.From[0]))
		}
		return values
	}
	logits := codes(len(t.net.Nodes))
	moves := make([]models.Interval, len(logits))
	for k, v := range logits {
		moves[k] = added(v, v.Times(-1))
	}
	t.HeadChange(furthest, logits, moves)
	return furthest
}

// integerHeadChange tries every code of each logit. A softmax in integers is within no known
// distance of the true one, so any change of a logit may take it anywhere.
func (t *Target) integerHeadChange(changes []float64, z, delta []models.Interval) {
	head := t.net.Head
	coding, _ := t.net.Coding(len(t.net.Nodes))
	if head.Softmax != "" {
		for k := range changes {
			changes[k] = 0
			if magnitude(delta) >= coding.Scale/2 {
				changes[k] = math.Inf(1)
			}
			if head.Softmax == models.SoftmaxHead && !head.Scaled() {
				changes[k] = min(changes[k], 1)
			}
		}
		return
	}
	var values, outputs [3]float64
	for k := range changes {
		change, reached := 0.0, models.Interval{}
		for code := coding.Code(z[k].Lo); code <= coding.Code(z[k].Hi); code++ {
			values[0] = coding.Value(code)
			values[1], values[2] = values[0]+delta[k].Lo, values[0]+delta[k].Hi
			for i := range values {
				head.Integer.Eval(outputs[i:i+1], values[i:i+1])
			}
			change, reached = max(change, outputs[0]-outputs[1], outputs[2]-outputs[0]), reached.Hull(models.Interval{Lo: outputs[1], Hi: outputs[2]}).Hull(models.Point(outputs[0]))
		}
		changes[k] = rounding.AddUp(rounding.MulUp(math.Abs(head.ScaleOf(k)), change), 2*t.scalingError(k, rounding.Float32, reached, rounding.Float32.Value(reached.Magnitude())))
	}
}

// functionChange bounds |a(z + δ) − a(z)|, and gives a range for both values.
func functionChange(a models.Activation, z, delta models.Interval) (change float64, values models.Interval) {
	moved := added(z, delta)
	before, after := Image(a, z), Image(a, moved)
	change = max(rounding.AddUp(after.Hi, -before.Lo), rounding.AddUp(before.Hi, -after.Lo))
	slope := a.Slopes(z.Hull(moved)).Magnitude() + rounding.Proof.Slope(a.K())
	return min(change, rounding.MulUp(slope, delta.Magnitude())), before.Hull(after)
}

// lead holds t = z_k − log Σ exp(z_j) over the other logits, and how far t moves. Output k of a
// softmax is σ(t).
func lead(k int, z, delta []models.Interval) (t, moved models.Interval) {
	others := func(of func(j int) models.Interval) models.Interval { return logSumExp(len(z), k, of) }
	rivals := others(func(j int) models.Interval { return z[j] })
	// The rivals move by a mean of their moves, weighted by their shares of the sum.
	shift := others(func(j int) models.Interval { return added(z[j], delta[j]) })
	shift = added(shift, rivals.Times(-1))
	least, most := math.Inf(1), math.Inf(-1)
	for j, d := range delta {
		if j != k {
			least, most = min(least, d.Lo), max(most, d.Hi)
		}
	}
	shift = models.Interval{Lo: max(shift.Lo, least), Hi: min(shift.Hi, most)}
	return added(z[k], rivals.Times(-1)), added(delta[k], shift.Times(-1))
}

// logSumExp holds log Σ exp(x_j) over all j < n but skipped.
func logSumExp(n, skipped int, x func(j int) models.Interval) models.Interval {
	end := func(pick func(models.Interval) float64, outward float64) float64 {
		top, sum := math.Inf(-1), 0.0
		for j := range n {
			if j != skipped {
				top = max(top, pick(x(j)))
			}
		}
		if !models.Finite(top) {
			return top
		}
		for j := range n {
			if j != skipped {
				sum += math.Exp(pick(x(j)) - top)
			}
		}
		return top + math.Log(sum) + outward*rounding.Proof.Sum(2*n, 1+math.Abs(top))
	}
	return models.Interval{
		Lo: end(func(v models.Interval) float64 { return v.Lo }, -1),
		Hi: end(func(v models.Interval) float64 { return v.Hi }, 1),
	}
}

// added holds a + b, rounded outward.
func added(a, b models.Interval) models.Interval {
	return models.Interval{Lo: -rounding.AddUp(-a.Lo, -b.Lo), Hi: rounding.AddUp(a.Hi, b.Hi)}.Sane()
}

// headError bounds the rounding of returned output k, where the head's function has these values.
func (t *Target) headError(k int, logits []models.Interval, values models.Interval) float64 {
	head, file, last := t.net.Head, &t.net.Node(len(t.net.Nodes)).File, len(t.net.Nodes)
	format, rounds := t.head, t.head != rounding.Proof
	var function float64
	switch {
	case head.Softmax == models.SoftmaxHead:
		// exp(z − top) errs by a few units of its argument times itself, which is under 1.
		function = format.Sum(len(logits), format.ActivationUnits)
	case head.Softmax == models.LogSoftmaxHead:
		size := magnitude(logits)
		function = format.Sum(len(logits), format.ActivationUnits+2*size)
		if rounds && file.Steepest > 0 && 2*size > file.Steepest {
			return math.Inf(1)
		}
	case rounds:
		function = t.functionError(last, format, head.Activation, logits[k], values)
	default:
		function = format.Activation(min(logits[k].Magnitude(), saturated), values.Magnitude())
	}
	return t.scalingError(k, format, values, function)
}

// scalingError takes the error of the head's function through the scaling of output k.
func (t *Target) scalingError(k int, format rounding.Format, values models.Interval, function float64) float64 {
	head, file, scale := t.net.Head, &t.net.Node(len(t.net.Nodes)).File, math.Abs(t.net.Head.ScaleOf(k))
	if !head.Scaled() {
		return function
	}
	size := scale * (values.Magnitude() + function)
	if head.Shift != nil {
		size += math.Abs(head.Shift[k])
	}
	if file.HeadConstants != nil {
		size += file.HeadConstants[k]
	}
	return scale*function + format.Sum(file.Folded, size)
}
