package lint

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"ftnet/internal/batch"
	"ftnet/internal/dataset"
	"ftnet/models"
)

// reference is rows of the user's own runtime that the model, as it was read, agrees with.
type reference struct {
	sha256   string
	rows     int
	worst    float64 // the largest difference from our outputs
	confirms bool    // the outputs vary by far more than they differ from ours
}

// checkReference holds the model against the file that --reference names, if any.
func (j *Job) checkReference() error {
	path, net := j.Settings.Reference, j.Model.Network
	if path == "" {
		return nil
	}
	set, err := dataset.Load(path, dataset.Options{Task: models.Regression, Inputs: net.Inputs(), Outputs: net.Outputs()})
	if err != nil {
		return fmt.Errorf("--reference: %w", err)
	}
	if set.Targets.Cols == 0 {
		return fmt.Errorf("--reference: %s has inputs but no outputs: save the arrays x and outputs, or a table with the outputs after the inputs", path)
	}
	set.Inputs = j.Clipped(set.Inputs)
	logits := batch.Outputs(net, set.Inputs, nil)
	worst, err := compareOutputs(net, set, logits)
	if err != nil && j.Model.HeadApart {
		if beforeHead, headless := compareOutputs(net.Headless(), set, logits); headless == nil {
			worst, err = beforeHead, nil
		}
	}
	if err != nil {
		return fmt.Errorf("%s does not compute what the reference %s holds: %w; %s", j.Path, path, err, j.mismatchCure())
	}
	const leastContrast = 20
	j.reference = &reference{sha256: set.SHA256, rows: set.Inputs.Rows, worst: worst, confirms: spread(set.Targets) > leastContrast*worst}
	return nil
}

// describeReference says what the reference showed.
func (j *Job) describeReference() string {
	r, path := j.reference, j.Settings.Reference
	shown := fmt.Sprintf("The model as read gives the outputs of the reference %s, to within %.2g on its %d rows.", path, r.worst, r.rows)
	if !r.confirms {
		shown = fmt.Sprintf("The outputs of the reference %s vary too little to confirm anything.", path)
	}
	return fmt.Sprintf("%s Its SHA-256 is %s.", shown, r.sha256)
}

func (j *Job) mismatchCure() string {
	cure := fmt.Sprintf("check that it is from this model, in eval mode and %s, and saved with at least 7 digits", j.Model.Network.Precision())
	if len(j.Settings.Activations) > 0 {
		cure += "; if so, --activation is wrong, or the model's code does more than the file shows, such as a skip connection, scaling or a final activation"
	}
	return cure
}

// Confirmed reports whether the model is known to be the plain chain that it was read as.
func (j *Job) Confirmed() bool {
	return j.Model.Doubt == "" || j.reference != nil && j.reference.confirms
}

// unconfirmed says why the model may not pass, if its file leaves its structure in doubt. Otherwise it is empty.
func (j *Job) unconfirmed() string {
	switch {
	case j.Confirmed():
		return ""
	case j.reference != nil:
		return fmt.Sprintf("%s, and the outputs of the reference vary too little to rule that out: give --reference more varied rows.", j.Model.Doubt)
	}
	return fmt.Sprintf("%s: confirm the reading with --reference FILE, which holds inputs and the model's own outputs, or vouch for a plain chain with --layer-order.", j.Model.Doubt)
}

// spread is the widest range of any column.
func spread(m models.Matrix) (widest float64) {
	for k := range m.Cols {
		lo, hi := math.Inf(1), math.Inf(-1)
		for row := range m.Rows {
			lo, hi = min(lo, m.Row(row)[k]), max(hi, m.Row(row)[k])
		}
		widest = max(widest, hi-lo)
	}
	return widest
}

// leastUnit is the least relative error that a reference is expected to have in each value. It
// leaves room for long sums in float32, and for numbers that were printed.
const leastUnit = 0x1p-18

// compareOutputs returns the largest difference, or describes the first that rounding does not explain.
func compareOutputs(net *models.Network, set *dataset.Set, logits models.Matrix) (worst float64, err error) {
	returned := net.Head.Returned(logits)
	for row := range returned.Rows {
		var tolerance []float64 // worked out only where it is needed, as it is slow
		for k, ours := range returned.Row(row) {
			theirs := set.Targets.Row(row)[k]
			difference := math.Abs(ours - theirs)
			worst = max(worst, difference)
			if difference <= leastUnit*math.Abs(theirs) {
				continue
			}
			if tolerance == nil {
				tolerance = likelyRounding(net, set.Inputs.Row(row))
			}
			if !(difference <= tolerance[k]) {
				return 0, fmt.Errorf("in row %d, output %d is %.8g as the file is read and %.8g in the reference, and rounding explains only %.2g",
					row, k, ours, theirs, tolerance[k])
			}
		}
	}
	return worst, nil
}

// likelyRounding is how far a runtime's outputs may plausibly be from ours. It adds roundings up
// as independent noise, since their worst case grows with depth until it would hide any misreading.
func likelyRounding(net *models.Network, input []float64) []float64 {
	const deviations = 4
	values, noise := input, make([]float64, len(input))
	for l := range net.Layers {
		layer := &net.Layers[l]
		sums, activation := unitOf(layer.File.Sums), unitOf(layer.File.Activation)
		next, nextNoise := make([]float64, layer.Out), make([]float64, layer.Out)
		for from, value := range values {
			noise[from] = math.Hypot(noise[from], 2*sums*value) // the value's own rounding, and its product's
		}
		for i := range layer.Out {
			z, variance := layer.PreActivation(i, values), inheritedVariance(layer, i, values, noise)
			size := math.Abs(z)
			if layer.File.Constants != nil {
				size += layer.File.Constants[i]
			}
			next[i], nextNoise[i] = z, math.Hypot(math.Sqrt(variance), sums*size)
			if l < net.Depth() {
				next[i], nextNoise[i] = throughActivation(layer.Activation, z, nextNoise[i], activation)
			}
		}
		values, noise = next, nextNoise
	}
	for k := range noise {
		noise[k] *= deviations
	}
	if net.Head.None() {
		return noise
	}
	return throughHead(net, values, noise, deviations*unitOf(net.Output().File.Activation))
}

// inheritedVariance is the squared noise that a neuron's inputs give its pre-activation.
func inheritedVariance(layer *models.Layer, neuron int, values, noise []float64) (variance float64) {
	radial := layer.Radial()
	for from, weight := range layer.Row(neuron) {
		moved := weight * noise[from]
		if radial {
			moved = layer.Term(neuron, from, values[from]+noise[from]) - layer.Term(neuron, from, values[from])
		}
		variance += moved * moved
	}
	return variance
}

func unitOf(p models.Precision) float64 {
	return max(cmp.Or(p, models.Float64).Format().Unit, leastUnit)
}

// throughActivation gives an activation's value, and its noise with the activation's own.
func throughActivation(a models.Activation, z, noise, unit float64) (y, yNoise float64) {
	y = a.Eval(z)
	moved := max(math.Abs(a.Eval(z+noise)-y), math.Abs(a.Eval(z-noise)-y))
	// Curved activations are approximated to a few roundings of 1 in float32, even near zero.
	if a.Kind != models.ReLU && a.Kind != models.LeakyReLU && a.Kind != models.Identity {
		moved += 4 * models.Float32.Format().Unit * max(1, math.Abs(a.Alpha))
	}
	return y, math.Hypot(moved, unit*y)
}

// throughHead carries the logits' tolerance to what the model returns.
func throughHead(net *models.Network, logits, tolerance []float64, unit float64) []float64 {
	head, widest := net.Head, slices.Max(tolerance)
	values := slices.Clone(logits)
	models.Head{Softmax: head.Softmax}.Apply(values)
	for k, value := range values {
		switch head.Softmax {
		case models.SoftmaxHead:
			tolerance[k] = value*(math.Expm1(min(2*widest, 50))+unit) + leastUnit/4
		case models.LogSoftmaxHead:
			tolerance[k] = 2*widest + unit*(1+math.Abs(value))
		default:
			_, tolerance[k] = throughActivation(head.Activation, value, tolerance[k], unit)
			tolerance[k] += leastUnit / 4
		}
		tolerance[k] = tolerance[k]*math.Abs(head.ScaleOf(k)) + unit*math.Abs(head.ShiftOf(k))
	}
	return tolerance
}
