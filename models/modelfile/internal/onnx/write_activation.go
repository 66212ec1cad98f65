package onnx

import (
	"math"

	"ftnet/models"
	"ftnet/models/modelfile/internal/tensor"
)

// activate adds an activation, which the network's own file computed in the given precision.
func (g *writer) activate(a models.Activation, was models.Precision) {
	// ONNX Runtime lacks float64 kernels for these, so they stay float64 only in a graph that had them so.
	addRare := func(op string, attributes ...message) {
		if g.kind == tensor.Float64 && (g.frame == nil || !g.frame.operators[op] || was != models.Float64) {
			g.cast(tensor.Float32)
			defer g.cast(tensor.Float64)
		}
		g.add(op, nil, attributes...)
	}
	sums := []string{g.name}
	switch a.Kind {
	case models.Sigmoid:
		g.add("Sigmoid", nil)
	case models.Tanh:
		g.add("Tanh", nil)
	case models.ReLU:
		g.add("Relu", nil)
	case models.ReLU6, models.Hardtanh:
		g.clip(a.Min, a.Max)
	case models.LeakyReLU:
		addRare("LeakyRelu", floatAttribute("alpha", a.Alpha))
	case models.ELU:
		addRare("Elu", floatAttribute("alpha", a.Alpha))
	case models.SELU:
		addRare("Selu")
	case models.CELU:
		if g.has(12) {
			addRare("Celu", floatAttribute("alpha", a.Alpha))
			return
		}
		g.withConstant("Div", a.Alpha)
		addRare("Elu")
		g.withConstant("Mul", a.Alpha)
	case models.GELU, models.GELUTanh:
		if g.has(20) {
			addRare("Gelu", textAttribute("approximate", map[models.Kind]string{models.GELU: "none", models.GELUTanh: "tanh"}[a.Kind]))
			return
		}
		g.spellGELU(a.Kind)
	case models.SiLU:
		addRare("Sigmoid") // ONNX Runtime fuses the pair into a kernel that has no float64 form
		g.add("Mul", sums)
	case models.Softplus:
		if a.Alpha != 1 {
			beta := []string{g.setting("beta", []float64{a.Alpha})}
			g.add("Mul", beta)
			defer g.add("Div", beta)
		}
		addRare("Softplus")
	case models.Softsign:
		addRare("Softsign")
	case models.Hardswish:
		if g.has(14) {
			addRare("HardSwish")
			return
		}
		addRare("HardSigmoid", floatAttribute("alpha", 1.0/6))
		g.add("Mul", sums)
	case models.Mish:
		if g.has(18) {
			addRare("Mish")
			return
		}
		addRare("Softplus")
		g.add("Tanh", nil)
		g.add("Mul", sums)
	case models.Gaussian:
		g.add("Neg", nil)
		g.add("Exp", nil)
	}
}

func (g *writer) clip(lowest, highest float64) {
	if g.opset < 11 {
		g.add("Clip", nil, floatAttribute("min", lowest), floatAttribute("max", highest))
	} else {
		g.add("Clip", []string{g.setting("min", []float64{lowest}), g.setting("max", []float64{highest})})
	}
}

// spellGELU writes GELU for the opsets that have no operator for it.
func (g *writer) spellGELU(kind models.Kind) {
	// 16 bits cannot hold its constants, and ONNX Runtime has no float64 Erf.
	if own := g.kind; own.Size() < 4 || kind == models.GELU {
		g.cast(tensor.Float32)
		defer g.cast(own)
	}
	sums := []string{g.name}
	if kind == models.GELU {
		g.withConstant("Div", math.Sqrt2)
		g.add("Erf", nil)
	} else {
		g.add("Mul", sums)
		g.add("Mul", sums)
		g.withConstant("Mul", 0.044715)
		g.add("Add", sums)
		g.withConstant("Mul", math.Sqrt(2/math.Pi))
		g.add("Tanh", nil)
	}
	g.withConstant("Add", 1)
	g.add("Mul", sums)
	g.withConstant("Mul", 0.5)
}

func (g *writer) head(head models.Head) {
	switch head.Softmax {
	case models.SoftmaxHead:
		g.add("Softmax", nil)
	case models.LogSoftmaxHead:
		g.add("LogSoftmax", nil)
	default:
		g.activate(head.Activation, "")
	}
	if head.Scale != nil {
		g.add("Mul", []string{g.setting("scale", head.Scale, len(head.Scale))})
	}
	if head.Shift != nil {
		g.add("Add", []string{g.setting("shift", head.Shift, len(head.Shift))})
	}
}
