package fault

import (
	"strings"
	"testing"

	"ftnet/models"
)

func TestEffectsStayWithinTheirEnclosures(t *testing.T) {
	healthy := models.Interval{Lo: 1, Hi: 3}
	for want, d := range map[float64]Damage{
		0: {Effect: Zero}, 1.5: {Effect: AnyValue, Value: 1.5}, 9: {Effect: Stuck, Value: 9}, -2: {Effect: Flip, Coding: models.Coding{Format: models.Float32}, Flips: 1 << 31},
		7: {Effect: Noise, Value: 5}, 12: {Effect: Noise, Value: 5, Relative: true},
	} {
		if got := d.Apply(2); got != want || !d.Effect.Enclose(healthy, 0).Contains(got) {
			t.Errorf("%+v makes %v of 2, in %v; want %v", d, got, d.Effect.Enclose(healthy, 0), want)
		}
	}
}

func TestProofsRefuseOnlyNoise(t *testing.T) {
	for _, m := range Models() {
		read, err := ParseModel(strings.ToUpper(m.String()))
		if refused := m.CheckProvable() != nil; read != m || err != nil || refused != (m == WeightNoise) {
			t.Errorf("%s is read as %s, %v; refused: %v", m, read, err, refused)
		}
	}
}
