package lint

import (
	"math"
	"slices"

	"ftnet/internal/version"
	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
)

// describe gives what the file alone tells, with K and the weights as they were trained.
func describe(path string, model *modelfile.Model, shape bound.Shape) *Result {
	net := model.Network
	result := &Result{
		Path: path, SHA256: model.SHA256, Format: model.Format, Widths: net.Widths(), Hardened: model.Record.Hardened,
		Version: version.Number, Findings: []Finding{},
	}
	if !net.Head.None() {
		result.Head = new(net.Head.Name())
	}
	for _, layer := range net.Hidden() {
		result.Activations = append(result.Activations, layer.Activation.String())
	}
	unbounded := Bound(math.Inf(1))
	for i := range shape.FailingLayers() {
		from := &net.Layers[i]
		layer := Layer{Neurons: from.Out, Activation: from.Activation.String(), TheoremBound: unbounded, ProvedBound: unbounded}
		if i < len(model.LayerNames) {
			layer.Name = model.LayerNames[i]
		}
		if from.Activation.Kind != models.Unknown {
			layer.K = finite(from.K())
		}
		if !from.Radial() {
			layer.WeightMaxIn = finite(shape.Layers[i].WeightMax)
		}
		if i < net.Depth() {
			layer.WeightMaxOut = finite(shape.Layers[i+1].WeightMax)
		}
		result.Layers = append(result.Layers, layer)
	}
	return result
}

// shapeOfUnknown measures the weights of a network whose activations are missing. Only its
// weight maxima mean anything: the stand-in is there because a bounded one needs no ranges.
func shapeOfUnknown(net *models.Network) bound.Shape {
	standIn := &models.Network{Layers: slices.Clone(net.Layers)}
	for l := range standIn.Hidden() {
		standIn.Layers[l].Activation = models.NewActivation(models.Sigmoid)
	}
	return bound.Of(standIn, fault.Behaviour{}, nil)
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

const histogramBins = 41 // odd, so that one bin is centred on 0

func histograms(net *models.Network) []Histogram {
	all := make([]Histogram, len(net.Layers))
	for i := range all {
		weights := net.Layers[i].Weights
		reach := max(-slices.Min(weights), slices.Max(weights))
		if reach == 0 {
			reach = 1
		}
		trained := min(reach/net.Layers[i].FoldedGain(), math.MaxFloat64)
		all[i] = Histogram{Layer: i + 1, Min: -trained, Max: trained, Counts: make([]int, histogramBins)}
		for _, w := range weights {
			all[i].Counts[min(int((w/reach+1)/2*histogramBins), histogramBins-1)]++
		}
	}
	return all
}
