package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder", "model.pt")
	if err := WriteBytes(path, []byte("old")); err != nil {
		t.Fatal(err)
	}
	failure := errors.New("disk full")
	err := Write(path, func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		return errors.Join(err, failure)
	})
	content, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); !errors.Is(err, failure) || string(content) != "old" || len(entries) != 1 {
		t.Errorf("got %v, %q and %v", err, content, entries)
	}
}

func TestReplacingKeepsLinksAndPermissions(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.WriteFile(target, nil, 0o600), os.Symlink(target, link), WriteBytes(link, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(target)
	if info, _ := os.Stat(target); string(content) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("the target holds %q with mode %v", content, info.Mode())
	}
}

func TestOnlyStaleDraftsAreCleared(t *testing.T) {
	folder, longAgo := t.TempDir(), time.Now().Add(-2*staleAfter)
	slow, err := newNamedDraft(folder)
	if err != nil {
		t.Fatal(err)
	}
	defer slow.discard()
	stale, fresh, users := draftName(folder), draftName(folder), filepath.Join(folder, draftPrefix+"notes")
	for _, path := range []string{stale, fresh, users} {
		check(t, os.WriteFile(path, nil, 0o600))
	}
	for _, path := range []string{stale, slow.name, users} {
		check(t, os.Chtimes(path, longAgo, longAgo))
	}
	check(t, WriteBytes(filepath.Join(folder, "report.json"), nil))
	for path, stays := range map[string]bool{stale: false, fresh: true, users: true, slow.name: true} {
		if _, err := os.Stat(path); (err == nil) != stays {
			t.Errorf("%s should stay: %v, but got %v", path, stays, err)
		}
	}
	check(t, slow.publish(filepath.Join(folder, "slow.json")))
}

func TestOutputsAreKeptApartUnderAnyName(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.MkdirAll("real/deep", 0o700), os.WriteFile("real/in", nil, 0o600), os.Link("real/in", "hard"),
		os.Symlink("real/deep", "link"), os.Symlink("real/new", "dangling"))
	for _, c := range []struct{ first, second, want string }{
		{"a", "real/a", ""},
		{os.DevNull, os.DevNull, ""},
		{"", "", ""},
		{"a", "hard", "the input real/in"},
		{"a", "link/../in", "the input real/in"},
		{"link/new/a", "real/deep/new/a", "a file of its own"},
		{"dangling", "real/new", "a file of its own"},
	} {
		err := CheckApart([]File{{"first", c.first}, {"second", c.second}}, []File{{"the data", "real/in"}, {"the labels", ""}})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
