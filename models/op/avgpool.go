package op

import "ftnet/models"

// AvgPool is the mean of each window of each channel. A window as large as the map makes it global.
type AvgPool struct {
	Window
	Channels int
	// CountPadding divides by the points of the padding too, though not by those beyond it.
	CountPadding bool
}

func (p *AvgPool) Kind() string      { return "avg_pool" }
func (p *AvgPool) Role() models.Role { return models.Routes }
func (p *AvgPool) Size() (in, out int) {
	return p.Channels * area(p.Map), p.Channels * area(p.Places())
}
func (p *AvgPool) Parameters() []*models.Parameter  { return nil }
func (p *AvgPool) Validate() error                  { return p.validatePool() }
func (p *AvgPool) Eval(dst, src []float64)          { evalRows(p, dst, src) }
func (p *AvgPool) Offset(int) (value, size float64) { return 0, 0 }

func (p *AvgPool) Row(terms []models.Term, i int) []models.Term {
	var room [32]tap
	places := p.Places()
	place := i % area(places)
	taps := p.taps(room[:0], place)
	count := len(taps)
	if p.CountPadding {
		count = 1
		for axis, at := range [2]int{place / places[1], place % places[1]} {
			left := p.Map[axis] + p.Before[axis] + p.After[axis] - at*p.Stride[axis]
			count *= min(p.Kernel[axis], (left-1)/p.Dilation[axis]+1)
		}
	}
	for _, t := range taps {
		terms = append(terms, models.Term{At: i/area(places)*area(p.Map) + t.at, Weight: 1 / float64(count)})
	}
	return terms
}
