package inject

import (
	"context"
	"errors"
	"slices"

	"ftnet/internal/kernel"
	"ftnet/internal/parallel"
)

// survey is what the healthy pass found.
type survey struct {
	largestValues, largestSums [][]float64 // in magnitude, by layer and neuron, from the first layer kept
	baseline
}

// baseline is how the network does with no faults.
type baseline struct {
	Right        int      `json:"right"`
	SquaredError exactSum `json:"squared_error"`
}

func newSurvey(widths []int, first int) survey {
	s := survey{largestValues: make([][]float64, len(widths)), largestSums: make([][]float64, len(widths))}
	for l := first; l < len(widths); l++ {
		s.largestValues[l], s.largestSums[l] = make([]float64, widths[l]), make([]float64, widths[l])
	}
	return s
}

func (c *campaign[T]) surveyRows(ctx context.Context) error {
	widths, neurons := c.net.Widths(), 0
	for _, width := range widths[c.kept:] {
		neurons += width
	}
	c.cache = make([]*tile[T], min(c.tiles, cacheBytes/(neurons*lanes*2*sizeOf[T]())))
	parts := make([]survey, len(c.workers))
	parallel.For(c.tiles, func(id, index int) {
		if ctx.Err() != nil {
			return
		}
		w := c.worker(id)
		if parts[id].largestValues == nil {
			parts[id] = newSurvey(widths, c.kept)
		}
		if index < len(c.cache) {
			c.cache[index] = newTile[T](c.net, c.kept)
		}
		t := w.load(index)
		parts[id].observe(w.healthy)
		addBaseline(&parts[id].baseline, &t.want, min(lanes, c.rows))
	})
	c.survey = newSurvey(widths, c.kept)
	for i := range parts {
		c.survey.merge(&parts[i])
	}
	if !(slices.Max(c.largestValues[len(widths)-1]) < 1e150) {
		return errors.New("the network's outputs overflow on these rows even with no faults: check the scale of the inputs")
	}
	return ctx.Err()
}

func sizeOf[T kernel.Float]() int {
	if _, double := any(T(0)).(float64); double {
		return 8
	}
	return 4
}

func (s *survey) observe(p *healthyPass) {
	for l, largest := range s.largestValues {
		for j := range largest {
			largest[j] = max(largest[j], magnitude(&p.values[l][j]))
			if l > 0 {
				s.largestSums[l][j] = max(s.largestSums[l][j], magnitude(&p.sums[l][j]))
			}
		}
	}
}

func addBaseline[T kernel.Float](b *baseline, want *kernel.Expected[T], distinctLanes int) {
	squares := 0.0
	for lane := range distinctLanes {
		b.Right += int(want.Classes.Right[lane])
		for k := 0; k < len(want.Residuals) && want.Classes.Live[lane] != 0; k++ {
			squares += want.Residuals[k][lane] * want.Residuals[k][lane]
		}
	}
	b.SquaredError.addFloat(squares)
}

func (s *survey) merge(other *survey) {
	for l := range other.largestValues {
		for j := range other.largestValues[l] {
			s.largestValues[l][j] = max(s.largestValues[l][j], other.largestValues[l][j])
			s.largestSums[l][j] = max(s.largestSums[l][j], other.largestSums[l][j])
		}
	}
	s.Right += other.Right
	s.SquaredError.merge(&other.SquaredError)
}
