package pytorch

import (
	"archive/zip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"strconv"

	"ftnet/models/modelfile/internal/tensor"
)

// Write writes a state dict as torch.save would, with the record beside it.
func Write(w io.Writer, arrays []tensor.Array, record []byte) error {
	a := &alignedZip{Writer: zip.NewWriter(w)}
	a.add("data.pkl", statePickle(arrays))
	a.add("byteorder", []byte("little"))
	for i, array := range arrays {
		a.add("data/"+strconv.Itoa(i), array.Type.Encode(array.Values))
	}
	a.add(RecordEntry, record)
	a.add("version", []byte("3\n"))
	if a.err != nil {
		return a.err
	}
	return a.Close()
}

// alignedZip stores entries at multiples of 64 bytes, so that PyTorch can map them.
type alignedZip struct {
	*zip.Writer
	offset int
	err    error
}

func (a *alignedZip) add(name string, content []byte) {
	const localHeader, extraHeader, firstOfJanuary1980 = 30, 4, 1<<5 | 1
	if a.err != nil {
		return
	}
	name = "model/" + name
	a.offset += localHeader + len(name) + extraHeader
	padding := -a.offset & 63
	a.offset += padding + len(content)
	size := uint64(len(content))
	var entry io.Writer
	entry, a.err = a.CreateRaw(&zip.FileHeader{
		Name: name, CRC32: crc32.ChecksumIEEE(content), CompressedSize64: size, UncompressedSize64: size,
		ModifiedDate: firstOfJanuary1980, // CreateRaw ignores Modified
		Extra:        append([]byte{'F', 'B', byte(padding), 0}, make([]byte, padding)...),
	})
	if a.err == nil {
		_, a.err = entry.Write(content)
	}
}

// statePickle spells an OrderedDict of tensors with only the opcodes that weights_only=True allows.
func statePickle(arrays []tensor.Array) []byte {
	const emptyOrderedDict = "ccollections\nOrderedDict\n)R"
	text := func(s string) string { return "X" + string(binary.LittleEndian.AppendUint32(nil, uint32(len(s)))) + s }
	integers := func(values ...int) (spelt string) {
		for _, v := range values {
			spelt += "\x8a\x08" + string(binary.LittleEndian.AppendUint64(nil, uint64(v)))
		}
		return spelt
	}
	out := []byte("\x80\x02" + emptyOrderedDict + "(")
	for i, array := range arrays {
		class := "ctorch\n" + nameOf(array.Type) + "Storage\n"
		steps := make([]int, len(array.Shape))
		for axis := range steps {
			steps[axis] = tensor.Count(array.Shape[axis+1:])
		}
		storage := "(" + text("storage") + class + text(strconv.Itoa(i)) + text("cpu") + integers(len(array.Values)) + "tQ"
		shape, strides := "("+integers(array.Shape...)+"t", "("+integers(steps...)+"t"
		out = append(out, text(array.Name)+"ctorch._utils\n_rebuild_tensor_v2\n("+storage+integers(0)+shape+strides+"\x89"+emptyOrderedDict+"tR"...)
	}
	return append(out, "u."...)
}

// nameOf is a type's name in that of its storage's class.
func nameOf(kind tensor.Type) string {
	return map[tensor.Type]string{
		tensor.Float64: "Double", tensor.Float32: "Float", tensor.Float16: "Half", tensor.BFloat16: "BFloat16",
		tensor.Int64: "Long", "int32": "Int", "int16": "Short", "int8": "Char", "uint8": "Byte", tensor.Bool: "Bool",
	}[kind]
}
