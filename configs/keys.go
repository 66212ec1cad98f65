package configs

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// field is a key of a section, and the type of its value.
type field struct {
	name string
	of   reflect.Type
}

// fieldsOf lists the keys of a struct. Any other type has none.
func fieldsOf(section reflect.Type) []field {
	if section.Kind() == reflect.Pointer {
		section = section.Elem()
	}
	if section.Kind() != reflect.Struct {
		return nil
	}
	var fields []field
	for member := range section.Fields() {
		switch name, option, _ := strings.Cut(member.Tag.Get("mapstructure"), ","); {
		case option == "squash":
			fields = append(fields, fieldsOf(member.Type)...)
		case name != "" && name != "-":
			fields = append(fields, field{name, member.Type})
		}
	}
	return fields
}

// dottedKeys lists every key in a section and in those below it.
func dottedKeys(section string, fields []field) []string {
	var keys []string
	for _, f := range fields {
		key := joinKey(section, f.name)
		keys = append(append(keys, key), dottedKeys(key, fieldsOf(f.of))...)
	}
	return keys
}

func keyChoice(fields []field) string {
	if len(fields) == 0 {
		return ""
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return " (the keys are " + strings.Join(names, ", ") + ")"
}

// unknownKey names the nearest key in the same section or, for one that was put under the wrong
// heading, in another.
func unknownKey(section, name string, fields []field, root reflect.Type) string {
	const longestName = 60
	name = fmt.Sprintf("%.*s", longestName, name)
	cost := func(key string) int {
		dot := strings.LastIndex(key, ".")
		distance := levenshtein.ComputeDistance(canonical(name), canonical(key[dot+1:]))
		if key[:max(dot, 0)] != section {
			return 3*distance + 1
		}
		return distance
	}
	known := append(dottedKeys(section, fields), dottedKeys("", fieldsOf(root))...)
	if slices.Contains(known, canonical(joinKey(section, name))) {
		return fmt.Sprintf("%q cannot be one key: put each part on its own line, indented under the one before", name)
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return cost(a) - cost(b) })
	message := fmt.Sprintf("unknown key %q: did you mean %q?", joinKey(section, name), nearest)
	if cost(nearest) > 2 {
		message += keyChoice(fields)
	}
	return message
}
