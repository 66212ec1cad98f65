// Package archive gives the entries of a zip file as parts of it, without copying those that are stored.
package archive

import (
	"archive/zip"
	"errors"
	"io"
	"path"
	"strings"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

const (
	maxEntries = 100_000
	maxText    = 16 << 20
)

// Archive is an open zip file.
type Archive struct {
	Names []string // in the order stored

	file    *io.SectionReader
	budget  *tensor.Budget
	entries map[string]*zip.File
	opened  map[string]*io.SectionReader
	root    string
}

// Open reads the list of entries.
func Open(file *io.SectionReader, budget *tensor.Budget) *Archive {
	reader, err := zip.NewReader(file, file.Size())
	if errors.Is(err, zip.ErrFormat) {
		refusal.Damaged("it starts as a zip archive but has no valid directory at its end")
	}
	refusal.Check(err)
	if len(reader.File) > maxEntries {
		refusal.Raise("the archive has %d entries, and the limit is %d", len(reader.File), maxEntries)
	}
	a := &Archive{file: file, budget: budget, entries: map[string]*zip.File{}, opened: map[string]*io.SectionReader{}}
	for _, entry := range reader.File {
		name := strings.ReplaceAll(entry.Name, `\`, "/")
		if strings.HasSuffix(name, "/") || strings.HasPrefix(name, "__MACOSX/") || path.Base(name) == ".DS_Store" {
			continue
		}
		if a.entries[name] != nil {
			refusal.Damaged("the archive has two entries named %.80q", name)
		}
		a.entries[name], a.Names = entry, append(a.Names, name)
	}
	return a
}

// Enter makes names relative to the folder that holds the given entry, and reports whether there is one.
func (a *Archive) Enter(entry string) bool {
	var roots []string
	for _, name := range a.Names {
		if root, found := strings.CutSuffix("/"+name, "/"+entry); found {
			roots = append(roots, strings.TrimPrefix(root+"/", "/"))
		}
	}
	if len(roots) > 1 {
		refusal.Raise("the archive holds several models, in %s: pack each one by itself", refusal.List(roots))
	}
	if len(roots) == 1 {
		a.root = roots[0]
	}
	return len(roots) == 1
}

// Under lists the entries in a folder, relative to it.
func (a *Archive) Under(folder string) []string {
	var names []string
	for _, name := range a.Names {
		if rest, found := strings.CutPrefix(name, a.root+folder); found {
			names = append(names, rest)
		}
	}
	return names
}

// Has reports whether there is such an entry.
func (a *Archive) Has(name string) bool { return a.entries[a.root+name] != nil }

// Part returns an entry's content.
func (a *Archive) Part(name string) *io.SectionReader {
	name = a.root + name
	if a.opened[name] == nil {
		a.opened[name] = a.open(name)
	}
	return a.opened[name]
}

func (a *Archive) open(name string) *io.SectionReader {
	entry := a.entries[name]
	if entry == nil {
		refusal.Damaged("the archive lacks the entry %.80q", name)
	}
	if entry.Method != zip.Store {
		content, err := entry.Open()
		refusal.Check(err)
		return a.budget.Inflate(content)
	}
	start, err := entry.DataOffset()
	refusal.Check(err)
	if start > a.file.Size() || entry.UncompressedSize64 > uint64(a.file.Size()-start) {
		refusal.Damaged("the entry %.80q claims %d bytes, more than the archive holds", name, entry.UncompressedSize64)
	}
	return io.NewSectionReader(a.file, start, int64(entry.UncompressedSize64))
}

// Text returns a small entry's content, or nil if there is no such entry.
func (a *Archive) Text(name string) []byte {
	if !a.Has(name) {
		return nil
	}
	text := tensor.ReadAll(a.Part(name), "the entry "+refusal.List([]string{name}), maxText)
	a.budget.Spend(len(text)) // entries may overlap
	return text
}
