package rbf

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"ftnet/configs"
	"ftnet/models"
	"ftnet/models/op"
)

// MaxCentres keeps the two square matrices of a fit within 4 GB.
const MaxCentres = 16_000

// Place returns the hidden layer: centres on a grid or by k-means, all of one width.
func Place(ctx context.Context, model configs.TrainModel, inputs models.Matrix, seed uint64, progress Progress) (*op.Radial, error) {
	rng := rand.New(rand.NewPCG(seed, 0x726266))
	var centres models.Matrix
	var err error
	switch count := model.Centers.Count; {
	case model.Centers.OnGrid():
		centres, err = grid(model.Centers, inputs.Cols)
	case count > min(inputs.Rows, MaxCentres):
		err = fmt.Errorf("model.centers: k-means can place at most %d centres on %d training rows, not %d", min(inputs.Rows, MaxCentres), inputs.Rows, count)
	default:
		centres, err = kMeans(ctx, inputs, count, rng, progress)
	}
	if err != nil {
		return nil, err
	}
	sigma := model.Sigma
	if sigma == 0 {
		sigma = overlappingSigma(centres, sample(inputs, 2000, rng))
	}
	return radialLayer(centres, sigma), nil
}

func grid(spec configs.Centers, inputs int) (models.Matrix, error) {
	if len(spec.From) != 1 && len(spec.From) != inputs {
		return models.Matrix{}, fmt.Errorf("model.centers: from and to have %d values for %d inputs: give one, or one for each", len(spec.From), inputs)
	}
	total := math.Pow(float64(spec.Count), float64(inputs))
	if total > MaxCentres {
		return models.Matrix{}, fmt.Errorf("model.centers: a grid of %d along each of %d inputs has %.6g centres, and the limit is %d: give a plain count, for k-means",
			spec.Count, inputs, total, MaxCentres)
	}
	centres := models.NewMatrix(int(total), inputs)
	for i := range centres.Rows {
		for input, rest := inputs, i; input >= 1; input, rest = input-1, rest/spec.Count {
			from, to := configs.ForLayer(spec.From, input), configs.ForLayer(spec.To, input)
			value := (from + to) / 2
			if spec.Count > 1 {
				value = from + (to-from)*float64(rest%spec.Count)/float64(spec.Count-1)
			}
			centres.Row(i)[input-1] = value
		}
	}
	return centres, nil
}

// overlappingSigma makes a Gaussian fall to e^(−1/2) at the next centre, or at a typical row where
// that is further, as it is with many inputs. Neighbours can then stand in for a failed centre.
func overlappingSigma(centres, rows models.Matrix) float64 {
	spacing, reach := 0.0, 0.0
	gaps := make([]float64, centres.Rows)
	eachDistance(centres, centres, func(centre int, distances []float64) {
		for _, distance := range distances {
			if distance > 0 && (gaps[centre] == 0 || distance < gaps[centre]) {
				gaps[centre] = distance
			}
		}
	})
	for _, gap := range gaps {
		spacing += gap / float64(len(gaps))
	}
	for _, match := range nearest(centres, rows) {
		reach += match.distance / float64(rows.Rows)
	}
	return cmp.Or(2*max(spacing, reach), 1)
}
