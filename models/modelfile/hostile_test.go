package modelfile

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func zipOf(entries map[string]string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		must(io.WriteString(must(archive.CreateHeader(&zip.FileHeader{Name: name})), entries[name]))
	}
	must(0, archive.Close())
	return out.Bytes()
}

func entriesOf(content []byte) map[string]string {
	entries := map[string]string{}
	for _, entry := range must(zip.NewReader(bytes.NewReader(content), int64(len(content)))).File {
		entries[entry.Name] = string(must(io.ReadAll(must(entry.Open()))))
	}
	return entries
}

func gzipOf(content []byte) []byte {
	var out bytes.Buffer
	packer := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(packer.Write(content))
	must(0, packer.Close())
	return out.Bytes()
}

func pickledText(text string) string { return "\x8c" + string([]byte{byte(len(text))}) + text }

func pickledInts(values ...int) (out string) {
	for _, v := range values {
		out += "\x8a\x08" + string(binary.LittleEndian.AppendUint64(nil, uint64(v)))
	}
	return out
}

// squareLayers is a state dict of square matrices that all view one storage of so many floats.
func squareLayers(layers, width, stride, stored int) []byte {
	pickle := "\x80\x02}("
	for i := range layers {
		pickle += pickledText(fmt.Sprintf("%d.weight", i)) + "ctorch._utils\n_rebuild_tensor_v2\n((" + pickledText("storage") +
			"ctorch\nFloatStorage\n" + pickledText("0") + "tQK\x00(" + pickledInts(width, width) + "t(" + pickledInts(stride*width, stride) + "ttR"
	}
	return zipOf(map[string]string{"m/data.pkl": pickle + "u.", "m/data/0": strings.Repeat("\x00", 4*stored)})
}

func script(body string) []byte {
	return zipOf(map[string]string{
		"m/data.pkl": "\x80\x02c__torch__\nM\n)\x81}b.", "m/constants.pkl": "\x80\x02).",
		"m/code/__torch__.py": "class M(Module):\n  def forward(self: __torch__.M, x: Tensor) -> Tensor:\n    " + strings.ReplaceAll(body, "\n", "\n    "),
	})
}

func safetensorsOf(header string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
}

// moduleBomb is a Sequential that holds the one before it twice, 60 times over.
func moduleBomb() string {
	const class = "ctorch.nn.modules.container\nSequential\n)\x81}"
	pickle := "\x80\x02" + class + pickledText("_modules") + "}sbq\x00"
	for range 60 {
		pickle += "0" + class + pickledText("_modules") + "}(" + pickledText("0") + "h\x00" + pickledText("1") + "h\x00usbq\x00"
	}
	return pickle + "."
}

type badFile struct {
	content []byte
	mention string
}

func badFiles() map[string]badFile {
	const claims, nested = "claims more", "nested deeper"
	return map[string]badFile{
		"a view with strides of 0":    {squareLayers(2, 1<<20, 0, 1), claims},
		"a view past its storage":     {squareLayers(2, 1<<15, 1, 16), claims},
		"strides that overflow":       {squareLayers(2, 4, 1<<60, 16), claims},
		"a shape that overflows":      {squareLayers(2, 1<<32, 0, 1), "impossible shape"},
		"one storage for many layers": {squareLayers(900, 256, 1, 256*256), claims},
		"too many layers":             {squareLayers(2001, 1, 1, 1), "limit of 1000 layers"},
		"a string of 4 EiB":           {[]byte("\x80\x04\x8d\x00\x00\x00\x00\x00\x00\x00\x40abc"), claims},
		"a tuple that doubles":        {[]byte("\x80\x02)q\x00" + strings.Repeat("h\x00\x86q\x00", 60) + "."), claims},
		"a module that doubles":       {[]byte(moduleBomb()), claims},
		"deep tuples":                 {[]byte("\x80\x02)" + strings.Repeat("\x85", 100_000) + "."), nested},
		"a list that holds itself":    {[]byte("\x80\x02]q\x00h\x00a."), "no state dict"},
		"endless opcodes":             {[]byte("\x80\x02" + strings.Repeat("N0", 1_100_000)), "limit of 2000000 opcodes"},
		"gzip within gzip":            {gzipOf(gzipOf(gzipOf([]byte("x")))), "packed more than"},
		"a header of 1 EiB":           {[]byte("\x00\x00\x00\x00\x00\x00\x00\x10{\"a\":1}"), "more than the file holds"},
		"a tensor past the end":       {safetensorsOf(`{"0.weight":{"dtype":"F32","shape":[9999,9999],"data_offsets":[0,399920004]}}`), "past the end"},
		"a shape without its bytes":   {safetensorsOf(`{"0.weight":{"dtype":"F32","shape":[99999,99999],"data_offsets":[0,0]}}`), "holds 0 bytes"},
		"an ONNX graph of 1 GiB":      {[]byte("\x08\x08\x3a\x80\x80\x80\x80\x04abc"), "truncated"},
		"a billion inputs":            {[]byte("1,1000000000,1,1\n1000000000,1\n0\n1,2\n"), "line 4"},
		"an endless loop":             {script("for i in range(9223372036854775807):\n  pass\nreturn x"), claims},
		"endless recursion":           {script("return (self).forward(x, )"), nested},
		"deep brackets":               {script("return " + strings.Repeat("(", 5000)), nested},
		"a list that doubles":         {script("a = [1]\nfor i in range(60):\n  a = torch.add(a, a)\nreturn x"), claims},
		"an operator with effects":    {script(`return torch.from_file("data.bin")`), "from_file"},
		"escape codes in a name":      {script("return torch.\x1b(x)"), `\x1b`},
		"a reshape to nothing":        {script("return torch.view(x, [-1, 0])"), "holds nothing"},
		"Keras":                       {[]byte("\x89HDF\r\n\x1a\n"), "Keras"},
		"a web page":                  {[]byte("<!DOCTYPE html><html>"), "web page"},
		"a table":                     {[]byte("x,y\n1,2\n"), "not a PyTorch"},
	}
}

func readBytes(tb testing.TB, content []byte) (string, error) {
	path := filepath.Join(tb.TempDir(), "model")
	must(0, os.WriteFile(path, content, 0o600))
	_, err := Read(path, Options{})
	return path, err
}

func TestBadFilesAreRefusedInLittleMemory(t *testing.T) {
	for name, bad := range badFiles() {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			path, err := readBytes(t, bad.content)
			runtime.ReadMemStats(&after)
			checkRefusal(t, path, err, bad.mention)
			// All that was ever allocated, which is far more than was ever in use.
			if total := (after.TotalAlloc - before.TotalAlloc) >> 20; total > 256 {
				t.Errorf("%d MiB were allocated", total)
			}
		})
	}
}

func TestZerosMayBePackedTightlyUpToALimit(t *testing.T) {
	const width = 3200 // 41 MB, packed to a thousandth
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), width, 1, 1)
	net.Node(1).Op, net.Node(2).Op = op.NewDense(make([]float64, width*width), make([]float64, width)), op.NewDense(make([]float64, width), []float64{1})
	if _, err := readBytes(t, gzipOf(must(os.ReadFile(write(t, "zeros.onnx", net, models.Record{}))))); err != nil {
		t.Error(err)
	}
	path, err := readBytes(t, bytes.Repeat(gzipOf(make([]byte, 1<<20)), 257))
	checkRefusal(t, path, err, "decompresses past")
}

func TestCallsInAPickleAreNotMade(t *testing.T) {
	marker := filepath.Join(t.TempDir(), "made")
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), 2, 3, 1)
	entries := entriesOf(must(os.ReadFile(write(t, "model.pt", net, models.Record{}))))
	entries["model/data.pkl"] = "\x80\x02cos\nmkdir\n" + pickledText(marker) + "\x85R0" + entries["model/data.pkl"]
	if _, err := readBytes(t, zipOf(entries)); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("the call was made")
	}
}

func TestEveryCutOffFileIsRefused(t *testing.T) {
	for _, folder := range ownCorpus(t) {
		for _, e := range manifest(folder) {
			// A text file that is cut within its last number is still a whole network.
			if e.Expect == "refuse" || strings.HasSuffix(e.File, ".nnet") {
				continue
			}
			content := must(os.ReadFile(filepath.Join(folder, e.File)))
			for _, length := range []int{1, 9, len(content) / 3, len(content) * 2 / 3, len(content) - 1} {
				if model, _ := decodeBytes(content[:length], folder, e.options()); model != nil {
					t.Errorf("the first %d bytes of %s were read", length, e.File)
				}
			}
		}
	}
}

func TestExternalDataStaysInTheModelsFolder(t *testing.T) {
	folders := ownCorpus(t)
	outer := folders[slices.IndexFunc(folders, func(f string) bool { return filepath.Base(f) == "graphs" })]
	model := must(os.ReadFile(filepath.Join(outer, "external.onnx")))
	must(0, os.Rename(filepath.Join(outer, "external.bin"), filepath.Join(outer, "ernal.bin")))
	inner := filepath.Join(outer, "inner")
	must(0, os.Mkdir(inner, 0o700))
	locations := []string{"../ernal.bin", "missing.data"} // as long as the name that they replace
	if os.Symlink("../ernal.bin", filepath.Join(inner, "external.bin")) == nil {
		locations = append(locations, "external.bin")
	}
	for _, location := range locations {
		path := filepath.Join(inner, "model.onnx")
		must(0, os.WriteFile(path, bytes.ReplaceAll(model, []byte("external.bin"), []byte(location)), 0o600))
		_, err := Read(path, Options{})
		checkRefusal(t, path, err, "model's own folder")
	}
}
