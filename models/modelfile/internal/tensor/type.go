package tensor

import (
	"encoding/binary"
	"math"
	"slices"

	"ftnet/models"

	"github.com/x448/float16"
)

// Type is how one number is stored, named as in PyTorch.
type Type string

// The types that readers and writers name themselves.
const (
	Float64  Type = "float64"
	Float32  Type = "float32"
	Float16  Type = "float16"
	BFloat16 Type = "bfloat16"
	Int64    Type = "int64"
	Bool     Type = "bool"
)

type encoding struct {
	size   int
	float  bool
	decode func([]byte) float64
}

var le = binary.LittleEndian

var encodings = map[Type]encoding{
	Float64:           {8, true, func(b []byte) float64 { return math.Float64frombits(le.Uint64(b)) }},
	Float32:           {4, true, func(b []byte) float64 { return float64(math.Float32frombits(le.Uint32(b))) }},
	Float16:           {2, true, func(b []byte) float64 { return half(le.Uint16(b)) }},
	BFloat16:          {2, true, func(b []byte) float64 { return float64(math.Float32frombits(uint32(le.Uint16(b)) << 16)) }},
	"float8_e5m2":     {1, true, func(b []byte) float64 { return half(uint16(b[0]) << 8) }},
	"float8_e4m3fn":   {1, true, func(b []byte) float64 { return float8(b[0], 3, 7, b[0]&0x7f == 0x7f) }},
	"float8_e4m3fnuz": {1, true, func(b []byte) float64 { return float8(b[0], 3, 8, b[0] == 0x80) }},
	"float8_e5m2fnuz": {1, true, func(b []byte) float64 { return float8(b[0], 2, 16, b[0] == 0x80) }},
	Int64:             {8, false, func(b []byte) float64 { return float64(int64(le.Uint64(b))) }},
	"int32":           {4, false, func(b []byte) float64 { return float64(int32(le.Uint32(b))) }},
	"int16":           {2, false, func(b []byte) float64 { return float64(int16(le.Uint16(b))) }},
	"int8":            {1, false, func(b []byte) float64 { return float64(int8(b[0])) }},
	"uint8":           {1, false, func(b []byte) float64 { return float64(b[0]) }},
	Bool:              {1, false, func(b []byte) float64 { return float64(min(b[0], 1)) }},
}

// Size is the bytes of one number, or 0 for a type that cannot be read.
func (t Type) Size() int { return encodings[t].size }

// Float reports whether the type is a real floating-point one.
func (t Type) Float() bool { return encodings[t].float }

// Precision is the arithmetic of a type's numbers. It is empty for whole numbers.
func (t Type) Precision() models.Precision {
	switch {
	case !t.Float():
		return ""
	case t.Size() == 1: // runtimes widen these to compute
		return models.BFloat16
	}
	return models.Precision(t)
}

// rounder returns what rounds a number to the type's precision.
func (t Type) rounder() func(float64) float64 {
	switch t.Precision() {
	case models.Float32:
		return func(v float64) float64 { return float64(float32(v)) }
	case models.Float16:
		return func(v float64) float64 { return half(float16.Fromfloat32(float32(v)).Bits()) }
	case models.BFloat16:
		return func(v float64) float64 {
			bits := math.Float32bits(float32(v))
			return float64(math.Float32frombits((bits + 0x7fff + bits>>16&1) &^ 0xffff))
		}
	}
	return func(v float64) float64 { return v }
}

// holds reports whether a whole number fits an integer type.
func (t Type) holds(v float64) bool {
	switch t {
	case Bool:
		return v == 0 || v == 1
	case "uint8":
		return v >= 0 && v <= math.MaxUint8
	case Int64: // whose largest value rounds up to 2^63
		return math.Abs(v) <= 1<<63
	}
	limit := math.Ldexp(1, 8*t.Size()-1)
	return v >= -limit && v < limit
}

func half(bits uint16) float64 { return float64(float16.Frombits(bits).Float32()) }

func float8(bits byte, fractionBits, bias int, notANumber bool) float64 {
	if notANumber {
		return math.NaN()
	}
	exponent, fraction := int(bits&0x7f)>>fractionBits, int(bits)&(1<<fractionBits-1)
	if exponent > 0 {
		fraction += 1 << fractionBits
	}
	return math.Copysign(math.Ldexp(float64(fraction), max(exponent, 1)-bias-fractionBits), float64(int8(bits)))
}

// decoder returns what fills values from little-endian bytes, and reports whether all are finite.
// It is chosen to suit a tensor of count numbers.
func (t Type) decoder(count int) func(values []float64, raw []byte) bool {
	e := encodings[t]
	switch {
	case t == Float32:
		return decodeFloat32
	case e.size == 2 && count > 1<<18:
		return tabulated(e)
	}
	return func(values []float64, raw []byte) bool {
		for i := range values {
			values[i] = e.decode(raw[i*e.size:])
		}
		return FirstNotFinite(values) < 0
	}
}

// tabulated decodes 16-bit numbers by looking them up.
func tabulated(e encoding) func(values []float64, raw []byte) bool {
	table, bits := new([1 << 16]float32), make([]byte, 2)
	for i := range table {
		le.PutUint16(bits, uint16(i))
		table[i] = float32(e.decode(bits))
	}
	return func(values []float64, raw []byte) bool {
		var largest uint32 // of the magnitudes' bits
		for i := range values {
			v := table[le.Uint16(raw[2*i:])]
			values[i], largest = float64(v), max(largest, math.Float32bits(v)<<1)
		}
		return largest>>24 != 0xff
	}
}

// decodeFloat32 is the loop that large files spend their time in.
func decodeFloat32(values []float64, raw []byte) bool {
	// Adding one to an exponent of all ones carries into the sign's place.
	const exponents, ones, signs = 0x7f8000007f800000, 0x0080000000800000, 0x8000000080000000
	var carries uint64
	for len(values) >= 4 && len(raw) >= 16 {
		a, b := le.Uint64(raw), le.Uint64(raw[8:])
		carries |= (a&exponents + ones) | (b&exponents + ones)
		values[0] = float64(math.Float32frombits(uint32(a)))
		values[1] = float64(math.Float32frombits(uint32(a >> 32)))
		values[2] = float64(math.Float32frombits(uint32(b)))
		values[3] = float64(math.Float32frombits(uint32(b >> 32)))
		values, raw = values[4:], raw[16:]
	}
	for i := range values {
		values[i] = float64(math.Float32frombits(le.Uint32(raw[4*i:])))
	}
	return carries&signs == 0 && FirstNotFinite(values) < 0
}

// FirstNotFinite returns the index of the first NaN or infinity, or −1.
func FirstNotFinite(values []float64) int {
	for i, v := range values {
		if v-v != 0 {
			return i
		}
	}
	return -1
}

// Encode gives the little-endian bytes of values as Int64, or as a float of 16 bits or more.
func (t Type) Encode(values []float64) []byte {
	raw := make([]byte, 0, len(values)*t.Size())
	for _, v := range values {
		switch t {
		case Float32:
			raw = le.AppendUint32(raw, math.Float32bits(float32(v)))
		case "float16":
			raw = le.AppendUint16(raw, float16.Fromfloat32(float32(v)).Bits())
		case "bfloat16":
			bits := math.Float32bits(float32(v))
			raw = le.AppendUint16(raw, uint16((bits+0x7fff+bits>>16&1)>>16)) // to the nearest, ties to even
		case Int64, "int32", "int16", "int8", "uint8", Bool:
			raw = le.AppendUint64(raw, uint64(int64(v)))[:len(raw)+t.Size()]
		default:
			raw = le.AppendUint64(raw, math.Float64bits(v))
		}
	}
	return raw
}

// Rounded gives values as [Type.Encode] stores them.
func (t Type) Rounded(values []float64) []float64 {
	rounded := slices.Clone(values)
	t.decoder(len(values))(rounded, t.Encode(values))
	return rounded
}
