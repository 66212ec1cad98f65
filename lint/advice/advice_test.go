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
			if row++; row <= wrong {
				class = (class + 1) % 3
			}
			return []float64{float64(class)}
		})
		if next := linttest.Lint(t, "--data rows.csv --faults 1 --min-certified-accuracy 1").Advice.Next; strings.Contains(next, "guess") != doubted {
			t.Errorf("with %d of 40 rows wrong: %s", wrong, next)
		}
	}
}

func TestRetrainLinesKeepAScopeThatIsNotTheDefault(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	linttest.Must(t, os.WriteFile("rows.csv", []byte("x\n0\n1\n"), 0o666))
	for flags, named := range map[string]bool{"": false, " --scope data": true} {
		if lines := linttest.Lint(t, "--data rows.csv --faults 4 --epsilon 0.1"+flags).Advice.Retrain; lines == "" || strings.Contains(lines, "scope: data") != named {
			t.Errorf("with %q:\n%s", flags, lines)
		}
	}
}

func TestRetrainLinesWidenWhereALowerKWouldNotFit(t *testing.T) {
	for _, c := range []struct {
		kind        models.Kind
		flags, want string
	}{
		{models.Tanh, "--faults 2,0 --epsilon 0.05", "activation: tanh, k: 1}"},
		{models.ReLU, "--faults 1 --epsilon 0.01", "hidden: [128, 128]"},
	} {
		linttest.Place(t, rules.Uniform(c.kind, 2)(), models.Record{})
		if lines := linttest.Lint(t, c.flags+" --input-range=-1:1").Advice.Retrain; !strings.Contains(lines, c.want) || strings.Contains(lines, "hidden: [16,") {
			t.Errorf("with %s, want %s in:\n%s", c.flags, c.want, lines)
		}
	}
}

func TestRetrainLinesAskForTheSameHardwareFaults(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	linttest.Must(t, os.WriteFile("rows.csv", []byte("x\n0\n1\n"), 0o666))
	for _, flags := range []string{
		"--drift 3%", "--drift 1% --stuck-at 0,max --faults 2", "--fault-model bit-flip --bits 20-22,sign",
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
