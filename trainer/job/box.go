package job

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"ftnet/internal/figure"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/dataset"
)

const (
	trainingRowsPerHoldoutRow = 4
	mostBoxValues             = 200_000_000 // so that a slip of the finger does not fill memory
)

// drawFromBox makes rows whose targets are what the starting model returns.
func (j *job) drawFromBox() (err error) {
	data, start := &j.Config.Data, j.start
	box := start.Record.Box
	if len(data.InputRange) > 0 {
		box, err = givenBox(data.InputRange, start.Network.Inputs())
	}
	switch {
	case err != nil:
		return err
	case box == nil || !box.Bounded():
		return fmt.Errorf("data.input_range: missing, and %s records no finite box to draw inputs from: write LO:HI, or a list with one for each input", j.Config.Model.From)
	case data.Box.Rows > mostBoxValues/len(box):
		return fmt.Errorf("data.box.rows: so many rows of %d inputs are over the limit of %s values", len(box), figure.Whole(mostBoxValues))
	}
	draw := func(rows int, stream uint64) *dataset.Set {
		set := dataset.FromBox(box, rows, rand.New(rand.NewPCG(j.Config.Seed, stream)))
		set.Targets = start.Network.Head.Returned(batch.Outputs(start.Network, set.Inputs, nil))
		set.InputNames = start.Record.InputNames
		if len(start.Record.TargetNames) == set.Targets.Cols {
			set.TargetNames = start.Record.TargetNames
		}
		return set
	}
	data.Task = models.Regression
	j.rows = rows{train: draw(data.Box.Rows, 1), holdout: draw(max(data.Box.Rows/trainingRowsPerHoldoutRow, 1), 2), test: draw(data.Box.Rows, 3), box: box}
	j.rows.sourceSHA256 = j.rows.train.SHA256
	if slices.ContainsFunc(j.rows.train.Targets.Values, func(y float64) bool { return !models.Finite(y) }) {
		return fmt.Errorf("data.input_range: %s overflows within this box: make it smaller", j.Config.Model.From)
	}
	return nil
}
