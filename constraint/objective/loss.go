package objective

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/fault"
)

// Batch is rows in the network's units, with Targets for regression or Labels for a classifier.
type Batch struct {
	Inputs, Targets torch.Tensor
	Labels          []int
}

// Faults is what a network is to tolerate.
type Faults struct {
	fault.Hypothesis
	Box      models.Box // in the data's units; nil is unlimited
	WholeBox bool       // the worst case is over the box, and not for each row
	// Format is that of the weights and the neurons' values where the network will run: float32 if empty,
	// or int8. An int8 matrix has one step, its largest weight over 127, and its biases are int32.
	Format models.Precision
}

// flipsFloats reports whether bits flip in neurons' values that are not codes.
func (f Faults) flipsFloats() bool { return f.Model == fault.BitFlip && !f.Format.Integer() }

// sent holds what a faulty neuron can send.
func (f Faults) sent(a models.Activation) models.Interval {
	switch {
	case f.flipsFloats():
		most := a.Range().Magnitude() * (1 + mantissaShare(f.Bits.Of(models.Float32)))
		return models.Interval{Lo: -most, Hi: most}
	case f.Model == fault.BitFlip:
		return a.Range().Hull(models.Point(0)) // its codes span no more
	}
	return f.Sent(&models.Node{Activation: a})
}

// Mix weighs the terms that depend on data. The plain loss gets what MultiNode and Certified
// leave of 1.
type Mix struct {
	MultiNode, Certified float64
	Dropout              float64 // the rate in the plain term's hidden layers
	// Strength, from 0 to 1, scales the faults' effects in the certified term.
	Strength float64
	// Epsilon, in the data's units, makes the certified regression term aim at each output's largest
	// error plus its largest deviation, which is what ε limits, and not at the mean of their sum.
	Epsilon models.PerOutput
	// Budget takes its place where ε′ is given. The term is then the best fit whose deviations are within it.
	Budget models.PerOutput
}

// Plain is the weight of the plain loss.
func (m Mix) Plain() float64 {
	if left := 1 - m.MultiNode - m.Certified; left > 1e-9 {
		return left
	}
	return 0
}

// Validate checks that the mix, and the theorem's bound if it is wanted, are finite and defined
// for a [op.Trainable] network of this form.
func (f Faults) Validate(net *models.Network, m Mix, theorem bool) error {
	if m.MultiNode > 0 {
		if err := f.checkSampled(net); err != nil {
			return err
		}
	}
	if f.Box != nil {
		if err := f.Box.Validate(net.Inputs()); err != nil {
			return err
		}
	}
	if m.Certified == 0 && !theorem {
		return nil
	}
	if len(f.Count) == 0 {
		return errors.New("the certified loss and the Theorem 2 penalty need a fault count")
	}
	if err := errors.Join(f.Behaviour.Validate(), f.Count.Validate(net, f.Model)); err != nil {
		return err
	}
	boxNeeded := m.Certified > 0 && f.WholeBox || f.Model == fault.SynapseByzantine && f.Capacity == 0 ||
		theorem && f.Model.Target() != fault.OnNeuron
	if err := f.checkLimited(net, theorem); err != nil {
		return err
	}
	if err := f.validateGraph(net, theorem); err != nil {
		return err
	}
	for _, layer := range net.HiddenLayers() {
		boxNeeded = boxNeeded || theorem && !net.Node(layer.Node).Activation.Range().Bounded()
	}
	if boxNeeded && (f.Box == nil || !f.Box.Bounded()) {
		return errors.New("these faults and activations need a bounded input box")
	}
	return nil
}

func (f Faults) checkSampled(net *models.Network) error {
	if f.Model != fault.WeightDrift {
		f.Count = nil // every layer fails at the rate
		if !(f.Rate > 0 && f.Rate < 1) {
			return fmt.Errorf("the multi-node objective needs a fault rate above 0 and below 1, not %v", f.Rate)
		}
	}
	if f.Model.Paper() {
		return nil
	}
	if f.Count != nil {
		if err := f.Count.Validate(net, f.Model); err != nil {
			return err
		}
	}
	return cmp.Or(f.Behaviour.Validate(), f.checkLimited(net, false))
}

// checkLimited refuses faults of which one could do any harm, whatever the weights.
func (f Faults) checkLimited(net *models.Network, theorem bool) error {
	switch {
	case f.Model.OnStored():
		return f.checkStored(net)
	case f.flipsFloats() && f.Bits.Of(models.Float32)&exponentBits != 0:
		return errors.New("one flip in the exponent of a neuron's float32 value can make it any size, so no loss has a bound: " +
			"train int8 weights with a bounded activation, or choose the bits sign and mantissa")
	case f.flipsFloats() && !theorem: // the other losses follow the values themselves
		return nil
	}
	cure := map[fault.Effect]string{fault.AnyValue: "set a capacity, or ", fault.Stuck: "give the stuck value as a number, or "}[f.Model.Effect()]
	for l, hidden := range net.HiddenLayers() {
		if layer := net.Node(hidden.Node); !f.sent(layer.Activation).Bounded() {
			return fmt.Errorf("layer %d: %s has no limit, so one %s fault could do any harm: %suse a bounded activation such as sigmoid",
				l+1, layer.Activation, f.Model, cure)
		}
	}
	return nil
}

// Pass is a batch on its way through a network. The terms share its fault-free values.
type Pass struct {
	*Network
	Batch
	layers []Layer        // the network's, with a row for every class
	sums   []torch.Tensor // fault-free pre-activations, as far as they were needed
	sent   []torch.Tensor // the inputs, then the activations of those
	nodes  []torch.Tensor // the values of a graph's
}

// On starts a pass.
func (n *Network) On(batch Batch) *Pass {
	p := &Pass{Network: n, Batch: batch, layers: n.Layers, sent: []torch.Tensor{batch.Inputs}}
	if batch.Labels != nil {
		p.layers = append(n.Layers[:n.depth():n.depth()], n.Layers[n.depth()].scoring())
	}
	if n.graph != nil {
		p.nodes, p.sent, p.sums = p.run(nil)
		p.sent = append(p.sent, p.sums[n.depth()])
	}
	return p
}

// healthy gives the fault-free values of layer l, counted from 1, before and after its activation.
func (p *Pass) healthy(l int) (sum, sent torch.Tensor) {
	for done := len(p.sums); done < l; done++ {
		layer := p.layers[done]
		p.sums = append(p.sums, layer.sum(p.sent[done]))
		p.sent = append(p.sent, p.fire(layer.Activation, p.sums[done]))
	}
	return p.sums[l-1], p.sent[l]
}

// Healthy gives the fault-free outputs before any head: for a classifier, a score for each class.
func (p *Pass) Healthy() torch.Tensor {
	outputs, _ := p.healthy(len(p.layers))
	return outputs
}

// Misses gives what a fault-free regression returns, less its targets.
func (p *Pass) Misses() torch.Tensor {
	return p.returned(p.fire(models.NewActivation(models.Identity), p.Healthy())).Sub(p.Targets)
}

// plain is the mean squared error or the cross-entropy, times a weight.
func (p *Pass) plain(outputs torch.Tensor, weight float64) torch.Tensor {
	if p.Labels == nil {
		return p.returned(outputs).MeanSquaredError(p.Targets).Times(weight)
	}
	share := weight / float64(len(p.Labels))
	return p.crossEntropies(outputs).Total(func(loss float64) (float64, float64) { return share * loss, share })
}

func (p *Pass) crossEntropies(scores torch.Tensor) torch.Tensor {
	return scores.CrossEntropy(p.scope().Indices(p.Labels, len(p.Labels)))
}

// Loss is the mixed loss of the batch. rng draws the masks of dropout and of sampled faults.
func (p *Pass) Loss(f Faults, m Mix, rng *rand.Rand) torch.Tensor {
	manyOperations := m.Certified > 0 || m.MultiNode > 0 && f.Model.OnStored()
	if !manyOperations || p.work() > mostDirectWork {
		return p.mixed(f, m, rng)
	}
	return p.scope().Directly(func(s *torch.Scope) torch.Tensor {
		return p.In(s).On(Batch{p.Batch.Inputs.In(s), p.Targets.In(s), p.Labels}).mixed(f, m, rng)
	})
}

// mostDirectWork is the work above which copying tensors to a tape costs more than it saves.
const mostDirectWork = 8 << 20

// work counts the multiply-adds of the fault-free pass.
func (p *Pass) work() (work int) {
	for _, layer := range p.Layers {
		work += layer.Weight.Elements()
	}
	return work * p.Batch.Inputs.Shape()[0]
}

func (p *Pass) mixed(f Faults, m Mix, rng *rand.Rand) torch.Tensor {
	var total torch.Tensor
	if weight := m.Plain(); weight > 0 {
		total = p.plain(p.withDropout(m.Dropout, rng), weight)
	}
	if m.MultiNode > 0 {
		total = plus(total, p.multiNode(f, m.MultiNode, rng))
	}
	if m.Certified > 0 {
		total = plus(total, p.certified(f, m))
	}
	return total
}

// plus adds to a sum that need not exist yet.
func plus(sum, term torch.Tensor) torch.Tensor {
	if !sum.Exists() {
		return term
	}
	return sum.Add(term)
}

// patience is q in a classifier's certified loss, (1 − Pᵠ)/q, where P is the true class's
// worst-case probability. Cross-entropy is its limit at 0, and lets rows that cannot be certified
// pull so hard that similar classes are merged.
const patience = 0.8

func (p *Pass) certified(f Faults, m Mix) torch.Tensor {
	if p.Labels != nil {
		share := m.Certified / float64(len(p.Labels))
		return p.crossEntropies(p.WorstScores(f, m.Strength)).Total(func(loss float64) (float64, float64) {
			power := math.Exp(-patience * loss)
			return share * (1 - power) / patience, share * power
		})
	}
	misses, deviations := p.Misses(), p.Deviations(f, m.Strength)
	switch {
	case m.Budget != nil:
		return misses.Square().Mean().Add(p.overBudget(deviations, m.Budget)).Times(m.Certified)
	case m.Epsilon != nil:
		return p.againstEpsilon(misses, deviations, m.Epsilon).Times(m.Certified)
	}
	return misses.Abs().Add(deviations).Square().Mean().Times(m.Certified)
}
