package tflite

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
)

// node is one of the graph's operators.
type node struct {
	*reader
	entry, options  table
	op, custom      string
	name            string
	readable        bool     // its kind, options and outputs gave no cause to refuse it
	inputs, outputs []*value // an input that is left out is nil
}

func (r *reader) node(entry table) *node {
	code := r.model.item(modelCodes, entry.integer(operatorCode), "kind of operator")
	builtin := max(code.small(codeSmall), code.integer(codeLarge))
	n := &node{reader: r, entry: entry, op: fmt.Sprintf("operator %d", builtin), custom: code.text(codeCustom)}
	if builtin < len(builtins) {
		n.op = builtins[builtin]
	}
	for _, index := range r.ints(entry, operatorInputs) {
		var v *value
		if index != -1 {
			v = r.operand(index)
			v.readers = append(v.readers, n)
		}
		n.inputs = append(n.inputs, v)
	}
	for _, index := range r.ints(entry, operatorOutputs) {
		v := r.define(index)
		v.source, n.outputs = n, append(n.outputs, v)
	}
	return n
}

// run computes the outputs, or leaves in them the reason why it cannot.
func (n *node) run() {
	if len(n.outputs) == 0 {
		return
	}
	err := refusal.Catch(func() {
		n.refuseByName()
		n.readOptions()
		for _, v := range n.outputs {
			v.requireKnownType()
		}
		n.readable = true
		if !n.layer() && !n.move() && !n.elementwise() && !n.ending() {
			chain.Unsupported(n.op)
		}
	})
	if earlier, ok := errors.AsType[unheld](err); ok {
		err = earlier.error
	} else if err != nil {
		err = fmt.Errorf("%s %.80q: %w", n.op, n.name, err)
	}
	for _, v := range n.outputs {
		if err == nil && v.held == nil {
			err = fmt.Errorf("%s %.80q has an empty output, or too many, which is not supported", n.op, n.name)
		}
		v.err = err
		chain.Label(v.held, n.name)
	}
}

func (n *node) refuseByName() {
	among := func(names string) bool { return slices.Contains(strings.Fields(names), n.op) }
	switch {
	case n.op == "CUSTOM" && strings.HasPrefix(n.custom, "Flex"):
		refusal.Raise("%.80q is a Flex operator, which runs in TensorFlow itself and is not supported: convert the model without SELECT_TF_OPS", n.custom)
	case n.op == "CUSTOM":
		refusal.Raise("%.80q is a custom operator, whose code the file does not hold: use the model from before it was added or compiled for an accelerator", n.custom)
	case among("IF WHILE CALL STABLEHLO_WHILE STABLEHLO_CASE"):
		refusal.Raise("control flow, as in a recurrent layer or a tf.cond, is not supported: convert a model without loops and branches")
	case among("SVDF VAR_HANDLE READ_VARIABLE") || strings.HasSuffix(n.op, "LSTM") || strings.HasSuffix(n.op, "RNN"):
		refusal.Raise("it keeps a state between runs, as a recurrent or streaming layer does, which is not supported: convert a model that takes its whole input at once")
	case among("TRANSPOSE_CONV CONV_3D_TRANSPOSE"):
		refusal.Raise("transposed convolutions are not supported")
	case among("FAKE_QUANT"):
		refusal.Raise("it only imitates quantisation, which is not supported: %s", fullInteger)
	}
}

// readOptions refuses the options that a later schema has added.
func (n *node) readOptions() {
	known, kind := optionTables[n.op], n.entry.small(operatorOptionsType)
	if known.kind == 0 || kind == 0 {
		return
	}
	if kind != known.kind {
		refusal.Damaged("it has another operator's options")
	}
	n.options = n.entry.child(operatorOptions)
	n.Spend(len(n.options.fields))
	for field := known.fields; field < len(n.options.fields)/2; field++ {
		if n.options.has(field) {
			refusal.Raise("it has an option that is newer than TensorFlow 2.19, and not supported")
		}
	}
}

func (n *node) optional(i int) *value {
	if i >= len(n.inputs) {
		return nil
	}
	return n.inputs[i]
}

func (n *node) in(i int) *value {
	if n.optional(i) == nil {
		refusal.Damaged("an operand is missing")
	}
	return n.inputs[i]
}

func (n *node) out() *value { return n.outputs[0] }

// list reads an operand that holds sizes or axes.
func (n *node) list(i int) []int { return n.in(i).constant().Ints() }

// setting reads an operand that holds one size or axis.
func (n *node) setting(i int) int {
	list := n.list(i)
	if len(list) != 1 {
		refusal.Damaged("it has %d numbers for one setting", len(list))
	}
	return list[0]
}

// requireAlike checks that the operands have the output's type.
func (n *node) requireAlike(operands ...*value) {
	for _, v := range operands {
		if out := n.out(); v.kind != out.kind || v.coded() != out.coded() {
			v.get()
			refusal.Raise("it takes %s and gives %s, or only one of them is quantised, which is not supported", v.kind, out.kind)
		}
	}
}

// requireFloatModel refuses float arithmetic in an integer model, where no proof allows for its rounding.
func (n *node) requireFloatModel() {
	if n.integer {
		refusal.Raise("it computes in floats, in a model that otherwise computes in integers, which is not supported: %s", fullInteger)
	}
}
