package job

import (
	"errors"
	"fmt"

	"ftnet/constraint/objective"
	"ftnet/internal/figure"
	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/modelfile"
	"ftnet/models/op"
)

// readStart reads the model to fine-tune, and settles the form in which it is trained and written back.
func (j *job) readStart() (err error) {
	model := j.Config.Model
	if model.From == "" {
		return nil
	}
	options := modelfile.Options{Activations: model.Activation, Select: model.Select, Order: model.LayerOrder}
	j.start, err = modelfile.Read(model.From, options)
	if _, missing := errors.AsType[*modelfile.MissingActivationsError](err); missing {
		return fmt.Errorf("model.from: %s does not record its activations: set model.activation", model.From)
	} else if err != nil {
		return fmt.Errorf("model.from: %w", err)
	}
	j.Network = j.start.Network
	if j.Network.Integer() {
		return fmt.Errorf("model.from: %s computes in int8, which cannot be trained further: name the float model that it was made from", model.From)
	}
	for _, assumption := range j.start.Assumptions {
		j.note("%s: %s", model.From, assumption)
	}
	if j.start.Doubt != "" {
		j.note("%s may not be the plain chain of layers that is trained and saved here: %s. If it is one, list its layers in model.layer_order", model.From, j.start.Doubt)
	}
	if err := op.Trainable(j.Network); err != nil {
		return fmt.Errorf("model.from: %s: %w", model.From, err)
	}
	return j.planWriting(options)
}

// planWriting keeps the model's own form where the output can hold it, and else folds it to a chain.
func (j *job) planWriting(options modelfile.Options) (err error) {
	from, output := j.Config.Model.From, j.Config.Output
	var unnamed *modelfile.NamesError
	if !j.Config.Model.Reformed() {
		j.revision, err = modelfile.Retrain(from, j.start, options, output)
		if err == nil {
			return j.tryRevision()
		}
		if !errors.As(err, &unnamed) {
			return err
		}
	}
	unclipped, clip := op.Unclipped(j.Network)
	j.Network = op.Clone(fold.Network(unclipped, false))
	for _, node := range j.Network.Nodes {
		if dense, ok := node.Op.(*op.Dense); ok {
			dense.Bias.Absent = false // the file will hold one
		}
	}
	if unnamed != nil && !objective.NodesAreLayers(j.Network) {
		return fmt.Errorf("cannot write %s as a state dict: in %s, %w, and it is no plain chain of layers: write .onnx", output, from, unnamed)
	}
	if unnamed != nil {
		j.note("%s is saved as a plain nn.Sequential, with any scaling folded in, since in %s %v", output, from, unnamed)
	}
	if clip != nil {
		j.note("%s clips its inputs, and the network that is trained and saved here does not", from)
	}
	return nil
}

// tryRevision finds before training what would stop the model from being written back.
func (j *job) tryRevision() error {
	if others := j.revision.Others; len(others) > 0 {
		j.note("the outputs %s are kept, and still come from the old layers", figure.List(others))
	}
	j.selected = j.revision.Select
	_, err := j.revision.Draft(j.Network, models.Record{})
	return err
}

// writeBack makes the network what the revised file will be read as, and returns the way to write that file.
func (j *job) writeBack() (write func(models.Record) error, err error) {
	tuned, trained := op.Clone(j.start.Network), j.Network
	for _, i := range objective.Learnt(tuned) { // the start has the names and formats
		for k, p := range tuned.Node(i).Op.Parameters() {
			p.Values = trained.Node(i).Op.Parameters()[k].Values
			p.Absent = p.Absent && p.Max() == 0
		}
	}
	draft, err := j.revision.Draft(tuned, models.Record{})
	if err != nil {
		return nil, err
	}
	j.Network = draft.Network
	return func(record models.Record) error {
		draft, err := j.revision.Draft(tuned, record)
		if err != nil {
			return err
		}
		return draft.Save()
	}, nil
}
