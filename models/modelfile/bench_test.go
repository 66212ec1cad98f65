package modelfile

import (
	"crypto/sha256"
	"io"
	"os"
	"testing"

	"ftnet/models"
	"ftnet/models/testnet"
)

func benchmarkRead(b *testing.B, widths ...int) {
	net := RoundToFloat32(testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), widths...))
	paths := map[string]string{}
	for _, extension := range extensions {
		paths[extension] = write(b, "model"+extension, net, models.Record{})
	}
	b.Run("hash", func(b *testing.B) {
		for b.Loop() {
			file := must(os.Open(paths[".pt"]))
			b.SetBytes(must(io.Copy(sha256.New(), file)))
			_ = file.Close()
		}
	})
	for _, extension := range extensions {
		b.Run(extension[1:], func(b *testing.B) {
			b.SetBytes(must(os.Stat(paths[extension])).Size())
			b.ReportAllocs()
			for b.Loop() {
				must(Read(paths[extension], Options{}))
			}
		})
	}
}

func BenchmarkReadSmall(b *testing.B) { benchmarkRead(b, 8, 32, 32, 2) }

func BenchmarkRead400MB(b *testing.B) { benchmarkRead(b, 5000, 5000, 5000, 5000, 5000) }
