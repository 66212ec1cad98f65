package lint

import (
	"slices"

	"ftnet/internal/version"
	"ftnet/lint/audit"
	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/fold"
	"ftnet/models/modelfile"
)

// describe gives what the file alone tells, with K and the weights as they were trained.
func describe(path string, model *modelfile.Model, w audit.Weighed) *Result {
	result := outline(path, model, w.Network)
	result.Layers = w.Describe()
	return result
}

func outline(path string, model *modelfile.Model, folded *models.Network) *Result {
	net := model.Network
	result := &Result{
		Path: path, SHA256: model.SHA256, Format: model.Format, Hardened: model.Record.Hardened,
		InputShape: net.InputShape, Widths: net.Widths(), Operators: audit.OperatorNames(net), Activations: audit.ActivationNames(net), Chain: audit.IsChain(folded),
		Layers: []audit.Layer{}, Version: version.Number, Findings: []audit.Finding{},
	}
	if !net.Head.None() {
		result.Head = new(net.Head.Name())
	}
	return result
}

// Outline describes the model, with no figure of any layer.
func (j *Job) Outline() *Result {
	result := outline(j.Path, j.Model, j.Model.Network)
	result.ReferenceSHA256, result.Listing, result.Graph = j.ReferenceSHA256(), j.Settings.Listing, audit.GraphOf(j.Model.Network)
	result.Inputs, result.Outputs = j.signals()
	return result
}

// weighUnknown measures the weights of a network whose activations are missing. Only its
// weight maxima mean anything: the stand-in is there because a bounded one needs no ranges.
func weighUnknown(net *models.Network) audit.Weighed {
	standIn := &models.Network{InputShape: net.InputShape, Nodes: slices.Clone(net.Nodes)}
	for i, node := range net.Nodes {
		if node.Activation.Kind == models.Unknown {
			standIn.Nodes[i].Activation = models.NewActivation(models.Sigmoid)
		}
	}
	shape := bound.Of(standIn, fault.Behaviour{}, nil)
	shape.Folded = fold.Network(net, false)
	return audit.Weigh(shape)
}

// DescribeData gives what the rows show with no fault, or nil without rows.
func (j *Job) DescribeData() *audit.Data {
	if j.Data == nil {
		return nil
	}
	data := &audit.Data{
		Path: j.source.Source, SHA256: j.Data.SHA256, Labels: j.source.Labels, LabelsSHA256: j.Data.LabelsSHA256,
		Holdout: j.source.Holdout, Rows: j.Data.Inputs.Rows,
	}
	if j.labelled() {
		data.Accuracy = data.Share(j.rightRows())
	}
	data.MSE = meanSquare(j.residuals().Values)
	return data
}

// meanSquare is nil for no values.
func meanSquare(values []float64) *float64 {
	sum := 0.0
	for _, x := range values {
		sum += x * x
	}
	return audit.Finite(sum / float64(len(values)))
}
