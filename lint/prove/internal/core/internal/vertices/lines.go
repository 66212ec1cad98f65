package vertices

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/models/kernel"
)

// lines has what a pass needs of a node's live neurons, of which there is at least one. With z = Σ w·y, each one's output obeys
//
//	slope.Lo·z + offset.Lo  ≤  y  ≤  slope.Hi·z + offset.Hi + overhang(input) + extra(faulty site)
type lines struct {
	live                   []int
	bent                   int // how many of them, which come first, have their corner inside their range; only those overhang
	weights                kernel.Packed[float64]
	slope, offset          kernel.Intervals
	slack                  []float64 // in the offsets, for the rounding of a pass through them
	overhang, extra, blame kernel.Packed[float64]
}

// An anchor is how far along a neuron's range its lower line touches the ReLU. Short of the middle, the line is more
// often flat, and so passes less looseness on. The first is for the range at one input, the second for that over a box.
const pointAnchor, boxAnchor = 0.33, 0.42

// loosenessBlamed weighs a neuron's overhang against the inputs' own share of a range. Halving an
// input more than halves an overhang.
const loosenessBlamed = 1.5

// drawLines takes the rows that node l's ceilings began with.
func (b *Bounder) drawLines(t *track, l int, starts []float64) {
	s, senders := t.stages[l], len(t.stages[l-1].live)
	if l < b.net.Last() {
		b.findLive(t, l)
	} else {
		s.live = append(s.live[:0], b.neurons...)
	}
	n := len(s.live)
	s.weights.Resize(n, senders)
	s.overhang.Resize(s.bent, b.count)
	s.extra.Resize(n, s.ceilings.sites)
	s.blame.Resize(s.bent, b.causes())
	for _, values := range []*[]float64{&s.slope.Lo, &s.slope.Hi, &s.offset.Lo, &s.offset.Hi, &s.slack} {
		sized(values, n)
	}
	for place, i := range s.live {
		s.place[i] = place
		s.weights.SetRow(place, starts[s.row[i]*senders:])
		lower, upper, reach := 1.0, 1.0, 0.0
		if l < b.net.Last() {
			lo, hi := s.sums.Lo[i], s.sums.Hi[i]
			lower, upper = slopes(lo, hi, boxAnchor)
			if place < s.bent && b.goal.Relative() {
				lower = blendedSlope(upper)
			}
			reach = math.Abs(lo) + math.Abs(hi) + b.moves[s.row[i]] + b.moves[s.row[i]+1]
			b.drawOverhangs(s, i, upper)
		}
		// The offsets hold the rest and all rounding. No sum or overhang is larger than reach.
		s.slack[place] = b.net.ProofRounding(s.size[i]+s.noise[i]+reach, b.net.Values)
		s.slope.Hi[place], s.offset.Hi[place] = upper, upper*s.rest.Hi[i]+s.slack[place]
		s.setLower(i, lower)
	}
}

func (s *stage) setLower(i int, slope float64) {
	place := s.place[i]
	s.slope.Lo[place], s.offset.Lo[place] = slope, slope*s.rest.Lo[i]-s.slack[place]
}

// findLive reads each neuron's range off the ceilings. How far a range ends short of 0 only matters to sites.
func (b *Bounder) findLive(t *track, l int) {
	s := t.stages[l]
	c, rows := &s.ceilings, 2*len(b.neurons)
	ends, moves := b.peaks(&b.positive, rows, c.atVertices), b.peaks(&b.moves, rows, c.added)
	for row := 0; row < rows && len(t.sites) > 0; row++ {
		if ends[row] == 0 {
			ends[row] = top(c.atVertices[row*b.count:][:b.count])
		}
	}
	s.live = s.live[:0]
	for i := range s.place {
		s.sums.Lo[i], s.sums.Hi[i], s.magnitude.Lo[i], s.magnitude.Hi[i], s.place[i] = 0, 0, 0, 0, -1
	}
	for n, i := range b.neurons {
		most := max(above(ends[2*n]+moves[2*n]), 0)
		s.sums.Lo[i], s.sums.Hi[i], s.magnitude.Lo[i], s.magnitude.Hi[i] = -ends[2*n+1], ends[2*n], -most, most
	}
	for _, site := range t.sitesIn(l) {
		b.measureValue(s, site)
		most := max(s.magnitude.Hi[site.Neuron], b.faultySize(s, site.Neuron))
		s.magnitude.Lo[site.Neuron], s.magnitude.Hi[site.Neuron] = -most, most
	}
	for n, i := range b.neurons {
		if s.magnitude.Hi[i] != 0 || len(s.live) == 0 && n == len(b.neurons)-1 {
			s.live = append(s.live, i)
		}
	}
	s.bent = 0
	for place, i := range s.live {
		if s.sums.Lo[i] < 0 && s.sums.Hi[i] > 0 {
			s.live[place], s.live[s.bent] = s.live[s.bent], i
			s.bent++
		}
	}
}

// peaks is the largest entry of each row, or 0 if that is more.
func (b *Bounder) peaks(room *[]float64, rows int, values []float64) []float64 {
	peaks, n := zeroed(room, rows), len(values)/rows
	if n > 0 {
		kernel.Intervals{Lo: b.flat.Lo[:n], Hi: b.flat.Hi[:n]}.Peak(peaks, values)
	}
	return peaks
}

// slopes chooses the lines of a ReLU whose sum lies in a range. Any slopes from 0 to 1 are sound.
func slopes(lo, hi, anchor float64) (lower, upper float64) {
	switch {
	case hi <= 0:
		return 0, 0
	case lo >= 0:
		return 1, 1
	case lo+anchor*(hi-lo) > 0:
		return 1, hi / (hi - lo)
	default:
		return 0, hi / (hi - lo)
	}
}

// blendedSlope is for a lower line that is not tuned afterwards, and so must suit many rows. It turns from flat to
// steep as more of the range is positive.
func blendedSlope(positiveShare float64) float64 {
	const turnsAt, turnWidth = 0.7, 0.25
	return min(max(0.5+(positiveShare-turnsAt)/turnWidth, 0), 1)
}

// drawOverhangs bounds neuron i's output less slope·z, which is the larger of (1 − slope)·z and −slope·z.
func (b *Bounder) drawOverhangs(s *stage, i int, slope float64) {
	c, up, causes, rest := &s.ceilings, s.row[i], b.causes(), 1-slope
	lo, hi, row := s.sums.Lo[i], s.sums.Hi[i], sized(&b.scratch, max(b.count, c.sites, causes))
	if c.sites > 0 { // a neuron that is wholly on or off has that much room before a fault adds anything
		kernel.Larger(row[:c.sites], c.added[up*c.sites:], rest, rest*min(hi, 0), c.added[(up+1)*c.sites:], slope, -slope*max(lo, 0))
		s.extra.SetRow(s.place[i], row)
	}
	if s.place[i] >= s.bent {
		return
	}
	kernel.Larger(row[:b.count], c.atVertices[up*b.count:], rest, 0, c.atVertices[(up+1)*b.count:], slope, 0)
	s.overhang.SetRow(s.place[i], row)
	total, blame := math.SmallestNonzeroFloat32, c.blame[up*causes%len(c.blame):]
	for j := range causes {
		row[j] = blame[j] + blame[causes+j]
		total += row[j]
	}
	floats.Scale(loosenessBlamed*rest*max(hi, 0)/total, row[:causes])
	s.blame.SetRow(s.place[i], row)
}
