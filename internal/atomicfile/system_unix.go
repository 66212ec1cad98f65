//go:build unix

package atomicfile

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// claim marks a draft as in use until it is closed or its process dies.
func claim(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) // without locks, its age protects it
}

func claimed(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close() //nolint:errcheck // it is only read
	return errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// duplicate shares a descriptor's place in its file, which opening its path again would not.
func duplicate(descriptor int, name string) (*os.File, error) {
	// One that closes on exec was not handed to this process: it belongs to the Go runtime.
	if flags, err := unix.FcntlInt(uintptr(descriptor), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return nil, fmt.Errorf("file descriptor %d is not open", descriptor)
	}
	copied, err := unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), name), nil
}
