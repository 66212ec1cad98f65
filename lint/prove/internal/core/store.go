package core

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"ftnet/lint/prove/internal/core/internal/relax"
	"ftnet/lint/prove/internal/core/internal/vertices"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
)

// This file gives a proof under way a form that can be written down. What is read back is believed,
// so it must come from the same problem, whole.

// StoredCover is a cover with the cases that are still worked on.
type StoredCover struct {
	Hand  Hand
	Bound float64
	Open  []StoredCase
	// Unbegun counts the last rows, which have no case yet. Rest bounds all but those and the open cases.
	Unbegun int
	Rest    float64
}

// StoredCase is a case. Its box, if it has one, is the last one before it with some ranges changed.
type StoredCase struct {
	Bound   float64
	Row     int
	Boxed   bool
	Changed []storedRange
	Space   space.Space
	Notes   relax.StoredNotes
	Shrunk  bool
	Outside float64
	Sites   storedSites
}

type storedSites struct {
	Bounds []float32
	Silent vertices.Silent
	Heard  float64
}

type storedRange struct {
	Input int
	Range models.Interval
}

func storeCases(cases []*Case) []StoredCase {
	stored, notes := make([]StoredCase, len(cases)), make([]*relax.Notes, len(cases))
	var last models.Box
	for i, c := range cases {
		stored[i] = StoredCase{Bound: c.bound, Row: c.row, Boxed: c.region != nil, Space: c.space, Shrunk: c.shrunk, Outside: c.outside}
		if c.sites != nil {
			stored[i].Sites = storedSites{c.sites.bounds, c.sites.silent, c.sites.heard}
		}
		if c.region == nil {
			continue
		}
		for j, v := range c.region.box {
			if last == nil || v != last[j] {
				stored[i].Changed = append(stored[i].Changed, storedRange{j, v})
			}
		}
		last, notes[i] = c.region.box, c.notes
	}
	for i, own := range relax.StoreNotes(notes) {
		stored[i].Notes = own
	}
	return stored
}

// Store changes nothing. A case that is left out of open keeps its bound for good.
func (c *Cover) Store(open []*Case, unbegun int) StoredCover {
	stored := StoredCover{Hand: c.hand, Bound: c.whole.bound(), Open: storeCases(open), Unbegun: unbegun, Rest: math.Inf(-1)}
	// onWay has a bit for each slot that is open or above an open one. The others beside those are the rest.
	onWay := make(map[*junction]uint64, len(open))
	mark := func(s slot) {
		for ; s.in != nil && onWay[s.in]>>s.index&1 == 0; s = s.in.parent {
			onWay[s.in] |= 1 << s.index
		}
	}
	for _, n := range open {
		mark(n.slot)
	}
	for _, s := range c.rows[max(len(c.rows)-unbegun, 0):] {
		mark(s)
	}
	for j, marked := range onWay {
		for index, bound := range j.bounds {
			if marked>>index&1 == 0 {
				stored.Rest = max(stored.Rest, bound)
			}
		}
	}
	if onWay[c.whole.in] == 0 && (unbegun == 0 || unbegun < c.problem.Rows.Rows) {
		stored.Rest = stored.Bound
	}
	return stored
}

// Regions lets restored covers share their boxes again.
type Regions map[[sha256.Size]byte]*Region

func (r Regions) of(box models.Box) *Region {
	var bits []byte
	for _, v := range box {
		bits = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(bits, math.Float64bits(v.Lo)), math.Float64bits(v.Hi))
	}
	key := sha256.Sum256(bits)
	if r[key] == nil {
		r[key] = &Region{box: slices.Clone(box)}
	}
	return r[key]
}

// Restore makes a new cover what the stored one was, and gives its open cases.
func (c *Cover) Restore(stored StoredCover, regions Regions) (open []*Case) {
	c.hand = stored.Hand
	c.whole.lower(stored.Bound)
	slots := c.whole.divide(len(stored.Open) + 2)
	rest, unbegun := slots[len(slots)-2], slots[len(slots)-1]
	rest.lower(stored.Rest)
	if stored.Unbegun == 0 {
		unbegun.lower(math.Inf(-1))
	} else {
		begun := make([]slot, c.problem.Rows.Rows-stored.Unbegun)
		c.rows = append(begun, unbegun.divide(stored.Unbegun)...)
		c.dealRows(stored.Unbegun)
	}
	var box models.Box
	var written []relax.StoredNotes
	for _, s := range stored.Open {
		written = append(written, s.Notes)
	}
	notes := relax.RestoreNotes(written)
	for i, s := range stored.Open {
		for _, changed := range s.Changed {
			if changed.Input == len(box) {
				box = append(box, changed.Range)
			}
			box[changed.Input] = changed.Range
		}
		var region *Region
		if s.Boxed {
			region = regions.of(box)
		}
		var sites *siteBounds
		if s.Sites.Bounds != nil {
			sites = &siteBounds{s.Sites.Bounds, s.Sites.Silent, s.Sites.Heard}
		}
		// With no names here, a field cannot be added to Case and forgotten. One that limits how far
		// its bound may fall must be in StoredCase, or a resumed proof would be false.
		n := &Case{c, slots[i], s.Bound, region, s.Row, s.Space, notes[i], sites, s.Shrunk, s.Outside}
		n.Commit()
		open = append(open, n)
	}
	return open
}

// StoredSweep is a row's sweep for one goal.
type StoredSweep struct {
	Row int
	// Goal is the goal's place in a list, or just past its end for the row's class.
	Goal   int
	Faults []fault.Fault
	Harms  []float64
	Radius float64
}

// StoreSweeps gives the sweeps for the listed goals and for the rows' classes.
func (p *Problem) StoreSweeps(goals []*prepared.Goal) (stored []StoredSweep) {
	for row, swept := range p.sweeps {
		for _, s := range swept {
			one := StoredSweep{Row: row, Goal: slices.Index(goals, s.goal), Radius: s.radius}
			if one.Goal < 0 && s.goal.Class == prepared.NoClass {
				continue
			} else if one.Goal < 0 {
				one.Goal = len(goals)
			}
			for _, worst := range s.singles {
				one.Faults, one.Harms = append(one.Faults, worst.Fault), append(one.Harms, worst.harm)
			}
			stored = append(stored, one)
		}
	}
	return stored
}

// RestoreSweeps takes the same goals as [Problem.StoreSweeps] had.
func (p *Problem) RestoreSweeps(stored []StoredSweep, goals []*prepared.Goal, classGoal func(row int) *prepared.Goal) {
	for _, one := range stored {
		s := sweptGoal{radius: one.Radius}
		if one.Goal < len(goals) {
			s.goal = goals[one.Goal]
		} else {
			s.goal = classGoal(one.Row)
		}
		for l, f := range one.Faults {
			s.singles = append(s.singles, single{f, one.Harms[l]})
		}
		p.sweeps[one.Row] = append(p.sweeps[one.Row], s)
	}
}
