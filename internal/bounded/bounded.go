// Package bounded reads and unpacks files up to a limit, and refuses larger ones before they fill memory.
package bounded

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// Limit is the most bytes to hold, as stored and once unpacked, and the error for more.
type Limit struct {
	Bytes    int64
	Exceeded error
}

// ReadFile reads a file or a pipe as it is stored.
func (l Limit) ReadFile(path string) ([]byte, error) {
	stream, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer stream.Close() //nolint:errcheck // only read
	info, err := stream.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > l.Bytes {
		return nil, l.Exceeded
	}
	content, more, err := readUpTo(stream, l.Bytes, info.Size()) // a pipe has no size
	if more {
		return nil, l.Exceeded
	}
	return content, err
}

func readUpTo(stream io.Reader, limit, expected int64) (content []byte, more bool, err error) {
	buffer := bytes.NewBuffer(make([]byte, 0, expected+2*bytes.MinRead)) // ReadFrom doubles a buffer with less to spare
	size, err := buffer.ReadFrom(io.LimitReader(stream, limit+1))
	return buffer.Bytes(), size > limit, err
}

// Decompress believes a claimed size up to a usual rate of compression. Content that goes on past
// that is measured first, in no memory, and read again only if it is within the limit.
func (l Limit) Decompress(open func() (io.Reader, error), claimed uint64, stored int) ([]byte, error) {
	const usualRate = 32
	size := int64(min(claimed, usualRate*uint64(stored)))
	if claimed > uint64(l.Bytes) {
		size = 0
	}
	for size <= l.Bytes {
		stream, err := open()
		if err != nil {
			return nil, Damaged(err)
		}
		content, more, err := readUpTo(stream, size, size)
		if err != nil || !more {
			return content, Damaged(err)
		}
		rest, err := io.Copy(io.Discard, io.LimitReader(stream, l.Bytes-size))
		if err != nil {
			return nil, Damaged(err)
		}
		size += 1 + rest
	}
	return nil, l.Exceeded
}

// Gunzip leaves content that is not gzipped as it is.
func (l Limit) Gunzip(stored []byte) ([]byte, error) {
	if !bytes.HasPrefix(stored, []byte("\x1f\x8b\x08")) || len(stored) < 4 {
		return stored, nil
	}
	open := func() (io.Reader, error) { return gzip.NewReader(bytes.NewReader(stored)) }
	return l.Decompress(open, uint64(binary.LittleEndian.Uint32(stored[len(stored)-4:])), len(stored))
}

// Damaged explains any error of a decompressor.
func Damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("it is damaged or cut off (%w); copy or save it again", err)
}
