package op_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestIntegerNetworksEvaluateAsIntegersDo(t *testing.T) {
	for seed := range uint64(400) {
		rng := testnet.Rand(seed)
		net, rows := testnet.Integer(rng)
		if seed%5 == 0 {
			net, rows = testnet.IntegerMLP(rng, models.Roundings()[seed%3], 3, 5, 4, 2)
		}
		if err := net.Validate(); err != nil || !net.Integer() {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for trial := range 12 {
			changed := op.Clone(net)
			for _, node := range changed.Nodes {
				for _, p := range node.Op.Parameters() {
					if at := rng.IntN(len(p.Values)); p.Codings != nil && trial > 0 && rng.IntN(3) == 0 {
						p.Values[at] = p.Coding(at).Flip(p.Values[at], 1<<rng.IntN(p.Format.Bits()))
					}
				}
			}
			row := trial % rows.Rows
			if got, want := batch.Outputs(changed, rows, nil).Row(row), testnet.IntegerEval(changed, rows.Row(row)); !slices.Equal(got, want) {
				t.Fatalf("seed %d: a batch gives %v, and integers %v", seed, got, want)
			}
			struck, code := net.HiddenLayers()[rng.IntN(net.Depth())].Node, rng.Int32N(op.Codes)
			edit := func(node int, _, values []float64) {
				if c, _ := net.Coding(node); node == struck && trial%2 == 1 {
					least, _ := c.Limits()
					values[trial%len(values)] = c.Value(least + code)
				}
			}
			got, want := changed.Run(rows.Row(row), edit), testnet.IntegerRun(changed, rows.Row(row), edit)
			for node := range got {
				if _, coded := net.Coding(node); (coded || node == len(net.Nodes)) && !slices.Equal(got[node], want[node]) {
					t.Fatalf("seed %d, %s: got %v, and integers give %v", seed, net.NodeLabel(node), got[node], want[node])
				}
			}
		}
	}
}

// near draws inputs that an integer network could give an operator, within some reach of one another.
func near(rng *rand.Rand, o models.Op) models.Matrix {
	in, out := o.Size()
	inputs, reach := models.NewMatrix(24, in), []float64{0, 1, 3, 30, 300}[rng.IntN(5)]
	for j := range in {
		centre, far := 256*rng.Float64(), rng.IntN(12) == 0
		for row := range inputs.Rows {
			place := centre + reach*(rng.Float64()-0.5)
			value := func(c models.Coding) float64 { return c.Range().Lo + place*c.Scale }
			x := &inputs.Row(row)[j]
			switch o := o.(type) {
			case *op.Quantise:
				*x = value(o.To)*1.1 + float64(row%2)*(math.Round(value(o.To)*2.2/o.To.Scale)*o.To.Scale/2-value(o.To)*1.1) // half are ties or codes
			case *op.Requantise:
				u := o.UnitOf(j)
				sum := math.Round(1.2 * value(o.To) / u.Step)
				if far { // where the sum, or its product, wraps
					sum += math.Ldexp(math.Copysign(1, centre-128), 31-int(centre)%3)
				}
				*x = sum * u.Step
			case *op.Lookup:
				*x = o.From.Nearest(value(o.From))
			case *op.IntegerAdd:
				*x = o.From[j/out].Nearest(value(o.From[j/out]))
			case *op.Mean32:
				*x = o.From.Nearest(value(o.From))
			default:
				*x = place/64 - 2
			}
		}
	}
	if mean, ok := o.(*op.Mean32); ok {
		for row := range inputs.Rows {
			mean.Pool.Eval(inputs.Row(row)[:out], inputs.Row(row)[out:])
		}
	}
	return inputs
}

// steepened has multipliers over 1, or so small that some runtimes make them 0.
func steepened(rng *rand.Rand, r *op.Requantise) *op.Requantise {
	steep := *r
	steep.Units = slices.Clone(r.Units)
	for i, u := range r.Units {
		if factor := []float64{0.5, 1, 3.7, 1e-7, 1e-11}[rng.IntN(5)]; u.Count == 0 {
			steep.Units[i] = op.Unit{Step: factor * r.To.Scale, Multiplier: u.Rounding.Multiplier(factor)}
		}
	}
	return &steep
}

func TestIntegerOperatorsStayWithinEnclosuresTangentsAndSpreads(t *testing.T) {
	kinds := map[reflect.Type]bool{}
	for seed := range uint64(500) {
		rng := testnet.Rand(seed)
		net, _ := testnet.Integer(rng)
		for _, node := range net.Nodes {
			o, curved := node.Op.(models.Curved)
			if _, copies := o.(*op.MaxPool); !curved || copies {
				continue
			}
			kinds[reflect.TypeOf(o)] = true
			for trial := range 4 {
				if r, ok := o.(*op.Requantise); ok && trial == 3 {
					o = steepened(rng, r)
				}
				checkBounds(t, rng, o, near(rng, o))
			}
		}
	}
	if len(kinds) != 6 {
		t.Errorf("only these were tried: %v", kinds)
	}
}

func checkBounds(t *testing.T, rng *rand.Rand, o models.Curved, inputs models.Matrix) {
	in, out := o.Size()
	box := inputs.Extent()
	switch j := rng.IntN(in); rng.IntN(6) {
	case 0:
		box[j] = models.Everything()
	case 1:
		box[j] = box[j].Widen(0.01 * rng.Float64())
	}
	enclosed, tangents, spread, off := make([]models.Interval, out), make([]models.Tangent, out), make([]float64, out), make([]float64, in)
	o.Enclose(enclosed, box)
	o.Linearise(tangents, box)
	for row := range inputs.Rows {
		x, other := inputs.Row(row), inputs.Row(rng.IntN(inputs.Rows))
		for j := range off {
			off[j] = math.Abs(x[j] - other[j])
		}
		o.Spread(spread, off, box)
		otherOutputs := eval(o, other)
		for i, y := range eval(o, x) {
			tangent := tangents[i]
			linear := tangent.Slope*x[tangent.From] + tangent.Also.Weight*x[tangent.Also.At]
			switch {
			case !enclosed[i].Contains(y):
				t.Fatalf("%T: %v at %v is outside %v", o, y, box[i], enclosed[i])
			case !tangent.Rest.Widen(1e-15 * (1 + math.Abs(linear))).Contains(y - linear):
				t.Fatalf("%T: %v at %v in %v is off %+v", o, y, x[i], box[i], tangent)
			case testnet.Beats(math.Abs(y-otherOutputs[i]), spread[i]):
				t.Fatalf("%T: %v and %v, at %v and %v, are over %v apart", o, y, otherOutputs[i], x[i], other[i], spread[i])
			}
		}
	}
}

func TestRequantiseRoundsAndWrapsAsIntegersDo(t *testing.T) {
	for seed := range uint64(300) {
		rng := testnet.Rand(seed)
		net, _ := testnet.IntegerMLP(rng, models.Roundings()[seed%3], 1, 6, 1)
		node := net.Nodes[slices.IndexFunc(net.Nodes, func(n models.Node) bool { return n.File.Rounding != "" })]
		node.Op = steepened(rng, node.Op.(*op.Requantise))
		alone, sums := op.Chain(node), near(rng, node.Op)
		for row := range sums.Rows {
			if got, want := alone.Eval(sums.Row(row)), testnet.IntegerEval(alone, sums.Row(row)); !slices.Equal(got, want) {
				t.Fatalf("seed %d: %v gives %v, and integers %v", seed, sums.Row(row), got, want)
			}
		}
	}
}
