package dataset

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// nameIndex finds a column or a class by its name: as written, else in any letter case and spacing.
type nameIndex struct{ exact, folded map[string]int }

const repeated = -1

func newNameIndex(names []string) nameIndex {
	index := nameIndex{make(map[string]int, len(names)), make(map[string]int, len(names))}
	add := func(to map[string]int, key string, position int) {
		if _, taken := to[key]; taken {
			position = repeated
		}
		to[key] = position
	}
	for position, name := range names {
		if name != "" {
			add(index.exact, name, position)
			add(index.folded, fold(name), position)
		}
	}
	return index
}

// find fails with position [repeated] for a name that fits more than one.
func (index nameIndex) find(name string) (position int, ok bool) {
	position, ok = index.exact[name]
	if !ok {
		position, ok = index.folded[fold(name)]
	}
	return position, ok && position != repeated
}

func fold(name string) string {
	name = strings.TrimSuffix(strings.ToLower(norm.NFKC.String(name)), ".")
	return strings.Join(strings.Fields(strings.ReplaceAll(name, "_", " ")), " ")
}

// quote makes a file's text short and safe for a terminal.
func quote(text string) string {
	const longest = 40
	if len(text) > longest {
		return strconv.Quote(strings.ToValidUTF8(text[:longest], "") + "…")
	}
	return strconv.Quote(text)
}

func quoteAll(names []string) string {
	const most = 12
	var quoted []string
	for i, name := range names {
		if i < most-1 || i == len(names)-1 {
			quoted = append(quoted, quote(name))
		} else if i == most-1 {
			quoted = append(quoted, "…")
		}
	}
	return strings.Join(quoted, ", ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
