package fault_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// pair returns relu(0.5x + 0.25y + 1) − 2·relu(x − y).
func pair() *models.Network {
	return op.Chain(
		op.DenseNode([]float64{0.5, 0.25, 1, -1}, []float64{1, 0}, models.NewActivation(models.ReLU)),
		op.DenseNode([]float64{1, -2}, []float64{0}, models.NewActivation(models.Identity)))
}

func TestEachNotationMeansWhatItSays(t *testing.T) {
	for text, want := range map[string]float64{
		"":                      2.75 - 4,
		"1:1^31":                2.75 + 4,
		"w1:0:1^31":             2.25 - 4,
		"w1:0:0^23^31":          0 - 4,
		"w2:0:1=3":              2.75 + 6,
		"b1:0,b2:0=0.5":         1.75 - 4 + 0.5,
		"w1:+0~0.5":             0.75*3 + 0.375 + 1 - 4,
		"w1:-0:+-~0.5":          0.25*3 + 0.375 + 1 - 4,
		"b1:+0~0.5":             3.25 - 4,
		"w1:+0~0.5,w1:0:0=0.25": 0.25*3 + 0.375 + 1 - 4,
	} {
		set, err := fault.ParseSet(strings.ToUpper(text))
		if err != nil || set.String() != text || set.Validate(pair()) != nil {
			t.Fatalf("%q is read as %q: %v, %v", text, set, err, set.Validate(pair()))
		}
		var again fault.Set
		if stored, _ := json.Marshal(set); json.Unmarshal(stored, &again) != nil || !slices.Equal(again, set) {
			t.Errorf("%q is stored as %s", text, stored)
		}
		if got := set.Eval(pair(), []float64{3, 1})[0]; got != want {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}

func TestWrongFaultsAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"w1:0": "not a fault", "1:0^32": "not a fault", "1:0^3^3": "not a fault", "1:+-~0.1": "not a fault", "w1:+x~0.1": "not a fault",
		"w1:2:0": "0 to 1", "w1:0:2": "weights 0 to 1", "b1:0:1": "no such biases", "w3:0:0": "layers 1 to 2", "w1:+~0.1": "needs 2 signs",
		"1:0:0^3": "no bits", "w1:0:0^1,w1:0:0^2": "twice",
	} {
		set, err := fault.ParseSet(text)
		if err == nil {
			err = set.Validate(pair())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestAValueThatIsStoredOnceAndUsedTwiceIsRefused(t *testing.T) {
	float32s := func(start int64) *models.Place {
		return &models.Place{Tensor: "b", Format: models.Float32, Start: start}
	}
	repeated := &models.Place{Tensor: "b", Views: []models.View{{Shape: []int{2}, Strides: []int{0}}}}
	for i, c := range []struct {
		first, second *models.Place
		shared        bool
	}{
		{float32s(8), float32s(12), true}, {float32s(8), float32s(16), false}, {repeated, nil, true},
		{&models.Place{Tensor: "b"}, &models.Place{Tensor: "b"}, true}, {&models.Place{Tensor: "b"}, &models.Place{Tensor: "c"}, false},
	} {
		net, b := pair(), fault.Behaviour{Model: fault.WeightBitFlip}
		net.Node(1).Op.Parameters()[1].Place, net.Node(2).Op.Parameters()[1].Place = c.first, c.second
		if err := b.Fits(net); (err != nil) != c.shared {
			t.Errorf("case %d: %v", i, err)
		}
		b.Protection = &fault.Protection{Tensors: map[fault.TensorID]uint32{{Layer: 1, Store: fault.Bias}: ^uint32(0)}}
		if err := b.Fits(net); err != nil {
			t.Errorf("case %d, protected: %v", i, err)
		}
	}
}
