package testnet

import (
	"math"
	"math/big"
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// Real is a number with 256 bits, whose own rounding is far below anything that float64 shows.
type Real struct{ value *big.Float }

func fresh() *big.Float { return new(big.Float).SetPrec(256) }

// Exactly converts a finite number.
func Exactly(x float64) Real { return Real{fresh().SetFloat64(x)} }

// Plus is x + y.
func (x Real) Plus(y Real) Real { return Real{fresh().Add(x.value, y.value)} }

// Minus is x − y.
func (x Real) Minus(y Real) Real { return Real{fresh().Sub(x.value, y.value)} }

// Times is x · y.
func (x Real) Times(y Real) Real { return Real{fresh().Mul(x.value, y.value)} }

// Over is x / y.
func (x Real) Over(y Real) Real { return Real{fresh().Quo(x.value, y.value)} }

// In reports whether the interval holds x, with no slack.
func (x Real) In(v models.Interval) bool {
	return v.Lo <= v.Hi && x.value.Cmp(big.NewFloat(v.Lo)) >= 0 && x.value.Cmp(big.NewFloat(v.Hi)) <= 0
}

// Within reports whether |x| ≤ limit, with no slack.
func (x Real) Within(limit float64) bool { return x.In(models.Interval{Lo: -limit, Hi: limit}) }

// Float is the nearest float64.
func (x Real) Float() float64 {
	nearest, _ := x.value.Float64()
	return nearest
}

// Exp is eˣ, from the series of a small fraction of x.
func (x Real) Exp() Real {
	halvings, one := max(x.value.MantExp(nil)+16, 0), Exactly(1)
	small, sum := Real{fresh().SetMantExp(x.value, -halvings)}, one
	for n := 12.0; n > 0; n-- {
		sum = one.Plus(sum.Times(small).Over(Exactly(n)))
	}
	for range halvings {
		sum = sum.Times(sum)
	}
	return sum
}

// HasExactForm reports whether [Real.Through] knows the activation.
func HasExactForm(a models.Activation) bool {
	return slices.Contains([]models.Kind{
		models.Identity, models.Sigmoid, models.Tanh, models.ReLU, models.ReLU6, models.Hardtanh, models.LeakyReLU, models.ELU, models.SiLU, models.Gaussian,
	}, a.Kind)
}

// Through applies an activation.
func (x Real) Through(a models.Activation) Real {
	zero, one, negative := Exactly(0), Exactly(1), x.value.Sign() < 0
	sigmoid := func(z Real) Real { return one.Over(one.Plus(zero.Minus(z).Exp())) }
	clips := a.Kind == models.ReLU6 || a.Kind == models.Hardtanh
	switch {
	case !HasExactForm(a):
		return Real{}
	case a.Kind == models.Sigmoid:
		return sigmoid(x)
	case a.Kind == models.Tanh:
		return sigmoid(x.Plus(x)).Times(Exactly(2)).Minus(one)
	case a.Kind == models.SiLU:
		return x.Times(sigmoid(x))
	case a.Kind == models.Gaussian:
		return zero.Minus(x).Exp()
	case a.Kind == models.ELU && negative:
		return x.Exp().Minus(one).Times(Exactly(a.Alpha))
	case (a.Kind == models.ReLU || a.Kind == models.LeakyReLU) && negative:
		return x.Times(Exactly(a.Alpha))
	case clips && !x.In(models.Interval{Lo: a.Min, Hi: a.Max}):
		return Exactly(math.Min(math.Max(x.Float(), a.Min), a.Max))
	}
	return x
}

// ExactValues gives the input, and then each node's values, in real arithmetic. It knows linear and radial operators.
func ExactValues(net *models.Network, faults fault.Set, input []float64) [][]Real {
	net, placed := faults.Place(net)
	values := make([][]Real, len(net.Nodes)+1)
	for _, x := range input {
		values[0] = append(values[0], Exactly(x))
	}
	for l := 1; l < len(values); l++ {
		node := net.Node(l)
		for i := range node.Width() {
			in := received(placed[l], i, models.Received(node, values, nil), Exactly)
			values[l] = append(values[l], exactSum(node.Op, i, in).Through(node.Activation))
		}
		strike(placed[l], node, values[l], func(f fault.Fault, _ Real) Real { return Exactly(f.Value) })
	}
	return values
}

func exactSum(o models.Op, i int, in []Real) Real {
	z := Exactly(0)
	if radial, ok := o.(*op.Radial); ok {
		for j, centre := range radial.Centre(i) {
			z = z.Plus(in[j].Minus(Exactly(centre)).Times(in[j].Minus(Exactly(centre))).Over(Exactly(radial.Sigma.Values[i])))
		}
		return z
	}
	for _, term := range o.Row(nil, i) {
		z = z.Plus(in[term.At].Times(Exactly(term.Weight)))
	}
	offset, _ := o.(models.Linear).Offset(i)
	return z.Plus(Exactly(offset))
}

// SmallAndExact is [Small] with activations that [ExactValues] knows, and neurons of very different sizes.
func SmallAndExact(seed uint64) *models.Network {
	rng := Rand(seed)
	net := Small(rng)
	for l := range net.Nodes {
		if node := &net.Nodes[l]; !HasExactForm(node.Activation) {
			node.Activation = pick(rng, models.NewActivation(models.Sigmoid), models.Activation{Kind: models.ELU, Alpha: 1000})
		}
	}
	Rescale(rng, net, 1, 1, 1e-12)
	for _, node := range net.Nodes {
		if dense, ok := node.Op.(*op.Dense); rng.IntN(3) == 0 && ok {
			clear(dense.Bias.Values)
		}
	}
	return net
}
