package onnx

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

const floatCode, int64Code, textCode, doubleCode = 1, 7, 8, 11

var types = map[int]tensor.Type{
	floatCode: tensor.Float32, 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", int64Code: tensor.Int64, 9: tensor.Bool,
	10: "float16", doubleCode: tensor.Float64, 16: "bfloat16",
	17: "float8_e4m3fn", 18: "float8_e4m3fnuz", 19: "float8_e5m2", 20: "float8_e5m2fnuz", 21: "uint4", 22: "int4",
}

func typeOf(code int) tensor.Type {
	if kind, ok := types[code]; ok {
		return kind
	}
	return tensor.Type("ONNX type " + strconv.Itoa(code))
}

// constant reads a TensorProto, as a tensor or as a list of strings.
func (r *reader) constant(name string, m message) chain.Value {
	code := m.integer(tensorType)
	if code == textCode {
		return m.texts(tensorTexts)
	}
	kind, shape := typeOf(code), m.integers(tensorDims)
	raw := m.get(tensorRaw)
	switch {
	case m.integer(tensorLocation) == 1 && r.state != nil:
		return r.referred(m, shape)
	case m.integer(tensorLocation) == 1:
		return r.Stored(name, r.external(name, m, int64(tensor.Count(shape)*kind.Size())), kind, shape)
	case raw != nil:
	case code == floatCode:
		raw = m.packed(tensorFloats)
	case code == doubleCode:
		raw = m.packed(tensorDoubles)
	default: // every narrower type keeps its bits in an int32
		for _, bits := range append(m.integers(tensorInt32s), m.integers(tensorInt64s)...) {
			raw = binary.LittleEndian.AppendUint64(raw, uint64(bits))[:len(raw)+kind.Size()]
		}
	}
	return r.Stored(name, r.content.Section(raw), kind, shape)
}

// Folder opens external data, which may not lie outside it.
type Folder struct {
	Path  string
	files map[string]*os.File
	sizes map[string]int64
	seen  []fs.FileInfo
}

// Close closes the files that were opened. Tensors cannot be loaded after that.
func (f *Folder) Close() {
	for _, file := range f.files {
		_ = file.Close() // only read
	}
}

func (r *reader) external(name string, m message, size int64) *io.SectionReader {
	location := string(m.entry(tensorExternal, "location"))
	number := func(key string, otherwise int64) int64 {
		text := m.entry(tensorExternal, key)
		if text == nil {
			return otherwise
		}
		value, err := strconv.ParseUint(string(text), 10, 62)
		if err != nil {
			refusal.Damaged("tensor %.80q has the %s %.40q", name, key, text)
		}
		return int64(value)
	}
	if r.folder.files[location] == nil {
		r.openExternal(location)
	}
	offset, length := number("offset", 0), number("length", size)
	if offset+length > r.folder.sizes[location] {
		refusal.Damaged("tensor %.80q lies past the end of the external data in %.80q", name, location)
	}
	return io.NewSectionReader(r.folder.files[location], offset, length)
}

func (r *reader) openExternal(location string) {
	f := r.folder
	check := func(err error) {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		if err != nil {
			refusal.Raise("its external data %.80q cannot be read (%w): that file must lie in the model's own folder", location, err)
		}
	}
	root, err := os.OpenRoot(f.Path)
	check(err)
	defer root.Close() //nolint:errcheck // only read
	info, err := root.Stat(location)
	check(err)
	if !info.Mode().IsRegular() {
		check(errors.New("not a plain file"))
	}
	for _, earlier := range f.seen {
		if os.SameFile(earlier, info) {
			check(errors.New("the model also refers to it by another name"))
		}
	}
	file, err := root.Open(location)
	check(err)
	if f.files == nil {
		f.files, f.sizes = map[string]*os.File{}, map[string]int64{}
	}
	f.files[location], f.sizes[location], f.seen = file, info.Size(), append(f.seen, info)
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	check(err)
	r.Earn(info.Size())
	r.External = append(r.External, fmt.Sprintf("%x", hash.Sum(nil)))
	r.Assume("Weights are read from %.80q beside the model, which the model's hash does not cover. Its SHA-256 is %x.", location, hash.Sum(nil))
}
