package tensor

import (
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"ftnet/models/modelfile/internal/refusal"
)

// counting is a storage in which each number is its own index.
func counting(size int) ([]float64, *Budget) {
	values := make([]float64, size)
	for i := range values {
		values[i] = float64(i)
	}
	return values, NewBudget(int64(40 * size))
}

func storageOf(values []float64) *Storage {
	raw := Float32.Encode(values)
	return &Storage{Open: func() *io.SectionReader { return Section(raw) }}
}

func TestViewsLoadAcrossChunksAndCores(t *testing.T) {
	stored, budget := counting(2*jobNumbers + 50_000)
	storage := storageOf(stored)
	for _, view := range []struct{ rows, columns, rowStride, columnStride, offset int }{
		{1451, 1451, 1451, 1, 7},
		{1451, 1450, 1, 1451, 3},
		{chunkNumbers + 5, 3, 1, chunkNumbers + 5, 0},
		{3, 50_001, 1, 3, 1},
		{300, 200, 1000, 2, 11},
	} {
		values := budget.View(storage, Float32, []int{view.rows, view.columns}, []int{view.rowStride, view.columnStride}, view.offset).Finite()
		for i, got := range values {
			if want := view.offset + i/view.columns*view.rowStride + i%view.columns*view.columnStride; got != float64(want) {
				t.Fatalf("%+v: element %d is %v, want %d", view, i, got, want)
			}
		}
	}
}

func TestAValueThatIsNotFiniteIsFoundInEveryPlace(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		for at := range 11 {
			values := slices.Repeat([]float64{-math.MaxFloat32}, 11)
			load := func() { NewBudget(0).View(storageOf(values), Float32, []int{11}, nil, 0).Finite() }
			if err := refusal.Catch(load); err != nil {
				t.Fatal(err)
			}
			values[at] = bad
			if err := refusal.Catch(load); err == nil || !strings.Contains(err.Error(), "finite") {
				t.Errorf("%v at %d: %v", bad, at, err)
			}
		}
	}
}

func TestCastsRoundToNearestEven(t *testing.T) {
	for kind, cases := range map[Type][2][]float64{
		"bfloat16": {{1 + 0x1p-8, 1 + 3*0x1p-8, -1 - 0x1p-8 - 0x1p-20}, {1, 1 + 0x1p-6, -1 - 0x1p-7}},
		"float16":  {{1 + 0x1p-11, 1 + 3*0x1p-11, 1e6}, {1, 1 + 0x1p-9, math.Inf(1)}},
		Float32:    {{1 + 0x1p-24, 1 + 3*0x1p-24, 0}, {1, 1 + 0x1p-22, 0}},
		Int64:      {{1.9, -1.9, 2}, {1, -1, 2}},
	} {
		if got := NewBudget(0).Of(Float64, cases[0], 3).Cast(kind).Values(); !slices.Equal(got, cases[1]) {
			t.Errorf("%s gives %v, want %v", kind, got, cases[1])
		}
	}
}

func TestLargeAndSmall16BitTensorsDecodeAlike(t *testing.T) {
	for _, kind := range []Type{"float16", "bfloat16"} {
		small, large := kind.decoder(1), kind.decoder(1<<30)
		got, want := make([]float64, 1), make([]float64, 1)
		for bits := range 1 << 16 {
			raw := le.AppendUint16(nil, uint16(bits))
			if finite := small(want, raw); large(got, raw) != finite || finite && got[0] != want[0] {
				t.Fatalf("%s %#x is %v, want %v", kind, bits, got, want)
			}
		}
	}
}

func TestKeptArraysDoNotOverlap(t *testing.T) {
	budget := NewBudget(1 << 30)
	var arrays [][]float64
	for i := range 12 {
		array := budget.allocate(1_000_000, true)
		array[0], array[cap(array)-1] = float64(i), float64(i)
		arrays = append(arrays, array)
	}
	for i, array := range arrays {
		if len(array) != cap(array) || array[0] != float64(i) || array[len(array)-1] != float64(i) {
			t.Errorf("array %d shares memory", i)
		}
	}
}

// The oracle computes the weights in float32, adding the squares in their order.
func TestSlipCoversAWeightNormInFloat32(t *testing.T) {
	const width = 4000
	budget, values := NewBudget(0), slices.Repeat([]float64{float64(float32(0.1))}, width)
	var squares float32
	for _, v := range values {
		squares += float32(float32(v) * float32(v))
	}
	want := float64(float32(0.1) * (3 / float32(math.Sqrt(float64(squares)))))
	weight := WeightNorm(budget.Of(Float32, values, 1, width), budget.Of(Float32, []float64{3}, 1, 1), 0)
	for _, view := range []*Tensor{weight, weight.Pick(1, []int{0}), Concatenate([]*Tensor{weight, weight}, 0).Transpose().Reshape(-1)} {
		off, slip := math.Abs(want/view.Values()[0]-1), view.Slip(Float32)
		if off < 1e-6 || off > slip || slip > 1e-3 {
			t.Errorf("the weight is off by %v of itself, and its slip is %v", off, slip)
		}
	}
}
