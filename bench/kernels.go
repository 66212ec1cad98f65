package main

import (
	"fmt"

	"ftnet/models"
	"ftnet/models/kernel"
	"ftnet/models/testnet"
)

func init() {
	groups = append(groups, group{"kernels", "Matrix products, float64, one core", func(s *harness) {
		for _, shape := range [][3]int{{5, 50, 50}, {400, 50, 50}, {1, 200, 200}, {10, 200, 200}, {400, 200, 200}, {500, 1024, 1024}} {
			m, k, n := shape[0], shape[1], shape[2]
			s.compare(fmt.Sprintf("%d × %d by %d × %d", m, k, k, n), func() (timing, error) { return timeProduct(s, m, k, n) })
		}
	}})
}

// timeProduct packs the right-hand side beforehand, as proofs do with a network's weights.
func timeProduct(s *harness, m, k, n int) (timing, error) {
	repeats := max(1, 10_000_000/(m*k*n))
	var peer struct {
		Seconds float64
		BLAS    string
	}
	if err := s.python("kernels.py", []int{m, k, n, repeats}, &peer); err != nil {
		return timing{}, err
	}
	rng, unit := testnet.Rand(1), models.Box{{Lo: -1, Hi: 1}}
	a, c := testnet.Rows(rng, unit, m*k).Values, make([]float64, m*n)
	var b kernel.Packed[float64]
	b.Pack(testnet.Rows(rng, unit, k*n).Values, k, n, n, 1)
	ours, err := fastest(func() error {
		for range repeats {
			b.Mul(c, n, a, k, m)
		}
		return nil
	})
	return timing{peer.BLAS + ", through `torch.mm`", peer.Seconds, ours / float64(repeats)}, err
}
