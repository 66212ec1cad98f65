// Package constraint adds fault tolerance to a gotch training loop.
//
// Describe your own [nn.Linear] layers to [New]. Then train on [Guard.Loss] or add
// [Guard.Penalty] to your own loss, call [Guard.Project] after each optimiser step, and finish
// with [Guard.Save]. ftlint certifies the saved file: no figure from this package is a proof.
//
// Every failure is returned as an error, libtorch's too. A returned tensor is the caller's to
// drop. A Guard is for one goroutine at a time.
package constraint

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/sugarme/gotch/nn"

	"ftnet/constraint/objective"
	"ftnet/internal/torch"
	_ "ftnet/internal/torch/gotchcache" // lets gotch start without a home folder
	"ftnet/models"
	"ftnet/models/fault"
)

// Config says what the layers compute and what they are to tolerate.
type Config struct {
	// Activation follows every layer but the last, and is named as for ftlint: "sigmoid", or
	// "relu,tanh" with one for each. It must be what your own forward pass applies.
	Activation string
	// K tunes the activations to this Lipschitz constant, so a sigmoid becomes σ(4Kx). Use
	// [Guard.Forward] then, or scale the sums in the same way. 0 leaves them as they are.
	K float64

	Faults     []int       // at most so many: one total, or one count for each layer that can fail
	FaultModel fault.Model // crash unless set
	Capacity   float64     // λ, for the Byzantine models
	FaultRate  float64     // each site's chance of failing, in the multi-node objective
	Epsilon    float64     // the error allowed in a regression; 0 for none
	Box        models.Box  // the range of each input
	WholeBox   bool        // the certified term covers the Box, and not each row

	// Drift is the share of itself by which every weight and bias may be off at once. It is for
	// fault.WeightDrift, which needs no Faults, and for fault.WeightStuckAt.
	Drift float64
	// StuckAt, Bits and Protect are written as ftlint's flags are: "0,max", "sign,mantissa" and "biases,w1".
	StuckAt, Bits, Protect string
	// Format is models.Int8 if the network will be quantised, with one scale for each matrix. Otherwise
	// it is float32 whose bits flip.
	Format models.Precision

	// Certified and MultiNode, from 0 to 1, are the shares of [Guard.Loss] that go to the worst
	// case and to the expectation under random faults. The plain loss has what is left.
	Certified, MultiNode float64
	// RampSteps is the number of calls of [Guard.Loss] over which the worst case is brought in.
	// About a third of the run suits a network that is not yet trained.
	RampSteps int
	// MaxWeight is the limit of [Guard.Project]: one for all layers, or one each, with 0 for none.
	MaxWeight []float64
	Seed      uint64 // of the sampled faults
}

// Guard computes fault-aware terms over layers that stay their owner's.
type Guard struct {
	config Config
	layers []*nn.Linear
	nodes  []models.Node   // the layers' activations and gains
	form   *models.Network // the layers as they were given
	faults objective.Faults
	rng    *rand.Rand
	steps  int
	task   models.Task // as the targets showed it
	// untracked is why the layers cannot be trained. They can still be clipped and saved.
	untracked error
}

// New checks the config against the layers, which are in the order in which they run.
func New(config Config, layers ...*nn.Linear) (*Guard, error) {
	g := &Guard{config: config, layers: slices.Clone(layers), rng: rand.New(rand.NewPCG(config.Seed, 0))}
	activations, err := config.activations(len(layers) - 1)
	if err == nil {
		err = config.validate(len(layers))
	}
	if err == nil {
		g.faults, err = config.faults()
	}
	if err != nil {
		return nil, fmt.Errorf("constraint: %w", err)
	}
	for _, a := range activations {
		g.nodes = append(g.nodes, models.Node{Activation: a, Gain: a.GainFor(config.K)})
	}
	g.nodes = append(g.nodes, models.Node{Activation: models.NewActivation(models.Identity)})
	err = g.borrow(func(net *objective.Network) (err error) {
		if err := checkSizes(net); err != nil {
			return err
		}
		g.form = net.Export()
		if err := g.form.Validate(); err != nil {
			return err
		}
		g.faults, err = g.faults.Settled(g.form)
		if err != nil {
			return fmt.Errorf("Config.Protect: %w", err)
		}
		g.untracked = g.checkTracked(net.Layers[0].Weight.Scope())
		if g.untracked != nil && config.Certified+config.MultiNode > 0 {
			return g.untracked
		}
		return g.faults.Validate(g.form, g.mix(), false)
	})
	if err != nil {
		return nil, err
	}
	return g, nil
}

// checkTracked names a layer whose weights no gradient can reach. gotch would train around it without a
// word, or end the process.
func (g *Guard) checkTracked(s *torch.Scope) error {
	for l, linear := range g.layers {
		if !s.Borrow(linear.Ws.Ctensor()).Tracked() {
			return fmt.Errorf("layer %d was built with autograd off, so its weights cannot learn: "+
				"build it outside ts.NoGrad, and call runtime.LockOSThread before you first use gotch", l+1)
		}
	}
	return nil
}

// checkSizes names a layer that does not fit the one before, or its own biases.
func checkSizes(net *objective.Network) error {
	before := net.Layers[0].Weight.Shape()[1]
	for l, layer := range net.Layers {
		shape := layer.Weight.Shape()
		switch out, in := shape[0], shape[1]; {
		case in < 1 || out < 1:
			return fmt.Errorf("layer %d has no weights", l+1)
		case in != before:
			return fmt.Errorf("layer %d takes %d values but layer %d gives %d", l+1, in, l, before)
		case layer.Bias.Exists() && layer.Bias.Elements() != out:
			return fmt.Errorf("layer %d has %d biases for %d neurons", l+1, layer.Bias.Elements(), out)
		}
		before = shape[0]
	}
	return nil
}

func (c Config) activations(hidden int) ([]models.Activation, error) {
	if hidden < 1 {
		return nil, errors.New("give at least two layers: without a hidden one, no neuron can fail")
	}
	activations, err := models.ParseActivations(c.Activation)
	switch {
	case err != nil:
		return nil, fmt.Errorf("Config.Activation: %w", err)
	case slices.Contains(activations, models.NewActivation(models.Gaussian)):
		return nil, errors.New("Config.Activation: a linear layer cannot be Gaussian; train RBF networks with fttrain")
	case len(activations) == 1:
		return slices.Repeat(activations, hidden), nil
	case len(activations) != hidden:
		return nil, fmt.Errorf("Config.Activation has %d names for %d hidden layers: give one, or one for each", len(activations), hidden)
	}
	return activations, nil
}

func (c Config) validate(layers int) error {
	if n := len(c.MaxWeight); n > 1 && n != layers {
		return fmt.Errorf("Config.MaxWeight has %d values for %d layers: give one, or one for each", n, layers)
	}
	for _, value := range append([]float64{c.K, c.Epsilon}, c.MaxWeight...) {
		if !(value >= 0) || math.IsInf(value, 1) {
			return fmt.Errorf("the fields K, Epsilon and MaxWeight must be finite and at least 0, not %v", value)
		}
	}
	if !(c.Certified >= 0 && c.Certified <= 1 && c.MultiNode >= 0 && c.MultiNode <= 1) {
		return fmt.Errorf("the shares Certified and MultiNode must be from 0 to 1, not %v and %v", c.Certified, c.MultiNode)
	}
	return nil
}

func (c Config) epsilon() models.PerOutput {
	if c.Epsilon == 0 {
		return nil
	}
	return models.PerOutput{c.Epsilon}
}

func (g *Guard) mix() objective.Mix {
	return objective.Mix{
		Certified: g.config.Certified, MultiNode: g.config.MultiNode, Epsilon: g.config.epsilon(),
		Strength: min(1, float64(g.steps+1)/float64(max(1, g.config.RampSteps))),
	}
}

// borrow shows the layers to work as a network that shares their memory and their gradients, except
// that a layer with a gain is a scaled copy.
func (g *Guard) borrow(work func(*objective.Network) error) error {
	defer runtime.KeepAlive(g) // gotch frees a tensor when it is collected
	err := torch.Run(func(s *torch.Scope) error {
		// gotch's NoGrad, which even nn.NewLinear calls, leaves autograd off on a thread if the
		// goroutine moves to another meanwhile. This may be that thread.
		defer s.TrackGradients()()
		net := &objective.Network{}
		for l, linear := range g.layers {
			if linear == nil || !present(linear.Ws) {
				return fmt.Errorf("layer %d is nil, or its weights were dropped", l+1)
			}
			node := &g.nodes[l]
			weight := s.Borrow(linear.Ws.Ctensor())
			s.Kind, s.Device = weight.Kind(), weight.Device()
			if len(weight.Shape()) != 2 {
				return fmt.Errorf("the weights of layer %d are not a matrix", l+1)
			}
			layer := objective.Layer{Weight: weight.T().Times(node.FoldedGain()), Activation: node.Activation, Gain: node.Gain}
			if present(linear.Bs) {
				layer.Bias = s.Borrow(linear.Bs.Ctensor()).Times(node.FoldedGain())
			}
			net.Layers = append(net.Layers, layer)
		}
		return work(net)
	})
	if err != nil {
		return fmt.Errorf("constraint: %w", err)
	}
	return nil
}
