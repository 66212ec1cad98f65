package prove

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models/fault"
)

const (
	mostCritical   = 10
	criticalRounds = 3
	criticalInputs = 8 // in a round, besides the witnesses' own
)

// suspect is the worst that one site has been seen to do.
type suspect struct {
	found  attack.Found
	row    int
	broken int
	fault  fault.Fault // in a tally
}

// tally is what one worker's sweeps saw of each site, by node.
type tally [][]suspect

func (t *tally) note(net *prepared.Network, f fault.Fault, row int, deviation float64, broke bool) {
	s := suspect{found: attack.Found{Harm: deviation}, row: row, fault: f}
	if broke && net.Model == fault.Crash { // other faults differ from row to row
		s.broken = 1
	}
	t.add(net, &s)
}

// add keeps the worst of a neuron's faults, in whichever order they come.
func (t *tally) add(net *prepared.Network, s *suspect) {
	if s.fault.Layer == 0 {
		return
	}
	for l := len(*t); l <= net.Last(); l++ {
		*t = append(*t, make([]suspect, min(net.At(l).Sites, net.Width(l))))
	}
	kept := &(*t)[net.NodeOf(s.fault)][s.fault.Neuron]
	if s.found.Harm > kept.found.Harm || s.found.Harm == kept.found.Harm && s.row < kept.row || kept.fault.Layer == 0 {
		kept.found.Harm, kept.row, kept.fault = s.found.Harm, s.row, s.fault
	}
	kept.broken += s.broken
}

// criticalSearch looks for the sites where one fault does most harm.
type criticalSearch struct {
	*prover
	suspects map[fault.Fault]suspect
	rounds   int
	// sweptBefore says that some suspects are from the sweeps of a shard, or of the run before a kill.
	sweptBefore bool
}

func (s *prover) newCriticalSearch() *criticalSearch {
	return &criticalSearch{prover: s, suspects: map[fault.Fault]suspect{}}
}

func (c *criticalSearch) done() bool {
	swept := c.question.Rows.Rows > 0 && c.net.ByRow() != nil // the sweeps then say more than an attack
	return swept || c.net.Drift > 0 || c.rounds == criticalRounds || c.rounds > 0 && c.question.Rows.Rows == 0 && !c.net.Box.Bounded()
}

func (c *criticalSearch) status() string { return "ranking the sites where one fault does most" }

func (c *criticalSearch) advance() {
	rng, rows := rand.New(rand.NewPCG(c.seed(c.rounds), 0)), c.question.Rows
	c.rounds++
	var starts []suspect
	for _, w := range c.singleWitnesses() {
		starts = append(starts, suspect{found: attack.Found{Input: w.Input}, row: w.Row})
	}
	for range criticalInputs {
		if rows.Rows == 0 {
			starts = append(starts, suspect{found: attack.Found{Input: c.net.Box.Sample(rng)}, row: core.NoRow})
		} else {
			row := rng.IntN(rows.Rows)
			starts = append(starts, suspect{found: attack.Found{Input: rows.Row(row)}, row: row})
		}
	}
	c.each(starts, func(w *worker, start attack.Found) []attack.Found {
		return w.attacker.Singles(start.Input, mostCritical)
	})
	if rows.Rows == 0 {
		c.each(c.worst(mostCritical), func(w *worker, found attack.Found) []attack.Found {
			return []attack.Found{w.attacker.Climb(found, c.net.Box)}
		})
	}
}

func (c *criticalSearch) each(starts []suspect, search func(*worker, attack.Found) []attack.Found) {
	finds := make([][]attack.Found, len(starts))
	c.spread(len(starts), func(w *worker, i int) {
		w.attacker.Aim(c.largest, fault.Count{1})
		if !w.meter.Halted() {
			finds[i] = search(w, starts[i].found)
		}
	})
	for i, start := range starts {
		for _, found := range finds[i] {
			c.note(suspect{found: found, row: start.row})
		}
	}
}

func (c *criticalSearch) singleWitnesses() []*Witness {
	var witnesses []*Witness
	for _, e := range c.errorSearches {
		if w := e.witness; w != nil && len(w.Faults) == 1 && w.Faults.Size() == 1 && !slices.Contains(witnesses, w) {
			witnesses = append(witnesses, w)
		}
	}
	return witnesses
}

func (c *criticalSearch) note(s suspect) {
	site := s.found.Faults[0].Site()
	known := c.suspects[site]
	known.broken += s.broken
	if known.found.Or(s.found).Harm > known.found.Harm || s.found.Harm == known.found.Harm && s.row < known.row {
		known.found, known.row = s.found, s.row
	}
	if known.found.Harm > 0 {
		c.suspects[site] = known
	}
}

// worst ranks the sites by rows broken, then by error.
func (c *criticalSearch) worst(most int) []suspect {
	ranked := slices.SortedFunc(maps.Values(c.suspects), func(a, b suspect) int {
		fa, fb := a.found.Faults[0], b.found.Faults[0]
		return cmp.Or(b.broken-a.broken, cmp.Compare(b.found.Harm, a.found.Harm), fa.Layer-fb.Layer, int(fa.Store)-int(fb.Store), fa.Neuron-fb.Neuron, fa.From-fb.From)
	})
	return ranked[:min(len(ranked), most)]
}

// findings adds what the other searches came across, and replays the worst.
func (c *criticalSearch) findings() []Critical {
	swept := c.collectSweeps()
	for _, w := range c.singleWitnesses() {
		c.note(suspect{found: attack.Found{Input: w.Input, Faults: w.Faults, Harm: w.Error}, row: w.Row})
	}
	var critical []Critical
	for _, s := range c.worst(mostCritical) {
		w := c.witnessOf(s.found, s.row)
		for _, e := range c.errorSearches {
			e.offer(w)
		}
		entry := Critical{Witness: *w}
		if swept && c.question.Labels != nil {
			entry.RowsBroken = &s.broken
		}
		critical = append(critical, entry)
	}
	c.countAgain(critical)
	return critical
}

// collectSweeps first joins the workers' tallies, so that it does not matter which of them had which row.
func (c *criticalSearch) collectSweeps() (swept bool) {
	var all tally
	for _, w := range c.workers {
		for l := 1; w != nil && l < len(w.tally); l++ {
			for i := range w.tally[l] {
				all.add(c.net, &w.tally[l][i])
			}
		}
	}
	for l := 1; l < len(all); l++ {
		for _, s := range all[l] {
			s.found.Input, s.found.Faults = c.question.Rows.Row(s.row), fault.Set{s.fault}
			c.note(s)
			swept = c.net.Model == fault.Crash
		}
	}
	return swept
}
