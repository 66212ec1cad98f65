package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const draftPrefix = ".ftnet-"

// draft is a file being written. Where the system allows, it has no name until it is whole, so
// that a killed process leaves nothing.
type draft struct {
	file *os.File
	name string // empty while it has none
}

func draftName(folder string) string { return filepath.Join(folder, draftPrefix+rand.Text()) }

func newDraft(folder string) (*draft, error) {
	file, err := createUnnamed(folder)
	if err != nil {
		return newNamedDraft(folder)
	}
	return &draft{file: file}, nil
}

func newNamedDraft(folder string) (*draft, error) {
	name := draftName(folder)
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	claim(file)
	return &draft{file, name}, nil
}

func (d *draft) publish(path string) error {
	if err := d.file.Sync(); err != nil {
		return err
	}
	if d.name == "" {
		if err := link(d.file, path); !errors.Is(err, fs.ErrExist) {
			return err
		}
		// Only a rename can replace a file.
		d.name = draftName(filepath.Dir(path))
		if err := link(d.file, d.name); err != nil {
			return err
		}
	}
	if err := d.file.Close(); err != nil { // Windows cannot rename an open file
		return err
	}
	return os.Rename(d.name, path)
}

// discard has no effect on a draft that is published.
func (d *draft) discard() {
	_ = d.file.Close()
	if d.name != "" {
		_ = os.Remove(d.name)
	}
}

// staleAfter protects a draft in the moments before and after its writer's claim, and on a
// network share where another machine's claim does not show.
const staleAfter = 10 * time.Minute

// clearStaleDrafts removes what killed processes left. Failing to is no reason to stop a write.
func clearStaleDrafts(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !isDraftName(entry.Name()) {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleAfter && !claimed(path) {
			_ = os.Remove(path)
		}
	}
}

func isDraftName(name string) bool {
	random, ok := strings.CutPrefix(name, draftPrefix)
	return ok && len(random) == len(rand.Text()) && strings.Trim(random, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}
