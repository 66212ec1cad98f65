package op

import (
	"errors"
	"fmt"
)

// Window slides over a feature map. Each pair is for the height and then the width, and a map of
// one axis has a height of 1.
type Window struct {
	Map, Kernel, Stride, Dilation [2]int
	Before, After                 [2]int // padding
	// Ceil adds a last place that hangs over the padding's end, unless it would start in the padding.
	Ceil bool
}

// Places is the size of the map that comes out.
func (w *Window) Places() (places [2]int) {
	for axis := range places {
		room, stride := w.Map[axis]+w.Before[axis]+w.After[axis]-w.Dilation[axis]*(w.Kernel[axis]-1)-1, w.Stride[axis]
		if room < 0 && !w.Ceil || room <= -stride {
			continue
		}
		places[axis] = room/stride + 1
		if w.Ceil && room > 0 && room%stride != 0 && places[axis]*stride < w.Map[axis]+w.Before[axis] {
			places[axis]++
		}
	}
	return places
}

func area(size [2]int) int { return size[0] * size[1] }

func (w *Window) validate() error {
	const largest = 1 << 20
	for axis := range 2 {
		if min(w.Map[axis], w.Kernel[axis], w.Stride[axis], w.Dilation[axis]) < 1 || min(w.Before[axis], w.After[axis]) < 0 ||
			max(w.Map[axis], w.Kernel[axis], w.Stride[axis], w.Dilation[axis], w.Before[axis], w.After[axis]) > largest {
			return fmt.Errorf("its sizes, strides and dilations must be from 1 to %d, and its padding not negative", largest)
		}
	}
	if area(w.Places()) == 0 {
		return fmt.Errorf("a kernel of %v does not fit a map of %v", w.Kernel, w.Map)
	}
	return nil
}

// validatePool also refuses a place that sees only padding.
func (w *Window) validatePool() error {
	if err := w.validate(); err != nil {
		return err
	}
	var taps []tap
	for place := range area(w.Places()) {
		taps = w.taps(taps[:0], place)
		if len(taps) == 0 {
			return errors.New("one of its windows lies wholly in the padding")
		}
	}
	return nil
}

// tap is a point of the kernel, and the point of a map that it joins to another.
type tap struct{ kernel, at int }

// taps appends the points of the input map that the window sees at a place.
func (w *Window) taps(taps []tap, place int) []tap {
	across := w.Places()[1]
	top, left := place/across*w.Stride[0]-w.Before[0], place%across*w.Stride[1]-w.Before[1]
	for down := range w.Kernel[0] {
		y := top + down*w.Dilation[0]
		for right := 0; right < w.Kernel[1] && y >= 0 && y < w.Map[0]; right++ {
			if x := left + right*w.Dilation[1]; x >= 0 && x < w.Map[1] {
				taps = append(taps, tap{down*w.Kernel[1] + right, y*w.Map[1] + x})
			}
		}
	}
	return taps
}

// seenFrom appends the places at which the window sees a point of the input map.
func (w *Window) seenFrom(taps []tap, point int) []tap {
	places := w.Places()
	place := func(axis, at, k int) (int, bool) {
		start := at + w.Before[axis] - k*w.Dilation[axis]
		return start / w.Stride[axis], start >= 0 && start%w.Stride[axis] == 0 && start/w.Stride[axis] < places[axis]
	}
	for down := range w.Kernel[0] {
		y, fits := place(0, point/w.Map[1], down)
		for right := 0; fits && right < w.Kernel[1]; right++ {
			if x, ok := place(1, point%w.Map[1], right); ok {
				taps = append(taps, tap{down*w.Kernel[1] + right, y*places[1] + x})
			}
		}
	}
	return taps
}

// allTaps lists the taps of every place.
func (w *Window) allTaps() [][]tap {
	all := make([][]tap, area(w.Places()))
	for place := range all {
		all[place] = w.taps(nil, place)
	}
	return all
}
