package dataset

import (
	"fmt"

	"ftnet/models"
)

// Options says what the caller knows about the data.
type Options struct {
	Labels  string   // a file that holds the targets
	Targets []string // the user's choice of target columns, by name or by number from 1

	// What the model records, if anything. A test set takes these from its training set.
	InputNames, TargetNames, ClassNames []string

	Inputs, Outputs int // the model's widths; 0 when training, which needs targets
	Task            models.Task
}

// Load reads a data file. "FILE.npz:NAME" picks an array, here and in [Options.Labels].
func Load(path string, options Options) (*Set, error) {
	file, err := readFile(path)
	if err != nil {
		return nil, err
	}
	data, targets, err := file.dataTables(&options)
	if err != nil {
		return nil, err
	}
	set := &Set{SHA256: file.sha256(), RowShape: data.rowShape, Task: options.Task, array: file.array}
	if options.Labels != "" {
		labels, err := readFile(options.Labels)
		if err != nil {
			return nil, err
		}
		targets, err = labels.labelTable(data.Rows)
		if err != nil {
			return nil, err
		}
		set.LabelsSHA256 = labels.sha256()
	}
	if err := set.fill(data, targets, options); err != nil {
		return nil, err
	}
	return set, nil
}

// RowShape is [Set.RowShape], for a model whose width is not known yet.
func RowShape(path string, targets []string) ([]int, error) {
	file, err := readFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err := file.dataTables(&Options{Targets: targets, Inputs: 1})
	if err != nil {
		return nil, err
	}
	return data.rowShape, nil
}

// fill takes the inputs from data, and the targets from their own table if there is one.
func (s *Set) fill(data, targets *table, options Options) (err error) {
	chooser := &chooser{Options: options}
	var in, out []int
	if targets == nil {
		targets = data
		in, out, err = chooser.inputsAndTargets(data)
	} else {
		in, out, err = chooser.fromTwoTables(data, targets)
		s.Assumptions = append(s.Assumptions, targets.assumptions...)
	}
	if err != nil {
		return err
	}
	s.Assumptions = append(append(s.Assumptions, data.assumptions...), chooser.assumptions...)
	s.InputNames, s.TargetNames = data.namesOf(in), targetNames(targets, out, len(options.Targets) > 0)
	if len(out) > 0 {
		if err := s.readTargets(targets, out, options); err != nil {
			return err
		}
	}
	if err := data.checkNumbers(in); err != nil {
		return err
	}
	s.Inputs = data.keepOnly(in)
	return nil
}

// readTargets reads the columns for the task, or in each way that works if that is open.
func (s *Set) readTargets(t *table, columns []int, options Options) error {
	if s.Task == "" && len(options.ClassNames) > 0 {
		s.Task = models.Classification
	}
	var notValues, notClasses error
	if s.Task != models.Classification {
		notValues = s.readValues(t, columns, options.Outputs)
	}
	if s.Task != models.Regression {
		notClasses = s.readClasses(t, columns, options)
	}
	switch {
	case s.Task == models.Regression:
		return notValues
	case s.Task == models.Classification:
		return notClasses
	case notValues == nil && notClasses == nil:
	case notValues == nil:
		s.Task = models.Regression
	case notClasses == nil:
		s.Task = models.Classification
	case len(columns) == 1 && (options.Outputs > 1 || t.mostlyText(columns[0]) && !isMissing(t.text(0, columns[0]))):
		return notClasses
	default:
		return notValues
	}
	return nil
}

func (s *Set) readValues(t *table, columns []int, outputs int) error {
	if err := t.checkNumbers(columns); err != nil {
		return err
	}
	if outputs > 0 && len(columns) != outputs {
		return fmt.Errorf("%s: found %s, but the model has %s; for regression give one target for each output",
			t.name, plural(len(columns), "target column"), plural(outputs, "output"))
	}
	s.Targets = models.NewMatrix(t.Rows, len(columns))
	for row := range t.Rows {
		gather(s.Targets.Row(row), t.Row(row), columns)
	}
	return nil
}
