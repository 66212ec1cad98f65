package pytorch

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/statedict"
)

type step = func(*chain.Flow) *chain.Flow

// leaf reads one of torch.nn's own layers.
func (m module) leaf() piece {
	if training, _ := m.get("training").(bool); training && (strings.Contains(m.builtIn(), "Dropout") || strings.Contains(m.builtIn(), "Norm")) {
		m.graph.Assume(chain.EvalMode)
	}
	switch m.builtIn() {
	case "Linear":
		dims := m.hooked()
		return piece{Unit: m.fieldsInUse(dims, "weight", "bias").Linear(m.graph, m.path, dims)}
	case "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "SyncBatchNorm":
		return piece{Unit: m.fieldsInUse(nil, "weight", "bias", "running_mean", "running_var").BatchNorm(m.path, m.number("eps"))}
	case "Identity":
		return m.piece("", func(x *chain.Flow) *chain.Flow { return x })
	case "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "AlphaDropout", "FeatureAlphaDropout":
		return m.piece("", func(x *chain.Flow) *chain.Flow { return chain.AsFlow(m.graph.Dropout(x, false)) })
	case "Flatten":
		return m.piece("", func(x *chain.Flow) *chain.Flow {
			return x.Reshape(chain.Flattened(x.Shape(), int(m.number("start_dim")), int(m.number("end_dim"))))
		})
	case "Unflatten":
		return m.piece("", func(x *chain.Flow) *chain.Flow {
			return x.Reshape(chain.Unflattened(x.Shape(), int(m.number("dim")), sizes(m.get("unflattened_size"))))
		})
	}
	if words := strings.Fields(operators[m.builtIn()]); len(words) > 0 {
		return m.placed(func(x *chain.Flow) *chain.Flow { return m.call(x, words[0], words[1:]...) })
	}
	if m.convolves() {
		return m.placed(m.convolve)
	}
	if !m.isActivation() {
		refusal.Within("module "+m.String(), func() { chain.Unsupported(m.builtIn()) })
	}
	return m.piece(m.builtIn(), m.activation())
}

func (m module) piece(activation string, apply step) piece {
	return piece{Unit: statedict.Unit{Name: m.path, Apply: func(x *chain.Flow) *chain.Flow {
		refusal.Within("module "+m.String(), func() { x = apply(x) })
		return x
	}}, activation: activation}
}

// placed is a piece that can be read only where the file says that it runs.
func (m module) placed(apply step) piece {
	p := m.piece("", apply)
	p.needsPlace, p.onMaps = m.String(), !strings.HasSuffix(m.builtIn(), "Norm")
	return p
}

func (m module) convolves() bool { return m.builtIn() == "Conv1d" || m.builtIn() == "Conv2d" }

// noActivation matches the names of classes that do something else than an activation does.
var noActivation = regexp.MustCompile(`(?i)pool|norm|conv|permut|transpos|squeez|concat|split|chunk|slice`)

// customLeaf reads a module of the user's own class that has no weights.
func (m module) customLeaf() piece {
	if slices.Contains([]string{"Flatten", "View", "Reshape"}, m.className()) {
		m.graph.Assume("Module %s is taken to do nothing but flatten each sample.", m)
		return m.piece("", func(x *chain.Flow) *chain.Flow { return x.Reshape(chain.Flattened(x.Shape(), 1, -1)) })
	}
	if noActivation.MatchString(m.className()) || chain.Diagnosis(m.className()) != "" {
		refusal.Raise("the file does not hold the code of module %s: %s", m, refusal.ExportCure)
	}
	return m.piece(m.className(), func(x *chain.Flow) *chain.Flow { return x.Unrecorded(m.String()) })
}

func (m module) isActivation() bool { return m.activation() != nil }

// activation returns what the module does, if it is a supported activation of torch.nn, or nil.
func (m module) activation() step {
	switch class := m.builtIn(); class {
	case "ReLU", "Sigmoid", "Tanh", "SiLU", "SELU", "Softsign", "Hardswish", "Mish":
		a, _ := models.ParseActivation(class)
		return func(x *chain.Flow) *chain.Flow { return x.Activate(a) }
	case "ReLU6", "Hardtanh":
		return func(x *chain.Flow) *chain.Flow { return x.Clip(m.number("min_val"), m.number("max_val")) }
	case "LeakyReLU":
		return func(x *chain.Flow) *chain.Flow {
			return x.Activate(models.Activation{Kind: models.LeakyReLU, Alpha: m.number("negative_slope")})
		}
	case "PReLU":
		return m.prelu
	case "ELU":
		return func(x *chain.Flow) *chain.Flow { return x.ELU(m.number("alpha"), 1, 1) }
	case "CELU":
		return func(x *chain.Flow) *chain.Flow { return x.CELU(m.number("alpha")) }
	case "Hardsigmoid":
		return func(x *chain.Flow) *chain.Flow { return x.HardSigmoid(1.0/6, 0.5) }
	case "GELU":
		approximate, _ := m.get("approximate").(string) // absent before PyTorch 1.12
		return func(x *chain.Flow) *chain.Flow { return x.GELU(cmp.Or(approximate, "none")) }
	case "Softplus":
		return func(x *chain.Flow) *chain.Flow { return x.Softplus(m.number("beta"), m.number("threshold")) }
	case "Softmax":
		return m.softmax(models.SoftmaxHead)
	case "LogSoftmax":
		return m.softmax(models.LogSoftmaxHead)
	}
	return nil
}

func (m module) prelu(x *chain.Flow) *chain.Flow {
	fields := m.fieldsInUse(nil, "weight")
	if len(fields) != 1 || fields["weight"] == nil {
		refusal.Damaged("a PReLU does not hold exactly one tensor")
	}
	return x.PReLU(x.PerChannel(fields["weight"]))
}

func (m module) softmax(head models.Softmax) step {
	return func(x *chain.Flow) *chain.Flow {
		switch rank := len(x.Shape()); {
		case m.get("dim") != nil:
			return x.SoftmaxAlong(head, int(m.number("dim")))
		case rank == 1 || rank == 3: // PyTorch's rule where no axis is given
			return x.SoftmaxAlong(head, 0)
		}
		return x.SoftmaxAlong(head, 1)
	}
}

func (m module) number(attribute string) float64 {
	switch value := m.get(attribute).(type) {
	case int:
		return float64(value)
	case float64:
		return value
	}
	refusal.Raise("the setting %s of module %s is not a plain Python number", attribute, m)
	return 0
}
