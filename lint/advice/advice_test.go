package advice_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"ftnet/configs"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/testnet"
)

func TestChanceAccuracyCastsDoubtOnTheInputs(t *testing.T) {
	rng := testnet.Rand(7)
	net := testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 8, 3)
	linttest.Place(t, net, models.Record{})
	rows := testnet.Rows(rng, testnet.Box(rng, 2), 40)
	for wrong, doubted := range map[int]bool{4: false, 36: true} {
		row := 0
		linttest.WriteRows(t, "rows.csv", rows, func(input []float64) []float64 {
			class := models.TopClass(net.Eval(input))
			row++
			if row <= wrong {
				class = (class + 1) % 3
			}
			return []float64{float64(class)}
		})
		if next := linttest.Lint(t, "--data rows.csv --faults 1 --min-certified-accuracy 1").Advice.Next; strings.Contains(next, "guess") != doubted {
			t.Errorf("with %d of 40 rows wrong: %s", wrong, next)
		}
	}
}

func TestInt8LinesAskForTheSameHardwareFaults(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	linttest.Must(t, os.WriteFile("rows.csv", []byte("x\n0\n1\n"), 0o666))
	for _, flags := range []string{
		"--drift 1% --stuck-at 0,max --faults 2 --number-format int8 --data rows.csv",
		"--fault-model weight-bit-flip --protect biases --number-format int8 --data rows.csv",
	} {
		result := linttest.Lint(t, flags+" --input-range=-1:1 --epsilon 0.001")
		linttest.Must(t, os.WriteFile("train.yaml", []byte("data: {source: rows.csv}\noutput: new.onnx\n"+result.Advice.Retrain), 0o666))
		config, err := configs.LoadTrain("train.yaml", nil)
		linttest.Must(t, err)
		asked := result.Terms.Hypothesis
		asked.Protection = nil
		if config.Faults.Behaviour != asked.Behaviour || !slices.Equal(config.Faults.Protect, asked.Protect) {
			t.Errorf("%s gives %+v from:\n%s", flags, config.Faults, result.Advice.Retrain)
		}
	}
}

func TestTheLikeliestRouteComesFirst(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	linttest.Must(t, os.WriteFile("rows.csv", []byte("x\n0\n1\n"), 0o666))
	for _, c := range []struct {
		flags, first    string
		harden, retrain bool
	}{
		{"--faults 4 --epsilon 0.1", "Run the Harden", true, true},
		{"--faults 4 --epsilon 0.01", "Run the Retrain", true, true},
		{"--drift 3% --epsilon 0.001", "Run the Retrain", false, true},
		{"--faults 4 --epsilon 0.01 --data rows.csv --scope data", "Run the Harden", true, false},
		{"--fault-model weight-bit-flip --epsilon 0.1", "Protect", false, false},
	} {
		advice := linttest.Lint(t, c.flags+" --input-range=-1:1").Advice
		if !strings.HasPrefix(advice.Next, c.first) || advice.RetrainFirst != (c.first == "Run the Retrain") ||
			strings.HasPrefix(advice.Harden, "ftlint harden ") != c.harden || strings.HasPrefix(advice.Retrain, "fttrain tune ") != c.retrain {
			t.Errorf("%s gives %+v", c.flags, advice)
		}
	}
}

func TestInt8LinesProtectTheBiasesThatTrainingCannotHelp(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	linttest.Must(t, os.WriteFile("rows.csv", []byte("x\n0\n1\n"), 0o666))
	advice := linttest.Lint(t, "--fault-model weight-bit-flip --number-format int8 --data rows.csv --input-range=-1:1 --epsilon 0.001").Advice
	if !strings.Contains(advice.Retrain, "protect: [biases]") || !strings.Contains(advice.Next, "biases protected") {
		t.Errorf("got %+v", advice)
	}
}

func TestDriftOnInputsFarFromZeroCallsForCentring(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	for rows, far := range map[string]bool{"x\n0.9\n1\n1.1\n": true, "x\n-1\n0\n1\n": false, "x\n1\n1\n": false} {
		linttest.Must(t, os.WriteFile("rows.csv", []byte(rows), 0o666))
		advice := linttest.Lint(t, "--drift 3% --epsilon 0.001 --data rows.csv").Advice
		if strings.HasPrefix(advice.Next, "The inputs lie 10 standard deviations") != far || advice.RetrainFirst == far {
			t.Errorf("%q gives %+v", rows, advice)
		}
	}
}
