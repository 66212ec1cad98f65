package tflite

import (
	"errors"
	"fmt"
	"io"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"ftnet/models"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
	"ftnet/models/quantise"
)

// activations gives the operator of each activation that has an int8 reference kernel.
var activations = map[models.Kind]string{
	models.Sigmoid: "LOGISTIC", models.Tanh: "TANH", models.LeakyReLU: "LEAKY_RELU",
	models.GELU: "GELU", models.GELUTanh: "GELU", models.Hardswish: "HARD_SWISH", models.SiLU: "LOGISTIC",
}

// int8Versions gives the version with which an operator came to take int8, where that is not 1.
var int8Versions = map[string]int32{"FULLY_CONNECTED": 4, "DEQUANTIZE": 2, "LOGISTIC": 2, "TANH": 2, "LEAKY_RELU": 2, "GELU": 2, "MUL": 2}

// CheckInteger says why [WriteInteger] cannot write an activation.
func CheckInteger(a models.Activation) error {
	if !quantise.Saturates(a) && activations[a.Kind] == "" {
		return errors.New("TensorFlow Lite has no int8 reference kernel for it")
	}
	return nil
}

// writer adds operators to a graph. Each reads the current tensor, and its result becomes the current one.
type writer struct {
	*flatbuffers.Builder
	tensors, operators, buffers []offset
	kinds                       []string // of operator
	current, width              int
}

// WriteInteger writes a chain as a graph from "input" to "output", both float32, with a free batch size.
func WriteInteger(out io.Writer, chain *quantise.Chain, ownRecord []byte) error {
	w := &writer{Builder: flatbuffers.NewBuilder(0), width: chain.Layers[0].In}
	w.buffer(nil) // of every computed tensor
	float := models.Coding{Format: models.Float32}
	w.current = w.computed("input", float)
	for _, step := range chain.Before {
		w.scale(step, step.By.Name+"/result")
	}
	w.add("QUANTIZE", w.computed("input/quantise", chain.Input), nil)
	for l, layer := range chain.Layers {
		w.layer(fmt.Sprint(2*l), layer) // as in a state dict
	}
	names := append([]string{"dequantise", "output/shifted"}[:len(chain.After)], "output")
	w.add("DEQUANTIZE", w.computed(names[0], float), nil)
	for i, step := range chain.After {
		w.scale(step, names[i+1])
	}
	w.finish(ownRecord)
	_, err := out.Write(w.FinishedBytes())
	return err
}

func (w *writer) scale(step *op.Scale, name string) {
	float := models.Coding{Format: models.Float32}
	by := w.stored(step.By.Name, float, step.By.Values, step.Width)
	w.add(map[op.Arithmetic]string{op.Minus: "SUB", op.Over: "DIV"}[step.Arithmetic], w.computed(name, float), fields{}, by)
}

func (w *writer) layer(name string, layer quantise.Layer) {
	const fusedReLU = 1
	a, options := layer.Activation, fields{}
	if quantise.Saturates(a) && a.Range().Lo == 0 {
		options[0] = byte(fusedReLU)
	}
	weights := w.stored(name+".weight", layer.Weights.Codings[0], quantise.Codes(layer.Weights), layer.Out, layer.In)
	bias := w.stored(name+".bias", layer.Bias.Codings[0], quantise.Codes(layer.Bias), layer.Out)
	w.width = layer.Out
	w.add("FULLY_CONNECTED", w.computed(name+"/BiasAdd", layer.Sums), options, weights, bias)
	if quantise.Saturates(a) {
		return
	}
	kind, sums := activations[a.Kind], w.current
	switch a.Kind {
	case models.SiLU:
		w.add(kind, w.computed(name+"/gate", quantise.Logistic), nil)
		w.add("MUL", w.computed(name+"/silu", layer.Sent), fields{}, sums)
		return
	case models.LeakyReLU:
		options = fields{0: float32(a.Alpha)}
	case models.GELU:
		options = fields{}
	case models.GELUTanh:
		options = fields{0: byte(1)}
	default:
		options = nil
	}
	w.add(kind, w.computed(name+"/"+a.Name(), layer.Sent), options)
}

func (w *writer) add(kind string, result int, options fields, operands ...int) {
	if !slices.Contains(w.kinds, kind) {
		w.kinds = append(w.kinds, kind)
	}
	operator := fields{
		operatorCode:   int32(slices.Index(w.kinds, kind)),
		operatorInputs: w.integers(slices.Concat([]int{w.current}, operands)...), operatorOutputs: w.integers(result),
	}
	if options != nil {
		operator[operatorOptionsType], operator[operatorOptions] = byte(optionTables[kind].kind), w.table(options)
	}
	w.operators, w.current = append(w.operators, w.table(operator)), result
}

// computed declares a tensor that has rows of the current width.
func (w *writer) computed(name string, c models.Coding) int {
	return w.tensor(name, c, fields{tensorShape: w.integers(1, w.width), tensorSignature: w.integers(-1, w.width)})
}

func (w *writer) stored(name string, c models.Coding, values []float64, shape ...int) int {
	return w.tensor(name, c, fields{tensorShape: w.integers(shape...), tensorBuffer: w.buffer(tensor.Type(c.Format).Encode(values))})
}

func (w *writer) tensor(name string, c models.Coding, entry fields) int {
	entry[tensorName], entry[tensorType] = w.CreateString(name), byte(slices.Index(types, tensor.Type(c.Format)))
	if c.Format.Integer() {
		entry[tensorQuantisation] = w.table(fields{
			quantisationScales: w.numbers(tensor.Float32, c.Scale), quantisationZeros: w.numbers(tensor.Int64, float64(c.Zero)),
		})
	}
	w.tensors = append(w.tensors, w.table(entry))
	return len(w.tensors) - 1
}

// buffer stores bytes where kernels can use them in place, and returns their number.
func (w *writer) buffer(content []byte) int32 {
	const alignment = 16
	entry := fields{}
	if content != nil {
		w.Prep(alignment, len(content))
		entry[bufferData] = w.CreateByteVector(content)
	}
	w.buffers = append(w.buffers, w.table(entry))
	return int32(len(w.buffers) - 1)
}

func (w *writer) finish(ownRecord []byte) {
	const largestSmallCode = 127
	var codes, metadata []offset
	for _, kind := range w.kinds {
		code := slices.Index(builtins, kind)
		codes = append(codes, w.table(fields{codeSmall: byte(min(code, largestSmallCode)), codeVersion: max(int8Versions[kind], 1), codeLarge: int32(code)}))
	}
	if ownRecord != nil {
		metadata = append(metadata, w.table(fields{metadataName: w.CreateString(record.Key), metadataBuffer: w.buffer(ownRecord)}))
	}
	graph := w.table(fields{
		graphTensors: w.tables(w.tensors...), graphInputs: w.integers(0), graphOutputs: w.integers(w.current), graphOperators: w.tables(w.operators...),
	})
	w.FinishWithFileIdentifier(w.table(fields{
		modelVersion: int32(schemaVersion), modelCodes: w.tables(codes...), modelGraphs: w.tables(graph),
		modelBuffers: w.tables(w.buffers...), modelMetadata: w.tables(metadata...),
	}), []byte(identifier))
}

type offset = flatbuffers.UOffsetT

// fields is the content of a table, by the fields' numbers.
type fields map[int]any

func (w *writer) table(content fields) offset {
	const mostFields = 8
	w.StartObject(mostFields)
	for field := range mostFields {
		switch value := content[field].(type) {
		case offset:
			w.PrependUOffsetTSlot(field, value, 0)
		case int32:
			w.PrependInt32Slot(field, value, 0)
		case byte:
			w.PrependByteSlot(field, value, 0)
		case float32:
			w.PrependFloat32Slot(field, value, 0)
		}
	}
	return w.EndObject()
}

func (w *writer) tables(list ...offset) offset { return w.CreateVectorOfTables(list) }

func (w *writer) numbers(kind tensor.Type, values ...float64) offset {
	w.StartVector(kind.Size(), len(values), kind.Size())
	for _, b := range slices.Backward(kind.Encode(values)) {
		w.PlaceByte(b)
	}
	return w.EndVector(len(values))
}

func (w *writer) integers(list ...int) offset {
	w.StartVector(4, len(list), 4)
	for _, v := range slices.Backward(list) {
		w.PrependInt32(int32(v))
	}
	return w.EndVector(len(list))
}
