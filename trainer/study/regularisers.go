package study

import (
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"ftnet/trainer/rbf"
)

// regularised is a one-output fit that minimises the mean squared error plus θᵀ·penalty·θ.
type regularised struct {
	weights rbf.Weights
	penalty *mat.SymDense // over the centres that the method keeps
}

// Both local regularisers start from a weak penalty and re-estimate it from the evidence. A centre
// is dropped once its penalty outweighs its data by the factor pruned, as its weight is then nil.
const (
	firstPenalty   = 1e-6
	evidenceRounds = 200
	pruned         = 1e6
)

var errNothingKept = errors.New("a local regulariser dropped every centre: use more rows, or less noise")

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func scattered(centres int, kept []int, theta []float64) rbf.Weights {
	weights := mat.NewDense(centres, 1, nil)
	for i, centre := range kept {
		weights.Set(centre, 0, theta[i])
	}
	return rbf.Weights{Dense: weights}
}

// reestimate is MacKay's update of one penalty. Its weight takes up gamma of the used degrees of freedom.
func reestimate(m *rbf.Moments, meanSquaredError, used, gamma, weight float64) float64 {
	noise := max(meanSquaredError, 1e-12*m.Power) / max(float64(m.Rows)-used, 1)
	return gamma * noise / (weight * weight)
}

// multiNodePenalty is the objective's implicit regulariser, p·(G − H).
func multiNodePenalty(m *rbf.Moments, rate float64) *mat.SymDense {
	var penalty mat.SymDense
	penalty.ScaleSym(-rate, m.Gram)
	for i := range m.Centres {
		penalty.SetSym(i, i, 0)
	}
	return &penalty
}

// tipping is the relevance vector machine: a decay for each weight, chosen by the evidence.
func tipping(m *rbf.Moments) (fit regularised, err error) {
	kept, decay := indices(m.Centres), slices.Repeat([]float64{firstPenalty}, m.Centres)
	for range evidenceRounds {
		kept = slices.DeleteFunc(kept, func(c int) bool { return !(decay[c] > 0 && decay[c] < pruned*m.Gram.At(c, c)) })
		if len(kept) == 0 {
			return fit, errNothingKept
		}
		var system, inverse mat.SymDense
		system.SubsetSym(m.Gram, kept)
		fit.penalty = mat.NewSymDense(len(kept), nil)
		cross := mat.NewVecDense(len(kept), nil)
		for i, centre := range kept {
			fit.penalty.SetSym(i, i, decay[centre])
			cross.SetVec(i, m.Cross.At(centre, 0))
		}
		system.AddSym(&system, fit.penalty)
		var factors mat.Cholesky
		if !factors.Factorize(&system) || factors.InverseTo(&inverse) != nil {
			return fit, errors.New("the relevance vector fit became singular: use more rows, or more noise")
		}
		var theta mat.VecDense
		theta.MulVec(&inverse, cross)
		fit.weights = scattered(m.Centres, kept, theta.RawVector().Data)

		gammas := make([]float64, len(kept))
		for i, centre := range kept {
			gammas[i] = 1 - decay[centre]*inverse.At(i, i)
		}
		residual, used := m.ExpectedError(fit.weights, 0), floats.Sum(gammas)
		for i, centre := range kept {
			decay[centre] = reestimate(m, residual, used, gammas[i], theta.AtVec(i))
		}
	}
	return fit, nil
}

// orthogonal is the design matrix as W·A, where W has orthogonal columns.
type orthogonal struct {
	order   []int      // the centres, as selected
	a       *mat.Dense // unit upper triangular
	squares []float64  // the mean square of each column of W
	g       []float64  // the regularised weights of those columns, A·θ
}

// selectForward is Gram–Schmidt done on the moments. Each step takes the candidate with the largest
// regularised reduction of the error.
func selectForward(m *rbf.Moments, candidates []int, z []float64) orthogonal {
	gram, cross := mat.DenseCopyOf(m.Gram), mat.Col(nil, 0, m.Cross)
	reduction := func(c int) float64 { return cross[c] * cross[c] / (gram.At(c, c) + z[c]) }
	var o orthogonal
	projections := mat.NewDense(m.Centres, m.Centres, nil) // by centre
	for left := slices.Clone(candidates); ; {
		left = slices.DeleteFunc(left, func(c int) bool { return !(z[c] < pruned*gram.At(c, c)) || gram.At(c, c) < 1e-10*m.Gram.At(c, c) })
		if len(left) == 0 {
			break
		}
		best := left[0]
		for _, c := range left {
			if reduction(c) > reduction(best) {
				best = c
			}
		}
		square, column := gram.At(best, best), slices.Clone(gram.RawRowView(best))
		o.order, o.squares, o.g = append(o.order, best), append(o.squares, square), append(o.g, cross[best]/(square+z[best]))
		left = slices.DeleteFunc(left, func(c int) bool { return c == best })
		projections.Set(best, best, 1)
		for _, c := range left {
			projections.Set(best, c, column[c]/square)
			floats.AddScaled(gram.RawRowView(c), -column[c]/square, column)
			cross[c] -= column[c] / square * cross[best]
		}
	}
	if len(o.order) > 0 {
		o.a = mat.NewDense(len(o.order), len(o.order), nil)
		o.a.Apply(func(i, j int, _ float64) float64 { return projections.At(o.order[i], o.order[j]) }, o.a)
	}
	return o
}

// fit goes back from the orthogonal columns to the centres.
func (o orthogonal) fit(m *rbf.Moments, z []float64) (regularised, error) {
	var theta mat.VecDense
	if err := theta.SolveVec(o.a, mat.NewVecDense(len(o.g), o.g)); err != nil {
		return regularised{}, err
	}
	penalty := mat.NewSymDense(len(o.order), nil)
	for i, centre := range o.order {
		penalty.SymRankOne(penalty, z[centre], o.a.RowView(i))
	}
	return regularised{scattered(m.Centres, o.order, theta.RawVector().Data), penalty}, nil
}

// chen is locally regularised orthogonal least squares: a decay z for each orthogonal column,
// which makes the penalty AᵀZA.
func chen(m *rbf.Moments) (fit regularised, err error) {
	kept, z := indices(m.Centres), slices.Repeat([]float64{firstPenalty}, m.Centres)
	for range evidenceRounds {
		o := selectForward(m, kept, z)
		kept = o.order
		if len(kept) == 0 {
			return fit, errNothingKept
		}
		fit, err = o.fit(m, z)
		if err != nil {
			return fit, err
		}
		gammas := make([]float64, len(kept))
		for i, centre := range kept {
			gammas[i] = o.squares[i] / (o.squares[i] + z[centre])
		}
		residual, used := m.ExpectedError(fit.weights, 0), floats.Sum(gammas)
		for i, centre := range kept {
			z[centre] = reestimate(m, residual, used, gammas[i], o.g[i])
		}
	}
	return fit, nil
}
