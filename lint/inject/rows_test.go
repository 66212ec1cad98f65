package inject

import (
	"fmt"
	"reflect"
	"testing"

	"ftnet/internal/shard"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// quarters stands for a runtime's head on codes, which differs from the float one.
type quarters struct{}

func (quarters) Coding() models.Coding { return models.Coding{Format: models.Int8, Scale: 0.25} }

func (quarters) Eval(dst, src []float64) {
	for k, z := range src {
		dst[k] = float64(int(4*max(min(z, 1), -1))) / 4
	}
}

func TestCampaignsOnIntegerNetworksMatchAPlainEvaluation(t *testing.T) {
	for seed := range uint64(300) {
		rng := testnet.Rand(seed)
		net, rows := testnet.Integer(rng)
		s, plan := labelled(rng, net, rows.Rows), randomPlan(rng, seed)
		s.Rows, plan.Format = rows, models.AsFile
		if seed%4 == 0 {
			net.Head = models.Head{Activation: models.NewActivation(models.Tanh), Integer: quarters{}}
		}
		for _, kind := range SiteKinds() {
			if plan.Aims(kind.Target()) && rng.IntN(2) == 0 {
				plan.Sites = append(plan.Sites, kind)
			}
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkAgainstSlow(t, s, runIn[float64](t, s, plan), 1e-12, 1e-12) })
	}
}

func TestEveryFlipOfAnIntegerNetworkIsTheSameInShardsAndWithNoCache(t *testing.T) {
	defer func(bytes int) { cacheBytes = bytes }(cacheBytes)
	for seed := range uint64(6) {
		rng := testnet.Rand(seed)
		net, rows := testnet.IntegerMLP(rng, models.Roundings()[seed%3], 7, 6, 5, 3)
		s := labelled(rng, net, rows.Rows)
		s.Rows, cacheBytes = rows, 1<<20
		plan := Plan{Sources: []fault.Hypothesis{counted(fault.WeightBitFlip, 1)}, Sites: []SiteKind{Weights, Biases}, Format: models.AsFile, Exhaustive: true}
		whole := must(Run(t.Context(), s, plan, Options{}))
		checkAgainstSlow(t, s, whole, 1e-12, 1e-12)

		cacheBytes = 1
		var merged tally
		for index := range 3 {
			merged.merge(&must(Run(t.Context(), s, plan, Options{Shard: shard.Shard{Index: index + 1, Count: 3}})).Tally)
		}
		parts := *whole
		parts.Tally = merged
		if got, want := parts.Result(0.9, 5), whole.Result(0.9, 5); !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d: the shards give\n%+v\nwant\n%+v", seed, got, want)
		}
	}
}
