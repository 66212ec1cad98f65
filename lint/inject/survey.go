package inject

import (
	"context"
	"slices"

	"ftnet/internal/kernel"
	"ftnet/internal/parallel"
	"ftnet/models"
)

// survey is what the healthy pass found over all rows.
type survey struct {
	// In magnitude, by layer and neuron. A classifier's last sums are its margins.
	largestValues, largestSums [][]float64
	overflowed                 bool
	baseline
}

// baseline is how the network does with no faults.
type baseline struct {
	Right        int      `json:"right"`
	SquaredError exactSum `json:"squared_error"`
}

// surveyor is one goroutine's part of a survey.
type surveyor[T kernel.Float] struct {
	peaks *tile[T] // the largest magnitudes, lane by lane
	survey
}

// surveyRows works out every tile, and keeps those that fit the cache.
func (c *campaign[T]) surveyRows(ctx context.Context) {
	widths, neurons := c.net.Widths(), 0
	for _, width := range widths[c.kept:] {
		neurons += width
	}
	c.cache = make([]*tile[T], min(c.tiles, cacheBytes/(2*neurons*lanes*sizeOf[T]())))
	parts := make([]surveyor[T], len(c.workers))
	c.eachTile(ctx, func(id, index int) {
		if parts[id].peaks == nil {
			parts[id].peaks = newTile[T](c.net, 0, 1)
		}
		pass := c.worker(id).healthy
		t := pass.scratch
		if index < len(c.cache) {
			t = newTile[T](c.net, c.kept, c.summed)
			c.cache[index] = t
		}
		pass.run(t, index)
		parts[id].observe(t, min(lanes, c.rows))
	})
	for _, width := range widths {
		c.largestValues, c.largestSums = append(c.largestValues, make([]float64, width)), append(c.largestSums, make([]float64, width))
	}
	for i := range parts {
		parts[i].report(&c.survey)
	}
	if last := len(widths) - 1; !c.Classifier {
		c.largestSums[last] = c.largestValues[last]
	}
}

func (c *campaign[T]) eachTile(ctx context.Context, job func(worker, index int)) {
	parallel.For(c.tiles, func(id, index int) {
		if ctx.Err() == nil {
			job(id, index)
		}
	})
}

func (s *surveyor[T]) observe(t *tile[T], distinctLanes int) {
	for l := range t.values {
		kernel.Peak(s.peaks.values[l], t.values[l])
		kernel.Peak(s.peaks.sums[l], t.sums[l])
	}
	kernel.Peak(s.peaks.sums[len(t.sums)-1], t.want.Margins)
	squares := 0.0
	for lane, live := range t.want.Classes.Live[:distinctLanes] {
		s.Right += int(t.want.Classes.Right[lane])
		for k := range t.want.Residuals {
			residual := t.want.Residuals[k][lane]
			squares += float64(live) * residual * residual
			s.overflowed = s.overflowed || !models.Finite(float64(t.want.Margins[k][lane]))
		}
	}
	s.SquaredError.addFloat(squares)
}

func (s *surveyor[T]) report(to *survey) {
	if s.peaks == nil {
		return
	}
	raise := func(largest []float64, peaks []kernel.Neuron[T]) {
		for j := range peaks {
			largest[j] = max(largest[j], float64(highest(&peaks[j])))
		}
	}
	for l := range s.peaks.values {
		raise(to.largestValues[l], s.peaks.values[l])
		raise(to.largestSums[l], s.peaks.sums[l])
	}
	to.Right, to.overflowed = to.Right+s.Right, to.overflowed || s.overflowed
	to.SquaredError.merge(&s.SquaredError)
}

// highest compares four lanes at a time, since one chain of comparisons would wait on itself.
func highest[T kernel.Float](n *kernel.Neuron[T]) (peak T) {
	for lane := 0; lane < lanes; lane += 4 {
		peak = max(peak, max(max(n[lane], n[lane+1]), max(n[lane+2], n[lane+3])))
	}
	return peak
}

// tameLimits is, by layer, an output above which one is far from any healthy one.
func (s *survey) tameLimits() (limits []float64) {
	for _, largest := range s.largestValues {
		limits = append(limits, 256*slices.Max(largest))
	}
	return limits
}

func sizeOf[T kernel.Float]() int {
	if _, double := any(T(0)).(float64); double {
		return 8
	}
	return 4
}
