package inject

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"ftnet/models"
)

const (
	groupingTrials = 1000 // fewer do not repay a second healthy pass
	patternWords   = 8
)

// pattern is which ReLUs fire on a row. Wide networks fold theirs into its bits.
type pattern struct {
	row  int
	bits [patternWords]uint64
	side int
}

func (p *pattern) distance(q *pattern) (differing int) {
	for i, word := range &p.bits {
		differing += bits.OnesCount64(word ^ q.bits[i])
	}
	return differing
}

// groupSimilarRows deals the rows to tiles again, so that rows which silence the same neurons
// share one. A neuron is skipped only if it is silent for a whole tile.
func (c *campaign[T]) groupSimilarRows(ctx context.Context) {
	rectifiers := slices.DeleteFunc(slices.Clone(c.setup.Live()), func(i int) bool {
		return i == 0 || c.net.Node(i).Activation.Kind != models.ReLU || c.net.Node(i).Plane > 1
	})
	if c.Trials < groupingTrials || c.tiles == 1 || len(rectifiers) == 0 {
		return
	}
	patterns := make([]pattern, c.tiles*lanes)
	c.eachTile(ctx, func(id, index int) {
		t, place := c.worker(id).tileAt(index), 0
		for _, i := range rectifiers {
			values := t.Values(i)
			for j := 0; j < len(values); j, place = j+1, place+1 {
				for lane := 0; lane < lanes && !t.Silent(i, j); lane++ {
					patterns[index*lanes+lane].bits[place/64%patternWords] ^= uint64(count(values[j][lane] > 0)) << (place % 64)
				}
			}
		}
	})
	patterns = patterns[:c.rows]
	for i, row := range c.order {
		patterns[i].row = row
	}
	bisect(patterns)
	for i := range patterns {
		c.order[i] = patterns[i].row
	}
	c.eachTile(ctx, func(id, index int) {
		if index < len(c.cache) {
			c.worker(id).enter(c.cache[index], index)
		}
	})
}

// bisect sorts the patterns along the line between two that are far apart, and each half again.
func bisect(patterns []pattern) {
	if len(patterns) <= lanes {
		return
	}
	farthest := func(from *pattern) (far pattern) {
		most := -1
		for i := range patterns {
			if d := from.distance(&patterns[i]); d > most {
				most, far = d, patterns[i]
			}
		}
		return far
	}
	a := farthest(&patterns[0])
	b := farthest(&a)
	for i := range patterns {
		patterns[i].side = a.distance(&patterns[i]) - b.distance(&patterns[i])
	}
	slices.SortFunc(patterns, func(p, q pattern) int { return cmp.Or(p.side-q.side, p.row-q.row) })
	half := (len(patterns) + lanes - 1) / lanes / 2 * lanes
	bisect(patterns[:half])
	bisect(patterns[half:])
}
