// Package configs reads and checks the settings of fttrain and ftlint.
//
// Keys are the `mapstructure` tags of the settings' fields. Letter case does not matter in a key,
// and "-" is the same as "_". A single value stands for a list of one, and a key with no value
// keeps its default. Every error names the file, the line and the key.
package configs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"ftnet/internal/bounded"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

// The limits on a config file.
const (
	maxConfigBytes  = 1 << 20
	maxConfigValues = 200_000 // after aliases are expanded
)

// commandLine is the line of a value that came from --set.
const commandLine = 0

// Document is a YAML file of settings that remembers where each one was written.
type Document struct {
	path   string
	root   *yaml.Node
	lines  map[string]int // by dotted key; filled by Decode
	values int
}

func newDocument(path string) *Document {
	return &Document{path: path, root: &yaml.Node{Kind: yaml.MappingNode, Line: 1}, lines: map[string]int{}}
}

// ReadDocument parses a YAML file. If there is none, the error wraps [fs.ErrNotExist].
func ReadDocument(path string) (*Document, error) {
	text, err := bounded.Limit{Bytes: maxConfigBytes, Exceeded: errors.New("it is over 1 MB, the limit for a config")}.ReadFile(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the config %s: %w", path, err)
	}
	d := newDocument(path)
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for found := false; ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return d, nil
		case err != nil:
			return nil, fmt.Errorf("%s is not valid YAML: %s (%s)", path, strings.TrimPrefix(err.Error(), "yaml: "), syntaxCure(text))
		case isNull(document.Content[0]):
		case found:
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here: keep one to a file", path, document.Line)
		default:
			d.root, found = document.Content[0], true
		}
	}
}

// syntaxCure names a likely cause that the parser's message does not, and that may be invisible.
func syntaxCure(text []byte) string {
	for _, cause := range [][2]string{
		{"```", "remove the ``` lines"},
		{"\u00a0", "it holds no-break spaces, as text copied from a page can: retype them"},
		{"\t", "indent with spaces, not tabs"},
	} {
		if bytes.Contains(text, []byte(cause[0])) {
			return cause[1]
		}
	}
	return `save it as UTF-8, line up the keys of a section, and write "key: value"`
}

// Set overrides one setting with "key=value". The value is YAML, and none restores the default.
func (d *Document) Set(assignment string) error {
	key, text, ok := strings.Cut(assignment, "=")
	if !ok || strings.TrimSpace(key) == "" {
		return fmt.Errorf("--set %q: write key=value, such as train.epochs=50", assignment)
	}
	text = strings.TrimSpace(text)
	value := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	// Anything else is taken as it is, so that a path may hold "#" or ": ".
	if strings.IndexAny(text, `[{"'`) == 0 {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return fmt.Errorf("--set %q: the value is not valid YAML: close every bracket and quote", assignment)
		}
		value = document.Content[0]
		forgetLines(value)
	}
	d.root = withValue(d.root, strings.Split(key, "."), value)
	return nil
}

func forgetLines(node *yaml.Node) {
	node.Line = commandLine
	for _, child := range node.Content {
		forgetLines(child)
	}
}

// withValue copies what it changes, since an alias may share the section with another key.
func withValue(section *yaml.Node, path []string, value *yaml.Node) *yaml.Node {
	if len(path) == 0 {
		return value
	}
	changed, old := &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{}
	section = resolved(section)
	if section.Kind == yaml.MappingNode {
		changed.Line = section.Line
		for i := 0; i < len(section.Content); i += 2 {
			if canonical(section.Content[i].Value) == canonical(path[0]) {
				old = section.Content[i+1]
			} else {
				changed.Content = append(changed.Content, section.Content[i:i+2]...)
			}
		}
	}
	name := &yaml.Node{Kind: yaml.ScalarNode, Value: path[0]}
	changed.Content = append(changed.Content, name, withValue(old, path[1:], value))
	return changed
}

// Decode fills the struct that into points to. Fields that the document leaves out keep their
// values. It knows numbers, strings, bools, durations, pointers, lists, structs, maps (whose keys
// come out in lower case) and types with an UnmarshalText method.
func (d *Document) Decode(into any) error {
	settings, err := d.convert(d.root, reflect.TypeOf(into).Elem(), "", reflect.TypeOf(into).Elem())
	if err != nil {
		return err
	}
	store := viper.NewWithOptions(viper.KeyDelimiter("\x00")) // a map's keys may hold dots
	if err := store.MergeConfigMap(settings.(map[string]any)); err != nil {
		return err
	}
	return store.Unmarshal(into, func(c *mapstructure.DecoderConfig) { c.ZeroFields, c.DecodeHook = true, nil })
}

// Has reports whether a dotted key, such as "train.epochs" or "models.0.path", was given a value.
func (d *Document) Has(key string) bool {
	_, ok := d.lines[key]
	return ok
}

// Errorf makes an error about a dotted key that says where it was set.
func (d *Document) Errorf(key, format string, args ...any) error {
	line, ok := d.lines[key]
	if !ok {
		return fmt.Errorf("%s: %s: %w", d.path, key, fmt.Errorf(format, args...))
	}
	return d.errorAt(line, key, format, args...)
}

func (d *Document) errorAt(line int, key, format string, args ...any) error {
	place := fmt.Sprintf("%s:%d:", d.path, line)
	if line == commandLine {
		place = "--set"
	}
	if key != "" {
		place += " " + key + ":"
	}
	return fmt.Errorf("%s %w", place, fmt.Errorf(format, args...))
}

// Resolve turns the path set under a key into one from the working folder. A path in the file is
// relative to the file, and one from --set to the working folder.
func (d *Document) Resolve(key, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if path == "" || filepath.IsAbs(path) || d.lines[key] == commandLine {
		return path
	}
	return filepath.Join(filepath.Dir(d.path), path)
}
