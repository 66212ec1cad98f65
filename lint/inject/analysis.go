package inject

import (
	"context"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/kernel"
)

// analysis is what the healthy pass found over all rows.
type analysis struct {
	margins    []float64 // the largest in magnitude, by output
	overflowed bool
	baseline
}

// baseline is how the network does with no faults.
type baseline struct {
	Right        int      `json:"right"`
	SquaredError exactSum `json:"squared_error"`
}

// analyser is one goroutine's part of an analysis.
type analyser[T kernel.Float] struct {
	peaks []kernel.Neuron[T] // of the margins, lane by lane
	analysis
}

// analyseRows works out every tile, and keeps those that fit the cache.
func (c *campaign[T]) analyseRows(ctx context.Context) {
	outputs := c.net.Outputs()
	c.cache = make([]*tile[T], min(c.tiles, cacheBytes/(c.setup.TileBytes()+2*outputs*lanes*8)))
	parts := make([]analyser[T], len(c.workers))
	c.eachTile(ctx, func(id, index int) {
		if parts[id].peaks == nil {
			parts[id].peaks = kernel.NewNeurons[T](outputs)
		}
		w := c.worker(id)
		t := w.scratch
		if index < len(c.cache) {
			t = c.newTile(c.setup.NewTile())
			c.cache[index] = t
		}
		w.enter(t, index)
		w.evaluator.Observe()
		parts[id].observe(t, min(lanes, c.rows))
	})
	var evaluators []*changes.Evaluator[T]
	c.margins = make([]float64, outputs)
	for i, w := range c.workers {
		if w != nil {
			evaluators = append(evaluators, w.evaluator)
			parts[i].report(&c.analysis)
		}
	}
	c.setup.Gather(evaluators)
}

func (c *campaign[T]) eachTile(ctx context.Context, job func(worker, index int)) {
	parallel.For(c.tiles, func(id, index int) {
		if ctx.Err() == nil {
			job(id, index)
		}
	})
}

func (s *analyser[T]) observe(t *tile[T], distinctLanes int) {
	kernel.Peak(s.peaks, t.want.Margins)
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

func (s *analyser[T]) report(to *analysis) {
	changes.Raise(to.margins, s.peaks)
	to.Right, to.overflowed = to.Right+s.Right, to.overflowed || s.overflowed
	to.SquaredError.merge(&s.SquaredError)
}

func sizeOf[T kernel.Float]() int {
	if _, double := any(T(0)).(float64); double {
		return 8
	}
	return 4
}
