// Package rounding is the one place that says how far floating-point results can be from exact
// ones. Every proof widens its bounds by these amounts; docs/bounds.md derives them.
package rounding

import "math"

// Format describes a floating-point arithmetic.
type Format struct {
	Unit    float64 // the largest relative error of one operation
	Tiny    float64 // the largest absolute error of one that underflows, even if flushed to zero
	Largest float64 // anything greater may overflow
	// ActivationUnits bounds the error of an activation y = φ(z), in Unit·(1 + |z| + |y|).
	ActivationUnits float64
}

// Proof is float64 as proofs use it, with room for the vector kernels' activations.
var Proof = Format{Unit: 0x1p-53, Tiny: 0x1p-1000, Largest: math.MaxFloat64, ActivationUnits: 32}

// The formats that deployments run in.
var (
	Float64  = Format{Unit: 0x1p-53, Tiny: 0x1p-1000, Largest: math.MaxFloat64, ActivationUnits: 8}
	Float32  = Format{Unit: 0x1p-24, Tiny: 0x1p-126, Largest: math.MaxFloat32, ActivationUnits: 8}
	Float16  = Format{Unit: 0x1p-11, Tiny: 0x1p-14, Largest: 65504, ActivationUnits: 8}
	BFloat16 = Format{Unit: 0x1p-8, Tiny: 0x1p-126, Largest: 0x1.fep127, ActivationUnits: 8}
)

// Gamma is γ_n = nu/(1 − nu), the relative error that n operations can build up.
func (f Format) Gamma(n int) float64 {
	nu := float64(n) * f.Unit
	if nu >= 0.5 {
		return math.Inf(1)
	}
	return nu / (1 - nu)
}

// spareOperations covers the few operations around a sum: forming its terms, adding a bias,
// and working out the allowance itself.
const spareOperations = 16

// Sum bounds the error of n products added in any order, whose magnitudes add up to magnitude.
func (f Format) Sum(n int, magnitude float64) float64 {
	if !(magnitude < f.Largest/2) {
		return math.Inf(1)
	}
	return f.Gamma(n+spareOperations)*magnitude + float64(n+spareOperations)*f.Tiny
}

// Value bounds the error of rounding one number of this magnitude to the format.
func (f Format) Value(magnitude float64) float64 {
	if !(magnitude < f.Largest/2) {
		return math.Inf(1)
	}
	return 2*f.Unit*magnitude + f.Tiny
}

// Activation bounds the error of an activation whose argument and value are at most z and y in size.
func (f Format) Activation(z, y float64) float64 {
	return f.ActivationUnits * f.Unit * (1 + z + y)
}

// Slope bounds the error of an activation's slope, where no slope is steeper than k.
func (f Format) Slope(k float64) float64 { return f.ActivationUnits * f.Unit * k }

// AddUp is a + b, rounded up. An exact sum stays exact.
func AddUp(a, b float64) float64 {
	sum := a + b
	fromB := sum - a
	if (a-(sum-fromB))+(b-fromB) > 0 {
		return math.Nextafter(sum, math.Inf(1))
	}
	return sum
}

// MulUp is a·b for sizes that are not negative, rounded up. Nothing times infinity is nothing.
func MulUp(a, b float64) float64 {
	if a == 0 || b == 0 {
		return 0
	}
	product := a * b
	if product < Proof.Tiny || math.FMA(a, b, -product) > 0 {
		return math.Nextafter(product, math.Inf(1))
	}
	return product
}

// DivUp is a/b for a ≥ 0 and b > 0, rounded up.
func DivUp(a, b float64) float64 {
	quotient := a / b
	if math.FMA(quotient, b, -a) < 0 {
		return math.Nextafter(quotient, math.Inf(1))
	}
	return quotient
}
