package harden

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/lint/protect"
	"ftnet/models"
	"ftnet/models/fault"
)

// This file finds the faults that no number of copies can share out, and says what would stop them.

// wildGrowth is the factor by which a flip must enlarge a value to be beyond splitting.
const wildGrowth = 256

// topExponent is the bit of a float whose flip turns 0.5 into a huge number, and 1.5 into NaN.
func topExponent(format models.Precision) int { return format.Bits() - 2 }

func opensTopExponent(b fault.Behaviour, t *fault.Tensor) bool {
	return b.Model.Effect() == fault.Flip && b.Open(t, -1)>>topExponent(t.Format)&1 == 1
}

// wildness is the worst that flips can make of a value.
type wildness int

const (
	mild wildness = iota
	huge
	notANumber // or an infinity, which times 0 is NaN
)

func wildnessOf(reach models.Interval, healthy float64) wildness {
	switch {
	case !reach.Bounded():
		return notANumber
	case reach.Magnitude() > wildGrowth*max(healthy, 1):
		return huge
	}
	return mild
}

// hazard is what flips in one layer can do that copies cannot soften.
type hazard struct {
	wildness
	layer  int
	tensor *fault.Tensor // nil where neurons fail
}

// hazards lists those of a network under the request's faults. A huge term is none in a layer whose activation limits it.
func (r *Request) hazards(net *models.Network) (found []hazard) {
	atlas := fault.NewAtlas(net)
	for l, layer := range atlas.Layers {
		if layer.Output || r.Model.OnStored() || r.Count.In(l+1) == 0 {
			continue
		}
		if worst := r.neuronWildness(net.Node(layer.Node), r.Count.In(l+1)); worst != mild {
			found = append(found, hazard{worst, l + 1, nil})
		}
	}
	for _, t := range atlas.Tensors() {
		if r.Model != fault.WeightBitFlip || r.Count.In(t.Layer) == 0 || !r.Exposed(t) {
			continue
		}
		reach, all := r.Reach(t, r.Count.In(t.Layer)), t.Extent()
		for index := range t.Values {
			all = all.Hull(reach(index))
		}
		worst, layer := wildnessOf(all, t.Extent().Magnitude()), atlas.Layers[t.Layer-1]
		if worst == notANumber || worst == huge && (layer.Output || !net.Node(layer.Node).Range().Bounded()) {
			found = append(found, hazard{worst, t.Layer, t})
		}
	}
	return found
}

func (r *Request) neuronWildness(node *models.Node, faults int) wildness {
	switch held, largest := node.Held(), node.Range().Magnitude(); {
	case r.Model == fault.Byzantine && !r.Sent(node).Bounded():
		return huge
	case r.Model == fault.BitFlip:
		// Under 2 only the top bit of the exponent makes a value huge, and from 2 on its other high bits do.
		open, large := r.Bits.Of(held.Format), min(largest, 2)
		return wildnessOf(held.Reach(0.5, open, faults).Hull(held.Reach(large, open, faults)), large)
	}
	return mild
}

// beyondClipping says why clipping cannot remove a hazard of the given network, or is empty if it may.
func (r *Request) beyondClipping(hazards []hazard) string {
	layers := r.Network.Layers()
	for _, h := range hazards {
		if layers[h.layer-1].Output {
			return "one flipped exponent bit of a weight or bias in the output layer makes an output huge, and nothing follows that could clip it: " +
				"keep that layer in protected memory, and add --protect output-layer"
		}
		if held := r.Network.Node(layers[h.layer-1].Node).Held().Format; r.Model == fault.BitFlip && r.Bits.Of(held)>>topExponent(held)&1 == 1 {
			return fmt.Sprintf("a flip of bit %d makes a neuron's value huge or NaN after any clip. Protect that bit of the activations, and name "+
				"the others with --bits 0-%d,sign; or quantise the model, whose codes saturate", topExponent(held), topExponent(held)-1)
		}
	}
	return ""
}

// whyClip says what only clipping can stop.
func (r *Request) whyClip() string {
	const cure = "Add --clip, which limits each neuron to the range that it has on the rows or over --input-range, and so changes the function outside that"
	if r.Model == fault.Byzantine {
		return "a Byzantine signal with no limit stays unlimited however it is shared. Add --capacity. Or " + strings.ToLower(cure[:1]) + cure[1:]
	}
	return "one flipped exponent bit makes a value huge or NaN, however many copies share its neuron's work. " + cure
}

// whatIsLeft explains the hazards that a network has after all the clipping that it can take.
func (r *Request) whatIsLeft(net *models.Network, left []hazard, obstacles map[int]string) string {
	first := left[0]
	why := fmt.Sprintf("layer %d cannot be clipped and rescaled, as %s", first.layer, obstacles[first.layer])
	switch {
	case first.wildness == notANumber && r.Count.In(first.layer) > 1:
		why = "two flips in one exponent can give NaN at any scale, and no clip takes that away"
	case net.Layers()[first.layer-1].Output:
		why = "rescaling enlarges the output layer's weights, so that any high bit of their exponents can make an output huge"
	case first.wildness == notANumber:
		why = "a flip makes NaN of a value from 1 to 2, and " + why
	}
	switch r.Model {
	case fault.Byzantine:
		return why + ". Add --capacity"
	case fault.BitFlip:
		return why + ". Protect the exponents of the activations, and name the other bits with --bits sign,mantissa"
	}
	var names []string
	for _, h := range left {
		name := protect.NameOf(net, h.tensor) + "^exponent"
		if layer := net.Layers()[h.layer-1]; !layer.Output && net.Node(layer.Node).Range().Bounded() {
			name = fmt.Sprint(protect.NameOf(net, h.tensor), "^", topExponent(h.tensor.Format))
		}
		names = append(names, name)
	}
	return fmt.Sprintf("%s. Keep those bits in protected memory, with --protect %s; or quantise the model, whose codes saturate",
		why, strings.Join(slices.Concat(r.Protect, names), ","))
}
