package inject

import (
	"math"
	"math/bits"
	"testing"

	"gonum.org/v1/gonum/mat"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// enumerate weighs every set of crashes by its probability.
func enumerate(q RandomFaults, rate float64) (total float64) {
	var sites fault.Set
	for l, width := range (fault.Behaviour{Unit: q.Unit}).Sites(q.Network) {
		for j := range width {
			sites = append(sites, q.Site(q.Network.Node(q.Network.Layers()[l].Node), l+1, j))
		}
	}
	targets := q.Targets
	if targets.Rows == 0 {
		targets = q.Network.Head.Returned(batch.Outputs(q.Network, q.Rows, nil))
	}
	for mask := range uint(1) << len(sites) {
		var set fault.Set
		for rest := mask; rest != 0; rest &= rest - 1 {
			set = append(set, sites[bits.TrailingZeros(rest)])
		}
		chance := math.Pow(rate, float64(len(set))) * math.Pow(1-rate, float64(len(sites)-len(set)))
		for i, y := range q.Network.Head.Returned(batch.Outputs(q.Network, q.Rows, set)).Values {
			total += chance * (y - targets.Values[i]) * (y - targets.Values[i])
		}
	}
	return total / float64(len(targets.Values))
}

func within(t *testing.T, what string, got, want, slack float64) {
	t.Helper()
	if !(math.Abs(got-want) <= slack) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestTheClosedFormMatchesEnumeration(t *testing.T) {
	peaksInside := 0
	for seed := range uint64(40) {
		rng := testnet.Rand(seed)
		net := testnet.RBF(rng, 2, 5, 2)
		if seed%4 > 0 {
			net = testnet.MLP(rng, models.NewActivation(models.Sigmoid), 2, 5, 1+rng.IntN(3))
		}
		s := labelled(rng, net, 7)
		q := RandomFaults{Network: net, Rows: s.Rows, Hypothesis: fault.Hypothesis{Rate: rng.Float64()}, TrueRates: models.Interval{Lo: 0.1, Hi: 0.9}}
		if seed%2 == 0 {
			q.Targets = s.Targets
		}
		answer := must(ExpectedError(t.Context(), q))
		within(t, "the expected error", answer.Exact.MSE, enumerate(q, q.Rate), 1e-12)
		within(t, "the fault-free error", answer.FaultFree, enumerate(q, 0), 1e-12)
		within(t, "the maximum", answer.Exact.Max.MSE, enumerate(q, answer.Exact.Max.Rate), 1e-12)
		for _, point := range answer.Exact.Curve {
			if point.MSE > answer.Exact.Max.MSE+1e-12 {
				t.Errorf("seed %d: %+v is above the maximum %+v", seed, point, answer.Exact.Max)
			}
		}
		if rate := answer.Exact.Max.Rate; rate > 0.1 && rate < 0.9 {
			peaksInside++
		}
	}
	if peaksInside == 0 {
		t.Error("no case had its maximum inside the range")
	}
}

func TestTheErrorAfterAHeadIsSampled(t *testing.T) {
	rng := testnet.Rand(1)
	s := labelled(rng, testnet.MLP(rng, models.NewActivation(models.Sigmoid), 2, 5, 2), 9)
	s.Network.Head = models.Head{Activation: models.NewActivation(models.Tanh), Scale: []float64{0.02, 20}, Shift: []float64{1, -1}}
	for _, targets := range []models.Matrix{{}, s.Targets} {
		q := RandomFaults{Network: s.Network, Rows: s.Rows, Targets: targets, Hypothesis: fault.Hypothesis{Rate: 0.2}, TrueRates: models.Point(0.2)}
		answer := must(ExpectedError(t.Context(), q))
		if answer.Exact != nil {
			t.Fatal("the closed form was used")
		}
		within(t, "the fault-free error", answer.FaultFree, enumerate(q, 0), 1e-9)
		within(t, "the expected error", answer.Sampled.MSE, enumerate(q, q.Rate), 0.02*enumerate(q, q.Rate))
	}
}

func TestSampledErrorsCoverTheTruth(t *testing.T) {
	for seed, rate := range []float64{1e-9, 0.05, 0.6} {
		rng := testnet.Rand(uint64(seed))
		s := labelled(rng, testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 4, 3, 2), 9)
		q := RandomFaults{Network: s.Network, Rows: s.Rows, Hypothesis: fault.Hypothesis{Rate: rate}, Confidence: 0.9999}
		if seed > 0 {
			q.Targets = s.Targets
		}
		answer := must(ExpectedError(t.Context(), q))
		highest := 0.0
		for _, point := range append(answer.Sampled.Curve, answer.Sampled.SampledPoint) {
			truth := enumerate(q, point.Rate)
			highest = max(highest, truth)
			if math.Abs(point.Interval.Clamp(truth)-truth) > 1e-12*truth || point.Interval.Width() > 0.1*truth {
				t.Errorf("%+v, where the truth is %v", point, truth)
			}
		}
		if answer.Exact != nil || math.Abs(answer.Sampled.Max.Interval.Clamp(highest)-highest) > 1e-12 {
			t.Errorf("the maximum is %+v, where the truth is %v", answer.Sampled.Max, highest)
		}
	}
}

func TestACampaignsMeanMatchesTheClosedForm(t *testing.T) {
	rng := testnet.Rand(1)
	s := labelled(rng, testnet.RBF(rng, 2, 40, 2), 50)
	result := must(Run(t.Context(), s, Plan{Sources: []fault.Hypothesis{atRate(fault.Crash, 0.1)}, Trials: 20_000}, Options{})).Result(0.999, 0)
	for estimate, targets := range map[*Estimate]models.Matrix{result.MeanSquaredDeviation: {}, result.MSE: s.Targets} {
		exact := must(ExpectedError(t.Context(), RandomFaults{Network: s.Network, Rows: s.Rows, Targets: targets, Hypothesis: fault.Hypothesis{Rate: 0.1}})).Exact.MSE
		if !estimate.Interval.Contains(exact) || estimate.Interval.Width() > 0.1*exact {
			t.Errorf("sampled %v in %v, and the closed form gives %v", estimate.Value, *estimate.Interval, exact)
		}
	}
}

// fitted gives an RBF the output weights that minimise its expected error at rate p, and returns
// the terms that Sum's paper is written in: θᵀHθ, θᵀGθ, θᵀ·mean[yφ] and mean[y²].
func fitted(net *models.Network, rows, y models.Matrix, p float64) (tHt, tGt, ty, yy float64) {
	n, nodes := float64(rows.Rows), net.Width(1)
	phi, targets := mat.NewDense(rows.Rows, nodes, batch.Values(net, 1, rows, nil).Values), mat.NewVecDense(rows.Rows, y.Values)
	var h, system mat.Dense
	var right mat.VecDense
	h.Mul(phi.T(), phi)
	right.MulVec(phi.T(), targets)
	system.Scale(1-p, &h)
	for i := range nodes {
		system.Set(i, i, h.At(i, i))
	}
	theta := mat.NewVecDense(nodes, lastDense(net).Weights.Values)
	if err := theta.SolveVec(&system, &right); err != nil {
		panic(err)
	}
	lastDense(net).Bias.Values[0] = 0
	for i := range nodes {
		tGt += theta.AtVec(i) * theta.AtVec(i) * h.At(i, i)
	}
	return mat.Inner(theta, &h, theta) / n, tGt / n, mat.Dot(theta, &right) / n, mat.Dot(targets, targets) / n
}

func TestTheRBFPapersEquations(t *testing.T) {
	const p, trueRate = 0.2, 0.05
	rng := testnet.Rand(2)
	s := labelled(rng, testnet.RBF(rng, 1, 4, 1), 30)
	tHt, tGt, ty, yy := fitted(s.Network, s.Rows, s.Targets, p)
	errorAt := func(rate float64) float64 {
		return must(ExpectedError(t.Context(), RandomFaults{Network: s.Network, Rows: s.Rows, Targets: s.Targets, Hypothesis: fault.Hypothesis{Rate: rate}})).Exact.MSE
	}

	j := yy - 2*ty + (1-p)*tHt + p*tGt
	within(t, "the error, from equation 9's J", errorAt(p), p*yy+(1-p)*j, 1e-12)
	if math.Abs(errorAt(p)-j) < 0.01*j {
		t.Errorf("J = %v passes for the expected error %v", j, errorAt(p))
	}
	gap := trueRate - p
	within(t, "equation 13, corrected", errorAt(trueRate)-errorAt(p), gap*(gap*tHt+(1-gap)*tGt), 1e-12)
}

// Lemma 2 promises that a true rate below the one trained for does no worse.
func TestLemma2FailsOnThreeIdenticalNodes(t *testing.T) {
	net := testnet.RBF(testnet.Rand(3), 1, 3, 1)
	clear(net.Node(1).Op.Parameters()[0].Values)
	rows, y := models.NewMatrix(1, 1), models.Matrix{Rows: 1, Cols: 1, Values: []float64{1}}
	fitted(net, rows, y, 0.6)
	q := RandomFaults{Network: net, Rows: rows, Targets: y, Hypothesis: fault.Hypothesis{Rate: 0.6}, TrueRates: models.Interval{Hi: 0.6}}
	exact := must(ExpectedError(t.Context(), q)).Exact
	within(t, "the promised error", exact.MSE, 1.0/3, 1e-12)
	within(t, "the maximum", exact.Max.MSE, 4.0/9, 1e-12)
	within(t, "the worst rate", exact.Max.Rate, 0, 0)

	q.TrueRates.Lo = 0.6 - 1.0/(3-1) // the corrected condition, p − q ≤ 1/(M − 1)
	within(t, "the maximum where the lemma holds", must(ExpectedError(t.Context(), q)).Exact.Max.MSE, 1.0/3, 1e-12)
}
