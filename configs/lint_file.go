package configs

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// commandKeys are the flags of single commands that the top of a config file may set.
var commandKeys = slices.Concat([]string{"format", "output", "title", "author", "extra-neurons", "clip"}, InjectKeys)

// LintFileOptions are the settings that name a file to read.
var LintFileOptions = []string{"data", "labels", "reference", "spec", "baseline"}

// lintFile is a checked .ftlint.yaml. Its values are text, by flag name.
type lintFile struct {
	path     string
	document *Document
	top      lintEntry // for all models, so it has no patterns
	entries  []lintEntry
}

// lintEntry is the settings of the models that match any of its patterns.
type lintEntry struct {
	patterns     []string
	values       map[string]string
	requirements []listed
	signals      Signals
}

func readLintFile(path string) (lintFile, error) {
	d, err := ReadDocument(path)
	if err != nil {
		return lintFile{}, err
	}
	entry := lintSection([]string{"path"}, append(signalFields(), requirementsField())...)
	root := reflect.New(lintSection(commandKeys, append(signalFields(), requirementsField(), keyField("models", reflect.SliceOf(entry)))...))
	if err := d.Decode(root.Interface()); err != nil {
		return lintFile{}, err
	}
	file := lintFile{path: path, document: d}
	if err := file.top.read(d, "", root.Elem(), nil); err != nil {
		return lintFile{}, err
	}
	for i, section := range root.Elem().FieldByName(fieldName("models")).Seq2() {
		entry, err := readLintEntry(d, fmt.Sprintf("models.%d", i.Int()), section, file.top.requirements)
		if err != nil {
			return lintFile{}, err
		}
		if a, b := caseTwins(file.patterns(), entry.patterns); a != "" {
			return lintFile{}, d.Errorf(fmt.Sprintf("models.%d.path", i.Int()), "%q and %q match the same files, since letter case does not count: write them alike, or rename the files", a, b)
		}
		file.entries = append(file.entries, entry)
	}
	return file, nil
}

// lintSection makes the struct that a section decodes into, so that the options are listed once.
func lintSection(keys []string, more ...reflect.StructField) reflect.Type {
	fields := append(more, keyField("rules", reflect.TypeFor[map[string]string]()))
	for _, key := range keys {
		fields = append(fields, keyField(key, reflect.TypeFor[[]string]()))
	}
	for _, o := range lintOptions {
		if o.name != ruleOption {
			fields = append(fields, keyField(o.name, reflect.TypeFor[[]string]()))
		}
	}
	return reflect.StructOf(fields)
}

func keyField(key string, of reflect.Type) reflect.StructField {
	return reflect.StructField{Name: fieldName(key), Type: of, Tag: reflect.StructTag(`mapstructure:"` + key + `"`)}
}

func fieldName(key string) string { return "Key_" + canonical(key) }

func sectionValues(d *Document, at string, section reflect.Value) (map[string]string, error) {
	values := map[string]string{}
	for field, value := range section.Fields() {
		key := field.Tag.Get("mapstructure")
		list, _ := value.Interface().([]string)
		if (slices.Contains(LintFileOptions, key) || key == "fault-list") && len(list) == 1 {
			list = []string{d.Resolve(joinKey(at, key), list[0])}
		}
		for i, name := range list {
			if key == protectOption && strings.EqualFold(filepath.Ext(name), ".csv") {
				list[i] = d.Resolve(joinKey(at, key), name)
			}
		}
		if (key == "epsilon" || key == "nominal-error") && len(list) == 1 && strings.Contains(list[0], ",") {
			return nil, d.Errorf(joinKey(at, key), "%q is not a finite number: write a decimal with a point, as in 1.5, and one for each output in brackets, as in [1, 5]", list[0])
		}
		if text := strings.Join(list, ","); text != "" {
			values[key] = text
		}
	}
	for _, o := range lintOptions {
		if text, ok := values[o.name]; ok {
			if err := o.set(&Lint{}, text); err != nil {
				return nil, d.Errorf(joinKey(at, o.name), "%w", err)
			}
		}
	}
	rules := section.FieldByName(fieldName("rules")).Interface().(map[string]string)
	var levels []string
	for _, rule := range slices.Sorted(maps.Keys(rules)) {
		levels = append(levels, rule+"="+rules[rule])
		if _, err := ruleLevels(levels[len(levels)-1]); err != nil {
			return nil, d.Errorf(joinKey(at, "rules."+rule), "%w", err)
		}
	}
	values[ruleOption] = strings.Join(levels, ",")
	return values, nil
}

func readLintEntry(d *Document, at string, section reflect.Value, taken []listed) (entry lintEntry, err error) {
	for _, pattern := range section.FieldByName(fieldName("path")).Interface().([]string) {
		pattern = strings.ReplaceAll(pattern, `\`, "/")
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return entry, d.Errorf(at+".path", "%q is not a path pattern: write one such as \"models/**/*.onnx\"", pattern)
		}
		if strings.HasSuffix(pattern, "/") {
			pattern += "**"
		}
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		entry.patterns = append(entry.patterns, filepath.ToSlash(filepath.Clean(pattern)))
	}
	if entry.patterns == nil {
		return entry, d.Errorf(at, "say which models it is for, such as path: \"models/*.onnx\"")
	}
	err = entry.read(d, at, section, taken)
	return entry, err
}

// read takes what the top of the file and an entry have in common.
func (e *lintEntry) read(d *Document, at string, section reflect.Value, taken []listed) error {
	var problems [4]error
	e.values, problems[0] = sectionValues(d, at, section)
	e.requirements, problems[1] = readRequirements(d, at, section, taken)
	e.signals.Inputs, problems[2] = readSignals(d, at, "inputs", section)
	e.signals.Outputs, problems[3] = readSignals(d, at, "outputs", section)
	return cmp.Or(problems[:]...)
}
