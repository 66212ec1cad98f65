package vertices

import (
	"math"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/kernel"
)

// ceilings bounds some linear functions from above. Inside the box, function r is at most the
// interpolation of row r of atVertices, plus entry (r, f) of added if site f fails.
type ceilings struct {
	atVertices, added []float64
	sites             int
	// blame shares the first functions' ranges and looseness among their causes. It only guides branching.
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

// causes counts what can be blamed: each input, and last the interval of a known fault.
func (b *Bounder) causes() int { return len(b.box) + 1 }

// mostRows keeps a pass's coefficients in the nearest caches.
const mostRows = 48

// Past two nodes, all neurons blame the inputs much alike, so a few rows can speak for the others.
const nodesBlamedInFull, sampledRows = 2, 12

// descend bounds linear functions of the live outputs of node from, plus constants, on a track.
func (b *Bounder) descend(t *track, from int, coefficients, constants []float64, into *ceilings) {
	rows, width, inputs, causes := len(constants), len(t.stages[from].live), len(b.box), b.causes()
	into.sites = t.sitesBefore(from + 1)
	zeroed(&into.atVertices, rows*b.count)
	zeroed(&into.added, rows*into.sites)
	blamed := rows
	if from >= nodesBlamedInFull && from < b.net.Last() {
		blamed = min(rows, sampledRows)
	}
	zeroed(&into.blame, blamed*causes)
	for first := 0; first < rows; first += mostRows {
		n := min(mostRows, rows-first)
		part := ceilings{into.atVertices[first*b.count:], into.added[first*into.sites:], into.sites, into.blame[min(first, blamed)*causes : min(first+n, blamed)*causes]}
		own := coefficients[first*width:][:n*width]
		for l := from; l > 0; l-- {
			own = b.through(t, l, own, constants[first:][:n], part)
		}
		b.others.Sum(constants[first:][:n], own)
		b.points.MulAdd(part.atVertices, b.count, own, inputs, n)
		for r := range len(part.blame) / causes {
			for j, v := range b.box {
				part.blame[r*causes+j] += math.Abs(own[r*inputs+j]) * v.Width() / 2
			}
		}
	}
	b.ones.MulAdd(into.atVertices, b.count, constants, 1, rows)
}

// through turns coefficients on the live outputs of node l into coefficients on those that it receives.
func (b *Bounder) through(t *track, l int, own, constants []float64, into ceilings) []float64 {
	s, rows := t.stages[l], len(constants)
	width, senders := len(s.live), len(t.stages[l-1].live)
	for _, known := range t.known {
		if known.Node == l && s.place[known.Neuron] >= 0 {
			own = b.takeKnown(known, s.place[known.Neuron], own, constants, into.blame)
		}
	}
	s.offset.Sum(constants, own)
	columns, earlier := senders+4*prepared.CostStreamed, t.sitesBefore(l)
	for f, site := range t.sitesIn(l) {
		if !b.idle(site) {
			least, most := b.overLines(s, site)
			addEffect(into.added[earlier+f:], into.sites, own[s.place[site.Neuron]:], width, least, most)
		}
		b.meter.Charge(rows * 4 * prepared.CostScalar)
	}
	if l < b.net.Last() {
		positive := sized(&b.positive, len(own))
		kernel.Activate(models.Activation{Kind: models.ReLU}, positive, own)
		s.overhang.MulAdd(into.atVertices, b.count, positive, width, rows)
		s.blame.MulAdd(into.blame, b.causes(), positive, width, len(into.blame)/b.causes())
		if earlier > 0 {
			s.extra.MulAdd(into.added, into.sites, positive, width, rows)
		}
		columns += b.count + len(into.blame)/rows + earlier
	}
	scaled, received := sized(&b.scaled, len(own)), sized(&b.coefficients[l%2], rows*senders)
	s.slope.Scale(scaled, own)
	s.weights.Mul(received, senders, scaled, width, rows)
	b.meter.Charge(4*prepared.CostCall + rows*prepared.CostInterval/2 + len(own)*columns)
	return received
}

// takeKnown meets a known fault in column place of some rows. It returns the rows that go on.
func (b *Bounder) takeKnown(known strike, place int, own, constants, blame []float64) []float64 {
	width, causes := len(own)/len(constants), b.causes()
	for r := range len(blame) / causes {
		blame[r*causes+causes-1] += math.Abs(own[r*width+place]) * known.by.Width() / 2
	}
	if b.net.OnSums() { // the lines have it
		return own
	}
	addEffect(constants, 1, own[place:], width, known.by.Lo, known.by.Hi)
	b.spared = append(b.spared[:0], own...) // the rows that a pass begins with are used again
	for at := place; at < len(own); at += width {
		b.spared[at] = 0
	}
	return b.spared
}

// addEffect adds, for each row, the most that its coefficient makes of a value from least to most. Each list has its own step.
func addEffect(sums []float64, step int, coefficients []float64, width int, least, most float64) {
	for to, from := 0, 0; from < len(coefficients); to, from = to+step, from+width {
		sums[to] += max(coefficients[from]*least, coefficients[from]*most)
	}
}
