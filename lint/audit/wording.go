package audit

import (
	"fmt"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/models"
)

// SoundScales is assumed of every network that holds codes.
const SoundScales = "Quantisation scales and zero points, clipping limits, and any scaling of inputs and outputs do not fail."

// IntegerAssumption names the arithmetic of an integer network.
func IntegerAssumption(rounding models.Rounding) string {
	how := map[models.Rounding]string{
		models.DoubleRounding: "as TensorFlow Lite's reference kernels and TensorFlow Lite Micro do",
		models.SingleRounding: "as TensorFlow Lite does when built with TFLITE_SINGLE_ROUNDING",
		models.FloatRounding:  "as ONNX defines it",
	}[rounding]
	return fmt.Sprintf("The network runs in int8 with 32-bit sums, which become codes by %s rounding, %s. "+
		"A device that rounds otherwise is not covered.", rounding, how)
}

// DescribeBox puts the box and its source into a few words.
func (t Terms) DescribeBox() string {
	const longest = 70
	if t.Box == nil {
		return "unlimited"
	}
	text := t.Box.String()
	if len(text) > longest {
		text = roughly(t.Box)
	}
	if len(text) > longest {
		hull := t.Box[0]
		for _, input := range t.Box {
			hull = hull.Hull(input)
		}
		text = fmt.Sprintf("of %s within %s:%s", figure.Count(len(t.Box), "range"), figure.Down(hull.Lo), figure.Up(hull.Hi))
	}
	sources := map[Source]string{Given: "given", Measured: "the data's extent", Recorded: "from the model file", OfProperty: "the property's region"}
	if t.Spec != nil && t.Spec.Regions > 1 {
		sources[OfProperty] = "around the property's regions"
	}
	return fmt.Sprintf("%s (%s)", text, sources[t.BoxSource])
}

func roughly(box models.Box) string {
	ranges := make([]string, len(box))
	for i, input := range box {
		ranges[i] = figure.Near(input.Lo) + ":" + figure.Near(input.Hi)
	}
	return "of about " + strings.Join(ranges, ", ")
}

// DescribeSetBy names the rows that set ε′, or the first few.
func (t Terms) DescribeSetBy() string {
	const mostNamed = 4
	if len(t.NominalSetBy) > mostNamed {
		return strings.Join(t.NominalSetBy[:mostNamed], ", ") + " and others"
	}
	return figure.List(slices.Compact(slices.Clone(t.NominalSetBy)))
}

// DescribeFigures puts figures for the outputs into a few words, such as "0.1" or "[0.02, 2]".
func DescribeFigures(figures models.PerOutput) string {
	const mostListed = 6
	if len(figures) > mostListed {
		return fmt.Sprintf("%s to %s by output", figure.Near(slices.Min(figures)), figure.Near(slices.Max(figures)))
	}
	return figure.Flow(figures, figure.Near)
}
