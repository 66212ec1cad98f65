package chain

import (
	"strings"

	"ftnet/models/modelfile/internal/refusal"
)

const recurrent, attention = "belongs to a recurrent layer", "belongs to an attention layer"

// diagnoses are tried in order, on a name in lower case without underscores.
var diagnoses = []struct{ words, meaning string }{
	{"quant qlinear packedparams matmulinteger", "belongs to a quantised network, which computes with rounded values (use the float model)"},
	{"conv", "is a convolution"},
	{"lstm gru rnn weightih weighthh", recurrent},
	{"layernorm groupnorm instancenorm rmsnorm normaliz reducemean aten::mean", "makes each neuron depend on others, as LayerNorm and pooling do"},
	{"attention attn transformer inproj", attention},
	{"embed", "is an embedding, which looks rows up by index"},
	{"pool", "is a pooling layer"},
	{"concat aten::cat aten::stack split chunk", "joins or splits branches"},
	{"mish hardswish shrink glu rrelu softsign softmin threshold", "is an activation that is not supported"},
}

func diagnose(name string) string {
	if meaning := Diagnosis(name); meaning != "" {
		return meaning
	}
	return "is not supported"
}

// Diagnosis says what kind of unsupported thing a name stands for, or is empty.
func Diagnosis(name string) string {
	name = strings.ReplaceAll(strings.ToLower(name), "_", "")
	for _, d := range diagnoses {
		for word := range strings.FieldsSeq(d.words) {
			if strings.Contains(name, word) {
				return d.meaning
			}
		}
	}
	return ""
}

// Blame runs trace. A recurrent or attention layer starts with odd reshapes and zeros, so if trace
// refuses and the graph's operators include such a layer, that is named as the cause.
func Blame(trace func() *Flow, operators func() []string) (output *Flow) {
	err := refusal.Catch(func() { output = trace() })
	if err == nil {
		return output
	}
	for _, name := range operators() {
		if meaning := Diagnosis(name); meaning == recurrent || meaning == attention {
			Unsupported(name)
		}
	}
	refusal.Raise("%w", err)
	return nil
}
