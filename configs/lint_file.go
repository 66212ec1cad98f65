package configs

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// commandKeys are the flags of single commands that the top of a config file may set.
var commandKeys = []string{"format", "output", "trials", "exhaustive", "extra-neurons"}

// LintFileOptions are the settings that name a file to read.
var LintFileOptions = []string{"data", "labels", "reference", "baseline"}

// lintFile is a checked .ftlint.yaml. Its values are text, by flag name.
type lintFile struct {
	path    string
	top     map[string]string
	entries []lintEntry
}

// lintEntry is the settings of the models that match any of its patterns.
type lintEntry struct {
	patterns []string
	values   map[string]string
}

func readLintFile(path string) (lintFile, error) {
	d, err := ReadDocument(path)
	if err != nil {
		return lintFile{}, err
	}
	entry := lintSection([]string{"path"})
	root := reflect.New(lintSection(commandKeys, keyField("models", reflect.SliceOf(entry))))
	if err := d.Decode(root.Interface()); err != nil {
		return lintFile{}, err
	}
	file := lintFile{path: path}
	if file.top, err = sectionValues(d, "", root.Elem()); err != nil {
		return lintFile{}, err
	}
	for i, section := range root.Elem().FieldByName(fieldName("models")).Seq2() {
		entry, err := readLintEntry(d, fmt.Sprintf("models.%d", i.Int()), section)
		if err != nil {
			return lintFile{}, err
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
		if slices.Contains(LintFileOptions, key) && len(list) == 1 {
			list = []string{d.Resolve(joinKey(at, key), list[0])}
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

func readLintEntry(d *Document, at string, section reflect.Value) (entry lintEntry, err error) {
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
	entry.values, err = sectionValues(d, at, section)
	return entry, err
}

// layersFor lists the values that apply to a model, the weakest first.
func (f lintFile) layersFor(modelPath string) []map[string]string {
	layers := []map[string]string{f.top}
	if f.entries == nil {
		return layers
	}
	spellings := f.spellings(modelPath)
	for _, entry := range f.entries {
		if slices.ContainsFunc(entry.patterns, func(pattern string) bool {
			return slices.ContainsFunc(spellings, func(path string) bool { return doublestar.MatchUnvalidated(pattern, path) })
		}) {
			layers = append(layers, entry.values)
		}
	}
	return layers
}

// spellings gives a model's path in full and from the config's folder, with and without links
// followed, so that no way of naming a model escapes its requirement.
func (f lintFile) spellings(modelPath string) []string {
	var spellings []string
	for _, model := range fullPaths(modelPath) {
		spellings = append(spellings, filepath.ToSlash(model))
		for _, folder := range fullPaths(filepath.Dir(f.path)) {
			if relative, err := filepath.Rel(folder, model); err == nil {
				spellings = append(spellings, filepath.ToSlash(relative))
			}
		}
	}
	return spellings
}

func fullPaths(path string) []string {
	full, err := filepath.Abs(path)
	if err != nil {
		return []string{path}
	}
	if target, err := filepath.EvalSymlinks(full); err == nil && target != full {
		return []string{full, target}
	}
	return []string{full}
}

func (f lintFile) models() ([]string, error) {
	var paths []string
	for _, entry := range f.entries {
		for _, pattern := range entry.patterns {
			folder, rest := doublestar.SplitPattern(pattern)
			if !filepath.IsAbs(folder) {
				folder = filepath.Join(filepath.Dir(f.path), folder)
			}
			matches, err := doublestar.Glob(os.DirFS(folder), rest, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
			if err != nil || len(matches) == 0 {
				return nil, fmt.Errorf("%s: no file matches %q: correct the pattern, or name the models to check", f.path, pattern)
			}
			for _, match := range matches {
				paths = append(paths, filepath.Join(folder, match))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
