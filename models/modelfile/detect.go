package modelfile

import (
	"io"

	"ftnet/models/modelfile/internal/archive"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pytorch"
)

const onnxFormat = "ONNX"

type source struct {
	*chain.Graph
	folder string
}

func (s source) trace(file *io.SectionReader, _ int) *chain.Flow {
	a := archive.Open(file, s.Budget)
	a.Enter("data.pkl")
	s.OwnRecord = a.Text(pytorch.RecordEntry)
	return pytorch.Trace(s.Graph, pytorch.Unpickle(a, "data", s.Budget))
}
