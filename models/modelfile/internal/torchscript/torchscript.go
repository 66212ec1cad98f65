// Package torchscript reads the archives that torch.jit.save and gotch's VarStore.Save write.
//
// It follows the source of forward on stand-in values, to learn which operators the input passes
// through. The source can reach nothing but the archive's own attributes and package aten.
package torchscript

import (
	"slices"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/archive"
	"ftnet/models/modelfile/internal/aten"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/pytorch"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
)

const maxDepth = 400 // of calls, blocks and brackets together

type interpreter struct {
	*chain.Graph
	archive   *archive.Archive
	constants []any
	files     map[string]*statement
	depth     int
}

// module is an object of one of the archive's classes.
type module struct {
	*pickle.Object
	path string
}

// Trace reads a model.
func Trace(g *chain.Graph, a *archive.Archive) *chain.Flow {
	in := &interpreter{Graph: g, archive: a, files: map[string]*statement{}}
	in.constants = pickle.Elements(pytorch.Unpickle(a, "constants", g.Budget))
	object, ok := pytorch.Unpickle(a, "data", g.Budget).(*pickle.Object)
	if !ok {
		refusal.Damaged("the TorchScript archive holds no module")
	}
	root := module{Object: object}
	class := in.definition(string(root.Class), "class")
	forward := class.find("def", "forward")
	if forward == nil {
		g.Format = "libtorch variable store"
		return statedict.Trace(g, in.tensors(root))
	}
	if class.find("__forward_hooks__") != nil || class.find("__forward_pre_hooks__") != nil {
		refusal.Raise("the module has forward hooks, which Python runs and libtorch does not: remove them, or trace the model")
	}
	g.Format, g.State = "TorchScript", func() []*tensor.Tensor { return in.state(root) }
	return chain.Blame(func() *chain.Flow {
		names, outputs := unpack(in.follow(forward, root))
		return g.Output(names, func(i int) chain.Value { return aten.Value(outputs[i]) })
	}, in.operators)
}

// operators lists the names under torch that the source read so far mentions.
func (in *interpreter) operators() (names []string) {
	var collect func(s *statement)
	collect = func(s *statement) {
		for i := 2; i < len(s.tokens); i++ {
			if s.tokens[i-1] == "." && (s.tokens[i-2] == "torch" || s.tokens[i-2] == "modules") {
				names = append(names, s.tokens[i])
			}
		}
		for _, inner := range s.body {
			collect(inner)
		}
	}
	for _, file := range in.files {
		collect(file)
	}
	slices.Sort(names)
	return names
}

func unpack(result any) (names []string, outputs []any) {
	if named, ok := result.(dictionary); ok {
		return named.keys, named.values
	}
	outputs, ok := result.([]any)
	if !ok {
		outputs = []any{result}
	}
	for i := range outputs {
		names = append(names, strconv.Itoa(i))
	}
	return names, outputs
}

// definition returns the class or def with a qualified name, which also names its file.
func (in *interpreter) definition(qualified, keyword string) *statement {
	at := strings.LastIndex(qualified, ".")
	path := "code/" + strings.ReplaceAll(qualified[:max(at, 0)], ".", "/") + ".py"
	if in.files[path] == nil {
		in.files[path] = parse(in.archive.Text(path), in.Spend)
	}
	found := in.member(in.files[path], keyword, qualified[at+1:])
	if found == nil {
		chain.Unsupported(qualified)
	}
	return found
}

func (in *interpreter) member(of *statement, tokens ...string) *statement {
	in.Spend(len(of.body) / 8)
	return of.find(tokens...)
}

// attribute returns a module's stored value, constant or method.
func (in *interpreter) attribute(m module, name string) any {
	class := in.definition(string(m.Class), "class")
	if in.member(class, "def", "__setstate__") != nil {
		refusal.Raise("module %.80q rebuilds itself with code when it is loaded, as quantised modules do: use the float model, or export this one to ONNX", m.path)
	}
	if method := in.member(class, "def", name); method != nil {
		return function{method, []any{m}}
	}
	if declared := in.member(class, name, ":", "Final"); declared != nil {
		c := &cursor{declared.tokens}
		c.skipType()
		c.expect("=")
		return (&frame{interpreter: in}).expression(c)
	}
	value := m.Attributes().Get(name)
	if training, _ := value.(bool); training && name == "training" {
		in.Assume(chain.EvalMode)
		return false
	}
	if value == nil && in.member(class, name, ":") == nil {
		refusal.Damaged("module %.80q has no attribute %.80q", m.path, name)
	}
	return in.stored(pytorch.Join(m.path, name), value)
}

// stored turns a pickled value into one of the interpreter's.
func (in *interpreter) stored(path string, value any) any {
	defer in.descend()()
	in.Spend(1 + len(path)/8)
	if t := pytorch.AsTensor(path, value); t != nil {
		return t
	}
	object, isObject := value.(*pickle.Object)
	if isObject && strings.HasPrefix(string(object.Class), "__torch__.") {
		return module{object, path}
	}
	if _, isTuple := value.(pickle.Tuple); !isTuple && (!isObject || object.Class != pickle.List) {
		return value
	}
	items := []any{}
	for i, item := range pickle.Elements(value) {
		items = append(items, in.stored(pytorch.Join(path, strconv.Itoa(i)), item))
	}
	return items
}

// tensors lists all that a module without code holds.
func (in *interpreter) tensors(m module) (all []*tensor.Tensor) {
	defer in.descend()()
	for _, pair := range pickle.Entries(m.State) {
		name, _ := pair.Key.(string)
		in.Spend(16)
		switch value := in.stored(pytorch.Join(m.path, strings.ReplaceAll(name, "|", ".")), pair.Value).(type) {
		case *tensor.Tensor:
			all = append(all, value)
		case module:
			all = append(all, in.tensors(value)...)
		}
	}
	return all
}

// state lists the parameters and buffers of a module with code, and those of its submodules.
func (in *interpreter) state(m module) (all []*tensor.Tensor) {
	defer in.descend()()
	class := in.definition(string(m.Class), "class")
	lists := func(list, name string) bool {
		declared := class.find(list)
		return declared != nil && slices.Contains(declared.tokens, strconv.Quote(name))
	}
	for _, pair := range pickle.Entries(m.State) {
		name, _ := pair.Key.(string)
		in.Spend(16)
		switch value := in.stored(pytorch.Join(m.path, name), pair.Value).(type) {
		case *tensor.Tensor:
			if lists("__parameters__", name) || lists("__buffers__", name) {
				all = append(all, value)
			}
		case module:
			all = append(all, in.state(value)...)
		}
	}
	return all
}

// descend counts one level of nesting, and returns what undoes that.
func (in *interpreter) descend() func() {
	in.depth++
	if in.depth > maxDepth {
		refusal.Raise("the code or the modules are nested deeper than the limit of %d", maxDepth)
	}
	return func() { in.depth-- }
}
