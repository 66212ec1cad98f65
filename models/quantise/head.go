package quantise

import (
	"fmt"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/op"
)

// Head gives the head of an integer network as it is when a mark follows its function. The result
// turns the places of the logits' codes, as [op.Place] has them, into those of the mark's.
func Head(net *models.Network, mark *Mark) (func(places []int), error) {
	head := net.Head
	from, coded := net.Coding(len(net.Nodes))
	first, _ := from.Limits()
	least, _ := mark.To.Limits()
	switch {
	case !coded:
		return nil, fmt.Errorf("the final %s has inputs that are not quantised, and %w", head.Name(), ErrFloat)
	case head.Softmax != "" && !mark.Float:
		return softmax(net.Outputs(), from, mark)
	case head.Softmax != "":
		return func(places []int) {
			values := make([]float64, len(places))
			for i, place := range places {
				values[i] = float64(float32(from.Value(first + int32(place))))
			}
			models.Head{Softmax: head.Softmax}.Apply(values)
			for i, value := range values {
				places[i] = int(mark.Code(value) - least)
			}
		}, nil
	}
	table := op.Tabulate(from, models.Coding{}, mark.To, func(code, _ int32) int32 {
		return mark.Code(float64(activate32(head.Activation, float32(from.Value(code)))))
	})
	if !slices.IsSorted(table) {
		return nil, fmt.Errorf("the codes of the final %s fall where it rises: quantise its outputs with a coarser scale", head.Name())
	}
	return func(places []int) {
		for i, place := range places {
			places[i] = int(table[place]) - int(least)
		}
	}, nil
}

// softmax is ONNX Runtime's on codes. Its exponentials are as large as their float32 sum allows.
func softmax(outputs int, from models.Coding, mark *Mark) (func(places []int), error) {
	const headroom = 5
	to, _ := mark.held(mark.To)
	whole := float32(math.Floor(float64(1 / float32(to.Scale)))) // the steps in a probability of 1
	top := (math.Log(float64(math.MaxFloat32/float32(outputs))) - headroom) / from.Scale
	var weights [op.Codes]float32 // by how many codes a logit is under the largest
	for under := range weights {
		weights[under] = float32(math.Exp((top - float64(under)) * from.Scale))
	}
	if wraps := to.Format == models.Int8 && whole+float32(to.Zero) > math.MaxInt8; wraps || !models.Finite(float64(weights[0]*whole)) {
		return nil, fmt.Errorf("the final softmax has the scale %g, at which ONNX Runtime's overflows: give it the scale 1/255, or export the logits", to.Scale)
	}
	zero := op.Place(to, 0)
	return func(places []int) {
		largest, sum := slices.Max(places), float32(0)
		for _, place := range places {
			sum += weights[largest-place]
		}
		for i, place := range places {
			steps := math.RoundToEven(float64(weights[largest-place] * whole / sum))
			places[i] = min(int(min(steps, op.Codes))+zero, op.Codes-1)
		}
	}, nil
}
