package checkpoint

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// sandbox gives a new working folder and a new cache.
func sandbox(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
}

// start opens a job whose state is a number, and gives that, or 0.
func start(place Place, job string) (k *Keeper, state int, notes *strings.Builder) {
	notes = &strings.Builder{}
	k = New(place, func(note string) { notes.WriteString(note + "\n") })
	if found := Open[int](k, job); found != nil {
		state = *found
	}
	return k, state, notes
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAStateComesBackUntilItIsRemoved(t *testing.T) {
	sandbox(t)
	write(t, "file", nil)
	for place, folder := range map[Place]string{
		{Output: "out.json"}:                 ".",
		{Folder: "a/b", Output: "out.json"}:  filepath.Join("a", "b"),
		{}:                                   cacheFolder(),
		{Output: os.DevNull}:                 cacheFolder(),
		{Folder: filepath.Join("file", "x")}: cacheFolder(),
	} {
		k, _, _ := start(place, "job")
		k.Save(1)
		k.Save(2)
		k, state, notes := start(place, "job")
		if state != 2 || notes.Len() > 0 || filepath.Dir(k.Path()) != folder {
			t.Errorf("%v: state %d at %s, with the notes %q", place, state, k.Path(), notes)
		}
		k.Remove()
		if _, state, _ := start(place, "job"); state != 0 {
			t.Errorf("%v: the state is still there", place)
		}
	}
}

func TestAnotherJobsStateIsReportedAndLeftAlone(t *testing.T) {
	sandbox(t)
	place := Place{Output: "out.json"}
	first, _, _ := start(place, "first")
	first.Save(1)
	second, state, notes := start(place, "second")
	if state != 0 || !strings.Contains(notes.String(), "another model") {
		t.Errorf("state %d, with the notes %q", state, notes)
	}
	second.Save(2)
	if _, state, _ := start(place, "second"); state != 2 {
		t.Errorf("the second job's state is %d", state)
	}
	second.Remove()
	if _, state, _ := start(place, "first"); state != 1 {
		t.Errorf("the first job's state is %d", state)
	}
}

func TestNoDamageGoesUnseen(t *testing.T) {
	sandbox(t)
	place := Place{Output: "out.json"}
	k, _, _ := start(place, "job")
	k.Save(1234)
	whole, _ := os.ReadFile(k.Path())
	damaged := map[string]string{
		string(bytes.Replace(whole, []byte(" 1 "), []byte(" 2 "), 1)): "format 2",
		string(sealed(k.key, []byte(`"text"`))):                       "damaged",
	}
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		damaged[string(whole[:i])], damaged[string(flipped)] = "damaged", "damaged"
	}
	for content, want := range damaged {
		write(t, k.Path(), []byte(content))
		if _, state, notes := start(place, "job"); state != 0 || !strings.Contains(notes.String(), want) {
			t.Errorf("%q gives the state %d, with the notes %q", content, state, notes)
		}
	}
}

func TestNowhereToWriteIsSaidOnce(t *testing.T) {
	sandbox(t)
	write(t, "file", nil)
	file, _ := filepath.Abs("file")
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, file)
	}
	k, _, notes := start(Place{Folder: file}, "job")
	k.Save(1)
	k.Save(2)
	k.Remove()
	if strings.Count(notes.String(), "\n") != 1 || !strings.Contains(notes.String(), "cannot write "+file) {
		t.Errorf("the notes are %q", notes)
	}
}

func TestTheCacheForgetsAbandonedJobs(t *testing.T) {
	sandbox(t)
	for _, job := range []string{"recent", "old"} {
		k, _, _ := start(Place{}, job)
		k.Save(1)
		if then := time.Now().Add(-2 * abandonedAfter); job == "old" && os.Chtimes(k.Path(), then, then) != nil {
			t.Fatal("cannot age the file")
		}
	}
	k, _, _ := start(Place{}, "new")
	k.Save(1)
	for job, want := range map[string]int{"recent": 1, "old": 0, "new": 1} {
		if _, state, _ := start(Place{}, job); state != want {
			t.Errorf("the %s job's state is %d", job, state)
		}
	}
}
