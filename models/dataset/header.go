package dataset

import (
	"slices"
	"strconv"
)

// isHeader tells names from data. A row of numbers with a slip in it must not pass for names.
func isHeader(first record, below []record) bool {
	cells := first.cells
	below = slices.DeleteFunc(slices.Clone(below), func(r record) bool { return r.comment })
	switch {
	case first.comment:
		return true
	case first.numbers == 0:
		return slices.ContainsFunc(cells, func(cell string) bool { return !isMissing(cell) })
	case len(below) == 0:
		return false
	}
	names := 0
	for column, cell := range cells[:min(len(cells), len(below[0].cells))] {
		if !isNumber(cell) && !isMissing(cell) && (isNumber(below[0].cells[column]) || soundsLikeTarget(cell)) {
			names++
		}
	}
	if names > first.numbers {
		return true
	}
	// What is left has a run of numbers for names: pandas' 0, 1, 2…, or years or wavelengths,
	// perhaps after an index and before a named target.
	run := cells[slices.IndexFunc(cells, isNumber):][:first.numbers]
	const many = 8 // columns and rows, past which such a run is no coincidence
	if !isCounting(run) {
		return names > 0 && isRising(run) && (len(run) >= many || slices.ContainsFunc(cells, soundsLikeTarget))
	}
	overIndex := cells[0] == "" && isWhole(below[0].cells[0])
	overFractions := !slices.ContainsFunc(below, func(r record) bool { return isWhole(r.cells[0]) })
	return names > 0 && len(run) > 1 || overIndex || len(below) > 1 && len(run) >= 3 && overFractions || min(len(run), len(below)) >= many
}

// isCounting allows a second count after a first of three or more, as pandas.concat([X, y], axis=1) writes.
func isCounting(cells []string) bool {
	first := min(len(cells), 3)
	for first < len(cells) && cells[first] != "0" {
		first++
	}
	return slices.Equal(cells, append(counting(first), counting(len(cells)-first)...))
}

func isWhole(cell string) bool {
	_, err := strconv.Atoi(cell)
	return err == nil
}

func isRising(cells []string) bool {
	previous := 0.0
	for i, cell := range cells {
		value, ok := parseCell([]byte(cell), '.')
		if !ok || i > 0 && value <= previous {
			return false
		}
		previous = value
	}
	return true
}
