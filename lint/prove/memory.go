package prove

import (
	"cmp"
	"slices"
	"unsafe"

	"ftnet/lint/prove/internal/space"
	"ftnet/models"
)

// A run's memory, apart from the network and the rows, stays near twice the sum of these, since
// the collector lets the heap double.
const (
	mostOpenBytes = 160 << 20 // for the open nodes of all searches
	mostKeptBytes = 128 << 20 // for the regions that searches share
)

// bytes is the memory that a node holds. What it shares with others counts for each.
func (n *node) bytes() int {
	size := int(unsafe.Sizeof(*n)) + len(n.space.Pinned)*int(unsafe.Sizeof(space.Pinned{})) + cap(n.split.Chosen)*int(unsafe.Sizeof(space.Span{}))
	for _, group := range n.space.Groups {
		size += int(unsafe.Sizeof(group)) + cap(group.Spans)*int(unsafe.Sizeof(space.Span{}))
	}
	if n.region != nil {
		size += n.region.bytes()
	}
	return size
}

func (r *region) bytes() int {
	return int(unsafe.Sizeof(*r)) + len(r.box)*int(unsafe.Sizeof(models.Interval{}))
}

// keptSize is the memory of a region's healthy ranges, and of the halves that it then remembers.
func (s *prover) keptSize(r *region) int {
	const mapOfHalves = 512
	return 16*s.net.Values + 4*r.bytes() + mapOfHalves
}

// holder is a search with open nodes.
type holder interface {
	heldBytes() int
	// shed gives up on the half of its nodes that it would have come to last.
	shed()
}

// limitMemory makes the largest searches shed nodes until all fit. Their bounds stay sound.
func (s *prover) limitMemory() {
	for {
		total := 0
		for _, h := range s.holders {
			total += h.heldBytes()
		}
		if total <= mostOpenBytes {
			return
		}
		slices.MaxFunc(s.holders, func(a, b holder) int { return cmp.Compare(a.heldBytes(), b.heldBytes()) }).shed()
	}
}

func (e *errorSearch) heldBytes() int { return e.tree.bytes }

// shed closes the nodes of least bound. The search can then get down to the largest of those.
func (e *errorSearch) shed() {
	for _, n := range e.tree.open.dropLastHalf() {
		e.tree.bytes -= n.bytes()
		e.tree.closed = max(e.tree.closed, n.bound)
	}
}

func (c *classSearch) heldBytes() int { return c.bytes }

// shed leaves the hardest rows undecided.
func (c *classSearch) shed() {
	for _, t := range c.undecided.dropLastHalf() {
		c.bytes -= t.bytes
	}
}
