package configs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// matches ignores letter case. Windows and macOS do too, so there a file opens under a spelling
// that would otherwise escape its requirement.
func matches(pattern string, paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		// Lower case alone would take matches away from a class such as [!A-Z].
		return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(strings.ToLower(pattern), strings.ToLower(path))
	})
}

// caseTwins finds two patterns that differ only in letter case. They may be meant for different files.
func caseTwins(earlier, later []string) (string, string) {
	for _, a := range earlier {
		for _, b := range later {
			if a != b && strings.EqualFold(a, b) {
				return a, b
			}
		}
	}
	return "", ""
}

func (f lintFile) patterns() (patterns []string) {
	for _, entry := range f.entries {
		patterns = append(patterns, entry.patterns...)
	}
	return patterns
}

// entriesFor lists the sections that apply to a model, the weakest first.
func (f lintFile) entriesFor(modelPath string) []lintEntry {
	entries := []lintEntry{f.top}
	if f.entries == nil {
		return entries
	}
	spellings := f.spellings(modelPath)
	for _, entry := range f.entries {
		if slices.ContainsFunc(entry.patterns, func(pattern string) bool { return matches(pattern, spellings...) }) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (f lintFile) layersFor(modelPath string) (layers []map[string]string) {
	for _, entry := range f.entriesFor(modelPath) {
		layers = append(layers, entry.values)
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
	for _, pattern := range f.patterns() {
		found := f.find(pattern)
		if found == nil {
			return nil, f.noMatch(pattern)
		}
		paths = append(paths, found...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

func (f lintFile) noMatch(pattern string) error {
	return fmt.Errorf("%s: no file matches %q: correct the pattern, or remove it", f.path, pattern)
}

func (f lintFile) checkPatterns(named []string) error {
	var spellings []string
	for _, model := range named {
		spellings = append(spellings, f.spellings(model)...)
	}
	for _, pattern := range f.patterns() {
		if !matches(pattern, spellings...) && f.find(pattern) == nil {
			return f.noMatch(pattern)
		}
	}
	return nil
}

// find lists the files that a pattern matches. Its wildcards follow no link to a folder.
func (f lintFile) find(pattern string) (found []string) {
	start, rest := doublestar.SplitPattern(pattern)
	deepest := strings.Count(rest, "/")
	for _, folder := range foldersNamed(filepath.Dir(f.path), filepath.FromSlash(start)) {
		// A folder that cannot be read holds no match.
		_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
			full := filepath.Join(folder, name)
			switch {
			case err != nil || name == ".":
			case !entry.IsDir():
				if matches(rest, name) && !isFolder(full) {
					found = append(found, full)
				}
			case !strings.Contains(rest, "**") && strings.Count(name, "/") >= deepest, holdsTools(full) && !names(rest, path.Base(name)):
				return fs.SkipDir
			}
			return nil
		})
	}
	return found
}

func names(pattern, folder string) bool { return slices.Contains(strings.Split(pattern, "/"), folder) }

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// foldersNamed finds a folder's path from base, in each letter case that is on disk.
func foldersNamed(base, path string) (found []string) {
	parent, name := filepath.Dir(path), filepath.Base(path)
	if parent == path && filepath.IsAbs(path) {
		return []string{path}
	} else if parent == path {
		return []string{filepath.Join(base, path)}
	}
	for _, folder := range foldersNamed(base, parent) {
		entries, _ := os.ReadDir(folder)
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !strings.EqualFold(entry.Name(), name) })
		if len(entries) == 0 {
			found = append(found, filepath.Join(folder, name)) // such as ".."
		}
		for _, entry := range entries {
			found = append(found, filepath.Join(folder, entry.Name()))
		}
	}
	return found
}

var ftnetModule = regexp.MustCompile(`(?m)^module ftnet\s*$`)

// holdsTools knows the folders whose models are a tool's own test files: a copy of ftnet, and
// installed packages. Any other submodule or hidden folder may hold models that must be checked.
func holdsTools(folder string) bool {
	if slices.Contains([]string{".git", "site-packages", "node_modules"}, filepath.Base(folder)) {
		return true
	}
	module, _ := os.ReadFile(filepath.Join(folder, "go.mod"))
	return ftnetModule.Match(module)
}
