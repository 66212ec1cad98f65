package prove

import (
	"cmp"
	"slices"
	"unsafe"

	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
)

// A run's memory, apart from the network and the rows, stays near twice the sum of these, since
// the collector lets the heap double.
const (
	mostOpenBytes = 160 << 20 // for the open cases of all searches
	mostKeptBytes = 128 << 20 // for the regions that searches share
)

// bytes is the memory that a case holds. What it shares with others counts for each.
func (c *openCase) bytes() int {
	const junction = 80 // that leads to it
	sets := c.Space()
	size := junction + c.Bytes() + int(unsafe.Sizeof(*c)+unsafe.Sizeof(*c.Case)) + len(sets.Pinned)*int(unsafe.Sizeof(space.Pinned{}))
	for _, group := range sets.Groups {
		size += int(unsafe.Sizeof(group)) + cap(group.Spans)*int(unsafe.Sizeof(space.Span{}))
	}
	if c.Region() != nil {
		size += regionBytes(c.Region())
	}
	return size
}

func regionBytes(r *core.Region) int {
	return int(unsafe.Sizeof(*r)) + len(r.Box())*int(unsafe.Sizeof(models.Interval{}))
}

// keptSize is the memory of a region's healthy ranges, and of the halves that it then remembers.
func (s *prover) keptSize(r *core.Region) int {
	const mapOfHalves = 512
	return 16*s.net.Values + 4*regionBytes(r) + mapOfHalves
}

// holder is a search with open cases.
type holder interface {
	heldBytes() int
	// shed gives up on the half of its cases that it would have come to last.
	shed()
}

// limitMemory makes the largest searches shed cases until all fit. Their bounds stay sound.
func (s *prover) limitMemory() {
	for s.allHeldBytes() > mostOpenBytes {
		slices.MaxFunc(s.holders, func(a, b holder) int { return cmp.Compare(a.heldBytes(), b.heldBytes()) }).shed()
	}
}

func (s *prover) allHeldBytes() (total int) {
	for _, h := range s.holders {
		total += h.heldBytes()
	}
	return total
}

func (e *errorSearch) heldBytes() int { return e.frontier.bytes }

// shed closes the cases of least bound. The search can then get down to the largest of those.
func (e *errorSearch) shed() {
	for _, n := range e.frontier.open.dropLastHalf() {
		e.frontier.bytes -= n.bytes()
		e.frontier.closed = max(e.frontier.closed, n.Bound())
	}
}

func (c *classSearch) heldBytes() int { return c.bytes }

// shed leaves the hardest rows undecided.
func (c *classSearch) shed() {
	for _, t := range c.undecided.dropLastHalf() {
		c.bytes -= t.bytes
	}
}
