package modelfile

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/testnet"
)

func quantisedCorpus(tb testing.TB) string { return unpacked(tb, "testdata/quantised.zip")[0] }

func TestQuantisedONNX(t *testing.T) { checkCorpus(t, quantisedCorpus(t)) }

func TestQuantisedONNXIsExactInEveryRounding(t *testing.T) {
	folder := quantisedCorpus(t)
	for _, e := range manifest(folder) {
		if e.Expect == "refuse" || e.File == "weights_only.onnx" {
			continue
		}
		for _, rounding := range append(models.Roundings(), "") {
			net := must(Read(filepath.Join(folder, e.File), Options{Rounding: rounding})).Network
			if got := net.Rounding(); got != rounding && (rounding != "" || got != models.FloatRounding) {
				t.Fatalf("%s has the rounding %q, when asked for %q", e.File, got, rounding)
			}
			for i, input := range e.Inputs {
				if got, want := net.Eval(input), testnet.IntegerEval(net, input); !slices.Equal(got, want) {
					t.Errorf("%s, %s: got %v, and integers give %v", e.File, rounding, got, want)
				}
				if got := withHead(net, input); rounding == "" && (net.Head.None() || net.Head.Integer != nil) && !slices.Equal(got, e.Returned[i]) {
					t.Errorf("%s returns %v, want %v", e.File, got, e.Returned[i])
				}
			}
		}
	}
}

func TestQuantisedWeightsKeepTheirCodings(t *testing.T) {
	net := must(Read(filepath.Join(quantisedCorpus(t), "weights_only.onnx"), Options{})).Network
	weights, bias := testnet.Dense(net, 1).Weights, testnet.Dense(net, 1).Bias
	if net.Integer() || weights.Format != models.Int8 || bias.Format != models.Float32 || len(weights.Codings) != 5 || weights.Coding(9).Scale != float64(float32(0.03)) {
		t.Errorf("the weights are %s in %v, and the bias is %s", weights.Format, weights.Codings, bias.Format)
	}
}

func TestIntegerEndsAreInRealUnits(t *testing.T) {
	said := strings.Join(must(Read(filepath.Join(quantisedCorpus(t), "integer_ends.onnx"), Options{})).Assumptions, "\n")
	if !strings.Contains(said, "0.021 and a zero point of 3") || !strings.Contains(said, "0.047 and a zero point of -9") || strings.Contains(said, "no activation") {
		t.Error(said)
	}
}
