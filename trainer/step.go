package trainer

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/constraint/objective"
	"ftnet/internal/torch"
)

// A batch is cut into shards that cores work on at once. Their number follows from the sizes alone,
// so that the weights do not depend on the number of cores.
const (
	leastSharedWork = 4 << 20 // multiply-adds in a forward pass
	rowsPerShard    = 128
	mostShards      = 64
)

func (r *run) countShards() int {
	rows := r.data.Train.Inputs.Rows / r.StepsPerEpoch
	if r.scope.Device != torch.CPU || rows*r.start.MultiplyAdds() < leastSharedWork {
		return 1
	}
	return min(2*divideUp(rows, 2*rowsPerShard), mostShards, rows)
}

// part is one of so many nearly equal parts, none of which is left tiny.
func part(rows []int, index, parts int) []int {
	return rows[index*len(rows)/parts : (index+1)*len(rows)/parts]
}

func (r *run) step(rows []int) error {
	if r.Theorem.Auto && r.Step%stepsPerAdjustment(r.steps()) == 0 && r.Latest != nil {
		r.Auto.adjust(r.net.Bounds(r.Faults), r.Epsilon, r.nominal(r.Latest), r.Step, r.steps())
	}
	mix := r.Mix
	mix.Strength, mix.Certified = r.strengthAt(r.Step), r.certifiedShare()
	losses := make([]float64, r.shards)
	r.scope.Temporarily(func() {
		restore := r.net.RoundWeights()
		gradients := r.scope.Parallel(r.shards, func(s *torch.Scope, shard int) []torch.Tensor {
			net, own := r.net.In(s), part(rows, shard, r.shards)
			batch, rng := pick(s, r.rows, own), r.random(forMasks, r.Step*mostShards+shard)
			if r.Noise > 0 {
				batch.Inputs = r.withNoise(batch.Inputs, rng)
			}
			loss := net.On(batch).Loss(r.Faults, mix, rng)
			loss = loss.Times(float64(len(own)) / float64(len(rows)))
			if r.Theorem.On() && shard == 0 {
				loss = loss.Add(r.penalty(net, mix.Strength))
			}
			losses[shard] = loss.Item()
			return loss.Gradients(r.optimizer.values)
		})
		restore()
		r.optimizer.descend(gradients, r.Step)
		r.net.Project(r.MaxWeight)
	})
	r.Step++
	for _, loss := range losses {
		r.LossSum += loss
		if math.IsNaN(loss) || math.IsInf(loss, 0) {
			return r.diverged(fmt.Sprintf("the loss is %v", loss))
		}
	}
	return nil
}

// withNoise adds uniform noise whose standard deviation is a share of each input's.
func (r *run) withNoise(inputs torch.Tensor, rng *rand.Rand) torch.Tensor {
	noise := inputs.Scope().Filled(func(noise []float32) { objective.FillEvenly(noise, 0, r.Noise*math.Sqrt(3), rng) }, inputs.Shape()...)
	if r.spreads.Exists() {
		noise = noise.Mul(r.spreads)
	}
	return inputs.Add(noise)
}

// penalty is the Theorem 2 term. A fixed weight is for T in units of the targets' spread.
func (r *run) penalty(net *objective.Network, strength float64) torch.Tensor {
	if r.Theorem.Auto {
		t := net.Penalty(r.Faults, evened(r.Auto.Budgets))
		return t.Times(r.Auto.Weight / max(t.Item(), slices.Max(r.Epsilon)*1e-3))
	}
	return net.Penalty(r.Faults, r.judge.factors).Times(strength * r.Theorem.Value / r.judge.targetSpread)
}
