package op_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// eachOperator visits the operators of random graphs, and some radial ones.
func eachOperator(t *testing.T, visit func(rng *rand.Rand, o models.Op)) {
	t.Helper()
	kinds := map[string]bool{}
	for seed := range uint64(400) {
		rng := testnet.Rand(seed)
		net := testnet.Graph(rng)
		if seed%20 == 0 {
			net = testnet.RBF(rng, 3, 4, 2)
		}
		if err := net.Validate(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, node := range net.Nodes {
			kinds[node.Op.Kind()] = true
			visit(rng, node.Op)
		}
	}
	if len(kinds) < 15 {
		t.Errorf("only these kinds were tried: %v", kinds)
	}
}

func eval(o models.Op, x []float64) []float64 {
	_, out := o.Size()
	y := make([]float64, out)
	o.Eval(y, x)
	return y
}

func TestKernelsAgreeWithThePlainEvaluation(t *testing.T) {
	eachOperator(t, func(rng *rand.Rand, o models.Op) {
		const rows = 3
		in, out := o.Size()
		x, y := testnet.Rows(rng, testnet.Box(rng, in), rows), models.NewMatrix(rows, out)
		op.Forward[float64](o)(y.Values, x.Values, rows)
		single, singleOut := make([]float32, len(x.Values)), make([]float32, len(y.Values))
		for i, v := range x.Values {
			single[i] = float32(v)
		}
		op.Forward[float32](o)(singleOut, single, rows)
		for r := range rows {
			for i, want := range eval(o, x.Row(r)) {
				if math.Abs(y.Row(r)[i]-want) > 1e-12 || math.Abs(float64(singleOut[r*out+i])-want) > 1e-3 {
					t.Fatalf("%+v: output %d is %v and %v, want %v", o, i, y.Row(r)[i], singleOut[r*out+i], want)
				}
			}
		}
	})
}

func TestColumnsAndBackwardProductsMatchFiniteDifferences(t *testing.T) {
	eachOperator(t, func(rng *rand.Rand, o models.Op) {
		in, out := o.Size()
		x, a := testnet.Rows(rng, testnet.Box(rng, in), 1).Values, testnet.Rows(rng, testnet.Box(rng, out), 1).Values
		backward, sizes, wantSizes := make([]float64, in), make([]float64, out), make([]float64, out)
		linear, isLinear := o.(models.Linear)
		if isLinear {
			op.Backward(linear)(backward, a, 1)
			op.Absolute(linear)(sizes, x, 1)
		}
		for j := range in {
			moved := slices.Clone(x)
			moved[j]++
			change := floats.SubTo(make([]float64, out), eval(o, moved), eval(o, x))
			if isLinear && math.Abs(floats.Dot(change, a)-backward[j]) > 1e-12 {
				t.Fatalf("%+v: the coefficient of input %d is %v, want %v", o, j, backward[j], floats.Dot(change, a))
			}
			for _, term := range op.Columns(o)(nil, j) {
				wantSizes[term.At] += math.Abs(term.Weight) * x[j]
				change[term.At] -= term.Weight
				if !isLinear {
					change[term.At] = 0
				}
			}
			if floats.Norm(change, 1) > 1e-12 {
				t.Fatalf("%+v: the column of input %d misses %v", o, j, change)
			}
		}
		if isLinear && !floats.EqualApprox(sizes, wantSizes, 1e-12) {
			t.Fatalf("%+v: the absolute product is %v, want %v", o, sizes, wantSizes)
		}
	})
}

func TestSamplesStayWithinEnclosuresTangentsAndSpreads(t *testing.T) {
	eachOperator(t, func(rng *rand.Rand, o models.Op) {
		in, out := o.Size()
		box, scale := testnet.Box(rng, in), []float64{0, 0.01, 0.2, 1}[rng.IntN(4)]
		for j, v := range box {
			box[j].Hi = v.Lo + scale*v.Width()
		}
		within := slices.Clone(box)
		if rng.IntN(8) == 0 {
			within[rng.IntN(in)] = models.Everything()
		}
		enclosed, tangents, spread, errs := make([]models.Interval, out), make([]models.Tangent, out), make([]float64, out), make([]float64, out)
		op.Enclose(o, enclosed, within)
		for range 30 {
			x, other := box.Sample(rng), box.Sample(rng)
			off, single := make([]float64, in), make([]float64, in)
			for j := range off {
				off[j], single[j] = math.Abs(x[j]-other[j]), float64(float32(x[j]))
			}
			curved, isCurved := o.(models.Curved)
			if isCurved {
				curved.Linearise(tangents, within)
				curved.Spread(spread, off, within)
				curved.Rounding(errs, within, rounding.Float32)
			}
			otherOutputs, singleOutputs := eval(o, other), eval(o, single)
			for i, y := range eval(o, x) {
				tangent := tangents[i]
				switch {
				case !enclosed[i].Contains(y):
					t.Fatalf("%+v: %v is outside %v", o, y, enclosed[i])
				case !isCurved:
				case !tangent.Rest.Widen(1e-15).Contains(y - tangent.Slope*x[tangent.From]):
					t.Fatalf("%+v: %v at %v is off %+v", o, y, x, tangent)
				case testnet.Beats(math.Abs(y-otherOutputs[i]), spread[i]):
					t.Fatalf("%+v: %v and %v are over %v apart", o, y, otherOutputs[i], spread[i])
				case !(math.Abs(y-singleOutputs[i]) <= errs[i]):
					t.Fatalf("%+v: rounding the inputs moves %v to %v, over %v", o, y, singleOutputs[i], errs[i])
				}
			}
		}
	})
}
