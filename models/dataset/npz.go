package dataset

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"ftnet/internal/bounded"
)

const zipMagic = "PK\x03\x04"

// Usual names of arrays, alone or with a word such as "_test" before or after.
var (
	inputWords  = []string{"x", "inputs", "input", "data", "features", "images"}
	targetWords = []string{"y", "labels", "label", "targets", "target", "outputs"}
)

// archive is an .npz file.
type archive struct {
	*file
	arrays  []string
	members []*zip.File
}

func (f *file) archive() (*archive, error) {
	reader, err := zip.NewReader(bytes.NewReader(f.content), int64(len(f.content)))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", f.name, bounded.Damaged(err))
	}
	a := &archive{file: f}
	for _, member := range reader.File {
		if name, ok := strings.CutSuffix(member.Name, ".npy"); ok {
			a.arrays, a.members = append(a.arrays, name), append(a.members, member)
		}
	}
	if len(a.arrays) == 0 {
		return nil, fmt.Errorf("%s is a zip archive with no NumPy array in it, such as a workbook or a PyTorch file; %s", f.name, saveAsKnown)
	}
	return a, nil
}

func (a *archive) read(name string, role role) (*table, error) {
	at := slices.Index(a.arrays, name)
	if at < 0 {
		return nil, fmt.Errorf("%s has no array %s, only %s", a.name, quote(name), quoteAll(a.arrays))
	}
	member := &file{name: fmt.Sprintf("%s (array %s)", a.name, quote(name))}
	open := func() (io.Reader, error) { return a.members[at].Open() }
	var err error
	member.content, err = sizeLimit.Decompress(open, a.members[at].UncompressedSize64, len(a.content))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", member.name, err)
	}
	return member.table(role)
}

func (f *file) npzData(options *Options) (data, targets *table, err error) {
	a, err := f.archive()
	if err != nil {
		return nil, nil, err
	}
	candidates, targetName := a.arrays, ""
	if len(options.Targets) == 1 && options.Labels == "" && slices.Contains(a.arrays, options.Targets[0]) {
		targetName, options.Targets = options.Targets[0], nil
		candidates = without(candidates, targetName)
	}
	inputName, err := a.choose(candidates, inputWords, "arr_0", "inputs")
	if err != nil {
		return nil, nil, err
	}
	data, err = a.read(inputName, role{inputs: options.Inputs})
	if err != nil {
		return nil, nil, err
	}
	if targetName == "" {
		targetName = a.partner(inputName)
	}
	if options.Labels != "" {
		return data, nil, nil
	}
	if targetName != "" {
		targets, err = a.read(targetName, role{labelsFor: data.Rows})
	} else if len(a.arrays) > 1 && options.Inputs == 0 && len(options.Targets) == 0 {
		err = fmt.Errorf("%s: cannot tell which of the arrays %s holds the targets; %s", a.name, quoteAll(a.arrays), nameTheTarget)
	}
	return data, targets, err
}

func (f *file) npzLabels() (*table, error) {
	a, err := f.archive()
	if err != nil {
		return nil, err
	}
	name, err := a.choose(a.arrays, targetWords, "arr_1", "targets")
	if err != nil {
		return nil, err
	}
	return a.read(name, role{labelsFor: 1})
}

// choose returns the array that the user named, else the only one that can be meant.
func (a *archive) choose(candidates, words []string, positional, purpose string) (string, error) {
	if a.array != "" {
		return a.array, nil
	}
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	var usual []string
	for _, name := range candidates {
		if _, ok := qualifier(name, words); ok || name == positional && len(candidates) == 2 {
			usual = append(usual, name)
		}
	}
	if len(usual) != 1 {
		return "", fmt.Errorf("%s: cannot tell which of the arrays %s holds the %s; write %s:NAME", a.name, quoteAll(a.arrays), purpose, a.name)
	}
	return usual[0], nil
}

// partner is the array of targets that goes with an array of inputs, such as y_test for x_test.
func (a *archive) partner(inputs string) string {
	wanted, _ := qualifier(inputs, inputWords)
	var found []string
	for _, name := range without(a.arrays, inputs) {
		if rest, ok := qualifier(name, targetWords); ok && rest == wanted || name == "arr_1" && len(a.arrays) == 2 {
			found = append(found, name)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// qualifier returns what a name holds besides one of the words: "test" for "x_test".
func qualifier(name string, words []string) (string, bool) {
	parts := strings.Fields(fold(name))
	for i, part := range parts {
		if slices.Contains(words, part) {
			return strings.Join(slices.Delete(parts, i, i+1), " "), true
		}
	}
	return "", false
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}
