package inject

import (
	"math"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func TestCellsAreWhatEachFlipDoes(t *testing.T) {
	rng := testnet.Rand(5)
	net := testnet.MLP(rng, models.NewActivation(models.ReLU), 3, 5, 4, 3)
	rows := testnet.Rows(rng, models.Box{{Lo: -2, Hi: 2}, {Lo: -2, Hi: 2}, {Lo: -2, Hi: 2}}, 20)
	flips := fault.Behaviour{Model: fault.WeightBitFlip, Bits: fault.Bits{Numbered: 1<<31 | 1<<24 | 1<<20}}
	cells, used, err := ProbeFlips(t.Context(), &Subject{Network: net, Rows: rows, Classifier: true}, flips, "", 0)
	if err != nil || used != rows.Rows || len(cells) != 3*2*3 {
		t.Fatalf("%d cells on %d rows: %v", len(cells), used, err)
	}
	harmed := 0.0
	for _, cell := range cells {
		want := Cell{Layer: cell.Layer, Sites: cell.Sites, Bit: cell.Bit}
		for _, tensor := range fault.NewAtlas(net).Tensors() {
			for i := 0; i < len(tensor.Values) && tensor.Layer == cell.Layer && (tensor.Store == fault.Bias) == (cell.Sites == Biases); i++ {
				flip := tensor.Site(i)
				flip.Flips = 1 << cell.Bit
				want.Flips++
				for row := range rows.Rows {
					want.Largest = max(want.Largest, fault.Set{flip}.Deviation(net, rows.Row(row)))
					if models.TopClass(fault.Set{flip}.Eval(net, rows.Row(row))) != models.TopClass(net.Eval(rows.Row(row))) {
						want.Harmed += 1 / float64(len(tensor.Values)*rows.Rows)
					}
				}
			}
		}
		if cell.Flips != want.Flips || math.Abs(cell.Harmed-want.Harmed) > 1e-9 || math.Abs(cell.Largest-want.Largest) > 1e-4*want.Largest {
			t.Errorf("got %+v, want %+v", cell, want)
		}
		harmed += want.Harmed
	}
	if harmed == 0 {
		t.Error("no flip changed a class, so the shares were not tested")
	}
}
