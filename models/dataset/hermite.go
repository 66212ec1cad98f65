package dataset

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"ftnet/internal/bounded"
	"ftnet/models"
)

// HermiteOptions describes a sample of f(x) = 1.1 (1 − x + 2x²) exp(−x²/2).
type HermiteOptions struct {
	From, To      float64
	Rows          int
	NoiseVariance float64 // of Gaussian noise, added last
	Normalize     bool    // divide f by its maximum over From…To
	Grid          bool    // evenly spaced from end to end, rather than uniform at random
	Seed          uint64
}

// Hermite returns the built-in regression task. Its hash is that of its numbers.
func Hermite(options HermiteOptions) *Set {
	set := &Set{
		Inputs: models.NewMatrix(options.Rows, 1), Targets: models.NewMatrix(options.Rows, 1),
		Task: models.Regression, InputNames: []string{"x"}, TargetNames: []string{"y"},
	}
	scale := 1.0
	if options.Normalize {
		scale = hermiteMaximum(options.From, options.To)
	}
	rng := rand.New(rand.NewPCG(options.Seed, hermiteStream))
	var numbers []byte
	for i := range options.Rows {
		share := rng.Float64()
		if options.Grid {
			share = float64(i) / float64(max(options.Rows-1, 1))
		}
		x := min(options.From+share*(options.To-options.From), options.To)
		y := hermite(x)/scale + math.Sqrt(options.NoiseVariance)*rng.NormFloat64()
		set.Inputs.Values[i], set.Targets.Values[i] = x, y
		numbers = binary.LittleEndian.AppendUint64(numbers, math.Float64bits(x))
		numbers = binary.LittleEndian.AppendUint64(numbers, math.Float64bits(y))
	}
	set.SHA256 = bounded.Hash(numbers)
	return set
}

func hermite(x float64) float64 { return 1.1 * (1 - x + 2*x*x) * math.Exp(-x*x/2) }

// hermiteMaximum looks at the ends and at f's two peaks, which are roots of 2x³ − x² − 3x + 1.
func hermiteMaximum(from, to float64) float64 {
	largest := max(hermite(from), hermite(to), math.SmallestNonzeroFloat64)
	for _, peak := range []float64{-1.1617021380432389, 1.3406653218024887} {
		if from < peak && peak < to {
			largest = max(largest, hermite(peak))
		}
	}
	return largest
}
