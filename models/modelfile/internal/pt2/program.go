package pt2

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"ftnet/models/modelfile/internal/aten"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

const newestSchema = 8

type program struct {
	Module struct {
		Graph struct {
			Nodes   []json.RawMessage
			Tensors map[string]tensorMeta `json:"tensor_values"`
		}
		Signature struct {
			Inputs  []map[string]spec `json:"input_specs"`
			Outputs []map[string]spec `json:"output_specs"`
		}
	} `json:"graph_module"`
	Schema json.RawMessage `json:"schema_version"`
}

type spec struct {
	Arg        json.RawMessage
	Parameter  string `json:"parameter_name"`
	Buffer     string `json:"buffer_name"`
	Persistent bool   `json:"persistent"` // of a buffer
	Constant   string `json:"tensor_constant_name"`
}

type node struct {
	Target string
	Inputs []struct {
		Name string
		Arg  json.RawMessage
	}
	Outputs []json.RawMessage
}

// interpreter holds the value of each name in the graph.
type interpreter struct {
	*store
	values map[string]any
}

func decode[T any](text []byte) (value T) {
	refusal.Check(json.Unmarshal(text, &value))
	return value
}

func (s *store) run(entry string) *chain.Flow {
	p := decode[program](s.archive.Text(entry))
	var schema struct{ Major int }
	if json.Unmarshal(p.Schema, &schema) == nil && schema.Major > newestSchema {
		refusal.Raise("the program has schema version %d, and this release reads up to %d: export to ONNX instead", schema.Major, newestSchema)
	}
	in := &interpreter{s, map[string]any{}}
	return chain.Blame(func() *chain.Flow { return in.trace(&p) }, func() (operators []string) {
		for _, text := range p.Module.Graph.Nodes {
			operators = append(operators, decode[node](text).Target)
		}
		return operators
	})
}

func (in *interpreter) trace(p *program) *chain.Flow {
	in.bindInputs(p)
	for _, text := range p.Module.Graph.Nodes {
		in.step(decode[node](text))
	}
	var names []string
	var outputs []any
	for _, output := range p.Module.Signature.Outputs {
		if spec, ok := output["user_output"]; ok {
			names, outputs = append(names, strconv.Itoa(len(names))), append(outputs, in.argument(spec.Arg))
		} else if _, ok := output["user_input_mutation"]; !ok {
			refusal.Raise("the program changes its stored tensors on each call, as in training mode: call model.eval() before exporting")
		}
	}
	return in.Output(names, func(i int) chain.Value { return aten.Value(outputs[i]) })
}

func (in *interpreter) bindInputs(p *program) {
	var state []*tensor.Tensor
	in.State = func() []*tensor.Tensor { return state }
	for _, input := range p.Module.Signature.Inputs {
		for kind, spec := range input {
			if spec.Arg == nil {
				continue // a constant that the export has already put into the graph
			}
			name := nameOf(spec.Arg)
			if stored := in.tensors[cmp.Or(spec.Parameter, spec.Buffer, spec.Constant)]; kind != "user_input" && stored != nil {
				in.values[name] = stored
				if spec.Parameter != "" || spec.Persistent {
					state = append(state, stored)
				}
			} else if meta, ok := p.Module.Graph.Tensors[name]; ok && kind == "user_input" {
				in.values[name] = aten.NewVariable(in.Input(inputShape(meta.Sizes), scalarType(meta.Type)))
			}
		}
	}
}

// nameOf returns the name of the value that an argument refers to, or "".
func nameOf(argument []byte) string {
	type reference struct {
		Name     string
		Symbolic string `json:"as_name"`
	}
	r := decode[struct {
		reference
		Tensor reference `json:"as_tensor"`
		Int    reference `json:"as_sym_int"`
		Bool   reference `json:"as_sym_bool"`
		Float  reference `json:"as_sym_float"`
	}](argument)
	return cmp.Or(r.Name, r.Symbolic, r.Tensor.Name, r.Int.Symbolic, r.Bool.Symbolic, r.Float.Symbolic)
}

func (in *interpreter) step(n node) {
	if n.Target == "torch.ops.higher_order.wrap_with_set_grad_enabled" && len(n.Inputs) > 1 {
		in.bind(n.Outputs, in.block(n))
		return
	}
	name, isAten := strings.CutPrefix(n.Target, "torch.ops.aten.")
	name, isPython := strings.CutPrefix(name, "_operator.")
	if !isAten && !isPython {
		chain.Unsupported(n.Target)
	}
	name, _, _ = strings.Cut(name, ".")
	if strings.HasPrefix(name, "_assert") || strings.HasPrefix(name, "sym_constrain") {
		return
	}
	var positional []any
	named := map[string]any{}
	for _, input := range n.Inputs {
		if isPython {
			positional = append(positional, in.argument(input.Arg))
		} else {
			named[input.Name] = in.argument(input.Arg)
		}
	}
	result := aten.Call(in.Graph, name, positional, named)
	results, several := result.([]any)
	if !several {
		results = []any{result}
	}
	in.bind(n.Outputs, results)
}

// bind names a node's results. One output may stand for a list of them.
func (in *interpreter) bind(outputs []json.RawMessage, results []any) {
	if len(outputs) == 1 {
		if list := decode[struct {
			Tensors []json.RawMessage `json:"as_tensors"`
		}](outputs[0]).Tensors; list != nil {
			outputs = list
		}
	}
	for i, output := range outputs[:min(len(outputs), len(results))] {
		in.values[nameOf(output)] = results[i]
	}
}

// block runs the graph of a "with torch.no_grad()" on the node's further inputs.
func (in *interpreter) block(n node) (results []any) {
	in.Spend(len(n.Inputs[1].Arg))
	body := decode[struct {
		Wrapped struct {
			Graph struct{ Inputs, Outputs, Nodes []json.RawMessage }
		} `json:"as_graph"`
	}](n.Inputs[1].Arg).Wrapped.Graph
	var operands []any
	for _, input := range n.Inputs[2:] {
		operands = append(operands, in.argument(input.Arg))
	}
	inner := &interpreter{in.store, map[string]any{}}
	inner.bind(body.Inputs, operands)
	for _, text := range body.Nodes {
		inner.step(decode[node](text))
	}
	for _, output := range body.Outputs {
		results = append(results, inner.argument(output))
	}
	return results
}

// argument decodes a union, which is an object with one key that names its kind.
func (in *interpreter) argument(text json.RawMessage) any {
	union := decode[map[string]json.RawMessage](text)
	for kind, value := range union {
		if len(union) == 1 {
			return in.variant(kind, value)
		}
	}
	refusal.Damaged("an argument in the program is not of exactly one kind")
	return nil
}

func (in *interpreter) variant(kind string, value json.RawMessage) any {
	switch kind {
	case "as_none", "as_device", "as_layout", "as_memory_format":
		return nil
	case "as_bool":
		return decode[bool](value)
	case "as_int":
		return decode[int](value)
	case "as_float":
		number, err := strconv.ParseFloat(strings.Trim(string(value), `"`), 64) // infinities are strings
		refusal.Check(err)
		return number
	case "as_string":
		return decode[string](value)
	case "as_scalar_type":
		return scalarType(decode[int](value))
	case "as_tensor":
		return in.lookUp(nameOf(value))
	case "as_sym_int", "as_sym_bool", "as_sym_float":
		if name := nameOf(value); name != "" {
			return in.lookUp(name)
		}
		return in.variant(strings.Replace(kind, "sym_", "", 1), decode[map[string]json.RawMessage](value)[strings.Replace(kind, "sym_", "", 1)])
	case "as_optional_tensors":
		items := []any{}
		for _, item := range decode[[]json.RawMessage](value) {
			items = append(items, in.argument(item))
		}
		return items
	case "as_ints", "as_floats", "as_tensors", "as_sym_ints":
		items := []any{}
		for _, item := range decode[[]json.RawMessage](value) {
			items = append(items, in.variant(strings.TrimSuffix(kind, "s"), item))
		}
		return items
	}
	refusal.Raise("an argument of the kind %.40q, as in a branch or a loop, is not supported", kind)
	return nil
}

func (in *interpreter) lookUp(name string) any {
	value, ok := in.values[name]
	if !ok {
		refusal.Raise("the program uses %.80q, which is missing or is not a plain dense tensor", name)
	}
	return value
}
