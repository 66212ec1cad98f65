package models

import (
	"fmt"
	"strconv"
	"strings"
)

var kindNames = [...]string{
	Unknown: "unknown", Identity: "identity", Sigmoid: "sigmoid", Tanh: "tanh", ReLU: "relu",
	ReLU6: "relu6", Hardtanh: "hardtanh", LeakyReLU: "leaky_relu", ELU: "elu", GELU: "gelu",
	GELUTanh: "gelu_tanh", SiLU: "silu", Softplus: "softplus", Softsign: "softsign",
	Hardswish: "hardswish", Mish: "mish", SELU: "selu", CELU: "celu", Gaussian: "gaussian",
}

var kindAliases = map[string]Kind{"logistic": Sigmoid, "swish": SiLU, "linear": Identity}

// ActivationNames lists the activations that a dense hidden layer can have.
func ActivationNames() []string {
	return append([]string(nil), kindNames[Identity:Gaussian]...)
}

// Name is the activation's kind, without parameters.
func (a Activation) Name() string { return kindNames[a.Kind] }

// String is the name, followed by any parameters that are not the default: "leaky_relu:0.2".
func (a Activation) String() string {
	switch {
	case a == NewActivation(a.Kind):
		return a.Name()
	case a.Kind == Hardtanh:
		return fmt.Sprintf("%s:%v:%v", a.Name(), a.Min, a.Max)
	default:
		return fmt.Sprintf("%s:%v", a.Name(), a.Alpha)
	}
}

// ParseActivation reads what [Activation.String] writes, in any letter case, and also PyTorch's
// spelling, such as "LeakyReLU(0.2)".
func ParseActivation(text string) (Activation, error) {
	fields := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(":(,)", r) })
	if len(fields) == 0 {
		fields = []string{""}
	}
	a := NewActivation(kindNamed(fields[0]))
	if a.Kind == Unknown {
		return a, fmt.Errorf("%q is not an activation: choose from %s", text, strings.Join(ActivationNames(), ", "))
	}
	var slots []*float64
	switch a.Kind {
	case Hardtanh:
		slots = []*float64{&a.Min, &a.Max}
	case LeakyReLU, ELU, CELU, Softplus:
		slots = []*float64{&a.Alpha}
	}
	parameters := fields[1:]
	if len(parameters) != 0 && len(parameters) != len(slots) {
		return a, fmt.Errorf("%q: %s takes %d parameters", text, a.Name(), len(slots))
	}
	for i, parameter := range parameters {
		value, err := strconv.ParseFloat(strings.TrimSpace(parameter), 64)
		if err != nil {
			return a, fmt.Errorf("%q: the parameter %q is not a number", text, parameter)
		}
		*slots[i] = value
	}
	return a, a.Validate()
}

// ParseActivations reads a list with commas between its activations.
func ParseActivations(text string) ([]Activation, error) {
	var activations []Activation
	start, depth := 0, 0
	for i, r := range text + "," {
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth--
		case r == ',' && (depth == 0 || i == len(text)):
			a, err := ParseActivation(text[start:i])
			if err != nil {
				return nil, err
			}
			activations, start = append(activations, a), i+1
		}
	}
	return activations, nil
}

func kindNamed(name string) Kind {
	squeeze := strings.NewReplacer("_", "", "-", "", " ", "").Replace
	name = strings.TrimPrefix(squeeze(strings.ToLower(name)), "nn.")
	for kind, known := range kindNames {
		if squeeze(known) == name {
			return Kind(kind)
		}
	}
	return kindAliases[name]
}

// MarshalText writes [Activation.String].
func (a Activation) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads as [ParseActivation] does.
func (a *Activation) UnmarshalText(text []byte) (err error) {
	*a, err = ParseActivation(string(text))
	return err
}
