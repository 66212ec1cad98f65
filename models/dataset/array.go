package dataset

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/x448/float16"

	"ftnet/models"
)

// array is the part of a .npy or IDX file that both share. Its first axis is the rows.
type array struct {
	shape   []int
	element string // NumPy's kind and size, such as "f4"
	size    int    // of an element, in bytes
	order   binary.ByteOrder
	fortran bool // the first axis varies fastest
	data    []byte
}

const npyMagic = "\x93NUMPY"

var errCutOff = errors.New("the file is cut off in its header; copy or save it again")

func readNPY(content []byte, role role) (*table, error) {
	const sizeAt = len(npyMagic) + 2
	if len(content) < sizeAt+4 {
		return nil, errCutOff
	}
	start, size := sizeAt+4, uint64(binary.LittleEndian.Uint32(content[sizeAt:]))
	switch version := content[len(npyMagic)]; version {
	case 1:
		start, size = sizeAt+2, size&0xffff
	case 2, 3:
	default:
		return nil, fmt.Errorf("version %d of the .npy format is not known; save it with numpy.save", version)
	}
	if size > uint64(len(content)-start) {
		return nil, errCutOff
	}
	a, err := parseNPYHeader(string(content[start:][:min(size, 1<<16)]))
	if err != nil {
		return nil, err
	}
	a.data = content[start+int(size):]
	return a.table(role)
}

func parseNPYHeader(header string) (*array, error) {
	entry := func(key, value string) []string {
		return regexp.MustCompile(`['"]` + key + `['"]\s*:\s*` + value).FindStringSubmatch(header)
	}
	element := entry("descr", `['"]([<>|=]?)([fiubUS])(\d{1,6})['"]`)
	if element == nil {
		return nil, errors.New("the array holds objects, records, dates or complex numbers; save it with .astype(float), or labels with .astype(str)")
	}
	fortran, shape := entry("fortran_order", `(True|False)`), entry("shape", `\(([\d\s,L]*)\)`)
	if fortran == nil || shape == nil {
		return nil, errors.New("the .npy header is damaged; save it again with numpy.save")
	}
	a := &array{element: element[2] + element[3], order: binary.LittleEndian, fortran: fortran[1] == "True"}
	if element[1] == ">" {
		a.order = binary.BigEndian
	}
	a.size, _ = strconv.Atoi(element[3]) // at most six digits
	if element[2] == "U" {
		a.size *= 4
	}
	for digits := range strings.FieldsFuncSeq(shape[1], func(r rune) bool { return r < '0' || r > '9' }) {
		length, _ := strconv.Atoi(digits) // an overflow gives the largest int, which is refused
		a.shape = append(a.shape, length)
	}
	return a, nil
}

func idxElement(code byte) string {
	return map[byte]string{0x08: "u1", 0x09: "i1", 0x0b: "i2", 0x0c: "i4", 0x0d: "f4", 0x0e: "f8"}[code]
}

func isIDX(content []byte) bool {
	return len(content) >= 4 && content[0] == 0 && content[1] == 0 && idxElement(content[2]) != ""
}

func readIDX(content []byte, role role) (*table, error) {
	element, axes := idxElement(content[2]), int(content[3])
	if len(content) < 4+4*axes {
		return nil, errCutOff
	}
	a := &array{element: element, size: int(element[1] - '0'), order: binary.BigEndian, data: content[4+4*axes:]}
	for axis := range axes {
		a.shape = append(a.shape, int(binary.BigEndian.Uint32(content[4+4*axis:])))
	}
	if element == "u1" && role.labelsFor == 0 {
		a.element = "pixel"
	}
	return a.table(role)
}

func (a *array) table(role role) (*table, error) {
	rows, columns, err := a.extent()
	if err != nil {
		return nil, err
	}
	t := &table{rowShape: a.shape[1:]}
	offsets := a.columnOffsets(rows, columns)
	rowStep := columns * a.size
	if a.fortran {
		rowStep = a.size
	}
	if len(a.shape) == 1 && role.inputs == rows {
		rows, columns, offsets = 1, rows, (&array{size: a.size}).columnOffsets(1, rows) // a single input vector
	}
	decode := a.decoder()
	if decode == nil {
		return nil, fmt.Errorf("elements of type %s are not read; save the array with .astype(float)", a.element)
	}
	if a.holdsText() {
		t.word = func(row, column int) []byte { return a.text(a.data[row*rowStep+offsets[column]:]) }
	}
	t.Matrix = models.NewMatrix(rows, columns)
	eachRow(t.Matrix, func(row int, values []float64) bool {
		data := a.data[row*rowStep:]
		for column, offset := range offsets {
			values[column] = decode(data[offset:])
		}
		return true
	})
	return t, nil
}

// extent flattens all axes but the first, and checks the shape against the bytes that are there.
func (a *array) extent() (rows, columns int, err error) {
	if len(a.shape) == 0 || a.size == 0 {
		return 0, 0, checkSize(0, 0)
	}
	claimed := float64(a.size) // a float cannot overflow here unnoticed, and is exact up to the limit
	columns = 1
	for axis, length := range a.shape {
		claimed *= float64(length)
		if axis > 0 {
			columns *= length
		}
	}
	if claimed != float64(len(a.data)) {
		return 0, 0, fmt.Errorf("the header promises %.0f bytes of data, but %d follow; copy or save the file again", claimed, len(a.data))
	}
	return a.shape[0], columns, checkSize(a.shape[0], columns)
}

// columnOffsets places each column within a row, flattened as NumPy's reshape would.
func (a *array) columnOffsets(rows, columns int) []int {
	offsets := make([]int, columns)
	for column := range offsets {
		position := column
		if a.fortran {
			position = 0
			for axis, rest := len(a.shape)-1, column; axis > 0; axis-- {
				position, rest = position*a.shape[axis]+rest%a.shape[axis], rest/a.shape[axis]
			}
			position *= rows
		}
		offsets[column] = position * a.size
	}
	return offsets
}

func (a *array) holdsText() bool { return a.element[0] == 'U' || a.element[0] == 'S' }

func (a *array) text(element []byte) []byte {
	text := element[:a.size]
	if a.element[0] == 'U' {
		text, _ = utf32.UTF32(a.order == binary.LittleEndian, utf32.IgnoreBOM).NewDecoder().Bytes(text) // it replaces what is invalid
	}
	return bytes.TrimSpace(bytes.TrimRight(text, "\x00"))
}

// decoder is nil for an element that is not known.
func (a *array) decoder() func([]byte) float64 {
	if a.holdsText() {
		return func(b []byte) float64 {
			if value, ok := parseCell(a.text(b), '.'); ok {
				return value
			}
			return math.NaN()
		}
	}
	order := a.order
	return map[string]func([]byte) float64{
		"pixel": func(b []byte) float64 { return float64(b[0]) / 255 },
		"b1":    func(b []byte) float64 { return float64(min(b[0], 1)) },
		"u1":    func(b []byte) float64 { return float64(b[0]) },
		"u2":    func(b []byte) float64 { return float64(order.Uint16(b)) },
		"u4":    func(b []byte) float64 { return float64(order.Uint32(b)) },
		"u8":    func(b []byte) float64 { return float64(order.Uint64(b)) },
		"i1":    func(b []byte) float64 { return float64(int8(b[0])) },
		"i2":    func(b []byte) float64 { return float64(int16(order.Uint16(b))) },
		"i4":    func(b []byte) float64 { return float64(int32(order.Uint32(b))) },
		"i8":    func(b []byte) float64 { return float64(int64(order.Uint64(b))) },
		"f2":    func(b []byte) float64 { return float64(float16.Frombits(order.Uint16(b)).Float32()) },
		"f4":    func(b []byte) float64 { return float64(math.Float32frombits(order.Uint32(b))) },
		"f8":    func(b []byte) float64 { return math.Float64frombits(order.Uint64(b)) },
	}[a.element]
}
