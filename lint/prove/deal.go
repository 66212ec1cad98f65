package prove

import (
	"cmp"
	"slices"

	"ftnet/internal/shard"
	"ftnet/lint/prove/internal/core"
)

// elsewhere is the verdict on a row that another shard owns.
const elsewhere Verdict = "elsewhere"

// dealer numbers the parts of all searches in one run, so that those with few go to different shards.
type dealer struct {
	shard shard.Shard
	dealt int
}

// deal gives the shard's own cases of a cover. Cases of like effort or, where that is not known, of
// like bound are about as hard, and go to different shards.
func (d *dealer) deal(cover *core.Cover, cases []*openCase, unbegunRows int) (own []*openCase) {
	cases = slices.SortedStableFunc(slices.Values(cases), func(a, b *openCase) int {
		return cmp.Or(cmp.Compare(b.effort, a.effort), cmp.Compare(b.Bound(), a.Bound()))
	})
	for i, kept := range cover.Deal(d.shard, coreCases(cases), d.dealt, unbegunRows) {
		if kept {
			own = append(own, cases[i])
		}
	}
	d.dealt += len(cases)
	return own
}

func coreCases(cases []*openCase) (plain []*core.Case) {
	for _, c := range cases {
		plain = append(plain, c.Case)
	}
	return plain
}

func (f *frontier) replace(cases []*openCase) {
	f.open.items, f.bytes = nil, 0
	for _, c := range cases {
		f.push(c)
	}
}

func (e *errorSearch) unbegunRows() int { return e.question.Rows.Rows - e.nextRow }

func (e *errorSearch) deal(d *dealer) {
	e.frontier.replace(d.deal(e.cover, e.frontier.open.items, e.unbegunRows()))
}

func (c *classSearch) deal(d *dealer) {
	met := c.question.MinAccuracy != nil && c.verdict() == Certified
	for row := c.nextRow; row < len(c.rows.Verdicts); row++ {
		if c.rows.Verdicts[row] == Unknown && !d.shard.Owns(row) {
			c.rows.Verdicts[row] = elsewhere
		}
	}
	var covers []*core.Cover
	begun := c.takeAll()
	for _, t := range begun {
		t.replace(d.deal(t.cover, t.open.items, 0))
		covers = append(covers, t.cover)
		if t.cover.Bound() <= strictlyAhead {
			c.settle(t.row, Certified, nil)
		} else {
			c.keep(t)
		}
	}
	c.hand = core.HandOf(d.shard, covers)
	if !met {
		c.cutRows = len(begun)
	}
}

// takeAll gives the undecided rows in their order.
func (c *classSearch) takeAll() []*rowSearch {
	all := slices.SortedFunc(slices.Values(c.undecided.items), func(a, b *rowSearch) int { return a.row - b.row })
	c.undecided.items, c.bytes = nil, 0
	return all
}

func (c *classSearch) keep(t *rowSearch) {
	if t.open.Len() > 0 {
		c.bytes += t.bytes
		c.undecided.push(t)
	}
}

// byRegion lists the open cases of each region that is begun.
func (p *propertySearch) byRegion() [][]*openCase {
	cases := make([][]*openCase, len(p.covers))
	for _, c := range p.frontier.open.items {
		index := p.regionOf[c.Cover()]
		cases[index] = append(cases[index], c)
	}
	return cases
}

func (p *propertySearch) deal(d *dealer) {
	for _, whole := range p.take(len(p.regions) - len(p.covers)) {
		p.frontier.push(whole)
	}
	var own []*openCase
	for index, cases := range p.byRegion() {
		own = append(own, d.deal(p.covers[index], cases, 0)...)
	}
	p.frontier.replace(own)
	p.hand = core.HandOf(d.shard, p.covers)
}

// dealt reports whether the search is only of a shard's hand, and so proves nothing for other searches.
func (p *propertySearch) dealt() bool { return p.hand != core.Hand{} }
