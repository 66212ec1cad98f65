package torch

// #include "tape.h"
import "C"

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/sugarme/gotch/libtch"
)

func first(values []float32) *C.float { return (*C.float)(unsafe.SliceData(values)) }

func (t Tensor) tapedEach(op C.ftnet_unary, v float64) Tensor {
	tape, in := t.scope.tape, t.array.values
	out, slopes, n := reserve[float32](tape, len(in)), reserve[float32](tape, len(in)), C.int64_t(len(in))
	C.ftnet_each(op, C.float(v), first(in), first(out), first(slopes), n)
	return t.scope.record(out, t.array.shape, func(g []float32) {
		C.ftnet_pair(C.ftnet_product, first(in), first(slopes), nil, first(g), first(tape.wanted(t.array)), nil, n)
	}, t)
}

func (t Tensor) tapedPair(op C.ftnet_binary, u Tensor) Tensor {
	if !slices.Equal(t.array.shape, u.array.shape) {
		sizes, other := padded(t.array.shape), padded(u.array.shape)
		for i, size := range other {
			if size != 1 && sizes[i] != 1 && size != sizes[i] {
				panic(failure{fmt.Errorf("the shapes %v and %v do not match", t.array.shape, u.array.shape)})
			}
			sizes[i] = max(sizes[i], size)
		}
		shape := sizes[len(sizes)-max(len(t.array.shape), len(u.array.shape)):]
		t, u = t.repeated(shape), u.repeated(shape)
	}
	tape, a, b := t.scope.tape, t.array, u.array
	out, n := reserve[float32](tape, len(a.values)), C.int64_t(len(a.values))
	C.ftnet_pair(op, first(a.values), first(b.values), first(out), nil, nil, nil, n)
	return t.scope.record(out, a.shape, func(g []float32) {
		C.ftnet_pair(op, first(a.values), first(b.values), nil, first(g), first(tape.wanted(a)), first(tape.wanted(b)), n)
	}, t, u)
}

// padded is a shape of at most three dimensions, with ones before it.
func padded(shape []int) [3]int {
	sizes := [3]int{1, 1, 1}
	copy(sizes[3-len(shape):], shape)
	return sizes
}

// block is a place in a tensor, and the step from there along each dimension.
type block struct {
	at    int
	steps [3]int
}

// inOrder walks a whole tensor of the shape, and stays put along a dimension of size 1.
func inOrder(shape []int) (b block) {
	step := 1
	for i, sizes := 2, padded(shape); i >= 0; i-- {
		if sizes[i] > 1 {
			b.steps[i], step = step, step*sizes[i]
		}
	}
	return b
}

func addBlock(to []float32, into block, from []float32, outOf block, shape []int) {
	steps := func(of [3]int) C.ftnet_steps {
		return C.ftnet_steps{of: [3]C.int64_t{C.int64_t(of[0]), C.int64_t(of[1]), C.int64_t(of[2])}}
	}
	C.ftnet_add_block(first(to[into.at:]), steps(into.steps), first(from[outOf.at:]), steps(outOf.steps), steps(padded(shape)))
}

// moved adds a block of t, of the shape over, into a block of a new tensor.
func (t Tensor) moved(from block, over []int, to block, shape []int) Tensor {
	tape := t.scope.tape
	out := tape.zeros(elements(shape))
	addBlock(out, to, t.array.values, from, over)
	return t.scope.record(out, shape, func(g []float32) { addBlock(tape.wanted(t.array), from, g, to, over) }, t)
}

func (t Tensor) repeated(shape []int) Tensor {
	if elements(shape) == len(t.array.values) {
		return t.tapedView(shape)
	}
	return t.moved(inOrder(t.array.shape), shape, inOrder(shape), shape)
}

func (t Tensor) tapedView(shape []int) Tensor {
	shape = slices.Clone(shape)
	if free := slices.Index(shape, -1); free >= 0 {
		shape[free] = len(t.array.values) / -elements(shape)
	}
	if elements(shape) != len(t.array.values) {
		panic(failure{fmt.Errorf("the shape %v cannot be viewed as %v", t.array.shape, shape)})
	}
	return Tensor{scope: t.scope, array: &array{shape, t.array.kind, t.array.storage}}
}

func (t Tensor) tapedT() Tensor {
	shape := []int{t.array.shape[1], t.array.shape[0]}
	return t.moved(block{steps: [3]int{0, 1, shape[0]}}, shape, inOrder(shape), shape)
}

// resized is the shape with another size in one dimension, which counts from the end if it is negative.
func resized(shape []int, dim, size int) []int {
	shape = slices.Clone(shape)
	shape[(dim+len(shape))%len(shape)] = size
	return shape
}

// along is the block of a tensor of the shape that starts at an entry of a dimension.
func along(shape []int, dim, from int) block {
	return block{from * elements(shape[dim+1:]), inOrder(shape).steps}
}

func (t Tensor) tapedSum(dim int) Tensor {
	over := t.array.shape
	dim = (dim + len(over)) % len(over)
	return t.moved(inOrder(over), over, inOrder(resized(over, dim, 1)), slices.Concat(over[:dim], over[dim+1:]))
}

func (t Tensor) tapedNarrow(dim, from, length int) Tensor {
	shape := resized(t.array.shape, dim, length)
	return t.moved(along(t.array.shape, dim, from), shape, inOrder(shape), shape)
}

func tapedJoin(dim int, parts []Tensor) Tensor {
	s, starts := parts[0].scope, []int{0}
	for i, part := range parts {
		starts = append(starts, starts[i]+part.array.shape[dim])
	}
	shape := resized(parts[0].array.shape, dim, starts[len(parts)])
	out := s.tape.zeros(elements(shape))
	for i, part := range parts {
		addBlock(out, along(shape, dim, starts[i]), part.array.values, inOrder(part.array.shape), part.array.shape)
	}
	return s.record(out, shape, func(g []float32) {
		for i, part := range parts {
			if to := s.tape.wanted(part.array); to != nil {
				addBlock(to, inOrder(part.array.shape), g, along(shape, dim, starts[i]), part.array.shape)
			}
		}
	}, parts...)
}

func (t Tensor) tapedTake(positions []int64, shape []int) Tensor {
	tape, in := t.scope.tape, t.array.values
	out := reserve[float32](tape, len(positions))
	for i, at := range positions {
		out[i] = in[at]
	}
	return t.scope.record(out, shape, func(g []float32) {
		to := tape.wanted(t.array)
		for i, at := range positions {
			to[at] += g[i]
		}
	}, t)
}

func (t Tensor) tapedRows(rows []int64) Tensor {
	width := elements(t.array.shape[1:])
	positions := reserve[int64](t.scope.tape, len(rows)*width)[:0]
	for _, row := range rows {
		for j := range int64(width) {
			positions = append(positions, row*int64(width)+j)
		}
	}
	return t.tapedTake(positions, resized(t.array.shape, 0, len(rows)))
}

func (t Tensor) tapedAddAt(positions []int64, values Tensor) Tensor {
	tape := t.scope.tape
	out := tape.zeros(len(t.array.values))
	for i, at := range positions {
		out[at] += values.array.values[i]
	}
	return t.Add(t.scope.record(out, t.array.shape, func(g []float32) {
		to := tape.wanted(values.array)
		for i, at := range positions {
			to[i] += g[at]
		}
	}, values))
}

// tapedExtreme is the element that comes furthest in the direction of sign.
func (t Tensor) tapedExtreme(sign float32) Tensor {
	values, at := t.array.values, 0
	for i, value := range values {
		if sign*value > sign*values[at] {
			at = i
		}
	}
	return t.tapedTake([]int64{int64(at)}, nil)
}

func (t Tensor) tapedLinear(weight Tensor) Tensor {
	tape, x, w := t.scope.tape, t.array, weight.array
	outs, ins := w.shape[0], w.shape[1]
	if x.shape[len(x.shape)-1] != ins {
		panic(failure{fmt.Errorf("the shapes %v and %v cannot be multiplied", x.shape, w.shape)})
	}
	rows := len(x.values) / ins
	if rows*ins*outs > mostOwnProduct {
		return t.largeLinear(weight)
	}
	addProduct := func(to, a []float32, rowStep, termStep int, b []float32, rows, terms, columns int) {
		if to != nil {
			C.ftnet_add_product(first(to), first(a), C.int64_t(rowStep), C.int64_t(termStep), first(b), C.int64_t(rows), C.int64_t(terms), C.int64_t(columns))
		}
	}
	out := tape.zeros(rows * outs)
	addProduct(out, x.values, ins, 1, weight.Detach().T().array.values, rows, ins, outs)
	return t.scope.record(out, resized(x.shape, -1, outs), func(g []float32) {
		addProduct(tape.wanted(x), g, outs, 1, w.values, rows, outs, ins)
		addProduct(tape.wanted(w), g, 1, outs, x.values, outs, rows, ins)
	}, t, weight)
}

// mostOwnProduct is the multiply-adds above which libtorch's kernel repays copying the factors.
const mostOwnProduct = 1 << 19

func (t Tensor) largeLinear(weight Tensor) Tensor {
	tape, x, w := t.scope.tape, t.array, weight.array
	outs, ins := w.shape[0], w.shape[1]
	matrix := func(values []float32, columns int) Tensor {
		return tape.outer.Filled(func(to []float32) { copy(to, values) }, len(values)/columns, columns)
	}
	addProduct := func(to []float32, a, b Tensor) {
		if to != nil {
			tape.outer.Temporarily(func() {
				addBlock(to, inOrder([]int{len(to)}), host[float32](a.binary(libtch.AtgMm, b), Float32), inOrder([]int{len(to)}), []int{len(to)})
			})
		}
	}
	inputs, weights, out := matrix(x.values, ins), matrix(w.values, ins), tape.zeros(len(x.values)/ins*outs)
	addProduct(out, inputs, weights.T())
	return t.scope.record(out, resized(x.shape, -1, outs), func(g []float32) {
		gradient := matrix(g, outs)
		addProduct(tape.wanted(x), gradient, weights)
		addProduct(tape.wanted(w), gradient.T(), inputs)
	}, t, weight)
}

func (t Tensor) tapedCrossEntropy(classes []int64) Tensor {
	s, width := t.scope, t.array.shape[1]
	tops, own := reserve[float32](s.tape, len(classes)), reserve[int64](s.tape, len(classes))
	for row, class := range classes {
		tops[row], own[row] = slices.Max(t.array.values[row*width:][:width]), int64(row*width)+class
	}
	below := t.Sub(s.record(tops, []int{len(tops), 1}, nil))
	totals := below.Exp().Sum(1)
	logs := reserve[float32](s.tape, len(classes))
	for row, total := range totals.array.values {
		logs[row] = float32(math.Log(float64(total)))
	}
	return s.record(logs, totals.array.shape, func(g []float32) {
		to := s.tape.wanted(totals.array)
		for row, total := range totals.array.values {
			to[row] += g[row] / total
		}
	}, totals).Sub(below.tapedTake(own, totals.array.shape))
}
