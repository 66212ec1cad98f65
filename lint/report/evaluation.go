package report

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"ftnet/internal/figure"
	"ftnet/models"
)

// This file is what ftlint eval prints.

// WriteOutputs writes a CSV line for each row.
func WriteOutputs(w io.Writer, outputs models.Matrix) error {
	buffered := bufio.NewWriterSize(w, 1<<16)
	names := make([]string, outputs.Cols)
	for i := range names {
		names[i] = fmt.Sprint("output_", i)
	}
	fmt.Fprintln(buffered, strings.Join(names, ","))
	var line []byte
	for row := range outputs.Rows {
		line = line[:0]
		for _, value := range outputs.Row(row) {
			line = append(strconv.AppendFloat(line, value, 'g', -1, 64), ',')
		}
		line[len(line)-1] = '\n'
		if _, err := buffered.Write(line); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// DescribeChange says how far faults moved the logits of some rows, measured after a head.
func DescribeChange(healthy, faulty models.Matrix, head models.Head, classifies bool) string {
	notFinite := 0
	for row := range faulty.Rows {
		if slices.ContainsFunc(faulty.Row(row), func(y float64) bool { return !models.Finite(y) }) {
			notFinite++
		}
	}
	if notFinite > 0 {
		return "an output is NaN or infinite in " + figure.Count(notFinite, "row")
	}
	largest, changed, before := 0.0, 0, head.Returned(healthy)
	for i, value := range head.Returned(faulty).Values {
		largest = max(largest, math.Abs(value-before.Values[i]))
	}
	for row := range faulty.Rows {
		if models.TopClass(faulty.Row(row)) != models.TopClass(healthy.Row(row)) {
			changed++
		}
	}
	text := fmt.Sprint("largest change of any output: ", largest)
	switch {
	case classifies && faulty.Rows == 1 && changed == 0 && tiesOnTop(faulty.Values):
		return fmt.Sprintf("%s; class %d is not alone on top", text, models.TopClass(faulty.Values))
	case !classifies || changed == 0:
		return text
	case faulty.Rows == 1:
		return fmt.Sprintf("%s; the top class goes from %d to %d", text, models.TopClass(healthy.Values), models.TopClass(faulty.Values))
	}
	return fmt.Sprintf("%s; the top class changes in %s", text, figure.Count(changed, "row"))
}

func tiesOnTop(logits []float64) bool {
	top := slices.Index(logits, slices.Max(logits))
	return slices.Contains(logits[top+1:], logits[top])
}

// DescribeAccuracies gives the share of the rows that are right, with the faults and without.
func DescribeAccuracies(healthy, faulty models.Matrix, labels []int) string {
	return fmt.Sprintf("accuracy: %v, and %v with no faults", accuracy(faulty, labels), accuracy(healthy, labels))
}

// accuracy counts a row with a logit that no float32 holds as wrong, as a campaign does.
func accuracy(logits models.Matrix, labels []int) float64 {
	right := 0
	for row, label := range labels {
		own := logits.Row(row)
		if models.TopClass(own) == label && !slices.ContainsFunc(own, func(y float64) bool { return !(math.Abs(y) < math.MaxFloat32) }) {
			right++
		}
	}
	return float64(right) / float64(len(labels))
}
