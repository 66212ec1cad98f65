package bound

import (
	"ftnet/internal/rounding"
	"ftnet/models/fault"
)

// Gradient is T with its derivatives. Entry l−1 of each list is for layer l.
type Gradient struct {
	Bound     float64
	WeightMax []float64
	// Reach matters where c_l comes from the weights, as with ReLU. For connection faults it covers
	// only senders that a layer reads as they are.
	Reach []float64
}

// Gradient differentiates [Shape.Bound] at the worst split of the count.
func (s Shape) Gradient(count fault.Count) Gradient {
	s = s.suiting(count)
	split, layers := s.worstSplit(count), len(s.Layers)
	movement, mul := s.through(split), rounding.MulUp
	g := Gradient{Bound: movement[layers], WeightMax: make([]float64, layers), Reach: make([]float64, layers)}
	outer := make([]float64, layers+1) // ∂T/∂e_l
	outer[layers] = 1
	for n := layers - 1; n >= 0; n-- {
		l := s.at(n)
		layer, w, f := s.Layers[l-1], s.wiringOf(l), float64(split[l-1])
		received := s.received(l, func(from int) float64 { return movement[from] })
		gain, followers, injected := layer.K*layer.WeightMax*w.scaling, s.summed(l), 0.0
		switch {
		case s.Connections:
			_, reach := s.senders(l)
			injected = mul(f, reach)
			if l > 1 && layer.wiring == nil {
				g.Reach[l-2] = outer[l] * gain * f
			}
		case !s.sharp(l):
			g.Reach[l-1] = outer[l] * f * float64(w.plane)
		case layer.Reach > mul(gain, received):
			followers -= f
			g.Reach[l-1] = outer[l] * f
		}
		g.WeightMax[l-1] = mul(outer[l]*layer.K*w.scaling, mul(followers, received)+injected)
		for _, from := range s.links(l) {
			outer[from.layer] += outer[l] * (followers * gain) * from.gain
		}
	}
	return g
}
