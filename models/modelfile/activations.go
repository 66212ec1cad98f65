package modelfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/onnx"
	"ftnet/models/modelfile/internal/record"
	"ftnet/models/modelfile/internal/refusal"
)

// MissingActivationsError says that a file does not record its activations, which are never guessed.
type MissingActivationsError struct {
	Model *Model // complete, but that some hidden activations are of the kind [models.Unknown]
	Flag  string // the flag to add, with NAME for each missing activation

	held   string
	uneven bool
}

func (e *MissingActivationsError) Error() string {
	net := e.Model.Network
	message := fmt.Sprintf("the file does not record the activations of its network, of widths %v: add %s, where NAME is one of %s",
		net.Widths(), e.Flag, strings.Join(models.ActivationNames(), ", "))
	if net.Depth() > 1 && !e.uneven && !slices.ContainsFunc(hiddenNodes(net), known) {
		message += " (a single name stands for all layers)"
	}
	if e.held != "" {
		message += "; the model holds " + e.held + " but not the code that applies them"
	}
	return message
}

// hiddenNodes lists the nodes whose values are the hidden layers' neurons.
func hiddenNodes(net *models.Network) (nodes []*models.Node) {
	for _, layer := range net.HiddenLayers() {
		nodes = append(nodes, net.Node(layer.Node))
	}
	return nodes
}

func known(layer *models.Node) bool { return layer.Activation.Kind != models.Unknown }

func missingActivations(model *Model, g *chain.Graph) error {
	var names []string
	for _, layer := range hiddenNodes(model.Network) {
		if known(layer) {
			names = append(names, layer.Activation.String())
		} else {
			names = append(names, "NAME")
		}
	}
	if !slices.Contains(names, "NAME") {
		return nil
	}
	return &MissingActivationsError{model, "--activation " + strings.Join(names, ","), g.HeldNames(), g.Uneven != ""}
}

// agree reports whether two activations are one function, as far as a float32 parameter can tell.
func agree(a, b models.Activation) bool {
	canonical := func(a models.Activation) models.Activation {
		if a.Kind == models.ReLU6 {
			a.Kind = models.Hardtanh
		}
		if a.Kind == models.CELU && a.Alpha == 1 {
			a.Kind = models.ELU
		}
		a.Alpha, a.Min, a.Max = float64(float32(a.Alpha)), float64(float32(a.Min)), float64(float32(a.Max))
		return a
	}
	return canonical(a) == canonical(b)
}

// fits reports whether a layer, as its file describes it, may have the activation.
func fits(layer *models.Node, a models.Activation) bool {
	if known(layer) {
		return agree(layer.Activation, a)
	}
	return a.Kind != models.Gaussian
}

func applyActivations(g *chain.Graph, model *Model, given []models.Activation) {
	net := model.Network
	switch {
	case len(given) == 0:
		return
	case len(given) == net.Depth()+1 && (len(given) > 1 || model.HeadUnknown && given[0].Kind == models.Identity):
		applyHead(g, model, given[net.Depth()])
	case len(given) != 1 && len(given) != net.Depth():
		refusal.Raise("--activation lists %d activations, but the network, of widths %v, has %d hidden layers: "+
			"give one for all, or one each and then any that follows the output layer", len(given), net.Widths(), net.Depth())
	}
	if len(given) < net.Depth() && g.Uneven != "" {
		refusal.Raise("%s: give --activation for each of the %d hidden layers, with identity where there is none", g.Uneven, net.Depth())
	}
	for i, layer := range hiddenNodes(net) {
		a := given[i%len(given)]
		switch err := a.Validate(); {
		case err != nil:
			refusal.Raise("--activation: %w", err)
		case !fits(layer, a) && known(layer):
			refusal.Raise("--activation %s contradicts the file, which records %s for layer %d: leave the flag out, or correct it", a, layer.Activation, i+1)
		case !fits(layer, a):
			refusal.Raise("--activation %s contradicts the file, whose layer %d is fully connected", a, i+1)
		case !known(layer):
			layer.Activation = a
			g.Assume("The activations that the file does not record are as given with --activation.")
		}
	}
	for _, held := range g.Held {
		checkHeld(held, given)
	}
}

// applyHead takes the activation after the output layer, where identity stands for none.
func applyHead(g *chain.Graph, model *Model, a models.Activation) {
	net, head := model.Network, models.Head{}
	if a.Kind != models.Identity {
		head.Activation = a
	}
	if err := head.Validate(net.Outputs()); err != nil {
		refusal.Raise("--activation: %w", err)
	}
	if !model.HeadUnknown {
		if !sameHead(net.Head, head) {
			refusal.Raise("--activation %s contradicts the file, which has %s after the output layer: leave the last name out, or correct it",
				a, cmp.Or(net.Head.Name(), "nothing"))
		}
		return
	}
	net.Head, model.HeadUnknown = head, false
	for i, text := range g.Assumptions {
		g.Assumptions[i] = strings.TrimSuffix(text, " "+chain.BeforeAnyHead)
	}
	g.Assume("The output layer is followed by %s, as given with --activation.", cmp.Or(head.Name(), "nothing"))
}

// allowForSoftplus covers PyTorch's switch from softplus to z, which is a jump of float32's size.
func allowForSoftplus(net *models.Network) {
	for i := range net.Nodes {
		node := &net.Nodes[i]
		if node.Activation.Kind == models.Softplus || i == len(net.Nodes)-1 && net.Head.Activation.Kind == models.Softplus {
			node.File.Activation = node.File.Activation.Coarser(models.Float32)
		}
	}
}

// checkHeld refuses leaky_relu for a model that holds LeakyReLU(0.2). A module of another kind
// proves nothing, as it may be a head, or unused.
func checkHeld(held chain.Held, given []models.Activation) {
	family := func(a models.Activation) string {
		if a.Kind == models.SELU || a.Kind == models.CELU {
			return "elu"
		}
		return strings.TrimSuffix(a.Name(), "_tanh")
	}
	meant := held.Trained || slices.ContainsFunc(given, func(a models.Activation) bool { return family(a) == family(held.Function) })
	if meant && !slices.ContainsFunc(given, func(a models.Activation) bool { return agree(a, held.Function) }) {
		refusal.Raise("--activation contradicts the file, which holds %.80q: write %s for the layers that use it", held.Name, held.Function)
	}
}

// applyRecord completes a model from ftnet's own record, which may not contradict the file's graph.
func applyRecord(model *Model, text []byte) {
	if text == nil {
		return
	}
	net := model.Network
	stored, err := record.Decode(text)
	if err == nil {
		err = stored.Check(net)
	}
	if err != nil {
		refusal.Raise("its ftnet record is not usable: %w", err)
	}
	for i, layer := range net.Layers()[:len(stored.Gains)] { // a graph's record may list none
		net.Node(cmp.Or(layer.Weights, layer.Node)).Gain = stored.Gains[i]
	}
	if net.Integer() { // its activations are tables, and a quantiser keeps the float model's record
		stored.Activations = nil
	}
	for i, layer := range hiddenNodes(net)[:len(stored.Activations)] {
		a := stored.Activations[i]
		if err := a.Validate(); err != nil || !fits(layer, a) {
			refusal.Raise("its ftnet record gives layer %d the activation %s, which contradicts the rest of the file", i+1, a)
		}
		layer.Activation = a
	}
	head, _ := stored.WholeHead() // Check has parsed it
	if model.Format == onnx.Format && stored.Requirement == nil && stored.Nominal == nil && !sameHead(net.Head, head) {
		head = net.Head // of another of the graph's outputs, and no figure in the record depends on it
	}
	if (!net.Head.None() || model.Format == onnx.Format || model.Format == TFLite) && !sameHead(net.Head, head) {
		refusal.Raise("its ftnet record has the head %q, but its graph has %q", stored.Head, net.Head.Name())
	}
	if !net.Head.None() && !sameScaling(net.Head, head, net.Outputs()) {
		refusal.Raise("its ftnet record and its graph differ in the scaling after the head")
	}
	model.HeadApart = net.Head.None() && !head.None()
	head.Integer = net.Head.Integer
	net.Head, model.Record = head, stored.Record
}

func sameHead(g, h models.Head) bool {
	return g.Softmax == h.Softmax && agree(g.Activation, h.Activation)
}

func sameScaling(g, h models.Head, outputs int) bool {
	for k := range outputs {
		if g.ScaleOf(k) != h.ScaleOf(k) || g.ShiftOf(k) != h.ShiftOf(k) {
			return false
		}
	}
	return true
}
