package configs

import (
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/fault"
)

// The limits on a network and a built-in data set, so that a slip of the finger does not fill memory.
const (
	maxWidth       = 1 << 16
	maxDepth       = 256
	maxHermiteRows = 50_000_000
)

// trainCheck keeps the first fault that it finds in the settings.
type trainCheck struct {
	cfg      *Train
	document *Document
	err      error
}

func (c *trainCheck) require(ok bool, key, format string, args ...any) {
	if !ok && c.err == nil {
		c.err = c.document.Errorf(key, format, args...)
	}
}

// forbid refuses keys that would be ignored without a word.
func (c *trainCheck) forbid(reason string, keys ...string) {
	for _, key := range keys {
		c.require(!c.document.Has(key), key, "%s: remove the key", reason)
	}
}

func (c *trainCheck) share(key string, value float64) {
	c.require(value >= 0 && value <= 1, key, "%v is not between 0 and 1", value)
}

func (c *trainCheck) probability(key string, value float64) {
	c.require(value >= 0 && value < 1, key, "%v must be at least 0 and below 1: write 0.2 for 20%%", value)
}

func (c *trainCheck) notNegative(key string, values ...float64) {
	for _, value := range values {
		c.require(value >= 0, key, "%v is negative, and must not be", value)
	}
}

// oneOrEach checks a list's length, unless the layers are not known yet.
func (c *trainCheck) oneOrEach(key string, length, layers int, what string) {
	c.require(length <= 1 || length == layers || c.cfg.Model.From != "", key,
		"%d values for %d %s: give one, or one for each", length, layers, what)
}

func (c *trainCheck) word(key string, value *string, choices ...string) {
	given := *value
	*value = strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(given))
	c.require(!c.document.Has(key) || slices.Contains(choices, *value), key, "%q is not one of %s", given, strings.Join(choices, ", "))
}

func (c *trainCheck) readWords() {
	c.word("data.task", (*string)(&c.cfg.Data.Task), string(models.Regression), string(models.Classification))
	c.word("model.type", &c.cfg.Model.Type, MLP, RBF)
	c.word("model.solver", &c.cfg.Model.Solver, ClosedForm, PseudoInverse, Gradient)
	c.word("model.start", &c.cfg.Model.Start, SpreadStart, RandomStart)
	c.readFaults()
	c.word("model.weights", (*string)(&c.cfg.Model.Weights), string(models.Float32), string(models.Int8))
	c.word("model.scaling", &c.cfg.Model.Scaling, ScalingAuto, ScalingFolded, ScalingApart)
	c.word("faults.scope", &c.cfg.Faults.Scope, "domain", "data")
	c.word("train.optimizer", &c.cfg.Train.Optimizer, Adam, AdamW, SGD)
	c.word("train.schedule", &c.cfg.Train.Schedule, Cosine, Linear, Constant)
	c.word("train.device", &c.cfg.Train.Device, CPU, CUDA)
}

func (c *trainCheck) all() {
	c.data()
	c.model()
	c.faults()
	c.loss()
	c.notNegative("train.learning_rate", c.cfg.Train.LearningRate)
	c.notNegative("train.weight_decay", c.cfg.Train.WeightDecay)
	c.notNegative("train.input_noise", c.cfg.Train.InputNoise)
	c.probability("train.dropout", c.cfg.Train.Dropout)
	c.require(c.cfg.Output != "", "output", "name a file, such as model.pt")
}

func (c *trainCheck) data() {
	d := c.cfg.Data
	c.require(d.Source != "", "data.source", "missing: name a data file, or %q for the built-in task", HermiteSource)
	c.probability("data.holdout", d.Holdout)
	c.require(d.Test.Labels == "" || d.Test.Source != "", "data.test.labels", "set data.test.source as well")
	if d.Source == BoxSource {
		c.box()
	} else {
		c.forbid("this is for data.source: box", "data.box.rows")
	}
	if d.Source != HermiteSource {
		return
	}
	c.require(d.Task != models.Classification, "data.task", "the Hermite task is a regression")
	c.require(d.Labels == "", "data.labels", "the Hermite task makes its own targets: remove the key")
	c.require(d.Test.Source == "", "data.test.source", "the Hermite task draws its own test rows: remove the key")
	c.require(len(d.InputRange) == 0, "data.input_range", "the Hermite task's box is data.hermite.from and to: set those")
	c.require(d.Hermite.From < d.Hermite.To, "data.hermite.to", "%v must be above from, which is %v", d.Hermite.To, d.Hermite.From)
	c.require(d.Hermite.Rows >= 2 && d.Hermite.Rows <= maxHermiteRows, "data.hermite.rows", "choose from 2 to %d rows", maxHermiteRows)
	c.notNegative("data.hermite.noise_variance", d.Hermite.NoiseVariance)
}

func (c *trainCheck) box() {
	c.require(c.cfg.Model.From != "", "data.source", "the targets of inputs from the box are a model's outputs: set model.from")
	c.require(c.cfg.Data.Task != models.Classification, "data.task", "inputs from the box have no labels, so the model's outputs are fitted: remove the key")
	c.forbid("the box gives the rows, and model.from their targets", "data.labels", "data.target", "data.holdout", "data.test.source")
	c.forbid("this is proved on rows of data: set faults.epsilon in its place", "faults.min_certified_accuracy")
	c.require(c.cfg.Faults.Scope != DataScope, "faults.scope", "there is no data to prove it on: remove the key")
	c.require(c.cfg.Data.Box.Rows >= 2, "data.box.rows", "choose at least 2 rows")
}

func (c *trainCheck) model() {
	m := c.cfg.Model
	switch {
	case m.From != "":
		c.forbid("the shape comes from model.from", "model.hidden", "model.centers", "model.sigma", "model.k", "model.start")
	case m.Type == RBF:
		c.forbid("an RBF network has only Gaussian centres", "model.hidden", "model.activation", "model.k", "model.start")
		c.forbid("an RBF network's distances are in the data's units", "model.scaling")
		c.require(!m.Int8(), "model.weights", "integer runtimes have no kernel for distances to centres: train an MLP, or remove the key")
		c.radial()
	default:
		c.forbid("this is for model.type: rbf", "model.centers", "model.sigma", "model.bias", "model.learn_centers", "model.learn_sigma")
		c.require(m.Solver == Gradient, "model.solver", "an MLP is trained by gradient: remove the key")
		c.dense()
	}
	c.require(m.Select == "" || m.From != "", "model.select", "set model.from as well")
	c.require(m.LayerOrder == nil || m.From != "", "model.layer_order", "set model.from as well")
	for _, setting := range c.cfg.gradientOnly() {
		c.require(!setting.on || m.Solver == Gradient, setting.key, "this needs model.solver: gradient, not %s", m.Solver)
	}
}

func (c *trainCheck) dense() {
	m := c.cfg.Model
	c.require(len(m.Hidden) > 0, "model.hidden", "missing: give the width of each hidden layer, such as [64, 64]")
	c.require(len(m.Hidden) <= maxDepth, "model.hidden", "%d layers, and the limit is %d", len(m.Hidden), maxDepth)
	for _, width := range m.Hidden {
		c.require(width >= 1 && width <= maxWidth, "model.hidden", "a layer has from 1 to %d neurons, not %d", maxWidth, width)
	}
	c.oneOrEach("model.activation", len(m.Activation), len(m.Hidden), "hidden layers")
	for _, activation := range m.Activation {
		c.require(activation.Kind != models.Gaussian, "model.activation", "for Gaussians, set model.type: rbf")
	}
	c.oneOrEach("model.k", len(m.K), len(m.Hidden), "hidden layers")
	for _, k := range m.K {
		c.require(k > 0, "model.k", "K must be positive, not %v", k)
	}
}

func (c *trainCheck) radial() {
	centers := c.cfg.Model.Centers
	c.require(centers.Count >= 1, "model.centers", "give a count such as 50, or a grid such as {from: -9, to: 9, count: 37}")
	c.require(len(centers.From) == len(centers.To), "model.centers", "a grid needs both from and to, with as many values in each")
	for i := range min(len(centers.From), len(centers.To)) {
		c.require(centers.From[i] < centers.To[i], "model.centers", "from must be below to")
	}
	c.notNegative("model.sigma", c.cfg.Model.Sigma)
}

func (c *trainCheck) depth() int { return max(1, len(c.cfg.Model.Hidden)) }

func (c *trainCheck) faults() {
	f := c.cfg.Faults
	layers := c.depth()
	c.hardware()
	if f.Model.Target() != fault.OnNeuron {
		layers++
	}
	c.oneOrEach("faults.count", len(f.Count), layers, "layers that can fail")
	c.probability("faults.rate", f.Rate)
	c.notNegative("faults.capacity", f.Capacity)
	c.require(f.Capacity == 0 || f.Model.Arbitrary(), "faults.capacity", "a %s fault has no capacity: remove the key, or choose a Byzantine faults.model", f.Model)
	for _, activation := range c.cfg.Model.Activation {
		c.require(!f.Model.Arbitrary() || f.Capacity > 0 || activation.Range().Bounded(), "faults.model",
			"a Byzantine %s neuron could send any value at all: set faults.capacity, or choose a bounded activation", activation)
	}
	c.thresholds()
}

func (c *trainCheck) thresholds() {
	f := c.cfg.Faults
	for _, epsilon := range f.Epsilon {
		c.require(epsilon > 0, "faults.epsilon", "ε must be positive, not %v", epsilon)
	}
	c.notNegative("faults.nominal_error", f.NominalError...)
	c.require(f.NominalError == nil || f.Epsilon != nil, "faults.nominal_error", "ε′ is a part of ε: set faults.epsilon as well")
	c.require(min(len(f.Epsilon), len(f.NominalError)) <= 1 || len(f.Epsilon) == len(f.NominalError), "faults.nominal_error",
		"%d values, and faults.epsilon has %d: give one, or one for each output", len(f.NominalError), len(f.Epsilon))
	for k, budget := range f.Budget() {
		c.require(budget > 0, "faults.nominal_error", "%v leaves nothing of ε = %v for faults: lower it", f.NominalError.Of(k), f.Epsilon.Of(k))
	}
	if f.MinCertifiedAccuracy != nil {
		c.share("faults.min_certified_accuracy", *f.MinCertifiedAccuracy)
	}
}

func (c *trainCheck) loss() {
	l, f := c.cfg.Loss, c.cfg.Faults
	c.share("loss.multi_node", l.MultiNode)
	c.share("loss.certified", l.Certified)
	c.notNegative("loss.max_weight", l.MaxWeight...)
	c.oneOrEach("loss.max_weight", len(l.MaxWeight), c.depth()+1, "weight matrices")
	c.require(!l.Theorem2.On() || len(f.Required()) > 0, "loss.theorem2", "set faults.count as well: how many faults to tolerate")
	c.require(!l.Theorem2.Auto || f.Epsilon != nil, "loss.theorem2", "auto aims at a budget: set faults.epsilon, or give a fixed weight")
	c.require(l.Certified == 0 || len(f.Required()) > 0, "loss.certified", "set faults.count as well: how many faults to tolerate")
	aimed := f.Epsilon != nil || f.MinCertifiedAccuracy != nil
	c.require(!l.KeepError || c.cfg.Model.From != "" && l.Certified > 0 && aimed, "loss.keep_error",
		"it steers loss.certified, from the error of model.from to faults.epsilon or faults.min_certified_accuracy: set those as well")
	c.require(!c.cfg.Harden || aimed, "harden", "there is nothing to aim for: set faults.epsilon or faults.min_certified_accuracy")
	c.require(!c.cfg.Harden || !c.cfg.Model.Int8(), "harden", "an int8 weight cannot be shared exactly between copies: remove the key")
	c.require(l.MultiNode == 0 || c.document.Has("faults.rate") || f.Model == fault.WeightDrift, "loss.multi_node", "set faults.rate as well: each site's chance of failing")
}
