package quantise

import (
	"ftnet/models"
	"ftnet/models/op"
)

// Mark is the operator that says, in a network for [Marked], that values become codes.
type Mark struct {
	op.Quantise
	Kernel
}

// Kernel says how ONNX Runtime computes what leads to a mark, which can decide a tie. Only
// [models.FloatRounding] heeds it.
type Kernel struct {
	Float    bool // on the values in float32, and not on the codes
	Unsigned bool // with int8 codes moved up by 128
	Swapped  bool // with a constant as the first operand
}

// held is a coding as the kernel holds it, and what that adds to each code.
func (k Kernel) held(c models.Coding) (models.Coding, int32) {
	if !k.Unsigned || c.Format != models.Int8 {
		return c, 0
	}
	return models.Coding{Format: models.Uint8, Scale: c.Scale, Zero: c.Zero + 128}, 128
}

// Product multiplies two rows, in a network for [Marked]. Both must be functions of the same codes,
// as in x·sigmoid(x).
func Product(width int) models.Op { return &product{width} }

type product struct{ width int }

func (p *product) Kind() string                    { return "product" }
func (p *product) Role() models.Role               { return models.Activates }
func (p *product) Size() (in, out int)             { return 2 * p.width, p.width }
func (p *product) Parameters() []*models.Parameter { return nil }
func (p *product) Validate() error                 { return nil }

func (p *product) Row(terms []models.Term, i int) []models.Term {
	return append(terms, models.Term{At: i}, models.Term{At: p.width + i})
}

func (p *product) Eval(dst, src []float64) {
	for i := range dst {
		dst[i] = src[i] * src[p.width+i]
	}
}
