package lint

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sort"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/dataset"
)

// ReadData reads the rows that the settings name. Without any, it looks for the rows that the
// model's record says it is judged on, and leaves Data nil if they are not to be found.
// It then applies any --number-format.
func (j *Job) ReadData() error { return j.ReadDataAt("", "") }

// ReadInputs is ReadData for a command that needs no labels, so a classifier's rows may come with its outputs instead.
func (j *Job) ReadInputs() error {
	err := j.ReadData()
	if err == nil || j.Data != nil || j.Settings.Task != "" || !dataset.IsRegular(j.Settings.Data) {
		return err
	}
	j.Settings.Task = models.Regression
	defer func() { j.Settings.Task = "" }()
	if j.ReadData() != nil {
		return err
	}
	return nil
}

// ReadDataAt reads the data and labels from other places than their names say, if those are given.
func (j *Job) ReadDataAt(dataAt, labelsAt string) error {
	if err := j.readRows(dataAt, labelsAt); err != nil {
		return err
	}
	return j.quantise()
}

func (j *Job) readRows(dataAt, labelsAt string) (err error) {
	if j.Settings.Data != "" {
		j.source = models.DataSource{Source: j.Settings.Data, Labels: j.Settings.Labels}
		j.Data, err = dataset.Load(cmp.Or(dataAt, j.source.Source), j.dataOptions(cmp.Or(labelsAt, j.source.Labels)))
		if err != nil {
			return err
		}
		return j.checkAxes(j.Data, j.source.Source)
	}
	recorded := j.Model.Record.Data
	if recorded == nil || j.knownTask() != models.Classification && j.statedScope() != configs.DataScope && !j.wantsCopy() {
		return nil
	}
	if !(recorded.Holdout >= 0 && recorded.Holdout < 1) {
		return fmt.Errorf("%s records a holdout of %v, which is not a share of the rows: add --data FILE", j.Path, recorded.Holdout)
	}
	for _, place := range placesNear(j.Path) {
		labels := labelsAt
		if labels == "" && recorded.Labels != "" {
			labels = place(recorded.Labels)
		}
		if j.readRecorded(*recorded, cmp.Or(dataAt, place(recorded.Source)), labels) {
			break
		}
	}
	return nil
}

// checkAxes refuses images whose axes are the model's in another order, as when their channels come
// last. They have the right number of values, so every row would be scrambled without a sign.
func (j *Job) checkAxes(set *dataset.Set, path string) error {
	net := j.Model.Network
	long := func(shape []int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(size int) bool { return size == 1 })
	}
	given, wanted := long(set.RowShape), long(net.InputShape)
	hasMaps := slices.ContainsFunc(net.Nodes, func(node models.Node) bool { return node.Plane > 1 })
	if !hasMaps || slices.Equal(given, wanted) || !slices.Equal(slices.Sorted(slices.Values(given)), slices.Sorted(slices.Values(wanted))) {
		return nil
	}
	return fmt.Errorf("%s has rows of the shape %s, and %s takes %s: transpose the array to the model's order of axes",
		path, figure.Axes(set.RowShape), j.Path, figure.Axes(net.InputShape))
}

// placesNear gives the ways to read a name in a model's record. It is relative to the folder that
// training ran in, which is likely this one, the model's or one above that.
func placesNear(modelPath string) []func(name string) string {
	folder := filepath.Dir(modelPath)
	places := []func(string) string{
		func(name string) string { return name },
		func(name string) string { return filepath.Join(folder, filepath.Base(name)) },
	}
	for above, err := filepath.Abs(folder); err == nil; above = filepath.Dir(above) {
		places = append(places, func(name string) string { return filepath.Join(above, name) })
		if above == filepath.Dir(above) {
			break
		}
	}
	return places
}

// readRecorded accepts only the very rows that were recorded. The names come from a model file,
// so they may not lead to a device or a pipe, and nothing of another file may show in an error.
func (j *Job) readRecorded(recorded models.DataSource, data, labels string) bool {
	if !dataset.IsRegular(data) || labels != "" && !dataset.IsRegular(labels) {
		return false
	}
	set, err := dataset.Load(data, j.dataOptions(labels))
	if err != nil || set.SHA256 != recorded.SHA256 || recorded.LabelsSHA256 != "" && set.LabelsSHA256 != recorded.LabelsSHA256 {
		return false
	}
	if recorded.Holdout > 0 {
		_, held := set.Split(recorded.Holdout, recorded.Seed)
		set = cmp.Or(held, set)
	}
	j.Data, j.source = set, recorded
	return true
}

func (j *Job) dataOptions(labels string) dataset.Options {
	net, record := j.Model.Network, j.Model.Record
	return dataset.Options{
		Labels: labels, Targets: j.Settings.Target, Task: j.knownTask(),
		InputNames: record.InputNames, TargetNames: record.TargetNames, ClassNames: record.ClassNames,
		Inputs: net.Inputs(), Outputs: net.Outputs(),
	}
}

// settleRows keeps rows that prove nothing from counting towards a pass. It needs the other terms.
func (j *Job) settleRows() error {
	if j.Data != nil && !j.schema1 {
		j.checkLabels()
		j.discountTrainedRows()
	}
	return nil
}

// checkLabels holds a file of labels against the record. Labels that the user names are theirs to choose.
func (j *Job) checkLabels() {
	t, recorded := j.Terms, j.Model.Record.Data
	switch {
	case recorded == nil || recorded.Labels == "" || recorded.SHA256 != j.Data.SHA256:
	case j.Settings.Data != "":
		if recorded.LabelsSHA256 != "" && recorded.LabelsSHA256 != j.Data.LabelsSHA256 {
			j.Data.Assumptions = append(j.Data.Assumptions, "the labels are not those of "+recorded.Labels+" as the model's record has them")
		}
	case recorded.LabelsSHA256 == "" && (t.MinCertifiedAccuracy != nil || t.Epsilon != nil && t.NominalSource == audit.Measured):
		j.Unjudged = append(j.Unjudged, fmt.Sprintf("The model's record has no hash of %s, so the labels may have changed since training: if they are right, add %s.",
			recorded.Labels, plain.Command("--data", recorded.Source, "--labels", recorded.Labels)))
	}
}

// discountTrainedRows judges an accuracy on the rows that training held out. More rows only make ε
// harder to meet, so for that none is dropped.
func (j *Job) discountTrainedRows() {
	t := j.Terms
	if t.Scope != configs.DataScope || j.source.Holdout > 0 {
		return
	}
	use := j.Data.UseBy(j.Model.Record)
	_, held := j.Data.Split(use.Holdout, use.Seed)
	switch accuracy := t.MinCertifiedAccuracy != nil; {
	case !use.Trained:
	case !accuracy && (t.Epsilon == nil || held != nil):
		j.Data.Assumptions = append(j.Data.Assumptions, "the model was trained on rows of this file, so other rows may do worse")
	case held == nil:
		j.Unjudged = append(j.Unjudged, fmt.Sprintf("The model's record shows that it was trained on rows of %s, and no held-out rows can be told there, "+
			"so they give no pass: add --data FILE with rows that it has not seen.", j.source.Source))
	case t.Epsilon != nil:
		j.Unjudged = append(j.Unjudged, fmt.Sprintf("The model was trained on rows of %s, which count for ε but not towards the certified accuracy: "+
			"leave out --data, or give rows that it has not seen.", j.source.Source))
	default:
		held.Assumptions = append(held.Assumptions, fmt.Sprintf("the %s that the model was trained on are left out", figure.Count(j.Data.Inputs.Rows-held.Inputs.Rows, "row")))
		j.Data, j.outputs, j.source.Holdout = held, models.Matrix{}, use.Holdout
	}
}

// rowNumber is the --row by which eval finds a row of Data. With --data, eval reads the whole file.
func (j *Job) rowNumber(index int) int {
	if j.Settings.Data == "" {
		return index
	}
	return j.Data.FileRow(index)
}

// RowIndex is the index in Data of the row that a result numbers so, or −1 for a row that is not judged.
func (j *Job) RowIndex(number int) int {
	if j.Data == nil {
		return -1
	}
	index, found := sort.Find(j.Data.Inputs.Rows, func(i int) int { return cmp.Compare(number, j.rowNumber(i)) })
	if !found {
		return -1
	}
	return index
}
