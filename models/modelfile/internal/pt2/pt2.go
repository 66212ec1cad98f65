// Package pt2 reads the archives that torch.export.save writes.
package pt2

import (
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/archive"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/pytorch"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// oldProgram is the graph's entry up to PyTorch 2.7.
const oldProgram = "serialized_exported_program.json"

// Enter reports whether the archive is an exported program, and if so enters its folder.
func Enter(a *archive.Archive) bool { return a.Enter("archive_format") || a.Enter(oldProgram) }

type store struct {
	*chain.Graph
	archive  *archive.Archive
	tensors  map[string]*tensor.Tensor
	storages map[string]*tensor.Storage
}

// Trace reads a model.
func Trace(g *chain.Graph, a *archive.Archive) *chain.Flow {
	g.Format = "torch.export"
	s := &store{g, a, map[string]*tensor.Tensor{}, map[string]*tensor.Storage{}}
	if a.Has(oldProgram) {
		s.addSaved("serialized_state_dict.pt", "serialized_constants.pt", "serialized_state_dict.json", "serialized_constants.json")
		return s.run(oldProgram)
	}
	var names []string
	for _, entry := range a.Under("models/") {
		names = append(names, strings.TrimSuffix(entry, ".json"))
	}
	if len(names) == 0 {
		refusal.Raise("the .pt2 archive holds no exported program, only compiled code: save the program with torch.export.save")
	}
	name := names[g.Choose("models", names)]
	s.addSaved("data/weights/"+name+".pt", "data/constants/"+name+".pt")
	s.addRaw("data/weights/", name+"_weights_config.json")
	s.addRaw("data/constants/", name+"_constants_config.json")
	return s.run("models/" + name + ".json")
}

// load reads an entry that torch.save wrote.
func (s *store) load(entry string) any {
	part := s.archive.Part(entry)
	inner := archive.Open(part, s.Budget)
	inner.Enter("data.pkl")
	return pytorch.Unpickle(inner, "data", s.Budget)
}

func (s *store) addSaved(entries ...string) {
	for _, entry := range entries {
		if !s.archive.Has(entry) || s.archive.Part(entry).Size() == 0 {
			continue
		}
		for _, pair := range pickle.Entries(s.load(entry)) {
			name, _ := pair.Key.(string)
			s.tensors[name] = pytorch.AsTensor(name, pair.Value)
		}
	}
}

func (s *store) addRaw(folder, entry string) {
	if !s.archive.Has(folder + entry) {
		return
	}
	var payloads struct {
		Config map[string]struct {
			Path    string     `json:"path_name"`
			Pickled bool       `json:"use_pickle"`
			Meta    tensorMeta `json:"tensor_meta"`
		}
	}
	refusal.Check(json.Unmarshal(s.archive.Text(folder+entry), &payloads))
	bigEndian := string(s.archive.Text("byteorder")) == "big"
	for name, payload := range payloads.Config {
		if payload.Pickled {
			continue // a tensor subclass or a custom object, which is refused if the graph uses it
		}
		path, meta := folder+payload.Path, payload.Meta
		if s.storages[path] == nil {
			s.storages[path] = &tensor.Storage{BigEndian: bigEndian, Open: func() *io.SectionReader { return s.archive.Part(path) }}
		}
		s.tensors[name] = s.View(s.storages[path], scalarType(meta.Type), sizes(meta.Sizes), sizes(meta.Strides), meta.Offset.size()).Named(name)
	}
}

type tensorMeta struct {
	Type    int `json:"dtype"`
	Sizes   []symbolicInt
	Strides []symbolicInt
	Offset  symbolicInt `json:"storage_offset"`
}

type symbolicInt struct {
	Fixed *int `json:"as_int"`
}

func (n symbolicInt) size() int {
	if n.Fixed == nil {
		return chain.Batch
	}
	return *n.Fixed
}

func sizes(list []symbolicInt) []int {
	fixed := make([]int, len(list))
	for i, n := range list {
		fixed[i] = n.size()
	}
	return fixed
}

// inputShape takes only the first axis of no fixed size for the batch.
func inputShape(list []symbolicInt) []int {
	shape := sizes(list)
	for axis := slices.Index(shape, chain.Batch) + 1; axis < len(shape); axis++ {
		if shape[axis] == chain.Batch {
			shape[axis] = chain.AnyWidth
		}
	}
	return shape
}

var scalarTypes = map[int]tensor.Type{
	1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: tensor.Int64, 6: "float16", 7: tensor.Float32, 8: tensor.Float64,
	12: tensor.Bool, 13: "bfloat16", 29: "float8_e4m3fn", 30: "float8_e5m2", 31: "float8_e4m3fnuz", 32: "float8_e5m2fnuz",
}

func scalarType(code int) tensor.Type {
	if kind, ok := scalarTypes[code]; ok {
		return kind
	}
	return tensor.Type("scalar type " + strconv.Itoa(code))
}
