// Package atomicfile writes a file so that a reader sees the old content or the new, never a part.
// It also keeps a run's outputs off its inputs, and off the outputs of another run.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with what fill writes, making its folder if need be. If
// anything fails, an existing file stays as it was. A stream (see [IsStream]) is added to instead.
func Write(path string, fill func(io.Writer) error) error {
	return cannotWrite(path, write(path, fill))
}

// WriteBytes is [Write] for content that is already in memory.
func WriteBytes(path string, content []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// CheckWritable reports, before any long work, why [Write] would fail. It leaves nothing behind.
func CheckWritable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return cannotWrite(path, errors.New("it is a folder"))
	}
	if IsStream(path) {
		return nil // opening a named pipe would wait for its reader
	}
	folder, _ := nearestFolder(resolve(path)) // Write makes the missing ones
	probe, err := newDraft(folder)
	if err != nil {
		return cannotWrite(path, fmt.Errorf("%s: %w", folder, cause(err)))
	}
	probe.discard()
	return nil
}

func cannotWrite(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", path, cause(err))
}

// cause drops the file's name from a system's error, since a draft's name would only confuse.
func cause(err error) error {
	switch err.(type) { //nolint:errorlint // a wrapped error has more to say
	case *fs.PathError, *os.LinkError:
		return errors.Unwrap(err)
	}
	return err
}

func write(path string, fill func(io.Writer) error) error {
	if IsStream(path) {
		stream, err := Append(path)
		if err != nil {
			return err
		}
		return errors.Join(cause(fillFile(stream, fill)), stream.Close())
	}
	path = resolve(path)
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	clearStaleDrafts(folder)
	d, err := newDraft(folder)
	if err != nil {
		return err
	}
	defer d.discard()
	if old, err := os.Stat(path); err == nil {
		if err := d.file.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	if err := fillFile(d.file, fill); err != nil {
		return err
	}
	return d.publish(path)
}

func fillFile(file *os.File, fill func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(file, 1<<16)
	if err := fill(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}
