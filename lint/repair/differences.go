package repair

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/lint/harden"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
)

func (h *hardening) differences(written *modelfile.Model, clipping *harden.Clipping) (sentences []string) {
	if clipping != nil && !strings.EqualFold(filepath.Ext(h.Output), ".onnx") {
		for _, layer := range clipping.Layers {
			sentences = append(sentences, fmt.Sprintf("Layer %d's activation must now be Hardtanh(%v, %v).", layer.Layer, layer.Min, layer.Max))
		}
	}
	if clipping != nil && clipping.Folded {
		sentences = append(sentences, "Scaling and BatchNorm after the first weights are folded into the weights.")
	}
	if droppedClip(h.job.Model, written) != nil {
		sentences = append(sentences, "The old file clips its inputs to a box, and the new one does not: clip them yourself. Its record has the box.")
	}
	if others := h.revision.Others; others != nil {
		sentences = append(sentences, fmt.Sprintf("The outputs %.80q are computed as before, by neurons that are not hardened.", others))
	}
	if old, now := weightNames(h.job.Model), weightNames(written); written.WeightsOnly && !slices.Contains(old, "") && !slices.Equal(old, now) {
		sentences = append(sentences, fmt.Sprintf("The tensors are named as in one nn.Sequential, so rename them for your own class: the weights %.200s were %.200s.",
			figure.List(now), figure.List(old)))
	}
	if !written.Network.Head.None() && written.HeadApart && !h.job.Model.HeadApart {
		sentences = append(sentences, "A state dict has no place for the head, "+written.Network.Head.Name()+", or for scaling after it: apply them yourself. Its record has them.")
	}
	return sentences
}

func weightNames(model *modelfile.Model) (names []string) {
	for _, t := range fault.NewAtlas(model.Network).Tensors() {
		if t.Store == fault.Weight {
			names = append(names, t.FileName())
		}
	}
	return names
}
