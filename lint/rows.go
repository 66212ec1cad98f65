package lint

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ftnet/configs"
	"ftnet/internal/dataset"
	"ftnet/models"
)

// ReadData reads the rows that the settings name. Without any, it looks for the rows that the
// model's record says it is judged on, and leaves Data nil if they are not to be found.
func (j *Job) ReadData() error { return j.readData("", "") }

// readData reads the data and labels from other places than their names say, if those are given.
func (j *Job) readData(dataAt, labelsAt string) (err error) {
	if j.Settings.Data != "" {
		j.source = models.DataSource{Source: j.Settings.Data, Labels: j.Settings.Labels}
		j.Data, err = dataset.Load(cmp.Or(dataAt, j.source.Source), j.dataOptions(cmp.Or(labelsAt, j.source.Labels)))
		return err
	}
	recorded := j.Model.Record.Data
	if recorded == nil || j.knownTask() != models.Classification && j.statedScope() != configs.DataScope {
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
	if !isRegular(data) || labels != "" && !isRegular(labels) {
		return false
	}
	set, err := dataset.Load(data, j.dataOptions(labels))
	if err != nil || set.SHA256 != recorded.SHA256 {
		return false
	}
	if recorded.Holdout > 0 {
		_, held := set.Split(recorded.Holdout, recorded.Seed)
		set = cmp.Or(held, set)
	}
	j.Data, j.source = set, recorded
	return true
}

// isRegular reports whether a data file's name, which may be FILE.npz:ARRAY, leads to a plain file.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	if colon := strings.LastIndex(path, ":"); err != nil && colon > 0 {
		info, err = os.Stat(path[:colon])
	}
	return err == nil && info.Mode().IsRegular()
}

func (j *Job) dataOptions(labels string) dataset.Options {
	net, record := j.Model.Network, j.Model.Record
	return dataset.Options{
		Labels: labels, Targets: j.Settings.Target, Task: j.knownTask(),
		InputNames: record.InputNames, TargetNames: record.TargetNames, ClassNames: record.ClassNames,
		Inputs: net.Inputs(), Outputs: net.Outputs(),
	}
}
