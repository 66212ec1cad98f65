package op

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/kernel"
)

// Conv is a convolution with zero padding. Its input and output have their channels one after another.
type Conv struct {
	Window
	Channels, Filters, Groups int              // in, out, and the parts that both are cut into
	Weights                   models.Parameter // by filter, channel of its group, and point of the kernel
	Bias                      models.Parameter // one for each filter
}

func (c *Conv) Kind() string                    { return "conv" }
func (c *Conv) Role() models.Role               { return models.Weighs }
func (c *Conv) Size() (in, out int)             { return c.Channels * area(c.Map), c.Filters * area(c.Places()) }
func (c *Conv) Parameters() []*models.Parameter { return []*models.Parameter{&c.Weights, &c.Bias} }

func (c *Conv) Validate() error {
	if err := c.validate(); err != nil {
		return err
	}
	if c.Groups < 1 || c.Channels%c.Groups != 0 || c.Filters%c.Groups != 0 || len(c.Weights.Values) != c.Filters*c.patch() || len(c.Bias.Values) != c.Filters {
		return fmt.Errorf("%d weights and %d biases do not fill %d filters of %v over %d channels in %d groups",
			len(c.Weights.Values), len(c.Bias.Values), c.Filters, c.Kernel, c.Channels, c.Groups)
	}
	return nil
}

// patch counts one filter's weights.
func (c *Conv) patch() int { return c.Channels / c.Groups * area(c.Kernel) }

// Filter returns the weights of output channel f.
func (c *Conv) Filter(f int) []float64 { return c.Weights.Values[f*c.patch() : (f+1)*c.patch()] }

// Eval sums each output's terms in the order of [Conv.Row]. Four filters go side by side, since one would wait on itself.
func (c *Conv) Eval(dst, src []float64) {
	places, points, plane := area(c.Places()), area(c.Kernel), area(c.Map)
	channels, filters := c.Channels/c.Groups, c.Filters/c.Groups
	var taps []tap
	seen, offsets := make([]float64, 0, c.patch()), make([]int, 0, c.patch())
	for place := range places {
		taps, offsets = c.taps(taps[:0], place), offsets[:0]
		for channel := range channels {
			for _, t := range taps {
				offsets = append(offsets, channel*points+t.kernel)
			}
		}
		for group := range c.Groups {
			seen = seen[:0]
			for channel := group * channels; channel < (group+1)*channels; channel++ {
				for _, t := range taps {
					seen = append(seen, src[channel*plane+t.at])
				}
			}
			last := (group+1)*filters - 1
			for f := group * filters; f <= last; f += 4 {
				var s0, s1, s2, s3 float64
				w0, w1, w2, w3 := c.Filter(f), c.Filter(min(f+1, last)), c.Filter(min(f+2, last)), c.Filter(min(f+3, last))
				for n, k := range offsets {
					x := seen[n]
					s0, s1, s2, s3 = s0+w0[k]*x, s1+w1[k]*x, s2+w2[k]*x, s3+w3[k]*x
				}
				for n, sum := range [4]float64{s0, s1, s2, s3} {
					if f+n <= last {
						dst[(f+n)*places+place] = sum + c.Bias.Values[f+n]
					}
				}
			}
		}
	}
}

func (c *Conv) Row(terms []models.Term, i int) []models.Term {
	var room [32]tap
	places, points, plane, channels := area(c.Places()), area(c.Kernel), area(c.Map), c.Channels/c.Groups
	filter, taps := c.Filter(i/places), c.taps(room[:0], i%places)
	first := i / places / (c.Filters / c.Groups) * channels
	for channel := range channels {
		for _, t := range taps {
			terms = append(terms, models.Term{At: (first+channel)*plane + t.at, Weight: filter[channel*points+t.kernel]})
		}
	}
	return terms
}

func (c *Conv) Offset(i int) (value, size float64) {
	bias := c.Bias.Values[i/area(c.Places())]
	return bias, math.Abs(bias)
}

func (c *Conv) column(terms []models.Term, j int) []models.Term {
	var room [32]tap
	places, channels, filters, patch := area(c.Places()), c.Channels/c.Groups, c.Filters/c.Groups, c.patch()
	channel, taps := j/area(c.Map), c.seenFrom(room[:0], j%area(c.Map))
	for f := channel / channels * filters; f < (channel/channels+1)*filters; f++ {
		weights := c.Weights.Values[f*patch+channel%channels*area(c.Kernel):]
		for _, t := range taps {
			terms = append(terms, models.Term{At: f*places + t.at, Weight: weights[t.kernel]})
		}
	}
	return terms
}

// uses visits the outputs and the inputs that weight k of a filter joins.
func (c *Conv) uses(filter, k int, yield func(out, in int) bool) {
	places, point := c.Places(), k%area(c.Kernel)
	channel := filter/(c.Filters/c.Groups)*(c.Channels/c.Groups) + k/area(c.Kernel)
	top, left := point/c.Kernel[1]*c.Dilation[0]-c.Before[0], point%c.Kernel[1]*c.Dilation[1]-c.Before[1]
	for down := range places[0] {
		y := top + down*c.Stride[0]
		for right := 0; right < places[1] && y >= 0 && y < c.Map[0]; right++ {
			x := left + right*c.Stride[1]
			if x >= 0 && x < c.Map[1] && !yield((filter*places[0]+down)*places[1]+right, (channel*c.Map[0]+y)*c.Map[1]+x) {
				return
			}
		}
	}
}

func (c *Conv) MultiplyAdds() int { return len(c.Weights.Values) * area(c.Places()) }

func (c *Conv) fans() (in, out int) {
	readers, most := make([]int, area(c.Map)), 0
	for _, taps := range c.allTaps() {
		most = max(most, len(taps))
		for _, t := range taps {
			readers[t.at]++
		}
	}
	return most * c.Channels / c.Groups, slices.Max(readers) * c.Filters / c.Groups
}

func (c *Conv) absolute() models.Linear {
	sizes := *c
	sizes.Weights, sizes.Bias = magnitudes(c.Weights), Zeros(c.Filters)
	return &sizes
}

// enclose takes the middles of bounded inputs through the weights, and their radii through the weights' magnitudes.
func (c *Conv) enclose(dst, x []models.Interval) {
	in, out := c.Size()
	inputs, outputs := make([]float64, 3*in), make([]float64, 3*out)
	for j, v := range x {
		middle := v.Mid()
		inputs[j], inputs[in+j], inputs[2*in+j] = middle, max(v.Hi-middle, middle-v.Lo), v.Magnitude()
	}
	parallel.For(2, func(_, job int) {
		if job == 0 {
			Absolute(c)(outputs[out:], inputs[in:], 2)
		} else {
			Forward[float64](c)(outputs[:out], inputs[:in], 1)
		}
	})
	for i, middle := range outputs[:out] {
		_, size := c.Offset(i)
		radius, size := outputs[out+i], size+outputs[2*out+i]
		dst[i] = (&outwardSum{models.Interval{Lo: middle - radius, Hi: middle + radius}, size, size}).total(c.patch())
	}
}

// A product pays once a group has this many filters. Its rows are the patches of some places.
const fewestFilters, placesPerProduct = 4, 96

// patches is a convolution as a product of matrices for each group.
type patches[T kernel.Float] struct {
	weights []kernel.Packed[T]
	taps    [][]tap
	scratch sync.Pool // of *[]T, with room for the patches and the sums of one product
}

// newPatches packs each group's weights as a matrix from patches to filters, or the reverse.
func newPatches[T kernel.Float](c *Conv, reverse bool) *patches[T] {
	filters, patch := c.Filters/c.Groups, c.patch()
	p := &patches[T]{weights: make([]kernel.Packed[T], c.Groups), taps: c.allTaps()}
	p.scratch.New = func() any { return new(make([]T, placesPerProduct*(patch+filters))) }
	for g := range p.weights {
		if weights := c.Weights.Values[g*filters*patch:]; reverse {
			p.weights[g].Pack(weights, filters, patch, patch, 1)
		} else {
			p.weights[g].Pack(weights, patch, filters, 1, patch)
		}
	}
	return p
}

func (c *Conv) forward32() Kernel[float32] { return convForward[float32](c) }
func (c *Conv) forward64() Kernel[float64] { return convForward[float64](c) }

func convForward[T kernel.Float](c *Conv) Kernel[T] {
	filters, channels, patch, points, plane := c.Filters/c.Groups, c.Channels/c.Groups, c.patch(), area(c.Kernel), area(c.Map)
	if filters < fewestFilters {
		return nil
	}
	p := newPatches[T](c, false)
	places := len(p.taps)
	return func(dst, src []T, rows int) {
		scratch := p.scratch.Get().(*[]T)
		defer p.scratch.Put(scratch)
		seen, sums := (*scratch)[:placesPerProduct*patch], (*scratch)[placesPerProduct*patch:]
		for part := range rows * c.Groups {
			group, x, y := part%c.Groups, src[part*channels*plane:], dst[part*filters*places:]
			for first := 0; first < places; first += placesPerProduct {
				tile := p.taps[first:min(first+placesPerProduct, places)]
				for n, taps := range tile {
					row := seen[n*patch:][:patch]
					if len(taps) < points {
						clear(row)
					}
					for channel := range channels {
						to, from := row[channel*points:], x[channel*plane:]
						for _, t := range taps {
							to[t.kernel] = from[t.at]
						}
					}
				}
				p.weights[group].Mul(sums, filters, seen, patch, len(tile))
				for f := range filters {
					bias, to := T(c.Bias.Values[group*filters+f]), y[f*places+first:][:len(tile)]
					for n := range to {
						to[n] = sums[n*filters+f] + bias
					}
				}
			}
		}
	}
}

// backward passes over places whose coefficients are all 0, as most are in a pass from one neuron.
func (c *Conv) backward() Kernel[float64] {
	filters, channels, patch, points, plane := c.Filters/c.Groups, c.Channels/c.Groups, c.patch(), area(c.Kernel), area(c.Map)
	if filters < fewestFilters {
		return nil
	}
	p := newPatches[float64](c, true)
	places := len(p.taps)
	return func(dst, src []float64, rows int) {
		scratch := p.scratch.Get().(*[]float64)
		defer p.scratch.Put(scratch)
		seen, coefficients := (*scratch)[:placesPerProduct*patch], (*scratch)[placesPerProduct*patch:]
		clear(dst[:rows*c.Channels*plane])
		tile := make([]int, 0, placesPerProduct)
		for part := range rows * c.Groups {
			x, y := dst[part*channels*plane:], src[part*filters*places:]
			for place := range places {
				own := coefficients[len(tile)*filters:][:filters]
				for f := range own {
					own[f] = y[f*places+place]
				}
				if slices.ContainsFunc(own, func(a float64) bool { return a != 0 }) {
					tile = append(tile, place)
				}
				if len(tile) < placesPerProduct && place < places-1 {
					continue
				}
				p.weights[part%c.Groups].Mul(seen, patch, coefficients, filters, len(tile))
				for n, place := range tile {
					for channel := range channels {
						to, from := x[channel*plane:], seen[n*patch+channel*points:]
						for _, t := range p.taps[place] {
							to[t.at] += from[t.kernel]
						}
					}
				}
				tile = tile[:0]
			}
		}
	}
}
