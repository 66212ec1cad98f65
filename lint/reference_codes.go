package lint

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"ftnet/internal/figure"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/dataset"
	"ftnet/models/modelfile"
	"ftnet/models/op"
)

// printedSteps is the share of a step that printing a value, or rounding it to float32, may cost.
const printedSteps = 0.1

// codeMatch is how an integer network compares with a reference, under one reading of its numbers.
type codeMatch struct {
	reading     []string // as in [reference]
	rows, first int      // that differ, and the first of them
	worst, sum  float64  // of the differences
	inSteps     bool     // they count codes; after a float head they are in its own units
}

func closer(a, b codeMatch) int { return cmp.Or(a.rows-b.rows, cmp.Compare(a.sum, b.sum)) }

// checkCodes demands that an integer network gives the reference's very codes.
func (j *Job) checkCodes(set *dataset.Set) error {
	match, others := matchCodes(j.Model.Network, set), j.otherMatchingRoundings(set)
	if match.rows == 0 {
		j.reference = &reference{sha256: set.SHA256, rows: set.Inputs.Rows, confirms: spread(set.Targets) > 0, reading: match.reading, alike: others}
		return nil
	}
	cure := "every row matches with " + others
	if others == "" {
		cure = "no other --rounding matches either: check that it is from this model, and from kernels that compute as the runtime's reference kernels do"
	}
	by := figure.Near(match.worst)
	if match.inSteps && by == "1" {
		by += " step"
	} else if match.inSteps {
		by += " steps"
	}
	return fmt.Errorf("%s does not compute what the reference %s holds: with %s rounding, %s of its %s differ, by up to %s (first in row %d%s); %s",
		j.Path, j.Settings.Reference, j.Model.Network.Rounding(), figure.Whole(match.rows), figure.Count(set.Inputs.Rows, "row"), by,
		match.first, afterCommas(match.reading), cure)
}

// otherMatchingRoundings names, as flags, the other roundings that give the reference's codes.
func (j *Job) otherMatchingRoundings(set *dataset.Set) string {
	var matching []string
	options := j.readOptions()
	for _, rounding := range models.Roundings() {
		if rounding == j.Model.Network.Rounding() {
			continue
		}
		options.Rounding = rounding
		if model, err := modelfile.Read(j.Path, options); err == nil && matchCodes(model.Network, set).rows == 0 {
			matching = append(matching, "--rounding "+string(rounding))
		}
	}
	return strings.Join(matching, " or ")
}

// matchCodes tries each way in which a device may have logged its numbers, and returns the closest.
func matchCodes(net *models.Network, set *dataset.Set) codeMatch {
	matches := matchOutputs(net, set.Inputs, set.Targets)
	if inputs, coded := decodeInputs(net, set.Inputs); coded && slices.MinFunc(matches, closer).rows > 0 {
		for _, match := range matchOutputs(net, inputs, set.Targets) {
			match.reading = append([]string{"with its inputs as codes"}, match.reading...)
			matches = append(matches, match)
		}
	}
	return slices.MinFunc(matches, closer)
}

// decodeInputs gives the values of inputs that are all codes, for a network that quantises them as they come.
func decodeInputs(net *models.Network, inputs models.Matrix) (values models.Matrix, coded bool) {
	var coding models.Coding
	for _, node := range net.Nodes {
		switch o := node.Op.(type) {
		case *op.Quantise:
			if coding != (models.Coding{}) && coding != o.To {
				return values, false
			}
			coding = o.To
		case *op.Scale32:
			if coding == (models.Coding{}) {
				return values, false
			}
		}
	}
	values = models.NewMatrix(inputs.Rows, inputs.Cols)
	for i, code := range inputs.Values {
		values.Values[i] = coding.Value(int32(code))
	}
	return values, allCodes(inputs.Values, coding)
}

func allCodes(values []float64, c models.Coding) bool {
	lo, hi := c.Limits()
	return !slices.ContainsFunc(values, func(x float64) bool { return x != math.Trunc(x) || x < float64(lo) || x > float64(hi) })
}

// outputCoding is the coding of the codes behind value k of node i, and the factor by which later arithmetic scales them.
func outputCoding(net *models.Network, i, k int) (coding models.Coding, factor float64) {
	coding, coded := net.Coding(i)
	if coded || i == 0 {
		return coding, 1
	}
	term, from := net.Node(i).Op.Row(nil, k)[0], net.Node(i).From
	for ; term.At >= net.Width(from[0]); from = from[1:] {
		term.At -= net.Width(from[0])
	}
	coding, factor = outputCoding(net, from[0], term.At)
	return coding, factor * term.Weight
}

// outputSteps describes some outputs that are the values of codes, perhaps scaled.
type outputSteps struct {
	ours    models.Matrix
	codings []models.Coding
	factors []float64
	reading []string
}

func matchOutputs(net *models.Network, inputs, theirs models.Matrix) (matches []codeMatch) {
	logits := outputSteps{ours: batch.Outputs(net, inputs, nil)}
	for k := range net.Outputs() {
		coding, factor := outputCoding(net, len(net.Nodes), k)
		logits.codings, logits.factors = append(logits.codings, coding), append(logits.factors, factor)
	}
	if head := net.Head.Integer; head != nil {
		returned := outputSteps{ours: net.Head.Returned(logits.ours), codings: slices.Repeat([]models.Coding{head.Coding()}, net.Outputs())}
		for k := range net.Outputs() {
			returned.factors = append(returned.factors, net.Head.ScaleOf(k))
		}
		matches = returned.match(theirs)
	} else if !net.Head.None() {
		matches = append(matches, matchFloatHead(net.Head, logits.ours, theirs))
	}
	if !net.Head.None() {
		logits.reading = []string{beforeThe(net.Head)}
	}
	return append(matches, logits.match(theirs)...)
}

// match compares their outputs as real values and, if they can be, as raw codes.
func (s outputSteps) match(theirs models.Matrix) []codeMatch {
	asValues := differences(theirs, func(row, k int, value float64) float64 {
		ours := s.ours.Row(row)[k]
		gap, step := math.Abs(value-ours), s.codings[k].Scale*math.Abs(s.factors[k])
		if gap <= printedSteps*step {
			return 0
		}
		return math.Round(gap/step/printedSteps) * printedSteps
	})
	asValues.reading, asValues.inSteps = s.reading, true
	if !allCodes(theirs.Values, s.codings[0]) || slices.ContainsFunc(s.factors, func(factor float64) bool { return factor != 1 }) {
		return []codeMatch{asValues}
	}
	asCodes := differences(theirs, func(row, k int, code float64) float64 {
		return math.Abs(code - float64(s.codings[k].Code(s.ours.Row(row)[k])))
	})
	asCodes.reading, asCodes.inSteps = append(slices.Clone(s.reading), "with its outputs as codes"), true
	return []codeMatch{asValues, asCodes}
}

// matchFloatHead allows for the rounding of a head that is computed in float32, and for none before it.
func matchFloatHead(head models.Head, logits, theirs models.Matrix) codeMatch {
	ours, tolerance := head.Returned(logits), []float64(nil)
	return differences(theirs, func(row, k int, value float64) float64 {
		if k == 0 {
			tolerance = throughHead(head, logits.Row(row), make([]float64, logits.Cols), 4*leastUnit)
		}
		if gap := math.Abs(value - ours.Row(row)[k]); gap > max(tolerance[k], leastUnit*math.Abs(value)) {
			return gap
		}
		return 0
	})
}

func differences(theirs models.Matrix, gap func(row, k int, value float64) float64) (m codeMatch) {
	for row := range theirs.Rows {
		worst := 0.0
		for k, value := range theirs.Row(row) {
			worst = max(worst, gap(row, k, value))
		}
		if worst == 0 {
			continue
		}
		if m.rows == 0 {
			m.first = row
		}
		m.rows, m.worst, m.sum = m.rows+1, max(m.worst, worst), m.sum+worst
	}
	return m
}
