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

// raise is the most that the faults add to weighted sums, exactly. The sums of each row are named
// as in [torch.Choose].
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

// widen adds the worst faults to each of a layer's sums, in each direction.
func (t perturbation) widen(sums intervals, weights torch.Tensor) intervals {
	if t.faults == 0 {
		return sums
	}
	n := weights.Shape()[0]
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
	s, shape := weights.Scope(), weights.Shape()
	ones := s.Filled(func(values []float32) {
		for i := range values {
			values[i] = 1
		}
	}, 1, shape[1])
	largest := func(of torch.Tensor, sign torch.Room, strength float64) torch.Tensor {
		choice := torch.Choose(of, sign, nil, of.Shape()[0], t.faults, strength)
		return of.Take(choice.WeightAt).Mul(choice.Factor)
	}
	positive, negative := torch.Room{Tensor: ones, Rise: true}, torch.Room{Tensor: ones, Fall: true}
	if t.rise.Exists() {
		either := torch.Room{Tensor: torch.Join(1, ones, ones), Rise: true, Fall: true}
		effects := largest(t.rise.Maximum(t.fall), positive, t.strength).Linear(largest(weights, either, 1), torch.Tensor{})
		return intervals{sums.lo.Sub(effects), sums.hi.Add(effects)}
	}
	falls := largest(t.fall, positive, t.strength)
	return intervals{falls.Linear(largest(weights, positive, -1), sums.lo), falls.Linear(largest(weights, negative, 1), sums.hi)}
}

// largestProducts is, for each row and sum, the largest of the rises times weights that are not negative.
func (t perturbation) largestProducts(weights torch.Tensor) torch.Tensor {
	t.fall = t.rise
	return t.raise(weights, nil, weights.Shape()[0])
}

// largest has the n largest magnitudes of each row, in order.
func largest(of torch.Tensor, n int) torch.Tensor {
	shape := of.Shape()
	ones := of.Scope().Zeros(1, 2*shape[1]).Plus(1)
	choice := torch.Choose(of, torch.Room{Tensor: ones, Rise: true, Fall: true}, nil, shape[0], n, 1)
	return of.Take(choice.WeightAt).Mul(choice.Factor)
}

func largestInColumns(of torch.Tensor) torch.Tensor { return largest(of.T(), 1).View(1, -1) }
