package models

import "math"

// Line is z ↦ Slope·z + Offset.
type Line struct{ Slope, Offset float64 }

// Relaxation is two lines that hold a function between them over some range.
type Relaxation struct{ Lower, Upper Line }

// curvature is the sign of the second derivative on a piece.
type curvature int8

const (
	concave  curvature = -1
	straight curvature = 0
	convex   curvature = 1
)

// pieces cuts the line where the function has a corner or its curvature changes.
// Piece i ends at cuts[i], and the last one never ends.
type pieces struct {
	count int
	cuts  [2]float64
	bends [3]curvature
}

func (a Activation) pieces() pieces {
	switch a.Kind {
	case Sigmoid, Tanh, Softsign:
		return pieces{count: 2, bends: [3]curvature{convex, concave}}
	case ReLU, LeakyReLU:
		return pieces{count: 2}
	case ReLU6, Hardtanh:
		return pieces{count: 3, cuts: [2]float64{a.Min, a.Max}}
	case ELU, SELU, CELU:
		return pieces{count: 2, bends: [3]curvature{convex, straight}}
	case Hardswish:
		return pieces{count: 3, cuts: [2]float64{-3, 3}, bends: [3]curvature{straight, convex, straight}}
	case GELU, GELUTanh, SiLU, Mish:
		d := &dips[a.Kind]
		return pieces{count: 3, cuts: [2]float64{d.falls, d.rises}, bends: [3]curvature{concave, convex, concave}}
	case Softplus, Gaussian:
		return pieces{count: 1, bends: [3]curvature{convex}}
	default:
		return pieces{count: 1}
	}
}

// within gives the part of z that lies in piece i. It is not worth visiting unless Lo < Hi.
func (p *pieces) within(i int, z Interval) Interval {
	if i > 0 && p.cuts[i-1] > z.Lo {
		z.Lo = p.cuts[i-1]
	}
	if i < p.count-1 && p.cuts[i] < z.Hi {
		z.Hi = p.cuts[i]
	}
	return z
}

// slopeBefore is the derivative from the left, at a cut as well as elsewhere.
func (a Activation) slopeBefore(z float64) float64 {
	return a.Slope(math.Nextafter(z, math.Inf(-1)))
}

// Slopes holds the slope of every chord within z, up to rounding.
func (a Activation) Slopes(z Interval) Interval {
	p, slopes := a.pieces(), Point(a.Slope(z.Lo))
	for i := range p.count {
		part := p.within(i, z)
		if !(part.Lo < part.Hi) {
			continue
		}
		if part.Lo != z.Lo {
			slopes = slopes.Hull(Point(a.Slope(part.Lo)))
		}
		if p.bends[i] != straight {
			slopes = slopes.Hull(Point(a.slopeBefore(part.Hi)))
		}
	}
	return slopes
}

// PiecewiseStraight reports whether the function is made of straight lines, as ReLU is.
func (a Activation) PiecewiseStraight() bool { return a.pieces().bends == [3]curvature{} }

// StraightOn reports whether the function is one line all over z.
func (a Activation) StraightOn(z Interval) bool {
	p := a.pieces()
	for i := range p.count {
		if p.within(i, z) == z {
			return p.bends[i] == straight
		}
	}
	return false
}

// Relax holds the function between two lines over a bounded z, up to rounding. They are drawn
// as close to it as they can be at anchor.
func (a Activation) Relax(z Interval, anchor float64) Relaxation {
	if z.Lo == z.Hi || a.StraightOn(z) {
		slope := a.Slope(z.Lo)
		line := Line{slope, a.Eval(z.Lo) - slope*z.Lo}
		return Relaxation{line, line}
	}
	if a.Kind == ReLU {
		// The commonest case by far, and its answer is known.
		chord := z.Hi / z.Width()
		return Relaxation{Line{Slope: a.Slope(anchor)}, Line{chord, max(-chord*z.Lo, z.Hi-chord*z.Hi)}}
	}
	margin := z.Width() / 16
	graph := a.sample(z, min(max(anchor, z.Lo+margin), z.Hi-margin))
	return Relaxation{a.touch(&graph, -1), a.touch(&graph, 1)}
}

// samplesPerSide is the number of points on each side of the anchor that choose a slope.
const samplesPerSide = 4

// graph is the function at a few rising points of a range, with the anchor in the middle.
type graph struct{ z, y [2*samplesPerSide + 1]float64 }

func (a Activation) sample(z Interval, anchor float64) (g graph) {
	const last = 2 * samplesPerSide
	for i := range samplesPerSide {
		share := float64(i) / samplesPerSide
		g.z[i], g.z[last-i] = z.Lo+share*(anchor-z.Lo), z.Hi-share*(z.Hi-anchor)
	}
	g.z[samplesPerSide] = anchor
	for i, at := range g.z {
		g.y[i] = a.Eval(at)
	}
	return g
}

// touch gives the line above the function (side 1) or below it (side −1). The samples only
// choose its slope: the offset makes it valid whatever the slope is.
func (a Activation) touch(g *graph, side float64) Line {
	anchor := g.z[samplesPerSide]
	slope, height := a.Slope(anchor), side*g.y[samplesPerSide]
	for left := range samplesPerSide {
		for right := samplesPerSide + 1; right < len(g.z); right++ {
			chord := (g.y[right] - g.y[left]) / (g.z[right] - g.z[left])
			if at := side * (g.y[left] + chord*(anchor-g.z[left])); at > height {
				slope, height = chord, at
			}
		}
	}
	const last = 2 * samplesPerSide
	z, p := Interval{g.z[0], g.z[last]}, a.pieces()
	peak := max(side*(g.y[0]-slope*z.Lo), side*(g.y[last]-slope*z.Hi))
	for i := range p.count {
		part := p.within(i, z)
		if !(part.Lo < part.Hi) {
			continue
		}
		if part.Lo != z.Lo {
			peak = max(peak, side*(a.Eval(part.Lo)-slope*part.Lo))
		}
		if side*float64(p.bends[i]) < 0 {
			peak = max(peak, a.hump(part, slope, side, anchor))
		}
	}
	return Line{slope, side * peak}
}

// hump bounds side·(Eval(z) − slope·z) inside a range where that is concave. It closes in on
// the top, and a tangent covers the rest of the way.
func (a Activation) hump(z Interval, slope, side, guess float64) float64 {
	const maxSteps, closeEnough = 24, 1e-4
	rise, fall := side*(a.Slope(z.Lo)-slope), -side*(a.slopeBefore(z.Hi)-slope)
	if rise <= 0 || fall <= 0 {
		return math.Inf(-1) // the top is at an end
	}
	goal := closeEnough * min(min(rise, fall)*z.Width(), 1)
	for step := 0; step < maxSteps && min(rise, fall)*z.Width() > goal; step++ {
		if !(z.Lo < guess && guess < z.Hi) {
			guess = z.Mid()
		}
		if tilt := side * (a.Slope(guess) - slope); tilt >= 0 {
			z.Lo, rise = guess, tilt
		} else {
			z.Hi, fall = guess, -tilt
		}
	}
	at := z.Lo
	if fall < rise {
		at = z.Hi
	}
	return side*(a.Eval(at)-slope*at) + min(rise, fall)*z.Width()
}
