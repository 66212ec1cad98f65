package chain

import (
	"strconv"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Decimal returns the shortest decimal that a float32 stands for, such as 0.01. An activation's
// parameter is read this way, so that it is the same in every format.
func Decimal(value float32) float64 {
	decimal, _ := strconv.ParseFloat(strconv.FormatFloat(float64(value), 'g', -1, 32), 64)
	return decimal
}

// ELU is scale·ELU(inputScale·z), which also spells SELU and CELU.
func (f *Flow) ELU(alpha, inputScale, scale float64) *Flow {
	if !(inputScale > 0) {
		refusal.Raise("ELU and CELU need a positive parameter")
	}
	var activated *Flow
	exact := false
	switch {
	case inputScale == 1 && near(alpha, models.SELUAlpha) && near(scale, models.SELUScale):
		activated, exact = f.Activate(models.NewActivation(models.SELU)), same(alpha, models.SELUAlpha) && same(scale, models.SELUScale)
	case inputScale != 1 && near(alpha, 1) && near(inputScale*scale, 1):
		activated, exact = f.CELU(scale), same(alpha, 1) && same(inputScale*scale, 1)
	default:
		return f.Times(inputScale).Activate(models.Activation{Kind: models.ELU, Alpha: alpha}).Times(scale)
	}
	if !exact {
		activated.Approximate()
	}
	return activated
}

// HardSigmoid is slope·z + offset, clipped to 0…1.
func (f *Flow) HardSigmoid(slope, offset float64) *Flow {
	return f.Times(slope).withConstant(Add, f.graph.Scalar(offset)).Clip(0, 1)
}

// PReLU is a leaky ReLU with learnt slopes, which broadcast to the flow. See [Flow.PerChannel].
func (f *Flow) PReLU(slopes *tensor.Tensor) *Flow {
	slope, uniform := Setting(slopes)
	f = f.broadcast(slopes)
	c := f.constant(slopes)
	c.requireFinite()
	activated := f.then(prelu{c})
	if uniform && slope >= 0 {
		activated = f.Activate(models.Activation{Kind: models.LeakyReLU, Alpha: slope})
	}
	activated.precision = coarser(activated.precision, slopes.Type.Precision())
	return activated
}

// softplusThreshold is the least β·z above which softplus may be replaced by z. It is PyTorch's
// default, where the two differ by 2e-9/β.
const softplusThreshold = 20

// Softplus is PyTorch's, which gives z itself where β·z exceeds the threshold.
func (f *Flow) Softplus(beta, threshold float64) *Flow {
	if !(threshold >= softplusThreshold) {
		refusal.Raise("softplus with the threshold %v jumps there, and is not supported: use a threshold of at least %d", threshold, softplusThreshold)
	}
	return f.Activate(models.Activation{Kind: models.Softplus, Alpha: beta})
}

// GELU is the exact function for "none", and its approximation for "tanh".
func (f *Flow) GELU(approximate string) *Flow {
	kind, ok := map[string]models.Kind{"none": models.GELU, "tanh": models.GELUTanh}[approximate]
	if !ok {
		refusal.Raise("GELU has the unknown approximation %.40q", approximate)
	}
	return f.Activate(models.NewActivation(kind))
}

// CELU is α·ELU(z/α).
func (f *Flow) CELU(alpha float64) *Flow {
	if alpha == 1 {
		return f.ELU(1, 1, 1)
	}
	return f.Activate(models.Activation{Kind: models.CELU, Alpha: alpha})
}

// OnlyActivation returns the activation, if that is all that has been done to the input.
func (f *Flow) OnlyActivation() models.Activation {
	if a, ok := f.function(); ok && f.parent.parent == nil {
		return a
	}
	return models.Activation{}
}
