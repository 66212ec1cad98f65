package main

import "math"

func init() {
	activation("Clamp", 4, func(e *element) vec { return e.atMost(e.atLeast(e.read(1), e.param(0)), e.param(1)) })
	activation("Leaky", 4, func(e *element) vec { return bent(e, func(negative vec) vec { return negative }) })
	activation("ELU", 3, func(e *element) vec { return bent(e, e.expm1) })
	activation("Gaussian", 4, func(e *element) vec { return e.exp(e.neg(e.read(1))) })
	activation("Sigmoid", 4, func(e *element) vec { return e.logistic(e.read(1), func() vec { return e.constant(1) }) })
	activation("SiLU", 4, func(e *element) vec { return e.logistic(e.read(1), func() vec { return gatedInput(e) }) })
	activation("Tanh", 3, tanh)
	activation("GELUTanh", 4, geluTanh)
	activation("Softplus", 3, softplus)
	activation("RoughGELU", 3, roughGELU)
	activation("ScaledELU", 3, scaledELU)
	activation("Softsign", 4, softsign)
	activation("Hardswish", 4, hardswish)
	activation("Mish", 3, mish)
}

// activation registers a kernel that writes slice 0 from slice 1.
func activation(name string, interleave int, f func(*element) vec) {
	elementwiseKernels = append(elementwiseKernels, elementwise{
		name: name, streams: 2, interleave: interleave, body: func(e *element) { e.write(0, f(e)) },
	})
}

// bent is z above 0, and parameter 0 times below(z) under it.
func bent(e *element, below func(vec) vec) vec {
	result := below(e.atMost(e.read(1), e.zero()))
	positive := e.atLeast(e.read(1), e.zero())
	e.scaleAndAdd(result, e.param(0), positive)
	return result
}

// gatedInput is z, kept finite where the gate is exactly shut so that −∞ gives 0 and not NaN.
func gatedInput(e *element) vec { return e.atLeast(e.read(1), e.constant(-1000)) }

func tanh(e *element) vec {
	z := e.atMost(e.read(1), e.constant(20)) // tanh 20 rounds to 1
	grown := e.expm1(e.add(z, z))
	return e.div(grown, e.add(grown, e.constant(2)))
}

func geluTanh(e *element) vec {
	const scale = 2 * math.Sqrt2 / math.SqrtPi
	z := e.read(1)
	return e.logistic(e.mul(z, e.polynomial(e.mul(z, z), []float64{scale, scale * 0.044715})), func() vec { return gatedInput(e) })
}

func softplus(e *element) vec {
	excess := e.log1p(e.exp(e.neg(e.abs(e.mul(e.read(1), e.param(0))))))
	return e.add(e.div(excess, e.param(0)), e.atLeast(e.read(1), e.zero()))
}

// scaledELU is parameter 2 times z above 0, and parameter 0 times expm1(z / parameter 1) under it.
func scaledELU(e *element) vec {
	result := e.expm1(e.div(e.atMost(e.read(1), e.zero()), e.param(1)))
	e.scaleAndAdd(result, e.param(0), e.mul(e.atLeast(e.read(1), e.zero()), e.param(2)))
	return result
}

func softsign(e *element) vec {
	z := e.atMost(e.atLeast(e.read(1), e.constant(-1e30)), e.constant(1e30)) // where it rounds to ±1
	return e.div(z, e.add(e.abs(z), e.constant(1)))
}

func hardswish(e *element) vec {
	z := e.atLeast(e.read(1), e.constant(-3))
	return e.mul(z, e.div(e.atMost(e.add(z, e.constant(3)), e.constant(6)), e.constant(6)))
}

// mish uses tanh(softplus z) = n/(n + 2), where n = exp(z)·(exp(z) + 2).
func mish(e *element) vec {
	grown := e.exp(e.atMost(e.read(1), e.constant(20))) // where the gate rounds to 1
	n := e.mul(grown, e.add(grown, e.constant(2)))
	return e.mul(e.div(n, e.add(n, e.constant(2))), gatedInput(e))
}

// roughGELU is max(z, 0) − |z|·Φ(−|z|), with Φ from Abramowitz and Stegun's 7.1.26. That is
// within 10⁻⁷, which is enough for float32 only.
func roughGELU(e *element) vec {
	magnitude := func() vec { return e.atMost(e.abs(e.read(1)), e.constant(1000)) }
	z := magnitude()
	bell := e.exp(e.mul(e.mul(z, z), e.constant(-0.5)))
	z = magnitude()
	bell = e.mul(bell, z)
	e.scaleAndAdd(z, e.constant(0.3275911/math.Sqrt2), e.constant(1))
	tail := e.polynomial(e.div(e.constant(1), z),
		[]float64{0, 0.254829592 / 2, -0.284496736 / 2, 1.421413741 / 2, -1.453152027 / 2, 1.061405429 / 2})
	return e.sub(e.atLeast(e.read(1), e.zero()), e.mul(tail, bell))
}
