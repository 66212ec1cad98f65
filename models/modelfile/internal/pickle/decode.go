// Package pickle decodes Python's pickles to inert values. It imports nothing and calls nothing,
// and its time and memory are linear in the input, as a shared value is never copied or walked.
package pickle

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/refusal"
)

const maxOpcodes = 2_000_000

// Hooks give meaning to what a container format adds to a pickle.
type Hooks struct {
	Persistent func(id any) any
	// Call may stand in for a call of a global. It returns nil to leave an inert [Object].
	Call func(function Global, args Tuple) any
}

type machine struct {
	Hooks
	in    *bufio.Reader
	left  int64
	stack []any
	marks []int
	memo  map[int]any
}

// Decode reads the pickle at the start of part, and returns what follows it too.
func Decode(part *io.SectionReader, hooks Hooks) (value any, rest *io.SectionReader) {
	m := &machine{Hooks: hooks, left: part.Size(), memo: map[int]any{}}
	m.in = bufio.NewReader(io.NewSectionReader(part, 0, part.Size()))
	for range maxOpcodes {
		opcode := byte(m.unsigned(1))
		if opcode == '.' {
			return m.pop(), io.NewSectionReader(part, part.Size()-m.left, m.left)
		}
		if value, ok := m.literal(opcode); ok {
			m.push(value)
		} else if !m.container(opcode) && !m.instance(opcode) && !m.bookkeeping(opcode) {
			refusal.Damaged("a pickle has the unknown opcode %#x", opcode)
		}
	}
	refusal.Raise("a pickle has more than the limit of %d opcodes: save the model without its training history", maxOpcodes)
	return nil, nil
}

func (m *machine) literal(opcode byte) (any, bool) {
	switch opcode {
	case 'N':
		return nil, true
	case 0x88, 0x89: // NEWTRUE, NEWFALSE
		return opcode == 0x88, true
	case 'K':
		return m.unsigned(1), true
	case 'M':
		return m.unsigned(2), true
	case 'J':
		return int(int32(m.unsigned(4))), true
	case 0x8a: // LONG1
		return long(m.counted(1)), true
	case 0x8b: // LONG4
		return long(m.counted(4)), true
	case 'I', 'L':
		return decimal(m.line()), true
	case 'G':
		return math.Float64frombits(binary.BigEndian.Uint64(m.bytes(8))), true
	case 'U', 0x8c: // SHORT_BINSTRING, SHORT_BINUNICODE
		return string(m.counted(1)), true
	case 'T', 'X':
		return string(m.counted(4)), true
	case 0x8d: // BINUNICODE8
		return string(m.counted(8)), true
	case 'C':
		return m.counted(1), true
	case 'B':
		return m.counted(4), true
	case 0x8e, 0x96: // BINBYTES8, BYTEARRAY8
		return m.counted(8), true
	case 'c':
		return Global(m.line() + "." + m.line()), true
	}
	return nil, false
}

func (m *machine) container(opcode byte) bool {
	switch opcode {
	case ')':
		m.push(Tuple{})
	case 0x85, 0x86, 0x87: // TUPLE1 to TUPLE3
		m.push(Tuple(m.take(int(opcode) - 0x84)))
	case 't':
		m.push(Tuple(m.toMark()))
	case ']', 0x8f: // EMPTY_LIST, EMPTY_SET
		m.push(&Object{Class: List})
	case 'l', 0x91: // LIST, FROZENSET
		m.push(&Object{Class: List, Items: m.toMark()})
	case '}':
		m.push(&Object{Class: Dict})
	case 'a':
		m.extend(m.take(1))
	case 'e', 0x90: // APPENDS, ADDITEMS
		m.extend(m.toMark())
	case 's':
		m.update(m.take(2))
	case 'u':
		m.update(m.toMark())
	default:
		return false
	}
	return true
}

func (m *machine) instance(opcode byte) bool {
	switch opcode {
	case 0x93: // STACK_GLOBAL
		names := m.take(2)
		module, _ := names[0].(string)
		name, _ := names[1].(string)
		m.push(Global(module[:min(len(module), 128)] + "." + name[:min(len(name), 128)]))
	case 'R', 0x81: // REDUCE, NEWOBJ
		m.call(m.take(2))
	case 0x92: // NEWOBJ_EX
		m.call(m.take(3))
	case 'b':
		state := m.pop()
		if object, ok := m.top().(*Object); ok {
			object.State = state
		}
	case 'Q':
		m.push(m.Persistent(m.pop()))
	default:
		return false
	}
	return true
}

func (m *machine) bookkeeping(opcode byte) bool {
	switch opcode {
	case 0x80: // PROTO
		if protocol := m.unsigned(1); protocol > 5 {
			refusal.Raise("pickle protocol %d is newer than 5: save with pickle_protocol=2", protocol)
		}
	case 0x95: // FRAME
		m.bytes(8)
	case '(':
		m.marks = append(m.marks, len(m.stack))
	case '0':
		m.pop()
	case '1':
		m.toMark()
	case 'q':
		m.memo[m.unsigned(1)] = m.top()
	case 'r':
		m.memo[m.unsigned(4)] = m.top()
	case 0x94: // MEMOIZE
		m.memo[len(m.memo)] = m.top()
	case 'h':
		m.recall(m.unsigned(1))
	case 'j':
		m.recall(m.unsigned(4))
	default:
		return false
	}
	return true
}

func (m *machine) call(operands []any) {
	function, _ := operands[0].(Global)
	args, _ := operands[1].(Tuple)
	if result := m.Call(function, args); result != nil {
		m.push(result)
	} else {
		m.push(&Object{Class: function, Args: args})
	}
}

func (m *machine) recall(key int) {
	value, ok := m.memo[key]
	if !ok {
		refusal.Damaged("a pickle recalls a value that it never stored")
	}
	m.push(value)
}

func (m *machine) extend(items []any) {
	list := m.topObject()
	list.Items = append(list.Items, items...)
}

func (m *machine) update(items []any) {
	dict := m.topObject()
	dict.index = nil
	for i := 0; i+1 < len(items); i += 2 {
		dict.Pairs = append(dict.Pairs, Pair{items[i], items[i+1]})
	}
}

func (m *machine) push(value any) { m.stack = append(m.stack, value) }

func (m *machine) pop() any {
	value := m.top()
	m.stack = m.stack[:len(m.stack)-1]
	return value
}

func (m *machine) top() any {
	if len(m.stack) == 0 {
		refusal.Damaged("a pickle's stack runs empty")
	}
	return m.stack[len(m.stack)-1]
}

func (m *machine) topObject() *Object {
	object, ok := m.top().(*Object)
	if !ok {
		refusal.Damaged("a pickle adds to something that is no container")
	}
	return object
}

func (m *machine) take(n int) []any {
	items := make([]any, max(n, 0))
	for i := range slices.Backward(items) {
		items[i] = m.pop()
	}
	return items
}

func (m *machine) toMark() []any {
	if len(m.marks) == 0 {
		refusal.Damaged("a pickle closes a group that it never opened")
	}
	mark := m.marks[len(m.marks)-1]
	m.marks = m.marks[:len(m.marks)-1]
	return m.take(len(m.stack) - mark)
}

func (m *machine) bytes(n int) []byte {
	if n < 0 || int64(n) > m.left {
		refusal.Damaged("a pickle claims more bytes than the %d that are left", m.left)
	}
	content := make([]byte, n)
	_, err := io.ReadFull(m.in, content)
	refusal.Check(err)
	m.left -= int64(n)
	return content
}

func (m *machine) unsigned(size int) int {
	var padded [8]byte
	copy(padded[:], m.bytes(size))
	return int(binary.LittleEndian.Uint64(padded[:]))
}

func (m *machine) counted(lengthSize int) []byte { return m.bytes(m.unsigned(lengthSize)) }

func (m *machine) line() string {
	line, err := m.in.ReadSlice('\n')
	refusal.Check(err)
	m.left -= int64(len(line))
	return string(line[:len(line)-1])
}

// long decodes a little-endian two's complement integer.
func long(digits []byte) any {
	if len(digits) > 8 {
		return &Object{Class: "int"}
	}
	slices.Reverse(digits)
	spare := 64 - 8*len(digits)
	return int(new(big.Int).SetBytes(digits).Uint64()) << spare >> spare
}

// decimal decodes the integers and booleans that protocol 1 writes as text.
func decimal(text string) any {
	if text == "00" || text == "01" {
		return text == "01"
	}
	if value, err := strconv.Atoi(strings.TrimSuffix(text, "L")); err == nil {
		return value
	}
	return &Object{Class: "int"}
}
