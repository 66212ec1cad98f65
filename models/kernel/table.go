package kernel

// tableRow is the number of codes that a table's first operand can have.
const tableRow = 256

// Table is a function of two cells: entry a + 256·b + the origin of their channel.
type Table struct {
	entries []int16
	origins []Block[int32]
}

// NewTable takes an origin for each channel of whole blocks. It allocates.
func NewTable(entries []int16, origins []Block[int32]) *Table {
	return &Table{entries: append(entries[:len(entries):len(entries)], 0), origins: origins} // entries are read in pairs
}

// Operand is a map whose cells are Healthy plus Changes.
type Operand struct{ Healthy, Changes []Block[int32] }

// LookUp sets dst within the extents. Every pair of cells must have an entry.
func (t *Table) LookUp(dst []Block[int32], a, b Operand, extents []Extent) {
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
