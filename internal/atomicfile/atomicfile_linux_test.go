package atomicfile

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestADescriptorIsAddedToUnderEachOfItsNames(t *testing.T) {
	t.Chdir(t.TempDir())
	log, err := os.Create("log") // as "> log" opens it, so every write must share one offset
	check(t, err)
	handed, err := unix.Dup(int(log.Fd()))
	check(t, err, os.Symlink(fmt.Sprint("/dev/fd/", handed), "link"), os.Symlink("link", "twice"), os.Symlink("/dev/fd", "folder"))
	want := ""
	for _, path := range []string{"/dev/fd/N", "/proc/self/fd/N", fmt.Sprintf("/proc/%d/fd/N", os.Getpid()), "twice", "folder/N"} {
		check(t, WriteBytes(strings.Replace(path, "N", fmt.Sprint(handed), 1), []byte(path)))
		fmt.Fprintln(log)
		want += path + "\n"
	}
	if err := WriteBytes(fmt.Sprint("/dev/fd/", log.Fd()), []byte("x")); err == nil {
		t.Error("a descriptor that the process opened for itself was written to")
	}
	check(t, unix.Close(handed), log.Close())
	if got, _ := os.ReadFile("log"); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAKilledRunLeavesNoDraftAndNoLock(t *testing.T) {
	const variable = "ATOMICFILE_TEST_OUTPUT"
	if path := os.Getenv(variable); path != "" {
		_, err := Lock([]File{{"output", path}})
		check(t, err, Write(path, func(w io.Writer) error {
			_, err := w.Write(make([]byte, 1<<20))
			check(t, err)
			fmt.Println("writing")
			_, err = io.ReadAll(os.Stdin) // until it is killed
			return err
		}))
		return
	}
	folder := t.TempDir()
	probe, err := createUnnamed(folder)
	if err != nil {
		t.Skip("no unnamed files here:", err)
	}
	check(t, probe.Close())
	// The folder "new" is made after the child takes its lock.
	output := []File{{"output", filepath.Join(folder, "new", "model.pt")}}
	child := exec.Command(os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), variable+"="+output[0].Path)
	_, errIn := child.StdinPipe()
	out, errOut := child.StdoutPipe()
	check(t, errIn, errOut, child.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	_, whileAlive := Lock(output)
	check(t, err, child.Process.Kill())
	_ = child.Wait()

	if whileAlive == nil || !strings.Contains(whileAlive.Error(), "another run is writing") {
		t.Errorf("a second lock got %v", whileAlive)
	}
	unlock, err := Lock(output)
	check(t, err)
	unlock()
	if left, _ := filepath.Glob(filepath.Join(folder, "*", "*")); left != nil {
		t.Errorf("it left %v", left)
	}
}

func TestLocksClashOnlyOverAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Symlink(".", "here"))
	unlock, err := Lock([]File{{"output", "a.pt"}, {"metrics", "log.csv"}, {"checkpoint", os.DevNull}})
	check(t, err, WriteBytes("log.csv", nil))
	if _, err := Lock([]File{{"output", "b.pt"}, {"metrics", "here/log.csv"}}); err == nil {
		t.Error("two runs have one metrics file")
	}
	unlockOther, err := Lock([]File{{"output", "b.pt"}, {"checkpoint", os.DevNull}})
	check(t, err)
	unlockOther()
	unlock()
	unlock, err = Lock([]File{{"output", "a.pt"}})
	check(t, err)
	unlock()
}
