package tflite

import (
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"

	flatbuffers "github.com/google/flatbuffers/go"
)

// table is a record of a FlatBuffer. Its library trusts every offset, so each is checked here
// first. The zero table has no fields.
type table struct {
	file   []byte
	at     int
	fields []byte // the offset of each field
}

// part is a run of the file's bytes.
func (t table) part(at, size int) []byte {
	if at < 0 || size < 0 || size > len(t.file)-at {
		refusal.Damaged("a part of the TensorFlow Lite model lies outside the file")
	}
	return t.file[at : at+size]
}

// follow goes where the offset at a place points.
func (t table) follow(at int) int { return at + int(flatbuffers.GetUOffsetT(t.part(at, 4))) }

// tableAt is the table that the offset at a place points to.
func (t table) tableAt(at int) table {
	at = t.follow(at)
	list := at - int(flatbuffers.GetSOffsetT(t.part(at, 4)))
	size := int(flatbuffers.GetVOffsetT(t.part(list, 2)))
	return table{t.file, at, t.part(list+4, size&^1-4)}
}

// place is where a field is, or 0 if the table leaves it out.
func (t table) place(field int) int {
	if 2*field >= len(t.fields) || flatbuffers.GetVOffsetT(t.fields[2*field:]) == 0 {
		return 0
	}
	return t.at + int(flatbuffers.GetVOffsetT(t.fields[2*field:]))
}

func (t table) has(field int) bool { return t.place(field) != 0 }

// scalar holds zeros for a field that is left out.
func (t table) scalar(field, size int) []byte {
	if !t.has(field) {
		return make([]byte, size)
	}
	return t.part(t.place(field), size)
}

func (t table) small(field int) int     { return int(t.scalar(field, 1)[0]) }
func (t table) flag(field int) bool     { return t.small(field) != 0 }
func (t table) integer(field int) int   { return int(flatbuffers.GetInt32(t.scalar(field, 4))) }
func (t table) long(field int) int      { return int(flatbuffers.GetInt64(t.scalar(field, 8))) }
func (t table) float(field int) float32 { return flatbuffers.GetFloat32(t.scalar(field, 4)) }

func (t table) child(field int) table { //nolint:unparam // two fields share a number by chance
	if !t.has(field) {
		return table{}
	}
	return t.tableAt(t.place(field))
}

// vector finds a list whose elements have a size.
func (t table) vector(field, size int) (at, count int) {
	if !t.has(field) {
		return 0, 0
	}
	at = t.follow(t.place(field))
	count = int(flatbuffers.GetUOffsetT(t.part(at, 4)))
	t.part(at+4, count*size)
	return at + 4, count
}

func (t table) count(field int) int {
	_, count := t.vector(field, 4)
	return count
}

// item is one of a list of tables.
func (t table) item(field, index int, what string) table {
	at, count := t.vector(field, 4)
	if index < 0 || index >= count {
		refusal.Damaged("the model refers to %s %d, and has %d", what, index, count)
	}
	return t.tableAt(at + 4*index)
}

// text is cut short, since many tables may share one long string.
func (t table) text(field int) string {
	const longest = 1000
	at, count := t.vector(field, 1)
	return string(t.part(at, min(count, longest)))
}

// list decodes a list of numbers, and pays for them.
func list[T any](b *tensor.Budget, t table, field, size int, decode func([]byte) T) (values []T) {
	at, count := t.vector(field, size)
	b.Spend(count)
	for i := range count {
		values = append(values, decode(t.file[at+i*size:]))
	}
	return values
}

func (r *reader) ints(t table, field int) []int {
	return list(r.Budget, t, field, 4, func(b []byte) int { return int(flatbuffers.GetInt32(b)) })
}
