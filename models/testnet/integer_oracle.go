package testnet

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// IntegerRun is [models.Network.Run] for an integer network, in whole numbers and from the
// definitions. It takes only data from the operators, and none of their arithmetic. A parameter may
// have been changed, and edit may change a value, to the value of any other code.
func IntegerRun(net *models.Network, input []float64, edit func(node int, received, values []float64)) [][]float64 {
	values := [][]float64{input}
	for i := range net.Nodes {
		node := &net.Nodes[i]
		received, own := models.Received(node, values, nil), make([]float64, node.Width())
		in, _ := net.Coding(node.From[0])
		for j := range own {
			own[j] = integerOutput(node.Op, j, received, in)
		}
		if edit != nil {
			edit(i+1, received, own)
		}
		values = append(values, own)
	}
	return values
}

// IntegerEval is [models.Network.Eval] by [IntegerRun].
func IntegerEval(net *models.Network, input []float64) []float64 {
	return IntegerRun(net, input, nil)[len(net.Nodes)]
}

// steps is a value's code, less the zero point.
func steps(value, scale float64) int64 { return int64(math.Round(value / scale)) }

func leastCode(c models.Coding) int64 {
	if c.Format == models.Int8 {
		return -128
	}
	return 0
}

func tablePlace(c models.Coding, value float64) int64 {
	return steps(value, c.Scale) + int64(c.Zero) - leastCode(c)
}

func decoded(c models.Coding, code int64) float64 { return float64(code-int64(c.Zero)) * c.Scale }

func repeated(r op.Repeat, i, length int) int { return i / max(r.Plane, 1) % length }

func integerOutput(o models.Op, i int, x []float64, in models.Coding) float64 {
	switch o := o.(type) {
	case *op.Quantise:
		ratio := float64(min(max(float32(x[i])/float32(o.To.Scale), -1e3), 1e3))
		code := int64(math.Floor(ratio + 0.5))
		if tie := float64(code)-ratio == 0.5; tie && (o.TiesAway && ratio < 0 || !o.TiesAway && code%2 != 0) {
			code--
		}
		return decoded(o.To, min(max(code+int64(o.To.Zero), leastCode(o.To)), leastCode(o.To)+255))
	case *op.Dense:
		scale := o.Weights.Coding(i * o.In).Scale
		sum := steps(o.Bias.Values[i], in.Scale*scale)
		for j, value := range x {
			sum += steps(o.Weights.Values[i*o.In+j], scale) * steps(value, in.Scale)
		}
		return float64(sum) * in.Scale * scale
	case *op.Conv:
		return convolved(o, i, x, in)
	case *op.AvgPool:
		sum, count := int64(0), 0
		padded := slide(o.Window, i, func(_, at int) { sum, count = sum+steps(x[at], in.Scale), count+1 })
		if o.CountPadding {
			count = padded
		}
		return float64(sum) * in.Scale / float64(count)
	case *op.MaxPool:
		top := math.Inf(-1)
		slide(o.Window, i, func(_, at int) { top = max(top, x[at]) })
		return top
	case *op.Select:
		if o.From[i] == op.Zero {
			return 0
		}
		return x[o.From[i]]
	case *op.Requantise:
		u := o.Units[repeated(o.Repeat, i, len(o.Units))]
		return decoded(o.To, min(max(requantised(u, int64(int32(steps(x[i], u.Step))), int64(o.To.Zero)), int64(o.Lo)), int64(o.Hi)))
	case *op.Mean32:
		return floatMean(o, i, x)
	case *op.Lookup:
		at := tablePlace(o.From, x[i])
		if o.By.Values != nil {
			at += 256 * tablePlace(o.By.Codings[0], o.By.Values[repeated(o.Repeat, i, len(o.By.Values))])
		}
		return decoded(o.To, int64(o.Table[at]))
	case *op.IntegerAdd:
		return decoded(o.To, int64(o.Table[tablePlace(o.From[0], x[i])+256*tablePlace(o.From[1], x[o.Width+i])]))
	case *op.Clip:
		return min(max(x[i], o.Limits[i].Lo), o.Limits[i].Hi)
	case *op.Scale32:
		a, b := float32(x[i]), float32(o.Step.By.Values[repeated(o.Step.Repeat, i, len(o.Step.By.Values))])
		return float64([]float32{a + b, a - b, a * b, a / b}[slices.Index([]op.Arithmetic{op.Plus, op.Minus, op.Times, op.Over}, o.Step.Arithmetic)])
	}
	panic(fmt.Sprintf("an integer network has no %s", o.Kind()))
}

// slide visits the points of the kernel that lie on the map, for output i and in its own channel.
// It counts those that lie on the map or its padding.
func slide(w op.Window, i int, visit func(point, at int)) (padded int) {
	places := w.Places()
	channel, row, column := i/places[1]/places[0], i/places[1]%places[0], i%places[1]
	for point := range w.Kernel[0] * w.Kernel[1] {
		y := row*w.Stride[0] + point/w.Kernel[1]*w.Dilation[0] - w.Before[0]
		x := column*w.Stride[1] + point%w.Kernel[1]*w.Dilation[1] - w.Before[1]
		if y < w.Map[0]+w.After[0] && x < w.Map[1]+w.After[1] {
			padded++
		}
		if y >= 0 && y < w.Map[0] && x >= 0 && x < w.Map[1] {
			visit(point, (channel*w.Map[0]+y)*w.Map[1]+x)
		}
	}
	return padded
}

func convolved(c *op.Conv, i int, x []float64, in models.Coding) float64 {
	places, points, channels := c.Places()[0]*c.Places()[1], c.Kernel[0]*c.Kernel[1], c.Channels/c.Groups
	filter := i / places
	scale := c.Weights.Coding(filter * channels * points).Scale
	sum := steps(c.Bias.Values[filter], in.Scale*scale)
	for k := range channels {
		channel := filter/(c.Filters/c.Groups)*channels + k
		slide(c.Window, channel*places+i%places, func(point, at int) {
			sum += steps(c.Weights.Values[(filter*channels+k)*points+point], scale) * steps(x[at], in.Scale)
		})
	}
	return float64(sum) * in.Scale * scale
}

// floatMean leaves out the exact means, with which the operator's input starts.
func floatMean(m *op.Mean32, i int, x []float64) float64 {
	_, means := m.Pool.Size()
	parts, count := make([]float32, m.Pool.Kernel[1]), 0
	padded := slide(m.Pool.Window, i, func(point, at int) {
		if !m.ByColumns {
			point = 0
		}
		parts[point%len(parts)] += float32(x[means+at])
		count++
	})
	if m.Pool.CountPadding {
		count = padded
	}
	sum := float32(0)
	for _, part := range parts {
		sum += part
	}
	code := int64(math.RoundToEven(float64(sum/float32(count)/float32(m.To.Scale)+float32(m.Early)))) + int64(m.To.Zero-m.Early)
	return decoded(m.To, min(max(code, int64(m.Lo)), int64(m.Hi)))
}

// nearest rounds a quotient, with ties upward or away from 0.
func nearest(numerator, denominator int64, tiesAway bool) int64 {
	if tiesAway && numerator < 0 {
		return -nearest(-numerator, denominator, true)
	}
	n, d := big.NewInt(numerator), big.NewInt(denominator)
	return n.Div(n.Add(n.Lsh(n, 1), d), d.Lsh(big.NewInt(denominator), 1)).Int64()
}

// requantised is the code of a sum, before clipping.
func requantised(u op.Unit, sum, zero int64) int64 {
	mantissa := int64(u.Mantissa)
	switch {
	case u.Count > 0:
		return nearest(sum+zero*int64(u.Count), int64(u.Count), true)
	case u.Rounding == models.FloatRounding:
		product := float32(float32(sum) * float32(float64(mantissa)*math.Pow(2, float64(u.Shift-31))))
		return int64(math.RoundToEven(float64(min(max(product, -1e3), 1e3)))) + zero
	case u.Rounding == models.SingleRounding:
		return int64(int32(nearest(sum*mantissa, 1<<(31-u.Shift), false) + zero))
	}
	high := nearest(int64(int32(sum*(1<<max(u.Shift, 0))))*mantissa, 1<<31, false)
	return int64(int32(nearest(high, 1<<max(-u.Shift, 0), true) + zero))
}
