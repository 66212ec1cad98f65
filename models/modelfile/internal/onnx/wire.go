package onnx

import (
	"iter"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"ftnet/models/modelfile/internal/refusal"
)

// Field numbers, from onnx.proto.
const (
	modelIRVersion, modelProducer, modelGraph, modelOpset, modelMetadata, modelFunction = 1, 2, 7, 8, 14, 25
	opsetDomain, opsetVersion                                                           = 1, 2
	entryKey, entryValue                                                                = 1, 2
	graphNode, graphName, graphInitializer, graphInput, graphOutput, graphSparse        = 1, 2, 5, 11, 12, 15
	graphValueInfo                                                                      = 13
	functionName, functionInput, functionOutput, functionNode                           = 1, 4, 5, 7
	functionDomain, functionDefault, functionOverload                                   = 10, 11, 13
	nodeInput, nodeOutput, nodeName, nodeOp, nodeAttribute, nodeDomain, nodeOverload    = 1, 2, 3, 4, 5, 7, 8
	attributeName, attributeFloat, attributeInt, attributeText, attributeTensor         = 1, 2, 3, 4, 5
	attributeGraph, attributeFloats, attributeInts, attributeTexts                      = 6, 7, 8, 9
	attributeType, attributeReference                                                   = 20, 21
	valueName, valueType, typeTensor, typeElement, typeShape                            = 1, 2, 1, 1, 2
	shapeDim, dimValue, dimParam                                                        = 1, 1, 2
	tensorDims, tensorType, tensorFloats, tensorInt32s, tensorTexts, tensorInt64s       = 1, 2, 4, 5, 6, 7
	tensorName, tensorRaw, tensorDoubles, tensorExternal, tensorLocation                = 8, 9, 10, 13, 14
)

// message is a protocol buffer in its wire form. Reading a field scans it and copies nothing.
type message []byte

// all gives the bytes of each occurrence of a field, without any length before them.
func (m message) all(wanted protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for rest := m; len(rest) > 0; {
			number, kind, size := protowire.ConsumeTag(rest)
			rest = rest[checked(size):]
			if kind == protowire.StartGroupType {
				refusal.Damaged("a protocol buffer holds a group")
			}
			size = checked(protowire.ConsumeFieldValue(number, kind, rest))
			value := rest[:size]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			rest = rest[size:]
			if number == wanted && !yield(value) {
				return
			}
		}
	}
}

func checked(size int) int {
	refusal.Check(protowire.ParseError(size))
	return size
}

// get returns a field that occurs at most once, or nil.
func (m message) get(number protowire.Number) (value message) {
	for occurrence := range m.all(number) {
		if value != nil {
			refusal.Damaged("a protocol buffer repeats the single field %d", number)
		}
		value = occurrence
	}
	return value
}

func (m message) text(number protowire.Number) string { return string(m.get(number)) }

func (m message) integer(number protowire.Number) int {
	value, _ := protowire.ConsumeVarint(m.get(number))
	return int(value)
}

func (m message) float(number protowire.Number) float32 {
	bits, _ := protowire.ConsumeFixed32(m.get(number))
	return math.Float32frombits(bits)
}

// packed joins the bytes of a repeated number, whether it was written packed or one at a time.
func (m message) packed(number protowire.Number) (joined message) {
	for part := range m.all(number) {
		if joined == nil {
			joined = part[:len(part):len(part)]
		} else {
			joined = append(joined, part...)
		}
	}
	return joined
}

func (m message) integers(number protowire.Number) []int {
	var values []int
	for rest := m.packed(number); len(rest) > 0; {
		value, size := protowire.ConsumeVarint(rest)
		values, rest = append(values, int(value)), rest[checked(size):]
	}
	return values
}

func (m message) texts(number protowire.Number) []string {
	const most = 1 << 20
	var texts []string
	for text := range m.all(number) {
		texts = append(texts, string(text))
		if len(texts) > most {
			refusal.Raise("a list of names is longer than the limit of %d", most)
		}
	}
	return texts
}

// entry returns the value under a key in a list of key-value pairs, or nil.
func (m message) entry(number protowire.Number, key string) (value message) {
	for pair := range m.all(number) {
		if pair.text(entryKey) == key {
			value = pair.get(entryValue)
		}
	}
	return value
}

// without copies the message, leaving some fields out.
func (m message) without(numbers ...protowire.Number) (kept message) {
	for rest := m; len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		if !slices.Contains(numbers, number) {
			kept = append(kept, rest[:checked(size)]...)
		}
		rest = rest[checked(size):]
	}
	return kept
}

func (m message) with(number protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), value)
}

func (m message) withText(number protowire.Number, text string) message {
	return m.with(number, []byte(text))
}

func (m message) withInteger(number protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(value))
}

func (m message) withFloat(number protowire.Number, value float64) message {
	return protowire.AppendFixed32(protowire.AppendTag(m, number, protowire.Fixed32Type), math.Float32bits(float32(value)))
}
