package atomicfile

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// IsStream reports whether a path names something to add to and never to replace: a device, a
// pipe, or an open descriptor such as /dev/stdout or /dev/fd/3, even one that leads to a file.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() || isDescriptor(path)
}

func isDescriptor(path string) bool {
	_, _, ok := descriptorAt(resolve(path))
	return ok
}

// IsStandardOutput reports whether a path is a name of this process's standard output.
func IsStandardOutput(path string) bool {
	descriptor, own, _ := descriptorAt(resolve(path))
	return own && descriptor == 1
}

// Append opens a stream or a file, which it makes if need be, for adding to.
func Append(path string) (*os.File, error) {
	if descriptor, own, _ := descriptorAt(resolve(path)); own {
		return duplicate(descriptor, path)
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
}

var descriptorPath = regexp.MustCompile(`^/(?:dev|proc/(\d+)(?:/task/\d+)?)/fd/(\d{1,9})$`)

// descriptorAt reads a path whose folders hold no links. own says that it is this process's.
func descriptorAt(path string) (descriptor int, own, ok bool) {
	path, _ = filepath.Abs(path)
	match := descriptorPath.FindStringSubmatch(path)
	if match == nil {
		return 0, false, false
	}
	self, _ := os.Readlink("/proc/self") // in a container it need not be os.Getpid
	descriptor, _ = strconv.Atoi(match[2])
	return descriptor, match[1] == "" || match[1] == self, true
}
