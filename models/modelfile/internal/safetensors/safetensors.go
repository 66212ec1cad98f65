// Package safetensors reads and writes state dicts in the safetensors format: the length of a JSON
// header, that header, and the tensors' bytes.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
)

const (
	maxHeader   = 16 << 20
	metadataKey = "__metadata__"
)

var types = map[string]tensor.Type{
	"F64": tensor.Float64, "F32": tensor.Float32, "F16": "float16", "BF16": "bfloat16",
	"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2FNUZ": "float8_e5m2fnuz",
	"I64": tensor.Int64, "I32": "int32", "I16": "int16", "I8": "int8", "U8": "uint8", "BOOL": tensor.Bool,
}

type entry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// Trace reads a model.
func Trace(g *chain.Graph, file *io.SectionReader) *chain.Flow {
	g.Format = "safetensors"
	var length int64
	refusal.Check(binary.Read(io.NewSectionReader(file, 0, 8), binary.LittleEndian, &length))
	if length < 0 || length > file.Size()-8 {
		refusal.Damaged("the safetensors header claims %d bytes, more than the file holds", uint64(length))
	}
	var header map[string]json.RawMessage
	refusal.Check(json.Unmarshal(tensor.ReadAll(io.NewSectionReader(file, 8, length), "the header", maxHeader), &header))
	var metadata map[string]string
	if text, ok := header[metadataKey]; ok {
		refusal.Check(json.Unmarshal(text, &metadata))
		delete(header, metadataKey)
	}
	if text, ok := metadata[record.Key]; ok {
		g.OwnRecord = []byte(text)
	}
	tensors := map[string]*tensor.Tensor{}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		tensors[name] = stored(g, name, header[name], io.NewSectionReader(file, 8+length, file.Size()-8-length))
	}
	// safetensors.torch.save_model stores a shared tensor once, and maps its other names to that one.
	aliases := map[string]*tensor.Tensor{}
	for alias, name := range metadata {
		if tensors[name] != nil && tensors[alias] == nil {
			aliases[alias] = tensors[name].Named(alias)
		}
	}
	maps.Copy(tensors, aliases)
	return statedict.Trace(g, slices.SortedFunc(maps.Values(tensors), func(a, b *tensor.Tensor) int { return cmp.Compare(a.Name, b.Name) }))
}

func stored(g *chain.Graph, name string, text []byte, data *io.SectionReader) *tensor.Tensor {
	var e entry
	refusal.Check(json.Unmarshal(text, &e))
	start, end := e.Offsets[0], e.Offsets[1]
	if start < 0 || end < start || end > data.Size() {
		refusal.Damaged("tensor %.80q lies past the end of the file", name)
	}
	kind, ok := types[e.Type]
	if !ok {
		kind = tensor.Type("safetensors' " + e.Type)
	}
	return g.Stored(name, io.NewSectionReader(data, start, end-start), kind, e.Shape)
}

// Write writes a state dict, with the record in its metadata.
func Write(w io.Writer, arrays []tensor.Array, ownRecord []byte) error {
	header := map[string]any{metadataKey: map[string]string{"format": "pt", record.Key: string(ownRecord)}}
	names := map[tensor.Type]string{}
	for name, kind := range types {
		names[kind] = name
	}
	// The widest types go first, so that all are aligned.
	arrays = slices.SortedStableFunc(slices.Values(arrays), func(a, b tensor.Array) int { return b.Type.Size() - a.Type.Size() })
	var offset int64
	for _, array := range arrays {
		end := offset + int64(len(array.Values)*array.Type.Size())
		header[array.Name] = entry{names[array.Type], append([]int{}, array.Shape...), [2]int64{offset, end}}
		offset = end
	}
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	text = append(text, bytes.Repeat([]byte(" "), -len(text)&7)...) // so that the tensors are aligned
	_, err = w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...))
	for i := 0; i < len(arrays) && err == nil; i++ {
		_, err = w.Write(arrays[i].Type.Encode(arrays[i].Values))
	}
	return err
}
