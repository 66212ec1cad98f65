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

// mostSearchedSums limits the search of each pair of a row and a sum for its worst faults.
const mostSearchedSums = 96

// searches reports whether such a search costs little beside the rest of a step, which grows about as
// the square of the width. One row stands for the whole box, and is always searched.
func (t perturbation) searches(sums, senders int) bool {
	return t.fall.Shape()[0] == 1 || sums <= mostSearchedSums && sums*len(torch.Groups(t.faults)) <= mostSearchedSums+senders*senders/256
}

// raise is at least the most that the faults add to weighted sums. It is exact where every sender can fail,
// and where a search finds each fault by itself. The sums of each row are named as in [torch.Choose].
func (t perturbation) raise(weights torch.Tensor, first []int64, sums int) torch.Tensor {
	shape := weights.Shape()
	if t.faults < shape[1] && t.searches(sums, shape[1]) {
		return t.search(weights, first, sums)
	}
	effects := t.ofEverySender(weights)
	switch {
	case t.faults >= shape[1]:
	case t.rise.Exists():
		effects = effects.Minimum(t.matched(t.largestRooms(), weights, either, 1, torch.Tensor{}))
	default:
		effects = effects.Minimum(t.matched(t.largestRooms(), weights, falling, 1, torch.Tensor{}))
	}
	if first == nil {
		return effects
	}
	return effects.Take(ownSums(weights.Scope(), first, sums, shape[0]))
}

// ownSums has the places of each row's own sums, in a table with so many for each row.
func ownSums(s *torch.Scope, first []int64, sums, all int) torch.Tensor {
	own := make([]int, 0, len(first)*sums)
	for row, from := range first {
		for sum := range sums {
			own = append(own, row*all+int(from)+sum)
		}
	}
	return s.Indices(own, len(first), sums)
}

func (t perturbation) search(weights torch.Tensor, first []int64, sums int) torch.Tensor {
	room := torch.Room{Tensor: t.fall, Rise: t.rise.Exists(), Fall: t.fall.Exists()}
	if room.Rise && room.Fall {
		room.Tensor = torch.Join(1, t.rise, t.fall)
	} else if room.Rise {
		room.Tensor = t.rise
	}
	choice := torch.Choose(weights, room, first, sums, t.faults, t.strength)
	effects := weights.Take(choice.WeightAt).Mul(choice.Factor).Mul(room.Take(choice.RoomAt))
	if len(effects.Shape()) == 2 {
		effects = effects.View(1, sums, -1)
	}
	if t.faults == 1 {
		return effects.View(-1, sums)
	}
	return effects.Sum(-1)
}

// ofEverySender is the most that any number of faults add to each sum.
func (t perturbation) ofEverySender(weights torch.Tensor) torch.Tensor {
	effects := t.fall.ReLU().Linear(weights.Times(-t.strength).ReLU(), torch.Tensor{})
	if !t.rise.Exists() {
		return effects
	}
	return t.rise.ReLU().Linear(weights.Times(t.strength).ReLU(), effects)
}

// widen adds the worst faults to each of a layer's sums, in each direction.
func (t perturbation) widen(sums intervals, weights torch.Tensor) intervals {
	if t.faults == 0 {
		return sums
	}
	shape := weights.Shape()
	n := shape[0]
	switch {
	case t.faults >= shape[1] && (2*n <= mostSearchedSums || t.fall.Shape()[0] == 1):
		return t.widenFully(sums, weights)
	case t.searches(2*n, shape[1]):
		mirrored := perturbation{t.faults, t.fall, t.rise, t.strength}
		return intervals{sums.lo.Sub(mirrored.search(weights, nil, n)), sums.hi.Add(t.search(weights, nil, n))}
	case 2*n > mostSearchedSums:
		return t.widenQuickly(sums, weights)
	}
	effects := t.raise(torch.Join(0, weights.Neg(), weights), nil, 2*n)
	return intervals{sums.lo.Sub(effects.Narrow(1, 0, n)), sums.hi.Add(effects.Narrow(1, n, n))}
}

// widenFully is widen where every sender can fail.
func (t perturbation) widenFully(sums intervals, weights torch.Tensor) intervals {
	positive := weights.ReLU()
	negative, fall := positive.Sub(weights), t.fall.ReLU().Times(t.strength)
	down, up := fall.Linear(positive, torch.Tensor{}), fall.Linear(negative, torch.Tensor{})
	if t.rise.Exists() {
		rise := t.rise.ReLU().Times(t.strength)
		down, up = rise.Linear(negative, down), rise.Linear(positive, up)
	}
	return intervals{sums.lo.Sub(down), sums.hi.Add(up)}
}

// widenQuickly holds the result of widen, without a search for each pair of a row and a neuron.
func (t perturbation) widenQuickly(sums intervals, weights torch.Tensor) intervals {
	if t.faults == 0 {
		return sums
	}
	rooms := t.largestRooms()
	if t.rise.Exists() {
		return sums.widened(t.matched(rooms, weights, either, 1, torch.Tensor{}))
	}
	return intervals{t.matched(rooms, weights, rising, -1, sums.lo), t.matched(rooms, weights, falling, 1, sums.hi)}
}

// matched adds to sums, which need not exist, each neuron's largest weights times each row's largest
// rooms, in order. By the rearrangement inequality, no set of faults can beat that.
func (t perturbation) matched(rooms, weights torch.Tensor, signs torch.Room, side float64, sums torch.Tensor) torch.Tensor {
	return rooms.Linear(ranked(weights, signs, t.faults, side), sums)
}

// largestRooms ranks each row's rooms. A group's size is left to the weights.
func (t perturbation) largestRooms() torch.Tensor {
	room := t.fall
	if t.rise.Exists() {
		room = t.rise.Maximum(t.fall)
	}
	faults := min(t.faults, room.Shape()[1])
	rooms, groups := ranked(room, rising, faults, t.strength), torch.Groups(faults)
	if len(groups) == faults {
		return rooms
	}
	shares := make([]float64, len(groups))
	for i, size := range groups {
		shares[i] = 1 / float64(size)
	}
	return rooms.Mul(room.Scope().Floats(shares, len(shares)))
}

// largestProducts is, for each row and sum, at least the largest of some sizes times weights that are not negative.
func largestProducts(sizes, weights torch.Tensor) torch.Tensor {
	shape := weights.Shape()
	if t := (perturbation{1, sizes, sizes, 1}); t.searches(shape[0], shape[1]) {
		return t.search(weights, nil, shape[0])
	}
	return largest(sizes).Linear(largest(weights), torch.Tensor{})
}

// Which values [ranked] looks at: the positive ones, the negative ones, or all.
var rising, falling, either = torch.Room{Rise: true}, torch.Room{Fall: true}, torch.Room{Rise: true, Fall: true}

// ranked has the n largest magnitudes of each row, in order and in [torch.Groups], times a factor.
func ranked(of torch.Tensor, signs torch.Room, n int, factor float64) torch.Tensor {
	shape := of.Shape()
	signs.Tensor = of.Scope().Filled(func(ones []float32) {
		for i := range ones {
			ones[i] = 1
		}
	}, 1, 2*shape[1])
	choice := torch.Choose(of, signs, nil, shape[0], n, factor)
	return of.Take(choice.WeightAt).Mul(choice.Factor)
}

// largest is a column, with each row's largest magnitude.
func largest(of torch.Tensor) torch.Tensor { return ranked(of, either, 1, 1) }
