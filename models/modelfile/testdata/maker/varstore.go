//go:build ignore

// This program writes the fixture of gotch's VarStore.Save and its manifest into a folder.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	"github.com/sugarme/gotch"
	"github.com/sugarme/gotch/nn"
	"github.com/sugarme/gotch/ts"
)

func main() {
	store := nn.NewVarStore(gotch.CPU)
	dense := func(name string, in, out int64) *nn.Linear {
		return nn.NewLinear(store.Root().Sub("net").Sub(name), in, out, nn.DefaultLinearConfig())
	}
	first, second, last := dense("fc1", 3, 4), dense("fc2", 4, 4), dense("out", 4, 2)
	norm := nn.BatchNorm1D(store.Root().Sub("net").Sub("bn1"), 4, nn.DefaultBatchNormConfig())
	norm.ForwardT(ts.MustRandn([]int64{8, 4}, gotch.Float, gotch.CPU), true)

	input := []float32{0.5, -1, 0.25}
	x := norm.ForwardT(first.Forward(ts.MustOfSlice(input).MustView([]int64{1, 3}, true)), false).MustTanh(true)
	output := last.Forward(second.Forward(x).MustSigmoid(true)).Float64Values()
	manifest, err := json.Marshal([]map[string]any{{
		"file": "varstore.gt", "expect": "load", "activation": "tanh,sigmoid", "widths": []int{3, 4, 4, 2},
		"inputs": [][]float32{input}, "outputs": [][]float64{output}, "tolerance": 1e-5,
	}})
	if err == nil {
		err = os.WriteFile(filepath.Join(os.Args[1], "manifest.json"), manifest, 0o666)
	}
	if err == nil {
		err = store.Save(filepath.Join(os.Args[1], "varstore.gt"))
	}
	if err != nil {
		log.Fatal(err)
	}
}
