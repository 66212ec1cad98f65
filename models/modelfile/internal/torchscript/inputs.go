package torchscript

import (
	"errors"
	"regexp"

	"ftnet/models/modelfile/internal/aten"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/pytorch"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// follow runs forward. Sizes that do not fit may only mean that the input is not a row.
func (in *interpreter) follow(forward *statement, root module) (result any) {
	arguments := append([]any{root}, in.inputs(forward)...)
	err := refusal.Catch(func() { result = in.call(forward, arguments, nil) })
	switch {
	case err == nil:
	case errors.Is(err, chain.ErrNoInputShape) && len(arguments) > 2:
		refusal.Raise("the file does not record the shapes of the model's %d inputs: trace the model with example inputs", len(arguments)-1)
	case in.InputShape == nil && !in.archive.Has(examples) && misfit.MatchString(err.Error()) && !errors.Is(err, chain.ErrNoInputShape):
		refusal.Raise("%w; a sample was taken to be one flat row, as %w", err, chain.ErrNoInputShape)
	default:
		refusal.Raise("%w", err)
	}
	return result
}

const examples = "traced_inputs.pkl"

var misfit = regexp.MustCompile(`shape|axis|axes`)

// inputs declares what forward takes: the examples that the model was traced with, or else a
// tensor for each argument that has no default.
func (in *interpreter) inputs(forward *statement) (inputs []any) {
	if in.archive.Has(examples) {
		traces, _ := pytorch.Unpickle(in.archive, "traced_inputs", in.Budget).(*pickle.Object)
		for _, example := range pickle.Elements(traces.Get("forward")) {
			inputs = append(inputs, in.like(example))
		}
	}
	if inputs != nil {
		return inputs
	}
	c := &cursor{forward.tokens[2:]}
	c.expect("(")
	c.skipType() // self
	for c.accept(",") {
		name := c.next()
		isTensor := c.peek(1) == "Tensor"
		c.skipType()
		if c.peek(0) == "=" {
			break
		}
		if !isTensor {
			refusal.Raise("the argument %.40q of forward is not a tensor: trace the model with example inputs", name)
		}
		inputs = append(inputs, aten.NewVariable(in.Input(nil, "")))
	}
	if len(inputs) > 1 && in.InputShape != nil {
		refusal.Raise("the model has %d inputs, and --input-shape describes one: trace the model with example inputs", len(inputs))
	}
	return inputs
}

// like declares an input for each tensor of an example, which may be a tuple, a list or a dictionary.
func (in *interpreter) like(example any) any {
	defer in.descend()()
	in.Spend(64)
	if t, ok := example.(*tensor.Tensor); ok {
		return aten.NewVariable(in.Input(t.Shape, t.Type))
	}
	if pairs := pickle.Entries(example); pairs != nil {
		var d dictionary
		for _, pair := range pairs {
			key, _ := pair.Key.(string)
			d.keys, d.values = append(d.keys, key), append(d.values, in.like(pair.Value))
		}
		return d
	}
	items := []any{}
	for _, item := range pickle.Elements(example) {
		items = append(items, in.like(item))
	}
	return items
}
