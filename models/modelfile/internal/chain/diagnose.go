package chain

import (
	"strings"

	"ftnet/models/modelfile/internal/refusal"
)

const recurrent, attention = "belongs to a recurrent layer", "belongs to an attention layer"

// diagnoses are tried in order, on a name in lower case without underscores.
var diagnoses = []struct{ words, meaning string }{
	{"quant qlinear packedparams matmulinteger", "is a quantised operator other than those of static int8 in ONNX and TensorFlow Lite"},
	{"convtranspose deconv", "is a transposed convolution"},
	{"conv3d pool3d", "slides over three axes"},
	{"lstm gru rnn weightih weighthh", recurrent},
	{"groupnorm instancenorm rmsnorm normaliz lrn", "is a normalisation other than BatchNorm and LayerNorm"},
	{"attention attn transformer inproj", attention},
	{"embed", "is an embedding, which looks rows up by index"},
	{"random multinomial bernoulli", "draws random numbers"},
	{"shrink glu rrelu softmin threshold", "is an activation of another kind"},
}

func diagnose(name string) string {
	if meaning := Diagnosis(name); meaning != "" {
		return meaning + ", and is not supported"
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
