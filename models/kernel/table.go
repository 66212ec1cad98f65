package kernel

import (
	"math"
	"slices"
)

// tableRow is the number of codes that a table's first operand can have.
const tableRow = 256

// Table is a function of two cells: entry a + 256·b + the origin of their channel.
type Table struct {
	entries []int16
	origins []Block[int32]
	line    line
}

// line stands in for a table, since reading one is slow. An entry is (a·first + b·second + offset)
// >> shift, limited to lo…hi, unless the bits of that sum which fraction keeps are under doubt.
type line struct{ first, second, offset, shift, fraction, doubt, lo, hi int32 }

// NewTable takes an origin for each channel of whole blocks. It allocates.
func NewTable(entries []int16, origins []Block[int32]) *Table {
	entries = slices.Concat(entries, []int16{0}) // they are read in pairs
	return &Table{entries: entries, origins: origins, line: line{doubt: 1}}
}

// NewSumTable is NewTable for a table of 256 rows and one origin, whose entries are close to a·first +
// b·second, rounded and clipped. The factors decide only the speed: the result is always the entry.
func NewSumTable(entries []int16, origins []Block[int32], first, second float64) *Table {
	t := NewTable(entries, origins)
	_, size := math.Frexp(tableRow * (math.Abs(first) + math.Abs(second) + 1))
	if size > 24 {
		return t
	}
	shift, origin := 30-size, origins[0][0]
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

// LookUp sets dst within the extents. Every pair of cells must have an entry.
func (t *Table) LookUp(dst []Block[int32], a, b Operand, extents []Extent) {
	if inUse != portable {
		maps := [...]*byte{
			address(&dst[0]), address(&a.Healthy[0]), address(&a.Changes[0]), address(&b.Healthy[0]), address(&b.Changes[0]),
			address(&t.entries[0]), address(&t.origins[0]), address(&t.line),
		}
		lookUpCells(variantOf[int32](), address(&extents[0]), len(extents), &maps)
		return
	}
	for block, extent := range extents {
		for place := int(extent.From); place < int(extent.To); place++ {
			at := place*len(extents) + block
			for lane, origin := range &t.origins[block] {
				first, second := a.Healthy[at][lane]+a.Changes[at][lane], b.Healthy[at][lane]+b.Changes[at][lane]
				dst[at][lane] = int32(t.entries[origin+first+tableRow*second])
			}
		}
	}
}
