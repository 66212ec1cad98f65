package dataset

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"ftnet/models"
)

// drawn has three inputs, each with so many levels.
func drawn(seed uint64, rows, levels int) *Set {
	rng, set := rand.New(rand.NewPCG(seed, 0)), &Set{Inputs: models.NewMatrix(rows, 3)}
	for i := range set.Inputs.Values {
		set.Inputs.Values[i] = float64(rng.IntN(levels)) / 8
	}
	return set
}

func recordOf(t *models.TrainingRows) models.Record {
	return models.Record{Data: &models.DataSource{Training: t}}
}

func TestTrainedRowsAreKnownByTheirValues(t *testing.T) {
	for _, levels := range []int{2, 8, 20, 40, 1 << 30} {
		set := drawn(1, 5000, levels)
		record, order := recordOf(set.Training(0.2, 7)), rand.New(rand.NewPCG(1, 1)).Perm(5000)
		misread := drawn(1, 5000, levels)
		at := slices.IndexFunc(misread.Inputs.Values, func(v float64) bool { return v > 0 })
		misread.Inputs.Values[at] = math.Nextafter(misread.Inputs.Values[at], 0)
		if got := misread.UseBy(record); got != (Use{true, 0.2, 7}) {
			t.Errorf("%d levels: the same rows give %+v", levels, got)
		}
		if got := set.Pick(order).UseBy(record); got != (Use{Trained: true}) {
			t.Errorf("%d levels: shuffled rows give %+v", levels, got)
		}
		if levels >= 40 && !set.Pick(order[:1000]).UseBy(record).Trained {
			t.Errorf("%d levels: a fifth of the rows is not noticed", levels)
		}
		for seed := range uint64(20) {
			if drawn(2+seed, 2000, levels).UseBy(record).Trained {
				t.Errorf("%d levels, seed %d: fresh rows count as trained on", levels, seed)
			}
		}
	}
}

func TestTheRecordedHashesNeverChange(t *testing.T) {
	got := (&Set{Inputs: models.Matrix{Rows: 2, Cols: 2, Values: []float64{0, 1.5, -3, 1e9}}}).Training(0, 0)
	if got.Ordered != "03435fcb81ceff01" || got.Unordered != "33140a922e278535" || !slices.Equal(got.Sample, []uint32{77507304, 696834637}) {
		t.Errorf("models that were saved before would not know their rows: %+v", got)
	}
}

func TestAHoldoutThatTheStartHasSeenIsNone(t *testing.T) {
	set, other := drawn(1, 500, 1<<30), drawn(2, 500, 1<<30)
	first := recordOf(set.Training(0.2, 1))
	for _, c := range []struct {
		set           *Set
		holdout, want float64
		seed          uint64
	}{{set, 0.2, 0.2, 1}, {set, 0.1, 0.1, 1}, {set, 0.3, 0, 1}, {set, 0.2, 0, 2}, {other, 0.3, 0.3, 2}} {
		after := c.set.TrainingAfter(first, c.holdout, c.seed)
		if after.Holdout != c.want || !set.UseBy(recordOf(after)).Trained {
			t.Errorf("holdout %v, seed %d: recorded %v, or the start's rows are forgotten", c.holdout, c.seed, after.Holdout)
		}
	}
}

func TestTheSetsOfOneArchiveAreToldApartByName(t *testing.T) {
	record := models.Record{
		Data:       &models.DataSource{Source: "all.npz:x_test", SHA256: "same"},
		Provenance: &models.Provenance{Notes: map[string]string{models.TrainingHashNote: "same"}},
	}
	for array, want := range map[string]bool{"x_train": true, "x_test": false} {
		if got := (&Set{SHA256: "same", array: array}).UseBy(record).Trained; got != want {
			t.Errorf("%s: trained on is %v", array, got)
		}
	}
}
