package statedict

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// words splits a name into its runs of letters and of digits, in lower case: "fcOut10" is fc, out, 10.
func words(name string) []string {
	var found []string
	var word []rune
	previous := ' '
	for _, r := range name + " " {
		kept := unicode.IsLetter(r) || unicode.IsDigit(r)
		if !kept || unicode.IsDigit(r) != unicode.IsDigit(previous) || unicode.IsUpper(r) && unicode.IsLower(previous) {
			if len(word) > 0 {
				found, word = append(found, string(word)), nil
			}
		}
		previous = r
		if kept {
			word = append(word, unicode.ToLower(r))
		}
	}
	return found
}

func hasWord(name string, wanted ...string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return slices.Contains(wanted, word) })
}

// namesAModel reports whether a prefix is that of a whole model, and not of a part, as actor.encoder is.
func namesAModel(prefix string) bool {
	own := prefix[strings.LastIndex(prefix, ".")+1:]
	return hasWord(own, "actor", "critic", "generator", "discriminator", "teacher", "student", "ema", "swa", "target") ||
		hasWord(prefix, "models", "ensemble", "members", "experts", "heads")
}

// ofOneModel reports whether two prefixes differ only in their roles, as actor_body and actor_head do.
func ofOneModel(prefixes []string) bool {
	a, b := firstDifference(words(prefixes[0]), words(prefixes[1]))
	return len(prefixes) == 2 && len(a) == 1 && len(b) == 1 && roles[a[0]]*roles[b[0]] < 0
}

// rivals finds two names for parts that run side by side, although their widths may fit by chance.
func rivals(names []string) (a, b string, found bool) {
	only := func(own, other []string) int {
		return slices.IndexFunc(names, func(name string) bool { return hasWord(name, own...) && !hasWord(name, other...) })
	}
	for _, pair := range [][2][]string{
		{{"actor", "policy", "pi", "action", "advantage", "adv"}, {"critic", "value", "vf", "qf"}},
		{{"generator", "gen", "g"}, {"discriminator", "disc", "dis", "d", "critic"}},
		{{"mu", "mean"}, {"logvar", "var", "logstd", "std", "sigma"}},
	} {
		if i, j := only(pair[0], pair[1]), only(pair[1], pair[0]); i >= 0 && j >= 0 {
			return names[i], names[j], true
		}
	}
	return "", "", false
}

var ordinals = []string{"first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"}

func number(word string) (int, bool) {
	if at := slices.Index(ordinals, word); at >= 0 {
		return at + 1, true
	}
	n, err := strconv.Atoi(word)
	return n, err == nil
}

// firstDifference drops the words that two names start with in common.
func firstDifference(a, b []string) ([]string, []string) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return a, b
}

// byNumber compares names that first differ in a number, such as fc2 and fc10. It is 0 for others.
func byNumber(a, b []string) int {
	a, b = firstDifference(a, b)
	if len(a) > 0 && len(b) > 0 {
		m, aIsNumber := number(a[0])
		n, bIsNumber := number(b[0])
		if aIsNumber && bIsNumber {
			return cmp.Compare(m, n)
		}
	}
	return 0
}

var roles = map[string]int{
	"input": -2, "in": -2, "inp": -2, "first": -2, "stem": -2,
	"encoder": -1, "enc": -1, "backbone": -1, "features": -1, "trunk": -1, "body": -1,
	"decoder": 1, "dec": 1, "classifier": 1, "regressor": 1, "head": 1,
	"output": 2, "out": 2, "last": 2, "final": 2, "readout": 2, "logits": 2, "predict": 2,
}

// byRole is byNumber, and also compares names by words such as "input" and "head".
func byRole(a, b []string) int {
	if order := byNumber(a, b); order != 0 {
		return order
	}
	role := func(name []string) int {
		for _, word := range name {
			if rank, ok := roles[word]; ok {
				return rank
			}
		}
		return 0
	}
	a, b = firstDifference(a, b)
	return cmp.Compare(role(a), role(b))
}

// position splits "net.3" into its container and its index there.
func position(name string) (container string, index int, ok bool) {
	at := strings.LastIndex(name, ".") + 1
	index, ok = number(name[at:])
	return name[:at], index, ok
}

// entry finds "net.3.fc" in the container "net.": its index is 3, and "fc" is inside that.
func entry(container, name string) (index int, inside string, ok bool) {
	rest, held := strings.CutPrefix(name, container)
	first, inside, _ := strings.Cut(rest, ".")
	index, ok = number(first)
	return index, inside, held && ok
}

// tag is what a layer and its BatchNorm have in common: the numbers in fc1 and bn1, or else the
// ending of fc_in and bn_in.
func tag(name string) string {
	all := words(name)
	numbers := slices.DeleteFunc(slices.Clone(all), func(word string) bool { _, ok := number(word); return !ok })
	if len(numbers) == 0 && len(all) > 1 {
		return all[len(all)-1]
	}
	return strings.Join(numbers, ".")
}

func names(units []Unit) []string {
	list := make([]string, len(units))
	for i, unit := range units {
		list[i] = unit.Name
	}
	return list
}
