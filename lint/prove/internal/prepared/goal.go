package prepared

import "ftnet/models"

// Goal is what faults try to do. Its harm is the largest of a few linear functions of the
// outputs, its directions.
type Goal int

// LargestError is the goal of moving any output from its fault-free value; the harm is the error.
// Any other goal is the class to unseat, and the harm is minus that class's margin.
const LargestError Goal = -1

// Relative reports whether the directions apply to the change in the outputs.
func (g Goal) Relative() bool { return g == LargestError }

// Directions counts the goal's directions.
func (g Goal) Directions(outputs int) int {
	if g.Relative() {
		return 2 * outputs
	}
	return max(outputs-1, 1)
}

// Direction writes the coefficients of direction d on the outputs.
func (g Goal) Direction(coefficients []float64, d int) {
	clear(coefficients)
	switch class := int(g); {
	case g.Relative():
		coefficients[d/2] = float64(1 - 2*(d%2))
	case len(coefficients) == 1:
		coefficients[0] = float64(1 - 2*class)
	default:
		if d >= class {
			d++
		}
		coefficients[d], coefficients[class] = 1, -1
	}
}

// Harm measures outputs against the fault-free ones.
func (g Goal) Harm(outputs, healthy []float64) float64 {
	if !g.Relative() {
		return -models.Margin(outputs, int(g))
	}
	harm := 0.0
	for k, output := range outputs {
		harm = max(harm, output-healthy[k], healthy[k]-output)
	}
	return harm
}
