package atomicfile

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Lock reserves the files, which need not exist, until unlock is called or the process dies. It
// fails at once if another run on this machine has one of them. Nothing is written to disk: the
// lock is on one byte of a folder, picked by the file's name. Streams are not reserved.
func Lock(files []File) (unlock func(), err error) {
	// Two runs that start together may each see the other. Both step back, and one returns first.
	const tries, longestPause = 5, 20 * time.Millisecond
	for range tries {
		unlock, err = tryLock(files)
		if err == nil {
			break
		}
		time.Sleep(rand.N(longestPause))
	}
	return unlock, err
}

func tryLock(files []File) (unlock func(), err error) {
	var held []*os.File
	unlock = func() {
		for _, folder := range held {
			_ = folder.Close()
		}
	}
	for _, file := range files {
		if file.Path == "" || IsStream(file.Path) {
			continue
		}
		folder, rest := nearestFolder(resolve(file.Path))
		own, err := os.Open(folder)
		if err != nil {
			continue // a folder that may only be written to cannot be locked
		}
		held = append(held, own)
		// A folder takes only shared locks, so each run takes its own and then looks for others.
		_ = unix.FcntlFlock(own.Fd(), unix.F_OFD_SETLK, byteFor(rest, unix.F_RDLCK)) // some file systems have no locks
		if lockedByOther(own, rest) || lockedAbove(own, rest) {
			unlock()
			return nil, fmt.Errorf("%s: another run is writing %s: wait for it to end, or choose another path", file.Role, file.Path)
		}
	}
	return unlock, nil
}

func byteFor(name string, kind int16) *unix.Flock_t {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return &unix.Flock_t{Type: kind, Start: int64(hash.Sum64() >> 2), Len: 1}
}

func lockedByOther(folder *os.File, name string) bool {
	query := byteFor(name, unix.F_WRLCK)
	return unix.FcntlFlock(folder.Fd(), unix.F_OFD_GETLK, query) == nil && query.Type != unix.F_UNLCK
}

// lockedAbove finds a run that started before the folder was made.
func lockedAbove(folder *os.File, name string) bool {
	path, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", folder.Fd()))
	for filepath.IsAbs(path) && path != "/" {
		path, name = filepath.Dir(path), filepath.Join(filepath.Base(path), name)
		above, err := os.Open(path)
		if err != nil {
			continue
		}
		locked := lockedByOther(above, name)
		_ = above.Close()
		if locked {
			return true
		}
	}
	return false
}
