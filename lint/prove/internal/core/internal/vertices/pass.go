package vertices

import (
	"math"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/kernel"
)

// ceilings bounds some linear functions from above. Inside the box, function r is at most the
// interpolation of row r of atVertices, plus entry (r, f) of added if site f crashes.
type ceilings struct {
	atVertices, added []float64
	sites             int
	// blame shares the first functions' ranges and looseness among the inputs. It only guides branching.
	blame []float64
}

// pass is the memory of a backward pass.
type pass struct {
	coefficients      [2][]float64
	positive, scaled  []float64
	constants, spared []float64
	starts, moves     []float64
	scratch           []float64
	flat              kernel.Intervals // 0 to 1
}

// mostRows keeps a pass's coefficients in the nearest caches.
const mostRows = 48

// Past two nodes, all neurons blame the inputs much alike, so a few rows can speak for the others.
const nodesBlamedInFull, sampledRows = 2, 12

// descend bounds linear functions of the live outputs of node from, plus constants, on a track.
func (b *Bounder) descend(t *track, from int, coefficients, constants []float64, into *ceilings) {
	rows, width, inputs := len(constants), len(t.stages[from].live), len(b.box)
	into.sites = t.sitesBefore(from + 1)
	zeroed(&into.atVertices, rows*b.count)
	zeroed(&into.added, rows*into.sites)
	blamed := rows
	if from >= nodesBlamedInFull && from < b.net.Last() {
		blamed = min(rows, sampledRows)
	}
	zeroed(&into.blame, blamed*inputs)
	for first := 0; first < rows; first += mostRows {
		n := min(mostRows, rows-first)
		part := ceilings{into.atVertices[first*b.count:], into.added[first*into.sites:], into.sites, into.blame[min(first, blamed)*inputs : min(first+n, blamed)*inputs]}
		own := coefficients[first*width:][:n*width]
		for l := from; l > 0; l-- {
			own = b.through(t, l, own, constants[first:][:n], part)
		}
		b.others.Sum(constants[first:][:n], own)
		b.points.MulAdd(part.atVertices, b.count, own, inputs, n)
		for r := range len(part.blame) / inputs {
			for j, v := range b.box {
				part.blame[r*inputs+j] += math.Abs(own[r*inputs+j]) * v.Width() / 2
			}
		}
	}
	b.ones.MulAdd(into.atVertices, b.count, constants, 1, rows)
}

// through turns coefficients on the live outputs of node l into coefficients on those that it receives.
func (b *Bounder) through(t *track, l int, own, constants []float64, into ceilings) []float64 {
	s, rows := t.stages[l], len(constants)
	width, senders := len(s.live), len(t.stages[l-1].live)
	for _, site := range t.known {
		if site.Node == l && s.place[site.Neuron] >= 0 {
			own = append(b.spared[:0], own...) // the rows that a pass begins with are used again
			for at := s.place[site.Neuron]; at < len(own); at += width {
				own[at] = 0
			}
			b.spared = own
		}
	}
	s.offset.Sum(constants, own)
	columns := senders + 4*prepared.CostStreamed
	if l < b.net.Last() {
		positive, earlier := sized(&b.positive, len(own)), t.sitesBefore(l)
		kernel.Activate(models.Activation{Kind: models.ReLU}, positive, own)
		s.overhang.MulAdd(into.atVertices, b.count, positive, width, rows)
		s.blame.MulAdd(into.blame, len(b.box), positive, width, len(into.blame)/len(b.box))
		if earlier > 0 {
			s.extra.MulAdd(into.added, into.sites, positive, width, rows)
		}
		for f := earlier; f < len(t.sites) && t.sites[f].Node == l; f++ {
			s.crash(into.added[f:], into.sites, own, t.sites[f].Neuron)
			b.meter.Charge(rows * 4 * prepared.CostScalar)
		}
		columns += b.count + len(into.blame)/rows + earlier
	}
	scaled, received := sized(&b.scaled, len(own)), sized(&b.coefficients[l%2], rows*senders)
	s.slope.Scale(scaled, own)
	s.weights.Mul(received, senders, scaled, width, rows)
	b.meter.Charge(4*prepared.CostCall + rows*prepared.CostInterval/2 + len(own)*columns)
	return received
}

// crash adds, to every step-th entry of added, the most by which 0 exceeds the line that a row took for neuron j.
func (s *stage) crash(added []float64, step int, own []float64, j int) {
	if s.sums.Hi[j] <= 0 {
		return
	}
	// A negative coefficient took the lower line, which is at most high. Any other took a line over low.
	high, low := s.slope.Lo[s.place[j]]*s.sums.Hi[j], max(s.sums.Lo[j], 0)
	for to, from := 0, s.place[j]; from < len(own); to, from = to+step, from+len(s.live) {
		added[to] -= min(own[from]*high, own[from]*low)
	}
}
