package lint

import (
	"cmp"
	"math"
	"slices"

	"ftnet/internal/version"
	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/op"
)

// describe gives what the file alone tells, with K and the weights as they were trained.
func describe(path string, model *modelfile.Model, w weighed) *Result {
	net := op.Graph(model.Network)
	result := &Result{
		Path: path, SHA256: model.SHA256, Format: model.Format, Hardened: model.Record.Hardened,
		InputShape: net.InputShape, Widths: net.Widths(), Operators: operatorNames(net), Activations: activationNames(net), Chain: isChain(net),
		Layers: w.layers(), Version: version.Number, Findings: []Finding{},
	}
	if !net.Head.None() {
		result.Head = new(net.Head.Name())
	}
	for i := range min(len(result.Layers), len(model.LayerNames)) {
		result.Layers[i].Name = cmp.Or(result.Layers[i].Name, model.LayerNames[i])
	}
	return result
}

// weighUnknown measures the weights of a network whose activations are missing. Only its
// weight maxima mean anything: the stand-in is there because a bounded one needs no ranges.
func weighUnknown(net *models.Network) weighed {
	net = op.Graph(net)
	standIn := &models.Network{InputShape: net.InputShape, Nodes: slices.Clone(net.Nodes)}
	for i, node := range net.Nodes {
		if node.Activation.Kind == models.Unknown {
			standIn.Nodes[i].Activation = models.NewActivation(models.Sigmoid)
		}
	}
	return weigh(net, bound.Of(standIn, fault.Behaviour{}, nil))
}

func (j *Job) describeData() *Data {
	if j.Data == nil {
		return nil
	}
	data := &Data{
		Path: j.source.Source, SHA256: j.Data.SHA256, Labels: j.source.Labels, LabelsSHA256: j.Data.LabelsSHA256,
		Holdout: j.source.Holdout, Rows: j.Data.Inputs.Rows,
	}
	if j.labelled() {
		data.Accuracy = data.share(j.rightRows())
	}
	if residuals := j.residuals().Values; residuals != nil {
		sum := 0.0
		for _, r := range residuals {
			sum += r * r
		}
		data.MSE = finite(sum / float64(len(residuals)))
	}
	return data
}

func (d *Data) share(rows int) *float64 { return new(float64(rows) / float64(d.Rows)) }

// RowsIn turns a share back into rows.
func (d *Data) RowsIn(share float64) int { return int(math.Round(share * float64(d.Rows))) }
