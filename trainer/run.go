package trainer

import (
	"errors"
	"fmt"

	"ftnet/configs"
	"ftnet/constraint/objective"
	"ftnet/constraint/start"
	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/op"
)

// run is one training, from its start to its outcome.
type run struct {
	plan
	state
	loop    configs.TrainLoop
	options Options
	data    Data // behind any scaling in before

	before       []*op.Scale // of the inputs, where that stays apart from the weights
	outputsApart bool

	scope     *torch.Scope
	start     *models.Network // standardised
	net       *objective.Network
	optimizer *optimizer
	rows      objective.Batch
	spreads   torch.Tensor // of the inputs, where the rows are not standardised
	judge     *judge
	keeping   *keeping // nil unless the start's error is to be kept
	shards    int
}

// state is what changes during a run, besides the optimiser's tensors. Checkpoints store it.
type state struct {
	Step      int     // how many are done
	LossSum   float64 // of this epoch so far
	EpochLoss float64
	StartLoss float64 // the plain loss before the first step
	Auto      autoWeight
	Odds      float64 // of the certified loss against the plain one, once [run.steer] has set them

	Latest, Best *Metrics
	BestValues   [][]float32
	LogBytes     int64
}

func newRun(s *torch.Scope, cfg *configs.Train, data Data, options Options) (r *run, err error) {
	s.Device, err = torch.FindDevice(cfg.Train.Device)
	if err != nil {
		return nil, fmt.Errorf("train.device: %w", err)
	}
	if err := data.complete(); err != nil {
		return nil, err
	}
	if options.Start != nil {
		if err := data.trainable(options.Start); err != nil {
			return nil, err
		}
	}
	r = &run{loop: cfg.Train, options: options, data: data, scope: s, keeping: newKeeping(cfg)}
	if err := r.separateEnds(cfg.Model); err != nil {
		return nil, err
	}
	r.plan, data, options = newPlan(cfg, r.data), r.data, r.options
	inputs, outputs := r.scalings()
	if options.Start != nil && !objective.NodesAreLayers(options.Start) {
		r.spreads, inputs = s.Floats(inputs.Scale, len(inputs.Scale)), objective.Scaling{}
		r.Faults.WholeBox = r.Faults.WholeBox && !op.HasLayerNorm(options.Start) // intervals over a box say nothing through one
	}
	switch {
	case options.Start != nil:
		r.start = objective.Rescaled(options.Start, inputs, outputs)
	case len(cfg.Model.Hidden) == 0:
		return nil, errors.New("there are neither hidden layers to make nor a network to start from")
	case r.RandomStart:
		r.start = emptyNetwork(cfg.Model, data)
		start.DrawBlindly(r.random(forStart, 0), r.start)
	default:
		r.start = emptyNetwork(cfg.Model, data)
		start.Draw(r.random(forStart, 0), r.start, start.Rows{
			Inputs: data.Train.Inputs, Targets: data.Train.Targets, Labels: data.Train.Labels,
			InputScaling: inputs, TargetScaling: outputs,
		}, r.MaxWeight)
	}
	if err := r.validate(); err != nil {
		return nil, err
	}
	s.Tune()
	r.shards = r.countShards()
	r.net = objective.Load(s, r.start, inputs, outputs)
	r.net.Int8, r.net.OutputsApart = r.Int8, r.outputsApart
	r.net.Project(r.MaxWeight)
	r.optimizer = newOptimizer(r.plan, r.net, r.start, options.Start != nil)
	coding := r.inputCoding(data.Train.Inputs)
	r.rows = onDevice(s, data.Train, coding, inputs, outputs)
	r.judge = newJudge(r.plan, r.net, r.rows, data, coding)
	return r, nil
}

// emptyNetwork has the model's sizes, activations and gains, and weights of 0.
func emptyNetwork(model configs.TrainModel, data Data) *models.Network {
	var nodes []models.Node
	in := data.Train.Inputs.Cols
	add := func(out int, a models.Activation, gain float64) {
		nodes = append(nodes, models.Node{Op: op.NewDense(make([]float64, in*out), make([]float64, out)), Activation: a, Gain: gain})
		in = out
	}
	for i, width := range model.Hidden {
		a := configs.ForLayer(model.Activation, i+1)
		add(width, a, a.GainFor(configs.ForLayer(model.K, i+1)))
	}
	add(data.outputs(), models.NewActivation(models.Identity), 0)
	return op.Chain(nodes...)
}

func (r *run) validate() (err error) {
	if n, matrices := len(r.MaxWeight), len(objective.Learnt(r.start)); n > 1 && n != matrices {
		return fmt.Errorf("loss.max_weight: %d values for %d weight matrices: give one, or one for each", n, matrices)
	}
	if r.Mix.Dropout > 0 && r.Mix.Plain() == 0 {
		return errors.New("train.dropout acts on the plain loss, and loss.certified and loss.multi_node leave none of it: lower them")
	}
	r.Faults, err = r.Faults.Settled(r.start)
	if err != nil {
		return fmt.Errorf("faults.protect: %w", err)
	}
	return r.Faults.Validate(r.start, r.Mix, r.Theorem.On())
}
