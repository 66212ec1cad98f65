package kernel

import (
	"math"
	"slices"
)

// tableRow is the number of codes that a table's first operand can have.
const tableRow = 256

// Table is a function of two cells: entry a + 256·b + the origin of their channel.
type Table struct {
	entries  []int16
	channels int
	lanes    []Block[int32]
	line     line
}

// line stands in for a table, since reading one is slow. An entry is (a·first + b·second + offset)
// >> shift, limited to lo…hi, unless the bits of that sum which fraction keeps are under doubt.
type line struct{ lo, hi, first, second, offset, shift, fraction, doubt int32 }

// NewTable takes an origin for each channel. It allocates.
func NewTable(entries []int16, origins []int32) *Table {
	t := &Table{channels: len(origins), lanes: newLanes[int32](len(origins)), line: line{doubt: 1}}
	t.entries = slices.Concat(entries, []int16{0}) // they are read in pairs
	for channel := range len(t.lanes) / laneKinds * BlockCells {
		*lane(t.lanes, laneOrigin, channel) = origins[min(channel, len(origins)-1)]
	}
	return t
}

// NewSumTable is NewTable for a table of 256 rows and one origin, whose entries are close to a·first +
// b·second, rounded and clipped. The factors decide only the speed: the result is always the entry.
func NewSumTable(entries []int16, origins []int32, first, second float64) *Table {
	t := NewTable(entries, origins)
	_, size := math.Frexp(tableRow * (math.Abs(first) + math.Abs(second) + 1))
	if size > 24 {
		return t
	}
	shift, origin := 30-size, origins[0]
	l := line{
		first: int32(math.Round(math.Ldexp(first, shift))), second: int32(math.Round(math.Ldexp(second, shift))),
		offset: 1 << shift / 2, shift: int32(shift), fraction: 1<<shift - 1, lo: int32(slices.Min(entries)), hi: int32(slices.Max(entries)),
	}
	var margin int32 // the farthest from a step of the line at which it misses an entry
	for at, entry := range entries {
		sum := (int32(at%tableRow)-origin%tableRow)*l.first + (int32(at/tableRow)-origin/tableRow)*l.second + l.offset
		if min(max(sum>>shift, l.lo), l.hi) != int32(entry) {
			margin = max(margin, 1+min(sum&l.fraction, ^sum&l.fraction))
		}
	}
	l.offset, l.doubt = l.offset+margin, 2*margin
	t.line = l
	return t
}

// Operand is a map whose cells are Healthy plus Changes.
type Operand struct{ Healthy, Changes []Block[int32] }

// Settle is [Response.Settle] for the entries of two operands, which every pair of cells must have.
func (t *Table) Settle(changes *Sparse[int32], a, b *Operand, healthyValues []Block[int32]) (moved bool) {
	if inUse == portable {
		return changes.settle(t.channels, healthyValues, func(at, first int, values []int32) {
			for i := range values {
				x, y := a.Healthy[at][i]+a.Changes[at][i], b.Healthy[at][i]+b.Changes[at][i]
				values[i] = int32(t.entries[*lane(t.lanes, laneOrigin, first+i)+x+tableRow*y])
			}
		})
	}
	maps := [10]*byte{
		address(&changes.Blocks[0]), address(&changes.Masks[0]), address(&healthyValues[0]), address(&t.lanes[0]), address(&t.line),
		address(&a.Healthy[0]), address(&a.Changes[0]), address(&b.Healthy[0]), address(&b.Changes[0]),
		address(&t.entries[0]),
	}
	return settleLookedUp(variantOf[int32](), address(&changes.Extents[0]), len(changes.Extents), &maps) > 0
}
