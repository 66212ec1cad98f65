package objective

import (
	"ftnet/internal/torch"
)

// perturbation is a number of faults among a layer's signals. A faulty signal can rise so far above its
// interval or fall so far below it. rise does not exist where no signal can rise.
type perturbation struct {
	faults     int
	rise, fall torch.Tensor
	strength   float64
}

// raise is the most that the faults add to weighted sums: exactly, unless they are so many as to be
// taken in [torch.Groups]. The sums of each row are named as in [torch.Choose].
func (t perturbation) raise(weights torch.Tensor, first []int64, sums int) torch.Tensor {
	room := torch.Room{Tensor: t.fall, Fall: true}
	if t.rise.Exists() {
		room = torch.Room{Tensor: torch.Join(1, t.rise, t.fall), Rise: true, Fall: true}
	}
	choice := torch.Choose(weights, room, first, sums, t.faults, t.strength)
	effects := weights.Take(choice.WeightAt).Mul(choice.Factor).Mul(room.Take(choice.RoomAt)).Sum(-1)
	if len(effects.Shape()) == 1 {
		return effects.View(1, sums)
	}
	return effects
}

// mostSearchedSums limits the search of each pair of a row and a sum for its worst faults.
const mostSearchedSums = 16

// widen adds the worst faults to each of a layer's sums, in each direction.
func (t perturbation) widen(sums intervals, weights torch.Tensor) intervals {
	if t.faults == 0 {
		return sums
	}
	n := weights.Shape()[0]
	if n > mostSearchedSums && t.fall.Shape()[0] > 1 {
		return t.widenQuickly(sums, weights)
	}
	effects := t.raise(torch.Join(0, weights.Neg(), weights), nil, 2*n)
	return intervals{sums.lo.Sub(effects.Narrow(1, 0, n)), sums.hi.Add(effects.Narrow(1, n, n))}
}

// widenQuickly holds the result of widen, without a search for each pair of a row and a neuron. It
// matches a neuron's largest weights with a row's largest rooms, in order, which by the
// rearrangement inequality no set of faults can beat.
func (t perturbation) widenQuickly(sums intervals, weights torch.Tensor) intervals {
	if t.faults == 0 {
		return sums
	}
	// Both sides are multiplied by a group's size, which must count once.
	groups := torch.Groups(min(t.faults, weights.Shape()[1]))
	shares := make([]float64, len(groups))
	for i, size := range groups {
		shares[i] = 1 / float64(size)
	}
	rooms := func(room torch.Tensor) torch.Tensor {
		if len(groups) == t.faults {
			return ranked(room, rising, t.faults, t.strength)
		}
		return ranked(room, rising, t.faults, t.strength).Mul(room.Scope().Floats(shares, len(shares)))
	}
	if t.rise.Exists() {
		return sums.widened(rooms(t.rise.Maximum(t.fall)).Linear(ranked(weights, either, t.faults, 1), torch.Tensor{}))
	}
	falls := rooms(t.fall)
	return intervals{falls.Linear(ranked(weights, rising, t.faults, -1), sums.lo), falls.Linear(ranked(weights, falling, t.faults, 1), sums.hi)}
}

// largestProducts is, for each row and sum, at least the largest of the rises times weights that are not negative.
func (t perturbation) largestProducts(weights torch.Tensor) torch.Tensor {
	n := weights.Shape()[0]
	if n > mostSearchedSums && t.rise.Shape()[0] > 1 {
		return largest(t.rise).Linear(largest(weights), torch.Tensor{})
	}
	t.fall = t.rise
	return t.raise(weights, nil, n)
}

// Which values [ranked] looks at: the positive ones, the negative ones, or all.
var rising, falling, either = torch.Room{Rise: true}, torch.Room{Fall: true}, torch.Room{Rise: true, Fall: true}

// ranked has the n largest magnitudes of each row, in order and in [torch.Groups], times a factor.
func ranked(of torch.Tensor, signs torch.Room, n int, factor float64) torch.Tensor {
	shape := of.Shape()
	signs.Tensor = of.Scope().Filled(func(ones []float32) { FillEvenly(ones, 1, 0, nil) }, 1, 2*shape[1])
	choice := torch.Choose(of, signs, nil, shape[0], n, factor)
	return of.Take(choice.WeightAt).Mul(choice.Factor)
}

// largest is a column, with each row's largest magnitude.
func largest(of torch.Tensor) torch.Tensor { return ranked(of, either, 1, 1) }

func largestInColumns(of torch.Tensor) torch.Tensor { return largest(of.T()).View(1, -1) }
