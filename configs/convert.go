package configs

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return resolved(node).ShortTag() == "!!null" }

func canonical(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}

func joinKey(section, name string) string {
	if section == "" {
		return name
	}
	return section + "." + name
}

// convert checks a node against the type that it must fill, while its line is still known. The
// type, not YAML, decides what a scalar means: a column may be called "007" or "no".
func (d *Document) convert(node *yaml.Node, want reflect.Type, key string, root reflect.Type) (any, error) {
	d.values++
	if d.values > maxConfigValues {
		return nil, d.errorAt(node.Line, "", "the aliases expand to more than %d values", maxConfigValues)
	}
	node = resolved(node)
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	text, readsText := reflect.New(want).Interface().(encoding.TextUnmarshaler)
	switch {
	case readsText && node.Kind == yaml.ScalarNode:
		if err := text.UnmarshalText([]byte(strings.TrimSpace(node.Value))); err != nil {
			return nil, d.errorAt(node.Line, key, "%w", err)
		}
		return reflect.ValueOf(text).Elem().Interface(), nil
	case want.Kind() == reflect.Slice:
		return d.convertList(node, want.Elem(), key, root)
	case want.Kind() == reflect.Map || len(fieldsOf(want)) > 0:
		return d.convertSection(node, want, key, root)
	case node.Kind != yaml.ScalarNode:
		return nil, d.errorAt(node.Line, key, "write one value here, not a list or a section")
	}
	value, err := parseScalar(node.Value, want)
	if err != nil {
		return nil, d.errorAt(node.Line, key, "%w", err)
	}
	return value, nil
}

func (d *Document) convertList(node *yaml.Node, element reflect.Type, key string, root reflect.Type) (any, error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	} else if node.Kind == yaml.ScalarNode && element.Kind() == reflect.Int {
		// Only whole numbers may go without brackets: "0,5" could be a half.
		items = nil
		for part := range strings.SplitSeq(node.Value, ",") {
			items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Value: part, Line: node.Line})
		}
	}
	list := make([]any, len(items))
	for i, item := range items {
		itemKey := key
		if resolved(item).Kind == yaml.MappingNode {
			itemKey = joinKey(key, strconv.Itoa(i))
			d.lines[itemKey] = item.Line
		}
		var err error
		list[i], err = d.convert(item, element, itemKey, root)
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (d *Document) convertSection(node *yaml.Node, want reflect.Type, section string, root reflect.Type) (any, error) {
	fields := fieldsOf(want)
	if node.Kind != yaml.MappingNode {
		return nil, d.errorAt(node.Line, section, "write \"key: value\" lines here%s", keyChoice(fields))
	}
	values, seen := map[string]any{}, map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		label, value := node.Content[i], node.Content[i+1]
		name := canonical(label.Value)
		var valueType reflect.Type
		if want.Kind() == reflect.Map {
			name, valueType = strings.ToLower(label.Value), want.Elem()
		} else if at := slices.IndexFunc(fields, func(f field) bool { return canonical(f.name) == name }); at >= 0 {
			name, valueType = fields[at].name, fields[at].of
		} else {
			return nil, d.errorAt(label.Line, "", "%s", unknownKey(section, label.Value, fields, root))
		}
		key := joinKey(section, name)
		if seen[name] {
			return nil, d.errorAt(label.Line, key, "the key is set twice: keep one")
		}
		seen[name] = true
		if isNull(value) {
			continue
		}
		d.lines[key] = label.Line
		var err error
		values[name], err = d.convert(value, valueType, key, root)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func parseScalar(raw string, want reflect.Type) (any, error) {
	text := strings.TrimSpace(raw)
	switch want.Kind() {
	case reflect.String:
		return text, nil
	case reflect.Bool:
		return parseBool(text)
	case reflect.Float64:
		return parseNumber(text)
	}
	if want == reflect.TypeFor[time.Duration]() {
		duration, err := time.ParseDuration(strings.ReplaceAll(strings.ToLower(text), " ", ""))
		if err != nil || duration < 0 {
			return nil, fmt.Errorf("%q is not a duration: write it with a unit, such as 10s or 2m", text)
		}
		return duration, nil
	}
	return parseWhole(text, want)
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func parseNumber(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) || hasLeadingZero(text) {
		return 0, fmt.Errorf("%q is not a finite number: write it as 1200, 0.05 or 1e-3, and a list as [0.5, 2]", text)
	}
	return number, nil
}

// parseWhole refuses negative numbers, which no setting takes.
func parseWhole(text string, want reflect.Type) (uint64, error) {
	whole, err := strconv.ParseUint(text, 10, 64)
	if number, notNumber := parseNumber(text); notNumber != nil {
		err = notNumber
	} else if err != nil && number >= 0 && number < 1<<53 && number == math.Trunc(number) {
		whole, err = uint64(number), nil // such as 1e5 or 100_000
	}
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number of 0 or more", text)
	}
	if want.Kind() == reflect.Int && whole > math.MaxInt32 || want.Kind() == reflect.Int64 && whole > math.MaxInt64 {
		return 0, errors.New(text + " is too large")
	}
	return whole, nil
}

// hasLeadingZero finds the "024" of [1,024] and the "05" of [0,05], which are slips.
func hasLeadingZero(text string) bool {
	return len(text) > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9'
}
