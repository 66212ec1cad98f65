package models_test

import (
	"math"
	"testing"

	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/testnet"
)

func eachRange(t *testing.T, check func(a models.Activation, z models.Interval, samples []float64)) {
	t.Helper()
	rng := testnet.Rand(1)
	for _, a := range testnet.Activations() {
		for range 400 {
			centre, radius := 3*rng.NormFloat64(), math.Pow(10, 5*rng.Float64()-3)
			z := models.Interval{Lo: centre - radius, Hi: centre + radius}
			if rng.IntN(8) == 0 {
				z = models.Point(0).Hull(models.Point(centre))
			}
			check(a, z, testnet.Grid(models.Box{z}, 301).Values)
		}
	}
}

func TestRelaxationHoldsTheFunctionClosely(t *testing.T) {
	eachRange(t, func(a models.Activation, z models.Interval, samples []float64) {
		r := a.Relax(z, samples[100])
		slack := rounding.Proof.Activation(z.Magnitude(), a.Image(z).Magnitude())
		below, above := math.Inf(1), math.Inf(1)
		for _, at := range samples {
			below = min(below, a.Eval(at)-(r.Lower.Slope*at+r.Lower.Offset))
			above = min(above, r.Upper.Slope*at+r.Upper.Offset-a.Eval(at))
		}
		if min(below, above) < -slack {
			t.Fatalf("%v crosses %+v on %v by %v", a, r, z, -min(below, above))
		}
		if step := z.Width() / 300; max(below, above) > a.K()*step+slack {
			t.Fatalf("%v never comes near %+v on %v", a, r, z)
		}
	})
}

func TestImageAndSlopesHoldEverySample(t *testing.T) {
	eachRange(t, func(a models.Activation, z models.Interval, samples []float64) {
		image, slopes := a.Image(z), a.Slopes(z)
		slack := rounding.Proof.Activation(z.Magnitude(), image.Magnitude())
		for i, at := range samples[1:] {
			y, step := a.Eval(at), at-samples[i]
			if y < image.Lo-slack || y > image.Hi+slack || !a.Range().Contains(y) {
				t.Fatalf("%v(%v) = %v is outside %v", a, at, y, image)
			}
			if rise := y - a.Eval(samples[i]); rise < slopes.Lo*step-slack || rise > slopes.Hi*step+slack {
				t.Fatalf("%v has the slope %v near %v, outside %v", a, rise/step, at, slopes)
			}
		}
	})
}

func TestSlopeMatchesFiniteDifferencesAndK(t *testing.T) {
	const h = 1e-6
	for _, a := range testnet.Activations() {
		steepest := 0.0
		for z := -20.00037; z < 20; z += 0.001 {
			want := (a.Eval(z+h) - a.Eval(z-h)) / (2 * h)
			if math.Abs(a.Slope(z)-want) > 1e-7 {
				t.Fatalf("%v at %v: slope %v, finite difference %v", a, z, a.Slope(z), want)
			}
			steepest = max(steepest, math.Abs(a.Slope(z)))
		}
		if steepest > a.K() || steepest < 0.999*a.K() {
			t.Errorf("%v has K = %v but its steepest slope is %v", a, a.K(), steepest)
		}
		if all := a.Slopes(models.Everything()); math.Abs(all.Magnitude()-a.K()) > 1e-12 {
			t.Errorf("%v has K = %v but its slopes are %v", a, a.K(), all)
		}
	}
}

// The figures are PyTorch's, in float64.
func TestValuesMatchPyTorch(t *testing.T) {
	for name, want := range map[string][3]float64{
		"Softsign()":  {-0.6666666666666666, 0.3333333333333333, 0.8},
		"Hardswish()": {-0.3333333333333333, 0.2916666666666667, 4.0},
		"Mish()":      {-0.2525014826957089, 0.3752452113048951, 3.9974128069762385},
		"SELU()":      {-1.5201664685956948, 0.5253504936777402, 4.202803949421922},
		"CELU(0.6)":   {-0.5785956039916486, 0.5, 4.0},
	} {
		a, err := models.ParseActivation(name)
		for i, z := range []float64{-2, 0.5, 4} {
			if err != nil || math.Abs(a.Eval(z)-want[i]) > 1e-14 {
				t.Errorf("%s(%v) is %v, want %v (%v)", name, z, a.Eval(z), want[i], err)
			}
		}
	}
}

func TestActivationText(t *testing.T) {
	for _, a := range testnet.Activations() {
		if got, err := models.ParseActivation(a.String()); err != nil || got != a {
			t.Errorf("%v reads back as %v, %v", a, got, err)
		}
	}
	list, err := models.ParseActivations("nn.LeakyReLU(0.2), Hardtanh(-2, 2),ReLU,swish")
	if err != nil || len(list) != 4 || list[0].Alpha != 0.2 || list[1].Min != -2 || list[3].Kind != models.SiLU {
		t.Errorf("got %v, %v", list, err)
	}
	for _, bad := range []string{"", "relu,", "rellu", "unknown", "relu:1", "elu:-1", "elu:x", "hardtanh:2:1", "hardtanh:1", "elu:nan"} {
		if got, err := models.ParseActivations(bad); err == nil {
			t.Errorf("%q was read as %v", bad, got)
		}
	}
}
