package lint

import (
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestAnIntegerReferenceMustHaveEveryCode(t *testing.T) {
	for seed := range uint64(40) {
		net, rows := testnet.Integer(testnet.Rand(seed))
		last := len(net.Nodes)
		if _, scaled := net.Node(last).Op.(*op.Scale32); scaled {
			last--
		}
		coding, _ := net.Coding(last)
		// logged is what a device prints, with the first code of two rows off by some steps.
		logged := func(steps float64) (values, codes models.Matrix) {
			values, codes = models.NewMatrix(rows.Rows, net.Outputs()), models.NewMatrix(rows.Rows, net.Outputs())
			for row := range rows.Rows {
				all := net.Run(rows.Row(row), func(node int, _, own []float64) {
					if node == last && (row == 2 || row == 4) {
						own[0] += steps * coding.Scale
					}
				})
				for k, y := range all[len(net.Nodes)] {
					values.Row(row)[k], codes.Row(row)[k] = float64(float32(y)), float64(coding.Code(all[last][k]))
				}
			}
			return values, codes
		}
		values, codes := logged(0)
		if match := matchCodes(net, &dataset.Set{Inputs: rows, Targets: values}); match.rows != 0 || match.reading != nil {
			t.Errorf("seed %d: its own outputs give %+v", seed, match)
		}
		for _, steps := range []float64{0.3, 1, 3} {
			off, _ := logged(steps)
			if match := matchCodes(net, &dataset.Set{Inputs: rows, Targets: off}); match.rows != 2 || match.first != 2 || match.worst < steps-0.01 || match.worst > steps+0.01 {
				t.Errorf("seed %d: %v steps in two rows give %+v", seed, steps, match)
			}
		}
		entry, plain := net.Node(1).Op.(*op.Quantise)
		if !plain || last < len(net.Nodes) {
			continue
		}
		inputs := models.Matrix{Rows: rows.Rows, Cols: rows.Cols, Values: slices.Clone(rows.Values)}
		for i, x := range inputs.Values {
			inputs.Values[i] = float64(entry.Code(x))
		}
		if match := matchCodes(net, &dataset.Set{Inputs: inputs, Targets: codes}); match.rows != 0 {
			t.Errorf("seed %d: raw codes give %+v", seed, match)
		}
	}
}

func TestAFloatHeadHidesNoCodeOfAReference(t *testing.T) {
	net, rows := testnet.IntegerMLP(testnet.Rand(1), models.FloatRounding, 3, 8, 3)
	net.Head.Softmax = models.SoftmaxHead
	coding, factor := outputCoding(net, len(net.Nodes), 0)
	logits := models.NewMatrix(rows.Rows, 3)
	for row := range rows.Rows {
		copy(logits.Row(row), net.Eval(rows.Row(row)))
	}
	match := func(outputs models.Matrix) codeMatch {
		return matchCodes(net, &dataset.Set{Inputs: rows, Targets: outputs})
	}
	if after, before := match(net.Head.Returned(logits)), match(logits); after.rows+before.rows > 0 || !strings.Contains(afterCommas(before.reading), "before the softmax") {
		t.Errorf("after the head %+v, and before it %+v", after, before)
	}
	logits.Values[0] += coding.Scale * factor
	if got := match(net.Head.Returned(logits)); got.rows != 1 {
		t.Errorf("one step before the head gives %+v", got)
	}
}
