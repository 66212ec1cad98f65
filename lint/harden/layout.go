package harden

import "slices"

// layout gives, for each value of a rewritten node, the value of the old node that it copies. An
// old value is the mean of its copies, and one with none is constant.
type layout []int

// unchanged is the layout of n values with one copy each.
func unchanged(n int) layout {
	l := make(layout, n)
	for i := range l {
		l[i] = i
	}
	return l
}

// layoutOf has so many copies of each value. The first copies keep their order, and the others follow them.
func layoutOf(counts []int) layout {
	var first, others layout
	for i, count := range counts {
		if count > 0 {
			first, others = append(first, i), append(others, slices.Repeat([]int{i}, count-1)...)
		}
	}
	return append(first, others...)
}

func (l layout) keeps(width int) bool { return slices.Equal(l, unchanged(width)) }

// counts has the number of copies of each old value.
func (l layout) counts(width int) []int {
	counts := make([]int, width)
	for _, old := range l {
		counts[old]++
	}
	return counts
}

// spread turns a layout of channels into one of their values.
func (l layout) spread(plane int) layout {
	values := make(layout, 0, len(l)*plane)
	for _, channel := range l {
		for j := range plane {
			values = append(values, channel*plane+j)
		}
	}
	return values
}

// channels undoes spread. It is nil unless the values are copied in whole channels.
func (l layout) channels(plane int) (channels layout) {
	for i := 0; i < len(l); i += plane {
		channels = append(channels, l[i]/plane)
	}
	if !slices.Equal(channels.spread(plane), l) {
		return nil
	}
	return channels
}

// places lists where the copies of each old value are.
func (l layout) places(width int) [][]int {
	places := make([][]int, width)
	for at, old := range l {
		places[old] = append(places[old], at)
	}
	return places
}

// pick copies runs of so many values.
func pick[T any](values []T, l layout, run int) []T {
	picked := make([]T, 0, len(l)*run)
	for _, old := range l {
		picked = append(picked, values[old*run:][:run]...)
	}
	return picked
}
