package figure

import (
	"math"
	"strconv"
	"testing"

	"ftnet/models/testnet"
)

func TestRoundingKeepsABoundTrueAndClose(t *testing.T) {
	rng := testnet.Rand(1)
	for i := range 20000 {
		x := rng.NormFloat64() * math.Pow(10, float64(rng.IntN(60)-30))
		if i%4 == 0 {
			x = math.Nextafter(math.Pow(10, float64(rng.IntN(40)-20)), rng.NormFloat64()*1e30)
		}
		up, _ := strconv.ParseFloat(Up(x), 64)
		down, _ := strconv.ParseFloat(Down(x), 64)
		if !(down <= x && x <= up && up-down <= 0.0021*math.Abs(x)) {
			t.Fatalf("%v prints as %v and %v", x, down, up)
		}
	}
}

func TestForms(t *testing.T) {
	proved, budget := Beside(0.139921, 0.139948)
	seen, allowed := Beside(0.56439, 0.15-0.01)
	for _, c := range [][2]string{
		{Up(1.6e14), "1.6e14"}, {Up(0.011), "0.011"}, {Down(2.00049e-5), "2e-5"}, {Up(math.Inf(1)), "unbounded"},
		{Near(12345.6), "12350"}, {proved, "0.13993"}, {budget, "0.13995"}, {seen, "0.5643"}, {allowed, "0.14"},
		{PercentDown(0.211), "21.1%"}, {PercentDown(0.99999), "99.99%"}, {PercentUp(1.0 / 3), "33.34%"},
		{Count(1, "row"), "1 row"}, {Count(1002003, "crash"), "1,002,003 crashes"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
