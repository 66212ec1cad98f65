// Package protect says which stored bits are protected, which are critical, and which to protect.
package protect

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/fault"
)

// memory is a network's stored values that can fail, and the names that they go by.
type memory struct{ *fault.Atlas }

func memoryOf(net *models.Network) memory { return memory{fault.NewAtlas(net)} }

func (m memory) where(belongs func(*fault.Tensor) bool) []*fault.Tensor {
	return slices.DeleteFunc(slices.Clone(m.Tensors()), func(t *fault.Tensor) bool { return !belongs(t) })
}

// shortName is w2 for layer 2's weights, b2 for its biases, and b2.1 for its next tensor of that kind.
func shortName(t *fault.Tensor) string {
	switch {
	case t.Store == fault.Weight:
		return fmt.Sprint("w", t.Layer)
	case t.Nth == 0:
		return fmt.Sprint("b", t.Layer)
	}
	return fmt.Sprint("b", t.Layer, ".", t.Nth)
}

// layerName is as the table of layers has it.
func (m memory) layerName(l int) string {
	layer := m.Layers[l-1]
	return cmp.Or(m.Net.Node(cmp.Or(layer.Weights, layer.Node)).Name, m.Net.Node(layer.Node).Name)
}

// named lists the tensors that a name stands for. The file's own names come before the short ones,
// which can always be had by adding a colon.
func (m memory) named(name string) []*fault.Tensor {
	word := strings.ToLower(name)
	for _, meaning := range []func(*fault.Tensor) bool{
		func(t *fault.Tensor) bool {
			return word == "biases" && t.Store == fault.Bias || word == "weights" && t.Store == fault.Weight || word == "output-layer" && m.Layers[t.Layer-1].Output
		},
		func(t *fault.Tensor) bool { return t.Name == name || t.FileName() == name },
		func(t *fault.Tensor) bool { return m.layerName(t.Layer) == name },
		func(t *fault.Tensor) bool { return shortName(t) == strings.TrimSuffix(word, ":") },
	} {
		if tensors := m.where(meaning); len(tensors) > 0 && name != "" {
			return tensors
		}
	}
	return nil
}

// nameOf is the first of some names that stands for the tensor alone, or else its short one.
func (m memory) nameOf(t *fault.Tensor, preferred ...string) string {
	for _, name := range append(preferred, shortName(t)) {
		if slices.Equal(m.named(name), []*fault.Tensor{t}) {
			return name
		}
	}
	return shortName(t) + ":"
}

// NameOf is a short name by which --protect knows a tensor of a network.
func NameOf(net *models.Network, t *fault.Tensor) string {
	m := memoryOf(net)
	return m.nameOf(m.Tensor(t.Site(0)))
}

// catalogue lists the tensors, for an error message.
func (m memory) catalogue() string {
	const most = 60
	var entries []string
	for _, t := range m.Tensors()[:min(len(m.Tensors()), most)] {
		entry := m.nameOf(t)
		if t.FileName() != "" {
			entry += fmt.Sprintf(" %.80q", t.FileName())
		}
		if layer := m.layerName(t.Layer); layer != "" && t.Store == fault.Weight {
			entry += fmt.Sprintf(" of layer %.80q", layer)
		}
		entries = append(entries, entry)
	}
	if more := len(m.Tensors()) - most; more > 0 {
		entries = append(entries, fmt.Sprint("and ", more, " more"))
	}
	return strings.Join(entries, ", ")
}

// flipFormat is the format in which a tensor's bits flip.
func flipFormat(t *fault.Tensor) models.Precision {
	if t.Format == "" || t.Format == models.Float64 {
		return models.Float32
	}
	return t.Format
}

// Share is how much of the memory that can fail is protected.
type Share struct {
	Bits   int64 `json:"bits"`
	OfBits int64 `json:"of_bits"`
}

// Fraction is from 0 to 1.
func (s Share) Fraction() float64 { return float64(s.Bits) / float64(max(s.OfBits, 1)) }

func (m memory) share(p *fault.Protection) (s Share) {
	for _, t := range m.Tensors() {
		own := shareOf(t, p)
		s.Bits, s.OfBits = s.Bits+own.Bits, s.OfBits+own.OfBits
	}
	return s
}

func shareOf(t *fault.Tensor, p *fault.Protection) Share {
	whole, values := p.Safe(t, -1)&t.Format.AllBits(), int64(len(t.Values))
	s := Share{Bits: values * int64(bits.OnesCount32(whole)), OfBits: values * int64(t.Format.Bits())}
	if p == nil {
		return s
	}
	for _, mask := range p.Values[t.TensorID] {
		s.Bits += int64(bits.OnesCount32(mask &^ whole))
	}
	return s
}
