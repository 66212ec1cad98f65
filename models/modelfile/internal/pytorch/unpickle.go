// Package pytorch reads and writes what torch.save does: state dicts, checkpoints and pickled
// modules, in the zip and the legacy format.
package pytorch

import (
	"encoding/binary"
	"io"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"ftnet/models/modelfile/internal/archive"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

var storageTypes = map[pickle.Global]tensor.Type{
	"torch.DoubleStorage": tensor.Float64, "torch.FloatStorage": tensor.Float32, "torch.HalfStorage": "float16",
	"torch.BFloat16Storage": "bfloat16", "torch.LongStorage": tensor.Int64, "torch.IntStorage": "int32",
	"torch.ShortStorage": "int16", "torch.CharStorage": "int8", "torch.ByteStorage": "uint8",
	"torch.BoolStorage": tensor.Bool, "torch.storage.UntypedStorage": "uint8",
}

type typedStorage struct {
	*tensor.Storage
	kind tensor.Type
}

// unpickler turns the storages and tensors of a pickle into views of the file.
type unpickler struct {
	budget    *tensor.Budget
	part      func(key string) *io.SectionReader
	bigEndian bool
	storages  map[string]typedStorage
	nested    bool
}

// Unpickle decodes an archive's NAME.pkl, whose tensors are stored in the folder NAME.
func Unpickle(a *archive.Archive, name string, budget *tensor.Budget) any {
	u := &unpickler{budget: budget, bigEndian: string(a.Text("byteorder")) == "big", storages: map[string]typedStorage{}}
	u.part = func(key string) *io.SectionReader { return a.Part(name + "/" + key) }
	value, _ := u.decode(a.Part(name + ".pkl"))
	return value
}

// UnpickleStream decodes the legacy format, or a plain pickle.
func UnpickleStream(file *io.SectionReader, budget *tensor.Budget) any {
	return (&unpickler{budget: budget}).stream(file)
}

// stream reads five pickles (a magic number, a version, facts about the machine, the object and
// the keys of its storages) and then the storages, each after its length.
func (u *unpickler) stream(file *io.SectionReader) any {
	parts := map[string]*io.SectionReader{}
	u.storages = map[string]typedStorage{}
	u.part = func(key string) *io.SectionReader {
		if parts[key] == nil {
			refusal.Damaged("the storage %.80q is missing", key)
		}
		return parts[key]
	}
	value, rest := u.decode(file)
	if magic, ok := value.(*pickle.Object); !ok || magic.Class != "int" {
		return value
	}
	for range 3 {
		value, rest = u.decode(rest)
	}
	keys, rest := u.decode(rest)
	for _, item := range pickle.Elements(keys) {
		key, _ := item.(string)
		var count uint64
		refusal.Check(binary.Read(rest, binary.LittleEndian, &count))
		size := uint64(u.storages[key].kind.Size())
		if size == 0 {
			refusal.Raise("the storage %.80q has a type that is not supported: save the model with float weights", key)
		}
		if count > uint64(rest.Size()-8)/size {
			refusal.Damaged("a storage claims %d numbers, more than the file holds", count)
		}
		length := int64(count * size)
		parts[key] = io.NewSectionReader(rest, 8, length)
		outer, start, _ := rest.Outer()
		rest = io.NewSectionReader(outer, start+8+length, rest.Size()-8-length)
	}
	return value
}

func (u *unpickler) decode(part *io.SectionReader) (any, *io.SectionReader) {
	return pickle.Decode(part, pickle.Hooks{Persistent: u.persistent, Call: u.call})
}

// persistent resolves ("storage", class, key, device, length), and the legacy ("module", class, …).
func (u *unpickler) persistent(id any) any {
	fields := pickle.Elements(id)
	if kind, _ := at(fields, 0).(string); kind == "module" {
		return at(fields, 1)
	}
	class, _ := at(fields, 1).(pickle.Global)
	key, ok := at(fields, 2).(string)
	if !ok || len(key) > 256 || at(fields, 5) != nil {
		refusal.Raise("a pickle refers to something other than a whole tensor storage: load and save it again with a current PyTorch")
	}
	if _, known := u.storages[key]; !known {
		kind, known := storageTypes[pickle.Global(strings.Replace(string(class), "torch.cuda.", "torch.", 1))]
		if !known {
			kind = tensor.Type(class)
		}
		open := func() *io.SectionReader { return u.part(key) }
		u.storages[key] = typedStorage{&tensor.Storage{Open: open, BigEndian: u.bigEndian}, kind}
	}
	return u.storages[key]
}

func (u *unpickler) call(function pickle.Global, args pickle.Tuple) any {
	switch function {
	case "torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2":
		return u.tensor(args, nil, at(args, 6))
	case "torch._utils._rebuild_tensor_v3":
		return u.tensor(args, at(args, 6), at(args, 7))
	case "torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state", "torch.nn.parameter.Parameter",
		"torch.jit._pickle.build_intlist", "torch.jit._pickle.build_doublelist", "torch.jit._pickle.build_boollist",
		"torch.jit._pickle.build_tensorlist", "torch.jit._pickle.restore_type_tag", "torch.Size",
		"torch._dynamo.eval_frame.OptimizedModule":
		return at(args, 0)
	case "torch._tensor._rebuild_from_type_v2":
		// A plain tensor with attributes. A subclass could compute anything, and stays an object.
		inner, _ := at(args, 0).(pickle.Global)
		if class, _ := at(args, 1).(pickle.Global); class == "torch.Tensor" && strings.HasPrefix(string(inner), "torch._utils.") {
			return u.call(inner, pickle.Elements(at(args, 2)))
		}
	case "joblib.numpy_pickle.NumpyArrayWrapper": // raw bytes follow, which are no opcodes
		refusal.Raise("joblib wrote it: convert a scikit-learn estimator with skl2onnx, or save a PyTorch model with torch.save")
	case "torch.fx.graph_module.reduce_graph_module":
		refusal.Raise("it is a pickled torch.fx.GraphModule, whose code is Python: %s", refusal.ExportCure)
	case "torch.storage._load_from_bytes":
		return u.embedded(at(args, 0))
	case "collections.OrderedDict":
		return u.orderedDict(pickle.Elements(at(args, 0)))
	}
	return nil
}

// orderedDict reads the list of pairs that Python 2 wrote.
func (u *unpickler) orderedDict(items []any) any {
	u.budget.Spend(4 * len(items))
	dict := &pickle.Object{Class: pickle.Dict}
	for _, item := range items {
		pair := pickle.Elements(item)
		dict.Pairs = append(dict.Pairs, pickle.Pair{Key: at(pair, 0), Value: at(pair, 1)})
	}
	return dict
}

// embedded reads a storage that pickle.dump wrote, as a legacy file within the pickle.
func (u *unpickler) embedded(value any) any {
	content, _ := value.([]byte)
	if encoded, ok := value.(*pickle.Object); ok && encoded.Class == "_codecs.encode" {
		text, _ := at(encoded.Args, 0).(string) // protocol 2 spells bytes as Latin-1 text
		var err error
		content, err = charmap.ISO8859_1.NewEncoder().Bytes([]byte(text))
		refusal.Check(err)
	}
	if u.nested {
		refusal.Damaged("a storage holds another storage")
	}
	u.budget.Spend(len(content))
	return (&unpickler{budget: u.budget, nested: true}).stream(tensor.Section(content))
}

func (u *unpickler) tensor(args pickle.Tuple, dtype, flags any) any {
	storage, isStorage := at(args, 0).(typedStorage)
	offset, isOffset := at(args, 1).(int)
	if !isStorage || !isOffset {
		refusal.Damaged("a tensor has no storage")
	}
	if name, ok := dtype.(pickle.Global); ok {
		storage.kind = tensor.Type(strings.TrimPrefix(string(name), "torch."))
	}
	if len(pickle.Entries(flags)) > 0 {
		storage.kind = "lazily negated " + storage.kind[:min(len(storage.kind), 32)]
	}
	return u.budget.View(storage.Storage, storage.kind, sizes(at(args, 2)), sizes(at(args, 3)), offset)
}

func sizes(value any) []int {
	items := pickle.Elements(value)
	list := make([]int, min(len(items), tensor.MaxRank+1))
	for i := range list {
		size, ok := items[i].(int)
		if !ok {
			refusal.Damaged("a size is not a whole number")
		}
		list[i] = size
	}
	return list
}

func at(items []any, index int) any {
	if index < len(items) {
		return items[index]
	}
	return nil
}
