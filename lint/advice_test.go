package lint

import (
	"os"
	"strings"
	"testing"

	"ftnet/internal/testnet"
	"ftnet/models"
)

func TestChanceAccuracyCastsDoubtOnTheInputs(t *testing.T) {
	rng := testnet.Rand(7)
	net := testnet.MLP(rng, models.NewActivation(models.Tanh), 2, 8, 3)
	place(t, net, models.Record{})
	rows := testnet.Rows(rng, testnet.Box(rng, 2), 40)
	for wrong, doubted := range map[int]bool{4: false, 36: true} {
		row := 0
		writeRows(t, "rows.csv", rows, func(input []float64) []float64 {
			class := models.TopClass(net.Eval(input))
			if row++; row <= wrong {
				class = (class + 1) % 3
			}
			return []float64{float64(class)}
		})
		if next := lintWith(t, "--data rows.csv --faults 1 --min-certified-accuracy 1").Advice.Next; strings.Contains(next, "guess") != doubted {
			t.Errorf("with %d of 40 rows wrong: %s", wrong, next)
		}
	}
}

func TestRetrainLinesKeepAScopeThatIsNotTheDefault(t *testing.T) {
	place(t, uniform(models.Sigmoid, 1)(), models.Record{})
	must(t, os.WriteFile("rows.csv", []byte("x\n0\n1\n"), 0o666))
	for flags, named := range map[string]bool{"": false, " --scope data": true} {
		if lines := lintWith(t, "--data rows.csv --faults 4 --epsilon 0.1"+flags).Advice.Retrain; lines == "" || strings.Contains(lines, "scope: data") != named {
			t.Errorf("with %q:\n%s", flags, lines)
		}
	}
}

func TestAFewLongRangesAreShownOneByOne(t *testing.T) {
	terms := Terms{BoxSource: Measured, Box: models.Box{
		{Lo: 250.02850024110155, Hi: 399.9252028385541}, {Lo: 90001.23456789012, Hi: 109987.6543210987}, {Lo: 0.01234567890123, Hi: 0.5},
	}}
	if got, want := terms.DescribeBox(), "of about 250:399.9, 90000:110000, 0.01235:0.5 (the data's extent)"; got != want {
		t.Errorf("got %q, want %q", got, want)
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
		place(t, uniform(c.kind, 2)(), models.Record{})
		if lines := lintWith(t, c.flags+" --input-range=-1:1").Advice.Retrain; !strings.Contains(lines, c.want) || strings.Contains(lines, "hidden: [16,") {
			t.Errorf("with %s, want %s in:\n%s", c.flags, c.want, lines)
		}
	}
}
