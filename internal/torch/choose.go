package torch

// #include "kernels.h"
import "C"

import (
	"math/bits"
	"unsafe"
)

// Room is how far each sender's signal can be pushed, with a row for each row of a batch. Where
// it can both rise and fall, a row holds all the rises and then all the falls.
type Room struct {
	Tensor
	Rise, Fall bool
}

// Choice names the faults that raise some weighted sums most, the strongest first. Each tensor
// has the shape [rows, sums, groups], or [sums, groups] for one row. A group adds
// weight × room × factor to its sum.
type Choice struct {
	WeightAt, RoomAt Tensor // positions for [Tensor.Take]
	Factor           Tensor // ±strength × the group's size, or 0 if it would not raise the sum
}

// singleFaults is how many of the strongest faults are groups of their own.
const singleFaults = 16

// Groups gives the size of each group of so many faults. The strongest of a group stands for all of it,
// which can only overstate their sum, and keeps the cost of a thousand faults near that of thirty.
func Groups(faults int) (sizes []int) {
	for done := 0; done < faults; done += sizes[len(sizes)-1] {
		size := 1
		if done >= singleFaults {
			size = min(done/4, faults-done)
		}
		sizes = append(sizes, size)
	}
	return sizes
}

// Choose picks, for each row of the room and each sum, the senders with the largest effect. Sum s
// of row r has row first[r] + s of the weights, or row s if first is nil. Effects that differ
// only in their last log₂(senders) bits count as equal.
//
// It stands in for building every effect as a tensor and calling topk, which costs more than the
// rest of a training step. It only finds positions: the arithmetic on them is left to autograd.
func Choose(weights Tensor, room Room, first []int64, sums, faults int, strength float64) Choice {
	s := weights.scope
	rows, senders := room.Shape()[0], weights.Shape()[1]
	faults = min(faults, senders)
	var ranks []C.int64_t
	var strengths []C.float
	rank := 0
	for _, size := range Groups(faults) {
		ranks, strengths = append(ranks, C.int64_t(rank)), append(strengths, C.float(strength*float64(size)))
		rank += size
	}
	// A pass for each fault is quicker than sorting, until there are many.
	sort := C.int(0)
	if depth := bits.Len(uint(senders - 1)); 3*faults > depth*depth {
		sort = 1
	}
	shape := []int{rows, sums, len(ranks)}
	if rows == 1 {
		shape = shape[1:]
	}
	weightAt, weightPositions := blank[C.int64_t](s, Int64, shape)
	roomAt, roomPositions := blank[C.int64_t](s, Int64, shape)
	factor, factors := blank[C.float](s, Float32, shape)
	s.WithoutGradients(func() {
		var rise, fall *C.float
		rooms := host[C.float](room.Tensor, Float32)
		if room.Rise {
			rise, rooms = &rooms[0], rooms[senders:]
		}
		if room.Fall {
			fall = &rooms[0]
		}
		C.ftnet_choose(&host[C.float](weights, Float32)[0], rise, fall, (*C.int64_t)(unsafe.SliceData(first)),
			C.int64_t(rows), C.int64_t(sums), C.int64_t(senders), &ranks[0], C.int64_t(len(ranks)), &strengths[0],
			sort, &make([]C.uint32_t, (C.ftnet_lanes+1)*senders)[0], &weightPositions[0], &roomPositions[0], &factors[0])
	})
	return Choice{weightAt.to(Int64, s.Device), roomAt.to(Int64, s.Device), factor.to(s.Kind, s.Device)}
}

// LargestInColumns is one row, with the largest magnitude in each column of a matrix.
func (t Tensor) LargestInColumns() Tensor {
	shape := t.Shape()
	rowOf, at := make([]C.int32_t, shape[1]), make([]int, shape[1])
	C.ftnet_largest_in_columns(&host[C.float](t.Detach(), Float32)[0], C.int64_t(shape[0]), C.int64_t(shape[1]), &make([]C.float, shape[1])[0], &rowOf[0])
	for j, row := range rowOf {
		at[j] = int(row)*shape[1] + j
	}
	return t.Take(t.scope.Indices(at, 1, len(at))).Abs()
}

// Extremes has the least element and the greatest. Unlike [Tensor.Max], it makes no mask for its gradient.
func (t Tensor) Extremes() Tensor {
	values, at := host[float32](t.Detach(), Float32), make([]int, 2)
	least, greatest := values[0], values[0]
	for i, value := range values {
		if value < least {
			least, at[0] = value, i
		} else if value > greatest {
			greatest, at[1] = value, i
		}
	}
	return t.Take(t.scope.Indices(at, 2))
}
