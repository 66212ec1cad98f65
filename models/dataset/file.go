package dataset

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// The limits on one file.
const (
	MaxBytes   = 1<<31 - 1 // as stored, and after decompression
	MaxValues  = 1 << 29   // rows × columns
	MaxColumns = 1 << 20
	MaxClasses = 1 << 16
)

var errTooLarge = errors.New("it holds more than the limit of 2 GiB; use fewer rows")

// file is a data file's content, decompressed.
type file struct {
	name    string
	array   string // the NAME of "FILE.npz:NAME"
	content []byte
	sha256  func() string
}

// splitName takes "FILE.npz:NAME" apart. Any other path has no array.
func splitName(path string) (name, array string) {
	if at := strings.LastIndex(path, ".npz:"); at >= 0 {
		return path[:at+len(".npz")], path[at+len(".npz:"):]
	}
	return path, ""
}

func readFile(path string) (*file, error) {
	f := &file{}
	f.name, f.array = splitName(path)
	stored, err := readStored(f.name)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err == nil {
		f.sha256 = sync.OnceValue(func() string { return digest(stored) })
		go f.sha256()
		f.content, err = gunzip(stored)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", f.name, err)
	}
	return f, nil
}

func readStored(path string) ([]byte, error) {
	stream, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer stream.Close() //nolint:errcheck // only read
	info, err := stream.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > MaxBytes {
		return nil, errTooLarge
	}
	content, more, err := readUpTo(stream, MaxBytes, info.Size()) // a pipe has no size
	if more {
		return nil, errTooLarge
	}
	return content, err
}

func readUpTo(stream io.Reader, limit, expected int64) (content []byte, more bool, err error) {
	buffer := bytes.NewBuffer(make([]byte, 0, expected+2*bytes.MinRead)) // ReadFrom doubles a buffer with less to spare
	size, err := buffer.ReadFrom(io.LimitReader(stream, limit+1))
	return buffer.Bytes(), size > limit, err
}

// decompress believes a claimed size up to a usual rate of compression. Content that goes on past
// that is measured first, in no memory, and read again only if it is within the limit.
func decompress(open func() (io.Reader, error), claimed uint64, stored int) ([]byte, error) {
	const usualRate = 32
	for size := int64(min(claimed, usualRate*uint64(stored), MaxBytes)); size <= MaxBytes; {
		stream, err := open()
		if err != nil {
			return nil, damaged(err)
		}
		content, more, err := readUpTo(stream, size, size)
		if err != nil || !more {
			return content, damaged(err)
		}
		rest, err := io.Copy(io.Discard, io.LimitReader(stream, MaxBytes-size))
		if err != nil {
			return nil, damaged(err)
		}
		size += 1 + rest
	}
	return nil, errTooLarge
}

func gunzip(stored []byte) ([]byte, error) {
	if !bytes.HasPrefix(stored, []byte("\x1f\x8b\x08")) || len(stored) < 4 {
		return stored, nil
	}
	open := func() (io.Reader, error) { return gzip.NewReader(bytes.NewReader(stored)) }
	return decompress(open, uint64(binary.LittleEndian.Uint32(stored[len(stored)-4:])), len(stored))
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("it is damaged or cut off (%w); copy or save it again", err)
}

func (f *file) startsWith(magic string) bool { return bytes.HasPrefix(f.content, []byte(magic)) }

// dataTables returns the file's rows, and its targets where it keeps them apart. It removes from
// the options a target that turns out to name an array.
func (f *file) dataTables(options *Options) (data, targets *table, err error) {
	if f.startsWith(zipMagic) {
		return f.npzData(options)
	}
	data, err = f.table(role{inputs: options.Inputs})
	return data, nil, err
}

func (f *file) labelTable(rows int) (*table, error) {
	if f.startsWith(zipMagic) {
		return f.npzLabels()
	}
	return f.table(role{labelsFor: rows})
}

// role is what a table is read for.
type role struct {
	inputs    int // the width of the model, if the table is its data
	labelsFor int // the number of data rows, if the table is their labels
}

func (f *file) table(role role) (t *table, err error) {
	switch {
	case f.startsWith(npyMagic):
		t, err = readNPY(f.content, role)
	case isIDX(f.content):
		t, err = readIDX(f.content, role)
	default:
		if err = f.refuseOtherFormats(); err == nil {
			t, err = readText(f.content, role)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	t.name = f.name
	for i, assumption := range t.assumptions {
		t.assumptions[i] = "in " + f.name + ", " + assumption
	}
	return t, nil
}

const saveAsKnown = "save the data as CSV, .npy or .npz"

func (f *file) refuseOtherFormats() error {
	for _, other := range [][2]string{
		{"version https://git-lfs", "a Git LFS pointer, not the data; run git lfs pull"},
		{"PAR1", "a Parquet file; " + saveAsKnown},
		{"ARROW1", "an Arrow file; " + saveAsKnown},
		{"\x89HDF", "an HDF5 file; " + saveAsKnown},
		{"MATLAB ", "a MATLAB file; " + saveAsKnown},
		{"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
		{"\x80", "a Python pickle; " + saveAsKnown},
		{"BZh9", "compressed with bzip2; unpack it, or use gzip"},
		{"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"},
		{"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it, or use gzip"},
	} {
		if f.startsWith(other[0]) {
			return errors.New("this is " + other[1])
		}
	}
	return nil
}

func checkSize(rows, columns int) error {
	switch {
	case rows == 0 || columns == 0:
		return errors.New("there are no rows of data")
	case columns > MaxColumns:
		return fmt.Errorf("%d columns are more than the limit of %d", columns, MaxColumns)
	case rows > MaxValues/columns:
		return fmt.Errorf("%d rows of %s are more than the limit of %d values; use fewer rows", rows, plural(columns, "column"), MaxValues)
	}
	return nil
}

// IsRegular reports whether a data file's name, which may be FILE.npz:ARRAY, leads to a plain file.
func IsRegular(path string) bool {
	info, err := os.Stat(path)
	if colon := strings.LastIndex(path, ":"); err != nil && colon > 0 {
		info, err = os.Stat(path[:colon])
	}
	return err == nil && info.Mode().IsRegular()
}
