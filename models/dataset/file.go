package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"ftnet/internal/bounded"
)

// The limits on one file.
const (
	MaxBytes   = 1<<31 - 1 // as stored, and after decompression
	MaxValues  = 1 << 29   // rows × columns
	MaxColumns = 1 << 20
	MaxClasses = 1 << 16
)

var sizeLimit = bounded.Limit{Bytes: MaxBytes, Exceeded: errors.New("it holds more than the limit of 2 GiB; use fewer rows")}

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
	stored, err := sizeLimit.ReadFile(f.name)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err == nil {
		f.sha256 = sync.OnceValue(func() string { return bounded.Hash(stored) })
		go f.sha256()
		f.content, err = sizeLimit.Gunzip(stored)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", f.name, err)
	}
	return f, nil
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
		err = f.refuseOtherFormats()
		if err == nil {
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
