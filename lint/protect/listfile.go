package protect

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ftnet/internal/bounded"
	"ftnet/models/fault"
)

// This file reads the list of bits that --critical-bits writes, as a spreadsheet may have saved it again.

const (
	maxListBytes = 1 << 30
	remakeList   = "the list is for another model or number format: make it again with ftlint inject --critical-bits"
)

func (p *Protected) addFile(m memory, path string) error {
	tooLong := errors.New("the list is over the limit of 1 GiB: protect whole tensors or bit positions")
	stored, err := bounded.Limit{Bytes: maxListBytes, Exceeded: tooLong}.ReadFile(path)
	if err != nil {
		return err
	}
	p.Files = append(p.Files, bounded.File{Path: path, SHA256: bounded.Hash(stored)})
	text, err := bounded.Text(stored)
	if err != nil {
		return err
	}
	for _, separator := range ",;\t|" {
		list := &listReader{Reader: csv.NewReader(bytes.NewReader(text)), memory: m, tensors: map[string]*listedTensor{}}
		list.Comma, list.FieldsPerRecord, list.LazyQuotes, list.TrimLeadingSpace = separator, -1, true, separator != '\t'
		if list.findHeader() {
			return list.readInto(p.Protection)
		}
	}
	return errors.New("it has no header with the columns tensor, index and bit: name a file from ftlint inject --critical-bits, saved as CSV")
}

type listReader struct {
	*csv.Reader
	memory
	header  []string
	tensors map[string]*listedTensor
}

// listedTensor has, by index in the file's order, the values that are read from there.
type listedTensor struct {
	*fault.Tensor
	values map[int][]int
}

func columnNames(record []string) (names []string) {
	for _, cell := range record {
		names = append(names, strings.ToLower(strings.TrimSpace(cell)))
	}
	return names
}

func (r *listReader) findHeader() bool {
	const mostTitleRows = 50
	for range mostTitleRows {
		record, err := r.Read()
		if err != nil {
			return false
		}
		r.header = columnNames(record)
		if slices.Contains(r.header, "tensor") && slices.Contains(r.header, "index") && slices.Contains(r.header, "bit") {
			return true
		}
	}
	return false
}

func (r *listReader) readInto(p *fault.Protection) error {
	for {
		record, err := r.Read()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case strings.TrimSpace(strings.Join(record, "")) == "" || slices.Equal(columnNames(record), r.header):
			continue
		}
		if err := r.add(p, record); err != nil {
			line, _ := r.FieldPos(0)
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func (r *listReader) cell(record []string, column string) string {
	if at := slices.Index(r.header, column); at >= 0 && at < len(record) {
		return strings.TrimSpace(record[at])
	}
	return ""
}

// wholeNumber allows for marks between thousands, and for up to two decimal places of 0.
var wholeNumber = regexp.MustCompile(`^\+?(\d+|[1-9]\d{0,2}(?:[,.' \x{a0}\x{202f}]\d{3})+)(?:[.,]00?)?$`)

func (r *listReader) number(record []string, column string) (int, error) {
	cell := r.cell(record, column)
	digits := cell
	if match := wholeNumber.FindStringSubmatch(cell); match != nil {
		digits = strings.Join(strings.FieldsFunc(match[1], func(c rune) bool { return c < '0' || c > '9' }), "")
	}
	number, err := strconv.Atoi(digits)
	if err != nil || number < 0 {
		return 0, fmt.Errorf("the %s is %.40q, and it must be a whole number in plain digits", column, cell)
	}
	return number, nil
}

func (r *listReader) tensor(name string) (*listedTensor, error) {
	if known := r.tensors[name]; known != nil {
		return known, nil
	}
	tensors := r.named(strings.TrimPrefix(name, textMark))
	if len(tensors) != 1 {
		return nil, fmt.Errorf("%.80q is not one of the model's tensors, so %s", name, remakeList)
	}
	t := &listedTensor{tensors[0], map[int][]int{}}
	for i := range t.Values {
		t.values[t.FileIndex(i)] = append(t.values[t.FileIndex(i)], i)
	}
	r.tensors[name] = t
	return t, nil
}

func (r *listReader) add(p *fault.Protection, record []string) error {
	index, err := r.number(record, "index")
	if err != nil {
		return err
	}
	bit, err := r.number(record, "bit")
	if err != nil {
		return err
	}
	t, err := r.tensor(r.cell(record, "tensor"))
	switch {
	case err != nil:
		return err
	case t.values[index] == nil:
		return fmt.Errorf("tensor %.80q has no value %d, so %s", t.Name, index, remakeList)
	case bit >= t.Format.Bits():
		return fmt.Errorf("tensor %.80q holds %s, which has no bit %d, so %s", t.Name, flipFormat(t.Tensor), bit, remakeList)
	}
	if p.Values[t.TensorID] == nil {
		p.Values[t.TensorID] = map[int]uint32{}
	}
	for _, i := range t.values[index] {
		p.Values[t.TensorID][i] |= 1 << bit
	}
	return r.checkOffset(record, t.Tensor, t.values[index][0])
}

// checkOffset tells lists of other files apart, where the names and shapes are the same.
func (r *listReader) checkOffset(record []string, t *fault.Tensor, i int) error {
	offset, placed := t.Offset(i)
	cell := r.cell(record, "offset")
	if !slices.Contains(r.header, "offset") || !placed && cell == "" {
		return nil
	}
	if !placed {
		return fmt.Errorf("the offset is %.40q, but the model's file does not hold tensor %.80q as it flips, so %s", cell, t.Name, remakeList)
	}
	listed, err := r.number(record, "offset")
	if err != nil && cell != "" {
		return err
	}
	if err != nil || int64(listed) != offset {
		return fmt.Errorf("the offset is %.40q, but that value is at byte %d of the model's file, so %s", cell, offset, remakeList)
	}
	return nil
}

// textMark makes a spreadsheet keep a cell as text.
const textMark = "'"
