package dataset

import (
	"strconv"
	"strings"
	"testing"

	"ftnet/models/testnet"
)

func BenchmarkLoad(b *testing.B) {
	rng := testnet.Rand(1)
	digits := func(format byte, count int) func() string {
		return func() string { return strconv.FormatFloat(rng.NormFloat64(), format, count, 64) }
	}
	for _, c := range []struct {
		name, lineEnd string
		columns       int
		cell          func() string
	}{
		{"full-precision", ",1\n", 20, digits('g', -1)},
		{"savetxt", ",1\n", 20, digits('e', 18)},
		{"six-decimals", ",1\n", 20, digits('f', 6)},
		{"pixels", ",1\n", 784, func() string { return strconv.Itoa(max(0, rng.IntN(512)-256)) }},
		{"narrow-named-crlf", ",setosa\r\n", 4, digits('f', 2)},
		{"quoted", ",\"1\"\n", 20, func() string { return `"` + digits('f', 6)() + `"` }},
	} {
		b.Run(c.name, func(b *testing.B) {
			var block strings.Builder
			for row := 0; block.Len() < 1e6; row++ {
				for column := range c.columns {
					block.WriteString(strings.Repeat(",", min(column, 1)) + c.cell())
				}
				block.WriteString([]string{c.lineEnd, strings.NewReplacer("1", "0", "s", "t").Replace(c.lineEnd)}[row%2])
			}
			path := save(b, "rows.csv", strings.Repeat(block.String(), 100))
			b.SetBytes(int64(100 * block.Len()))
			for b.Loop() {
				if _, err := Load(path, Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
