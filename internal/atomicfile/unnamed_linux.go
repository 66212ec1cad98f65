package atomicfile

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// createUnnamed fails on file systems that lack O_TMPFILE, such as NFS, and without /proc.
func createUnnamed(folder string) (*os.File, error) {
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		return nil, err
	}
	return os.OpenFile(folder, os.O_WRONLY|unix.O_TMPFILE, 0o666)
}

func link(unnamed *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", unnamed.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}
