// Package sb3 reads the archives that Stable-Baselines3 saves. They hold a state dict, and the class
// and settings of the policy, which say what its layers compute.
package sb3

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/modelfile/internal/archive"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/pickle"
	"ftnet/models/modelfile/internal/pytorch"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/statedict"
	"ftnet/models/modelfile/internal/tensor"
)

const weightsEntry = "policy.pth"

// family is what the library's source says of the policy classes in one of its modules.
type family struct {
	activation models.Kind // the default
	parts      []string    // the modules that lead to the action, of which some may be empty
	squashed   bool        // the action is the tanh of what they give
}

var (
	actorCritic = family{models.Tanh, []string{"mlp_extractor.shared_net", "mlp_extractor.policy_net", "action_net"}, false}
	softActor   = family{models.ReLU, []string{"actor.latent_pi", "actor.mu"}, true}
	families    = map[string]family{
		"stable_baselines3.common.policies":    actorCritic,
		"sb3_contrib.common.maskable.policies": actorCritic,
		"stable_baselines3.sac.policies":       softActor,
		"sb3_contrib.tqc.policies":             softActor,
		"stable_baselines3.td3.policies":       {models.ReLU, []string{"actor.mu"}, true},
		"stable_baselines3.dqn.policies":       {models.ReLU, []string{"q_net.q_net"}, false},
	}
)

// settings is the readable part of the entry "data".
type settings struct {
	Class struct {
		Module string `json:"__module__"`
	} `json:"policy_class"`
	Policy struct {
		Activation string   `json:"activation_fn"`
		Extractor  string   `json:"features_extractor_class"`
		Squash     bool     `json:"squash_output"`
		ClipMean   *float64 `json:"clip_mean"`
	} `json:"policy_kwargs"`
	Observations struct {
		Class string `json:":type:"`
		Type  string `json:"dtype"`
	} `json:"observation_space"`
}

// Enter reports whether the archive is one of Stable-Baselines3's.
func Enter(a *archive.Archive) bool {
	return len(a.Names) > 1 && a.Enter(weightsEntry) && a.Has("data")
}

// Python writes these where JSON has no number for them.
var notNumbers = regexp.MustCompile(`(?m)(-?Infinity|NaN)(,?\r?)$`)

// Trace reads the network that chooses the action, or the parts that the user selected.
func Trace(g *chain.Graph, a *archive.Archive) *chain.Flow {
	var s settings
	refusal.Check(json.Unmarshal(notNumbers.ReplaceAll(a.Text("data"), []byte("null$2")), &s))
	tensors := weights(g, a)
	g.Format = "Stable-Baselines3"
	f, known := families[s.Class.Module]
	if !known {
		g.Assume("The policy's class is from %.80q, whose code the archive does not hold.", s.Class.Module)
		return statedict.Trace(g, tensors)
	}
	s.refuseExtractor(tensors)
	s.assumeInput(g)
	acting := g.Select == "" || g.Select == "actor" && f.squashed
	if acting {
		g.Select = strings.Join(slices.DeleteFunc(slices.Clone(f.parts), func(part string) bool {
			return !slices.ContainsFunc(tensors, func(t *tensor.Tensor) bool { return statedict.Under(t.Name, part) })
		}), ",")
		g.Assume("The outputs are the action's scores or its mean, before they are clipped or scaled to the action space.")
	}
	layers, activate := statedict.Layers(g, tensors), s.activation(g, f)
	x := g.Input([]int{chain.Batch, layers[0].In}, "")
	for i, layer := range layers {
		if i > 0 {
			x = activate(x)
		}
		x = layer.Apply(x)
	}
	return s.finish(x, f, layers[len(layers)-1].Name, acting)
}

func weights(g *chain.Graph, a *archive.Archive) []*tensor.Tensor {
	var root any
	file, magic := a.Part(weightsEntry), make([]byte, 2)
	_, err := file.ReadAt(magic, 0)
	refusal.Check(err)
	if bytes.Equal(magic, []byte("PK")) {
		inner := archive.Open(file, g.Budget)
		inner.Enter("data.pkl")
		root = pytorch.Unpickle(inner, "data", g.Budget)
	} else {
		root = pytorch.UnpickleStream(file, g.Budget)
	}
	dict, ok := root.(*pickle.Object)
	if !ok {
		refusal.Damaged("%s holds no state dict", weightsEntry)
	}
	return pytorch.StateTensors(dict)
}

var plainExtractor = regexp.MustCompile(`^$|'stable_baselines3\.common\.torch_layers\.(Flatten|Combined)Extractor'`)

func (s *settings) refuseExtractor(tensors []*tensor.Tensor) {
	if !plainExtractor.MatchString(s.Policy.Extractor) ||
		slices.ContainsFunc(tensors, func(t *tensor.Tensor) bool { return strings.Contains(t.Name, "features_extractor.") }) {
		refusal.Raise("the policy has a features extractor, such as a convolutional one, whose code the archive does not hold: %s", refusal.ExportCure)
	}
}

func (s *settings) assumeInput(g *chain.Graph) {
	g.Assume("The input is the observation as the policy gets it, after any VecNormalize, whose statistics the archive does not hold.")
	if !strings.HasSuffix(s.Observations.Class, ".Box'>") || s.Observations.Type == "uint8" {
		g.Assume("The input is taken after the policy's own preprocessing: choices one-hot, images divided by 255, and a dictionary's entries joined.")
	}
}

var builtIn = regexp.MustCompile(`^<class 'torch\.nn\.modules\.\w+\.(\w+)'>$`)

// activation is what the library puts between layers: the recorded class, built without arguments.
func (s *settings) activation(g *chain.Graph, f family) func(*chain.Flow) *chain.Flow {
	a := models.NewActivation(f.activation)
	if s.Policy.Activation == "" {
		g.Assume("The archive names no activation, so it is the default of its policy class, %s.", a)
		return func(x *chain.Flow) *chain.Flow { return x.Activate(a) }
	}
	class := builtIn.FindStringSubmatch(s.Policy.Activation)
	if class == nil {
		return func(x *chain.Flow) *chain.Flow { return x.Unrecorded(refusal.List([]string{s.Policy.Activation})) }
	}
	a, err := models.ParseActivation(class[1])
	if err != nil {
		refusal.Raise("the policy's activation %.80q is not supported", class[1])
	}
	return func(x *chain.Flow) *chain.Flow { return x.Activate(a) }
}

// finish adds what follows the last layer: within its own module, and on the way to the action.
func (s *settings) finish(y *chain.Flow, f family, last string, acting bool) *chain.Flow {
	const defaultClipMean = 2.0
	inMean := strings.HasPrefix(last, "actor.mu.") || strings.HasPrefix(last, "actor_target.mu.")
	soft := slices.Equal(f.parts, softActor.parts)
	if inMean && soft { // only state-dependent exploration makes a sequence of it
		limit := *cmp.Or(s.Policy.ClipMean, new(defaultClipMean))
		y = y.Clip(-limit, limit)
	}
	if inMean && !soft || acting && (f.squashed || s.Policy.Squash) {
		y = y.Activate(models.NewActivation(models.Tanh))
	}
	return y
}
