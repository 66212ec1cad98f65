package inject

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"ftnet/models/changes"
)

// The figures of one fault set, each summed over its rows and outputs.
const (
	squaredDeviation = iota
	changedRows
	brokenRows
	absoluteDeviation
	lostRows   // rows that were right with no faults, less rows that are right now
	addedError // to the squared error from the targets
	figureCount

	rankedFigures = absoluteDeviation // a neuron keeps the figures before this one
)

// outcome is what one fault set did.
type outcome struct {
	trial          int64
	figures        [figureCount]float64
	largest        float64 // deviation
	row, brokenRow int     // where that was, and where an output was not finite, or −1
}

// moments describes one figure over many fault sets.
type moments struct {
	Sum     exactSum `json:"sum"`
	Squares exactSum `json:"squares"`
	Largest float64  `json:"largest"` // in magnitude
	NonZero int64    `json:"non_zero"`
}

// class is the fault sets that have something in common, such as a fault in a certain layer.
type class struct {
	Sets    int64     `json:"sets"`
	Largest float64   `json:"largest"`
	Figures []moments `json:"figures"`

	latest int64 // the number of the last set that was added, from 1
}

// entry is an outcome made ready to be added to many classes.
type entry struct {
	*outcome
	number          int64 // within its tally, from 1
	values, squares [figureCount]addend
}

// add counts a set once, however many of its faults are in the class.
func (c *class) add(e *entry, figures int) {
	if c.latest == e.number {
		return
	}
	c.latest = e.number
	if c.Figures == nil {
		c.Figures = make([]moments, figures)
	}
	c.Sets++
	if e.largest > c.Largest {
		c.Largest = e.largest
	}
	for i, x := range e.figures[:figures] {
		if m := &c.Figures[i]; x != 0 {
			m.NonZero++
			m.Sum.add(&e.values[i])
			m.Squares.add(&e.squares[i])
			x = math.Abs(x)
			if x > m.Largest {
				m.Largest = x
			}
		}
	}
}

func (c *class) merge(other *class) {
	c.Sets, c.Largest = c.Sets+other.Sets, max(c.Largest, other.Largest)
	for i := range other.Figures {
		m, o := grow(&c.Figures, i), &other.Figures[i]
		m.Sum.merge(&o.Sum)
		m.Squares.merge(&o.Squares)
		m.Largest, m.NonZero = max(m.Largest, o.Largest), m.NonZero+o.NonZero
	}
}

// grow returns element i, lengthening the slice if it has none yet.
func grow[E any](s *[]E, i int) *E {
	if i >= len(*s) {
		*s = append(*s, make([]E, i+1-len(*s))...)
	}
	return &(*s)[i]
}

func mergeClasses(into *[]class, from []class) {
	for i := range from {
		grow(into, i).merge(&from[i])
	}
}

const (
	worstKept = 5
	// bucketShift keeps a float64's exponent and 8 bits, so a bucket is at most 0.4% wide.
	bucketShift = 44
)

// tally sums up fault sets. Tallies merge to the same result in any order.
type tally struct {
	All     class     `json:"all"`
	Faults  int64     `json:"faults"`
	Layers  []class   `json:"layers"` // from layer 1, or from 0 if the inputs can fail
	Bits    []class   `json:"bits"`
	Neurons [][]class `json:"neurons"` // by layer as above; see ranking
	// Cells has the sets of one flipped bit, by layer as above; see cellOf.
	Cells [][]class `json:"cells,omitempty"`
	// Buckets counts the sets by their largest deviation, rounded up.
	Buckets map[uint64]int64 `json:"buckets"`
	Worst   []kept           `json:"worst"`
	Broken  []kept           `json:"broken"` // the first set with an output that is not finite
	// Lost counts the sets by the rows that they lose, and Weakest is the first that loses most. Only a
	// plan with a MinAccuracy has them.
	Lost    map[int]int64 `json:"lost,omitempty"`
	Weakest []kept        `json:"weakest,omitempty"`
}

// kept is a fault set that is remembered.
type kept struct {
	Trial
	Rank float64 `json:"rank"` // the deviation as the campaign computed it, or the rows lost
}

func byRank(a, b kept) int {
	return cmp.Or(cmp.Compare(b.Rank, a.Rank), cmp.Compare(a.Number, b.Number), a.Row-b.Row)
}

// keepBest puts k in its place in a sorted list of at most limit.
func keepBest(list []kept, k kept, limit int) []kept {
	if len(list) == limit && byRank(k, list[limit-1]) >= 0 {
		return list
	}
	at, _ := slices.BinarySearchFunc(list, k, byRank)
	list = slices.Insert(list, at, k)
	return list[:min(len(list), limit)]
}

func (t *tally) add(o *outcome, hits []changes.Hit, r *ranking) {
	e := entry{outcome: o, number: t.All.Sets + 1}
	for i, x := range o.figures {
		if x != 0 {
			e.values[i], e.squares[i] = split(x), split(x*x)
		}
	}
	t.All.add(&e, figureCount)
	t.attribute(&e, hits, r)

	if t.Buckets == nil {
		t.Buckets = map[uint64]int64{}
	}
	t.Buckets[(math.Float64bits(o.largest)+1<<bucketShift-1)>>bucketShift]++
	if t.mayKeep(o) {
		t.Worst = keepBest(t.Worst, kept{Trial{Number: o.trial, Row: o.row}, o.largest}, worstKept)
	}
	if r.chips {
		t.countLost(int(o.figures[lostRows]), 1)
		t.Weakest = keepBest(t.Weakest, kept{Trial{Number: o.trial}, o.figures[lostRows]}, 1)
	}
	if o.brokenRow >= 0 {
		t.Broken = keepBest(t.Broken, kept{Trial: Trial{Number: o.trial, Row: o.brokenRow}}, 1)
	}
}

func (t *tally) countLost(rows int, sets int64) {
	if t.Lost == nil {
		t.Lost = map[int]int64{}
	}
	t.Lost[rows] += sets
}

func (t *tally) mayKeep(o *outcome) bool {
	return o.largest > 0 && (len(t.Worst) < worstKept || o.largest >= t.Worst[worstKept-1].Rank)
}

// attribute adds the set once to each layer, neuron and bit in which it has a fault.
func (t *tally) attribute(e *entry, hits []changes.Hit, r *ranking) {
	var flips uint32
	faults := len(hits)
	if place, single := cellOf(hits); single {
		grow(grow(&t.Cells, r.layerOf(&hits[0])-r.first), place).add(e, rankedFigures)
	}
	for len(hits) > 0 {
		var run []changes.Hit
		run, hits = changes.NextRun(hits)
		l := r.layerOf(&run[0])
		grow(&t.Layers, l-r.first).add(e, figureCount)
		for i := 0; i < len(run) && (run[i].Flips != 0 || r.mixes); i++ {
			flips, faults = flips|run[i].Flips, faults+max(bits.OnesCount32(run[i].Flips)-1, 0)
		}
		classes := grow(&t.Neurons, l-r.first)
		for len(run) > 0 {
			first := &run[0]
			if j := r.unit(first, l); j >= 0 {
				grow(classes, int(j)).add(e, rankedFigures)
			}
			run = run[1:]
			if len(run) > 0 && run[0].To == first.To && first.Kind != changes.SetBias { // a neuron's connections stand together
				_, run = changes.Leading(run, func(h *changes.Hit) bool { return h.To == first.To })
			}
		}
	}
	t.Faults += int64(faults)
	for ; flips != 0; flips &= flips - 1 {
		grow(&t.Bits, bits.TrailingZeros32(flips)).add(e, figureCount)
	}
}

func (t *tally) merge(other *tally) {
	t.All.merge(&other.All)
	t.Faults += other.Faults
	mergeClasses(&t.Layers, other.Layers)
	mergeClasses(&t.Bits, other.Bits)
	for i, layer := range other.Neurons {
		mergeClasses(grow(&t.Neurons, i), layer)
	}
	for i, layer := range other.Cells {
		mergeClasses(grow(&t.Cells, i), layer)
	}
	if t.Buckets == nil {
		t.Buckets = map[uint64]int64{}
	}
	for bucket, count := range other.Buckets {
		t.Buckets[bucket] += count
	}
	for _, k := range other.Worst {
		t.Worst = keepBest(t.Worst, k, worstKept)
	}
	for rows, sets := range other.Lost {
		t.countLost(rows, sets)
	}
	for _, k := range other.Weakest {
		t.Weakest = keepBest(t.Weakest, k, 1)
	}
	for _, k := range other.Broken {
		t.Broken = keepBest(t.Broken, k, 1)
	}
}
