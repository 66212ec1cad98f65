package op

import "ftnet/models"

// WeightsPerUnit counts the weights of one neuron or filter, which stand together in the first
// parameter. It is 0 for an operator with no weights.
func WeightsPerUnit(o models.Op) int {
	switch o := o.(type) {
	case *Conv:
		return o.patch()
	case models.Connected:
		in, _ := o.Size()
		return in
	}
	return 0
}

// Biases lists, by their places among its parameters, an operator's biases and a normalisation's
// scales and shifts. It leaves out those that the file does not hold.
func Biases(o models.Op) (stored []int) {
	var places []int
	switch o := o.(type) {
	case *Lookup:
		if o.By.Values != nil && o.Part == models.Adjusts {
			places = []int{0}
		}
	case *Dense, *Conv:
		places = []int{1}
	case *BatchNorm, *LayerNorm:
		places = []int{0, 1}
	case *Scale:
		places = []int{0}
	}
	for _, place := range places {
		if !o.Parameters()[place].Absent {
			stored = append(stored, place)
		}
	}
	return stored
}

// BiasPlane counts the outputs in a row that one value of [Biases] serves, as in a [Repeat].
func BiasPlane(o models.Op) int {
	switch o := o.(type) {
	case *Conv:
		return area(o.Places())
	case *BatchNorm:
		return max(o.Plane, 1)
	case *Scale:
		return max(o.Plane, 1)
	case *Lookup:
		return max(o.Plane, 1)
	}
	return 1
}
