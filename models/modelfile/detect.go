package modelfile

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"

	"ftnet/models/modelfile/internal/archive"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/nnet"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/pt2"
	"ftnet/models/modelfile/internal/pytorch"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/safetensors"
	"ftnet/models/modelfile/internal/sb3"
	"ftnet/models/modelfile/internal/tflite"
	"ftnet/models/modelfile/internal/torchscript"
)

const maxWrappers = 2 // gzip or zip around a model

const kerasCure = "a Keras or HDF5 file: export the model to ONNX, with model.export(path, format=\"onnx\") or tf2onnx"

// strangers are files that people mistake for a model that can be read.
var strangers = []struct {
	offset       int
	magic, which string
}{
	{0, "version https://git-lfs", "a Git LFS pointer, not the model itself: run git lfs pull, or check out with LFS enabled"},
	{0, "/annex/objects/", "a git-annex pointer, not the model itself: run git annex get"},
	{0, "<!doctype html", "a web page, not a model: download the raw file"},
	{0, "<html", "a web page, not a model: download the raw file"},
	{0, "\x89HDF", kerasCure},
	{0, "\x93NUMPY", "a NumPy array, not a model"},
	{0, "GGUF", "a GGUF file, which is not supported"},
	{4, "ORTM", "in ONNX Runtime's own format: use the .onnx file that it was made from"},
	{4, "PTMF", "a PyTorch Mobile flatbuffer: use the file from torch.jit.save"},
	{257, "ustar", "a tar archive: unpack it, and name the model file in it"},
}

// source recognises a file by its content and hands it to the reader of its format.
type source struct {
	*chain.Graph
	folder *onnx.Folder
	frame  *onnx.Frame // filled from an ONNX model, if not nil
}

func (s source) trace(file *io.SectionReader, wrappers int) *chain.Flow {
	if file.Size() == 0 {
		refusal.Raise("the file is empty (0 bytes): copy or save it again")
	}
	if wrappers > maxWrappers {
		refusal.Raise("the model is packed more than %d times: unpack it", maxWrappers)
	}
	head := make([]byte, 512)
	if _, err := file.ReadAt(head, 0); err != io.EOF {
		refusal.Check(err)
	}
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case tflite.Starts(head):
		return tflite.Trace(s.Graph, file)
	case starts("PK\x03\x04"):
		return s.traceArchive(archive.Open(file, s.Budget), wrappers)
	case string(head[4:9]) == "\x00\x00\x00\x00{", string(head[8:10]) == `{"`:
		return safetensors.Trace(s.Graph, file)
	case starts("\x1f\x8b"):
		content, err := gzip.NewReader(io.NewSectionReader(file, 0, file.Size()))
		refusal.Check(err)
		return s.trace(s.Inflate(content), wrappers+1)
	case starts("\x80"), starts("L119547037146038801333356L"): // a pickle, or the legacy magic number in protocol 1
		return pytorch.Trace(s.Graph, pytorch.UnpickleStream(file, s.Budget))
	case nnet.Starts(head):
		return nnet.Trace(s.Graph, file)
	}
	for _, stranger := range strangers {
		if strings.EqualFold(string(head[stranger.offset:][:len(stranger.magic)]), stranger.magic) {
			refusal.Raise("it is %s", stranger.which)
		}
	}
	if !starts("\x08") { // an ONNX model starts with its version
		refusal.Raise("it is not a PyTorch, TorchScript, .pt2, safetensors, ONNX, TensorFlow Lite or .nnet model")
	}
	return onnx.Trace(s.Graph, file, s.folder, s.frame)
}

func (s source) traceArchive(a *archive.Archive, wrappers int) *chain.Flow {
	switch {
	case sb3.Enter(a):
		return sb3.Trace(s.Graph, a)
	case pt2.Enter(a):
		return pt2.Trace(s.Graph, a)
	case a.Enter("constants.pkl"):
		return torchscript.Trace(s.Graph, a)
	case a.Enter("data.pkl"):
		s.OwnRecord = a.Text(pytorch.RecordEntry)
		return pytorch.Trace(s.Graph, pytorch.Unpickle(a, "data", s.Budget))
	case a.Enter("model.weights.h5"):
		refusal.Raise("it is %s", kerasCure)
	case len(a.Names) != 1:
		refusal.Raise("it is a zip archive of %s, not a model: unpack it, and name the model file in it", refusal.List(a.Names))
	}
	return s.trace(a.Part(a.Names[0]), wrappers+1)
}
