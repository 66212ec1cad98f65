package pytorch

import (
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
)

type modules struct{ graph *chain.Graph }

func newModules(g *chain.Graph) *modules { return &modules{g} }

func isModule(o *pickle.Object) bool { return o.Attributes().Get("_modules") != nil }

func (m *modules) weighted(o *pickle.Object, depth int) bool { return len(m.tensors("", o, depth)) > 0 }

func (m *modules) tensors(string, *pickle.Object, int) []*tensor.Tensor {
	refusal.Raise("pickled modules are not supported: save model.state_dict()")
	return nil
}

func traceModule(g *chain.Graph, o *pickle.Object) *chain.Flow {
	return statedict.Trace(g, newModules(g).tensors("", o, 0))
}
