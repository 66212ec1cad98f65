package dataset

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
)

// label is one distinct value of a column of labels.
type label struct {
	text   string
	number float64 // NaN for a name
	row    int     // where it first occurs
	count  int
}

func (l label) isName() bool { return math.IsNaN(l.number) }

// readClasses fills Labels and ClassNames, or leaves the set as it was.
func (s *Set) readClasses(t *table, columns []int, options Options) error {
	if len(columns) > 1 {
		return s.readOneHot(t, columns, options)
	}
	column := columns[0]
	distinct, labels, err := distinctLabels(t, column)
	if err != nil {
		return err
	}
	names, assumed := options.ClassNames, false
	if len(names) == 0 {
		names, assumed, err = classOrder(t, column, distinct, options)
		if err != nil {
			return err
		}
	}
	index := newNameIndex(canonical(names))
	classes := make([]int, len(distinct))
	for i, label := range distinct {
		var ok bool
		classes[i], ok = index.find(label.text)
		if !ok {
			return t.errorAt(label.row, column, "%s is not one of the model's classes, which are %s; correct the label or remove the row",
				quote(label.text), quoteAll(names))
		}
	}
	for row, label := range labels {
		labels[row] = classes[label]
	}
	s.Labels, s.ClassNames = labels, names
	if assumed {
		s.Assumptions = append(s.Assumptions,
			"the model does not name its classes, so its outputs are taken to be the labels in sorted order: "+quoteAll(names))
	}
	return nil
}

// canonical spells the names that are numbers as [table.text] does, so that "1.0" finds "1".
func canonical(names []string) []string {
	spelt := slices.Clone(names)
	for i, name := range names {
		if value, ok := parseCell([]byte(name), '.'); ok {
			spelt[i] = formatNumber(value)
		}
	}
	return spelt
}

// distinctLabels returns a column's different values, and for each row the index of its own.
func distinctLabels(t *table, column int) (distinct []label, rows []int, err error) {
	byText := map[string]int{}
	byBytes, byNumber := map[string]int{}, map[float64]int{} // these two spare most rows the making of a string
	rows = make([]int, t.Rows)
	for row := range rows {
		number := t.Values[row*t.Cols+column]
		var word []byte
		id, known := 0, false
		if math.IsNaN(number) && t.word != nil {
			word = t.word(row, column)
			id, known = byBytes[string(word)]
		} else {
			id, known = byNumber[number]
		}
		if !known {
			found := label{text: t.text(row, column), number: number, row: row}
			if err := found.check(len(distinct)); err != nil {
				return nil, nil, t.errorAt(row, column, "%v", err)
			}
			id, known = byText[found.text]
			if !known {
				id, byText[found.text], distinct = len(distinct), len(distinct), append(distinct, found)
			}
			if found.isName() {
				byBytes[string(word)] = id
			} else {
				byNumber[number] = id
			}
		}
		rows[row] = id
		distinct[id].count++
	}
	return distinct, rows, nil
}

// check says why a value cannot be a class after so many others.
func (l label) check(others int) error {
	switch {
	case isMissing(l.text):
		return fmt.Errorf("the label is missing (%s); fill it in or remove the row", quote(l.text))
	case !utf8.ValidString(l.text):
		return fmt.Errorf("%s %s", quote(l.text), notUTF8)
	case !l.isName() && l.number != math.Trunc(l.number):
		return fmt.Errorf("%s is not a class, which is a name or a whole number; "+
			"if the labels are in another column, %s; if the task is regression, say so and give one target for each output", l.text, nameTheTarget)
	case others == MaxClasses:
		return fmt.Errorf("there are more than %d different labels; %s", MaxClasses, nameTheTarget)
	}
	return nil
}

// classOrder names the outputs where no record does. assumed says that a convention decided it.
func classOrder(t *table, column int, distinct []label, options Options) (names []string, assumed bool, err error) {
	sorted, err := sortLabels(t, column, distinct, options.Task == "")
	if err != nil {
		return nil, false, err
	}
	for _, label := range sorted {
		names = append(names, label.text)
	}
	// Both comparisons fail for a name, and names sort first.
	lowest, highest := sorted[0].number, sorted[len(sorted)-1].number
	if options.Outputs == 0 {
		if len(names) < 2 {
			return nil, false, t.errorAt(0, column, "every row has the label %s, and training needs two classes; %s", quote(names[0]), nameTheTarget)
		}
		if lowest == 0 && highest < 2*float64(len(names)) {
			return counting(int(highest) + 1), false, nil // a class that the file lacks keeps its output
		}
		return names, false, nil
	}
	classes := max(options.Outputs, 2)
	switch {
	case lowest >= 0 && highest < float64(classes):
		return counting(classes), false, nil
	case len(names) == classes:
		return names, true, nil
	}
	odd := sorted[0]
	if lowest >= 0 {
		odd = sorted[len(sorted)-1]
	}
	return nil, false, t.errorAt(odd.row, column, "cannot tell which output %s is: the model has %d unnamed classes and the file has %s; "+
		"write each label as its output's number, from 0 to %d", quote(odd.text), classes, plural(len(names), "different label"), classes-1)
}

// sortLabels orders numbers by value and names by code point. Spellings of a name that differ only
// in case or spacing are refused, since they may be one class or two; single letters are two.
func sortLabels(t *table, column int, distinct []label, taskOpen bool) ([]label, error) {
	spellings := map[string]string{}
	for _, label := range distinct {
		if !label.isName() {
			continue
		}
		if other, taken := spellings[fold(label.text)]; taken && utf8.RuneCountInString(other) > 1 {
			return nil, t.errorAt(label.row, column, "%s and %s differ only in how they are typed; spell one class one way, or two classes apart",
				quote(label.text), quote(other))
		}
		spellings[fold(label.text)] = label.text
	}
	// A word among numbers is a slip, unless it recurs in what is known to be a column of classes.
	slip := slices.IndexFunc(distinct, func(l label) bool { return l.isName() && (taskOpen || l.count == 1) })
	if slip >= 0 && !t.mostlyText(column) {
		return nil, t.notANumber(distinct[slip].row, column)
	}
	return slices.SortedFunc(slices.Values(distinct), func(a, b label) int {
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.text, b.text))
	}), nil
}

func counting(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

// readOneHot reads a column for each class, in the order of the outputs unless named after them.
func (s *Set) readOneHot(t *table, columns []int, options Options) error {
	names := options.ClassNames
	if classes := cmp.Or(len(names), options.Outputs); classes > 0 && len(columns) != max(classes, 2) {
		return fmt.Errorf("%s: found %d target columns, but the model has %d classes; give one column of labels, or one for each class",
			t.name, len(columns), max(classes, 2))
	}
	if len(names) == 0 {
		names = t.namesOf(columns)
		if names == nil {
			names = counting(len(columns))
		}
	} else if named, err := findColumns(t, names, false); err == nil &&
		slices.Equal(slices.Sorted(slices.Values(named)), slices.Sorted(slices.Values(columns))) {
		columns = named
	}
	labels := make([]int, t.Rows)
	cells := make([]float64, len(columns))
	for row := range labels {
		gather(cells, t.Row(row), columns)
		labels[row] = slices.Index(cells, 1)
		for class, value := range cells {
			if labels[row] < 0 || value != 0 && class != labels[row] {
				return t.errorAt(row, columns[class], "several target columns must hold one 1 in each row and otherwise 0; "+
					"correct the row, or %s", nameTheTarget)
			}
		}
	}
	s.Labels, s.ClassNames = labels, names
	return nil
}
