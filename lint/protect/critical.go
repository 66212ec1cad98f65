package protect

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ftnet/internal/plain"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
)

// Bit is a stored bit whose flip alone breaks some rows.
type Bit struct {
	Tensor *fault.Tensor
	Index  int32 // in the tensor's Values
	Bit    int32 // from 0, within the value
	Rows   int32 // that it breaks; just 1 unless they were counted
}

// Span is the values From…To−1 of a tensor.
type Span struct {
	Tensor   *fault.Tensor
	From, To int
}

// Critical is what is known about the single flips of a network's open bits, on some rows. Only an integer
// network is evaluated as the device computes it. For any other, rounding may decide a close case.
type Critical struct {
	Bits      []Bit
	Undecided int64 // the open bits that a limit left untried
	prove.Effort
}

// SafeBits lists the bits that a protection holds, with no count of rows.
func SafeBits(net *models.Network, p *fault.Protection) (safe []Bit) {
	for _, t := range memoryOf(net).Tensors() {
		for index := range t.Values {
			for bit := range t.Format.Bits() {
				if p.Safe(t, index)>>bit&1 == 1 {
					safe = append(safe, Bit{Tensor: t, Index: int32(index), Bit: int32(bit)})
				}
			}
		}
	}
	return safe
}

// spreadsheetReads matches the text that a spreadsheet would take for a formula, a number, a date or a truth value.
var spreadsheetReads = regexp.MustCompile(`(?i)^[-=+@'\s]|^\.?\d[-+\d.,:/e% ]*$|^(true|false)$`)

// WriteList writes bits as the CSV that [Parse] reads, by layer and then in the file's order. It sorts them.
func WriteList(w io.Writer, net *models.Network, bits []Bit) error {
	slices.SortFunc(bits, func(a, b Bit) int {
		if s, t := a.Tensor, b.Tensor; s.TensorID != t.TensorID {
			return cmp.Or(s.Layer-t.Layer, int(s.Store)-int(t.Store), s.Nth-t.Nth)
		}
		return cmp.Or(a.Tensor.FileIndex(int(a.Index))-b.Tensor.FileIndex(int(b.Index)), int(a.Bit-b.Bit), int(a.Index-b.Index))
	})
	m, names := memoryOf(net), map[fault.TensorID]string{}
	for _, t := range m.Tensors() {
		name := m.nameOf(t, plain.Line(strings.TrimSpace(t.FileName())))
		if spreadsheetReads.MatchString(name) {
			name = textMark + name
		}
		names[t.TensorID] = name
	}
	list := csv.NewWriter(w)
	err := list.Write([]string{"tensor", "index", "offset", "bit", "rows"})
	for i := 0; i < len(bits) && err == nil; i++ {
		b, offset, rows := &bits[i], "", ""
		if b.Rows > 0 {
			rows = strconv.Itoa(int(b.Rows))
		}
		if at, placed := b.Tensor.Offset(int(b.Index)); placed {
			offset = strconv.FormatInt(at, 10)
		}
		err = list.Write([]string{names[b.Tensor.TensorID], strconv.Itoa(b.Tensor.FileIndex(int(b.Index))), offset, strconv.Itoa(int(b.Bit)), rows})
	}
	list.Flush()
	return list.Error()
}
