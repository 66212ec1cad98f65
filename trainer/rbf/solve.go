package rbf

import (
	"errors"

	"gonum.org/v1/gonum/mat"

	"ftnet/models"
	"ftnet/models/op"
)

// Weights has one row for each feature, the bias last, and one column for each output.
type Weights struct{ *mat.Dense }

// network puts the weights after the Gaussians.
func (w Weights) network(hidden *op.Radial) *models.Network {
	features, outputs := w.Dims()
	var weights []float64
	bias := make([]float64, outputs)
	for output := range outputs {
		column := mat.Col(nil, output, w)
		weights = append(weights, column[:hidden.Out]...)
		if features > hidden.Out {
			bias[output] = column[hidden.Out]
		}
	}
	return op.Chain(op.RadialNode(hidden.Centres.Values, hidden.Sigma.Values), op.DenseNode(weights, bias, models.NewActivation(models.Identity)))
}

// Objective is (1 − Mix)·E(θ, 0) + Mix·E(θ, Rate) + Decay·‖θ‖² for each output, where E is the
// expected squared error when each centre crashes with that probability.
type Objective struct{ Rate, Mix, Decay float64 }

// resolution is the share of H's largest eigenvalue below which its rounding hides a direction.
const resolution = 1e-13

var errNoSignal = errors.New("no centre responds to any training row: raise model.sigma, or move model.centers to where the data is")

// quadratic writes the objective as mean y² − 2·θᵀ·linear + θᵀ·square·θ.
func (m *Moments) quadratic(o Objective) (square *mat.SymDense, linear *mat.Dense) {
	one := 1 - o.Mix*o.Rate                         // the chance that a centre is alive
	both := 1 - o.Mix + o.Mix*(1-o.Rate)*(1-o.Rate) // and that two are
	features := m.Gram.SymmetricDim()
	square, linear = mat.NewSymDense(features, nil), mat.DenseCopyOf(m.Cross)
	square.ScaleSym(both, m.Gram)
	for i := range m.Centres {
		square.SetSym(i, i, one*m.Gram.At(i, i)+o.Decay)
		row := linear.RawRowView(i)
		for j := range row {
			row[j] *= one
		}
	}
	if bias := m.Centres; bias < features {
		for i := range m.Centres {
			square.SetSym(i, bias, one*m.Gram.At(i, bias))
		}
		square.SetSym(bias, bias, 1)
	}
	return square, linear
}

// strength is the trace of the centres' part of H, which no eigenvalue of that part exceeds.
func (m *Moments) strength() float64 { return mat.Trace(m.Gram.SliceSym(0, m.Centres)) }

// Minimise returns the weights with the least objective. A trace of decay keeps them finite
// where the rows do not decide them, as for a centre that is far from every row.
func (m *Moments) Minimise(o Objective) (Weights, error) {
	if m.strength() < resolution/float64(m.Rows) {
		return Weights{}, errNoSignal
	}
	o.Decay += resolution * m.strength()
	square, linear := m.quadratic(o)
	var factors mat.Cholesky
	if !factors.Factorize(square) {
		return Weights{}, errors.New("the centres overlap too much to solve for: lower model.sigma, or set train.weight_decay")
	}
	weights := Weights{&mat.Dense{}}
	_ = factors.SolveTo(weights.Dense, linear) // it only warns of the condition, which the decay limits
	return weights, nil
}

// PseudoInverse returns the shortest weights with the least fault-free error. The design matrix's
// singular values are the roots of H's eigenvalues, and its right singular vectors are H's
// eigenvectors, so its SVD needs no second look at the rows.
func (m *Moments) PseudoInverse() (Weights, error) {
	if m.strength() < resolution/float64(m.Rows) {
		return Weights{}, errNoSignal
	}
	var vectors, projected, weights mat.Dense
	var factors mat.Cholesky
	if factors.Factorize(m.Gram) && factors.Cond() < 0.01/resolution {
		// No singular value would be dropped, and solving is many times quicker than an SVD.
		return Weights{&weights}, factors.SolveTo(&weights, m.Cross)
	}
	var svd mat.EigenSym
	if !svd.Factorize(m.Gram, true) {
		return Weights{}, errors.New("the SVD did not converge: use model.solver: closed-form")
	}
	squares := svd.Values(nil)
	svd.VectorsTo(&vectors)
	projected.Mul(vectors.T(), m.Cross)
	projected.Apply(func(i, _ int, value float64) float64 {
		if squares[i] <= resolution*squares[len(squares)-1] {
			return 0
		}
		return value / squares[i]
	}, &projected)
	weights.Mul(&vectors, &projected)
	return Weights{&weights}, nil
}

// ExpectedError is E(θ, rate) on these rows, as a mean over the outputs.
func (m *Moments) ExpectedError(w Weights, rate float64) float64 {
	square, linear := m.quadratic(Objective{Rate: rate, Mix: 1})
	_, outputs := w.Dims()
	total := 0.0
	for output := range outputs {
		theta := w.ColView(output)
		total += mat.Inner(theta, square, theta) - 2*mat.Dot(theta, linear.ColView(output))
	}
	return m.Power + total/float64(outputs)
}
