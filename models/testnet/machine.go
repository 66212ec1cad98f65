package testnet

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// Machine runs a network in the arithmetic that its layers' files name, in one of the ways that a
// claim has to cover. An even Machine rounds to nearest. An odd one pushes every operation of a neuron
// the same way, as far as the format allows. Both sum in a random order and flush underflows to zero.
// A neuron that receives the same values gives the same output, so two runs agree up to the first fault.
type Machine uint64

// unit computes one neuron.
type unit struct {
	rand.PCG
	bits          int
	tiny, largest float64
	push          float64 // the signed relative error of each operation, or 0 to round to nearest
}

func (m Machine) unit(precision models.Precision, place int, received []float64) *unit {
	u := &unit{bits: 53, largest: math.MaxFloat64}
	switch precision {
	case models.Float32:
		u.bits, u.tiny, u.largest = 24, 0x1p-126, math.MaxFloat32
	case models.Float16:
		u.bits, u.tiny, u.largest = 11, 0x1p-14, 65504
	}
	if u.bits == 53 {
		return u
	}
	hash := uint64(place)
	for _, value := range received {
		u.Seed(hash, math.Float64bits(value+0))
		hash = u.Uint64()
	}
	u.Seed(uint64(m), hash)
	if m%2 == 1 {
		u.push = math.Ldexp(float64(u.Uint64()%2)*2-1, -u.bits)
	}
	return u
}

func activatedIn(file *models.Computation) models.Precision {
	return cmp.Or(file.Activation, file.Sums)
}

// round gives the result of one operation.
func (u *unit) round(x float64) float64 {
	switch {
	case math.Abs(x) < u.tiny:
		return 0
	case math.Abs(x) > u.largest:
		return x * math.Inf(1)
	case u.push != 0 || u.bits == 53:
		return x + u.push*math.Abs(x)
	}
	fraction, exponent := math.Frexp(x)
	return math.Ldexp(math.RoundToEven(math.Ldexp(fraction, u.bits)), exponent-u.bits)
}

// sum adds the terms in a random order, and overwrites them.
func (u *unit) sum(terms []float64) (sum float64) {
	for left := len(terms); left > 0; left-- {
		next := u.Uint64() % uint64(left)
		if terms[next] != 0 { // adding 0 is exact in any format
			sum = u.round(sum + terms[next])
		}
		terms[next] = terms[left-1]
	}
	return sum
}

// preActivation leaves folded steps unfolded: constants that cancel, and a scaling that is undone at the end.
func (u *unit) preActivation(node *models.Node, neuron int, received []float64) float64 {
	terms := make([]float64, 0, 16)
	switch o := node.Op.(type) {
	case *op.Radial:
		for j, centre := range o.Centre(neuron) {
			x, c := u.round(received[j]), u.round(centre)
			terms = append(terms, u.round(x*x), -2*u.round(x*c), u.round(c*c))
		}
		return u.round(u.sum(terms) / o.Sigma.Values[neuron])
	case *op.LayerNorm:
		return u.layerNorm(o, neuron, received)
	case models.Curved:
		outputs := make([]float64, node.Width())
		o.Eval(outputs, received)
		return u.round(outputs[neuron])
	}
	file, swing := &node.File, max(node.File.Swing, 1)
	if neuron%2 == 0 {
		swing = 1 / swing
	}
	for _, term := range node.Op.Row(nil, neuron) {
		terms = append(terms, u.round(u.round(term.Weight*swing)*u.round(received[term.At])))
	}
	offset, constants := node.Op.(models.Linear).Offset(neuron)
	terms = append(terms, u.round(offset*swing))
	if file.Constants != nil {
		constants = max(constants, file.Constants[neuron])
	}
	if hidden := (constants - math.Abs(offset)) / 2 * swing; hidden > 0 {
		terms = append(terms, u.round(hidden), u.round(-hidden))
	}
	for k, term := range terms {
		if models.Finite(term) {
			terms[k] += float64(file.Folded) * u.push * math.Abs(term)
		}
	}
	return u.round(u.sum(terms) / swing)
}

// activate uses the formulas of common runtimes, and then most of the 8 roundings that are allowed.
func (u *unit) activate(a models.Activation, file *models.Computation, z float64) float64 {
	y, roundings := a.Eval(z), 7.0
	switch {
	case a.Exact() || file.Sums == "" && file.Activation == "":
		u.push = 0 // a cast keeps a value that it can hold
		return u.round(y)
	case a.Kind == models.ELU && z < 0:
		y, roundings = a.Alpha*(u.round(math.Exp(z))-1), 5
	case a.Kind == models.Softplus && a.Alpha*z > 20 && file.Steepest == 0:
		y = z
	case a.Kind == models.Softplus && (file.Steepest > 0 || a.Alpha*z < 10):
		y, roundings = (math.Log(u.round(1+u.round(math.Exp(a.Alpha*z))))+4*u.push)/a.Alpha, 4
	}
	return y + roundings*u.push*(1+min(math.Abs(z), 16)+math.Abs(y))
}

// layerNorm takes the variance in one pass, and the output as x·s − mean·s, which round the most.
func (u *unit) layerNorm(norm *op.LayerNorm, neuron int, received []float64) float64 {
	run := len(norm.Weight.Values)
	var values, squares []float64
	for _, x := range received[neuron-neuron%run:][:run] {
		values, squares = append(values, u.round(x)), append(squares, u.round(u.round(x)*u.round(x)))
	}
	mean := u.round(u.sum(values) / float64(run))
	variance := u.round(u.round(u.sum(squares)/float64(run)) - u.round(mean*mean))
	scale := u.round(1 / u.round(math.Sqrt(u.round(variance+norm.Eps))))
	normal := u.round(u.round(u.round(received[neuron])*scale) - u.round(mean*scale))
	return u.round(u.round(normal*norm.Weight.Values[neuron%run]) + norm.Bias.Values[neuron%run])
}

// received is what reaches a neuron over its connections, under the faults of its node.
func received[T any](faults fault.Set, neuron int, sent []T, value func(float64) T) []T {
	for _, f := range faults {
		if f.Synapse && f.Neuron == neuron {
			sent = slices.Clone(sent)
			sent[f.From] = value(f.Value)
		}
	}
	return sent
}

// strike replaces the values that the node's neuron faults hit.
func strike[T any](faults fault.Set, node *models.Node, values []T, sends func(f fault.Fault, healthy T) T) {
	for _, f := range faults {
		for j := range values {
			if !f.Synapse && (j == f.Neuron && !f.Channel || f.Channel && j/node.Plane == f.Neuron) {
				values[j] = sends(f, values[j])
			}
		}
	}
}

func same(x float64) float64 { return x }

// Values gives the input, and then each node's values, up to the logits.
func (m Machine) Values(net *models.Network, faults fault.Set, input []float64) [][]float64 {
	net, placed := faults.Place(net)
	values := [][]float64{input}
	for l := 1; l <= len(net.Nodes); l++ {
		node := net.Node(l)
		outputs := make([]float64, node.Width())
		for i := range outputs {
			in := received(placed[l], i, models.Received(node, values, nil), same)
			outputs[i] = m.unit(node.File.Sums, l<<20+i, in).preActivation(node, i, in)
			if l < len(net.Nodes) {
				outputs[i] = m.unit(activatedIn(&node.File), l<<20+i, in).activate(node.Activation, &node.File, outputs[i])
			}
		}
		strike(placed[l], node, outputs, func(f fault.Fault, healthy float64) float64 { return f.Sends(node.Held(), healthy) })
		values = append(values, outputs)
	}
	return values
}

// Logits gives the last of [Machine.Values].
func (m Machine) Logits(net *models.Network, faults fault.Set, input []float64) []float64 {
	return m.Values(net, faults, input)[len(net.Nodes)]
}

// Returned takes logits through the head.
func (m Machine) Returned(net *models.Network, logits []float64) []float64 {
	head, file, outputs := net.Head, &net.Node(len(net.Nodes)).File, slices.Clone(logits)
	for k := 0; k < len(outputs) && !head.None(); k++ {
		u := m.unit(activatedIn(file), k, logits)
		if head.Softmax == "" {
			outputs[k] = u.activate(head.Activation, file, logits[k])
		} else {
			outputs[k] = u.softmax(head.Softmax, file, logits, k)
		}
		if head.Scaled() {
			terms := []float64{u.round(outputs[k] * u.round(head.ScaleOf(k))), u.round(head.ShiftOf(k))}
			if file.HeadConstants != nil {
				terms = append(terms, file.HeadConstants[k]/2, -file.HeadConstants[k]/2)
			}
			outputs[k] = u.sum(terms)
		}
	}
	return outputs
}

func (u *unit) softmax(kind models.Softmax, file *models.Computation, logits []float64, k int) float64 {
	top, shares := slices.Max(logits), make([]float64, len(logits))
	for j, z := range logits {
		shares[j] = u.round(math.Exp(u.round(z - top)))
	}
	own := shares[k]
	sum := u.sum(shares)
	switch {
	case kind == models.SoftmaxHead:
		return u.round(own / sum)
	case file.Steepest > 0:
		return u.round(math.Log(u.round(own / sum)))
	default:
		return u.round(u.round(logits[k]-top) - u.round(math.Log(sum)))
	}
}

// Unrounded is the network with no file, which a [Machine] then runs in plain float64.
func Unrounded(net *models.Network) *models.Network {
	plain := op.Clone(net)
	for l := range plain.Nodes {
		plain.Nodes[l].File = models.Computation{}
	}
	return plain
}

// Changes returns a function that measures how far a fault set moves each returned output at the
// input. With fromExact, the distance from the unrounded fault-free outputs counts too.
func (m Machine) Changes(net *models.Network, input []float64, fromExact bool) func(fault.Set) []float64 {
	healthy := m.Returned(net, m.Logits(net, nil, input))
	exact := healthy
	if fromExact {
		exact = m.Returned(Unrounded(net), net.Eval(input))
	}
	return func(faults fault.Set) []float64 {
		changes := m.Returned(net, m.Logits(net, faults, input))
		for k, output := range changes {
			changes[k] = max(math.Abs(output-healthy[k]), math.Abs(output-exact[k]))
			if math.IsNaN(changes[k]) {
				changes[k] = math.Inf(1)
			}
		}
		return changes
	}
}

// Lead is how far a class is on top. After a ReLU, 0 is one more rival.
func Lead(logits []float64, class int, rectified bool) float64 {
	if len(logits) == 1 {
		logits = []float64{0, logits[0]}
	}
	rivals := slices.Delete(slices.Clone(logits), class, class+1)
	if rectified {
		rivals = append(rivals, 0)
	}
	if lead := logits[class] - slices.Max(rivals); !math.IsNaN(lead) {
		return lead
	}
	return math.Inf(-1)
}
