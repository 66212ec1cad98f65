package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// File is a path with its role in a run, such as "--output" or "the model". An empty path is none.
type File struct{ Role, Path string }

// CheckApart refuses an output that is an input or another output, under any name. Outputs may
// share a device or a descriptor, which takes them in turn.
func CheckApart(outputs, inputs []File) error {
	for i, output := range outputs {
		if output.Path == "" || takesAnyNumber(output.Path) {
			continue
		}
		for _, input := range inputs {
			if sameFile(output.Path, input.Path) {
				return fmt.Errorf("%s would overwrite the input %s, which is %s: choose another path", output.Role, input.Path, input.Role)
			}
		}
		for _, other := range outputs[:i] {
			if sameFile(output.Path, other.Path) && (!isDescriptor(output.Path) || !isDescriptor(other.Path)) {
				return fmt.Errorf("%s would overwrite %s, which is %s too: give each a file of its own", output.Role, other.Path, other.Role)
			}
		}
		if !IsStream(output.Path) && (isFile(os.Stdout, output.Path) || isFile(os.Stderr, output.Path)) {
			return fmt.Errorf("%s would overwrite %s, which the shell redirects to: choose another path, or /dev/stdout", output.Role, output.Path)
		}
	}
	return nil
}

// takesAnyNumber is false for a named pipe, whose reader would leave after the first output.
func takesAnyNumber(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && (info.Mode()&fs.ModeNamedPipe == 0 || isDescriptor(path))
}

func isFile(open *os.File, path string) bool {
	first, errOpen := open.Stat()
	second, errPath := os.Stat(path)
	return errOpen == nil && errPath == nil && os.SameFile(first, second)
}

// sameFile also knows two names for a file that is yet to be made.
func sameFile(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	if sameOnDisk(a, b) {
		return true
	}
	folderA, restA := nearestFolder(resolve(a))
	folderB, restB := nearestFolder(resolve(b))
	return restA == restB && sameOnDisk(folderA, folderB)
}

func sameOnDisk(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// resolve follows a path's links, even to a file that is yet to be made. It stops at a
// descriptor, whose link leads to the file behind it.
func resolve(path string) string {
	const mostLinks = 40
	for range mostLinks {
		folder, name := filepath.Split(path)
		if target, err := filepath.EvalSymlinks(cmp.Or(folder, ".")); err == nil {
			folder = target
		}
		path = filepath.Join(folder, name)
		target, err := os.Readlink(path)
		if _, _, ok := descriptorAt(path); ok || err != nil {
			break
		}
		path = target
		if !filepath.IsAbs(target) {
			path = folder + string(filepath.Separator) + target // Join would drop a ".." after a link
		}
	}
	return path
}

// nearestFolder splits a path into the deepest of its folders that exists, and the rest.
func nearestFolder(path string) (folder, rest string) {
	folder, rest = filepath.Dir(path), filepath.Base(path)
	for folder != filepath.Dir(folder) {
		if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		folder, rest = filepath.Dir(folder), filepath.Join(filepath.Base(folder), rest)
	}
	return folder, rest
}
