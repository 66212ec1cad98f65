package property

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a VNN-LIB file.
const (
	maxBytes   = 512 << 20 // before and after gunzip
	maxNesting = 200
	maxClauses = 1 << 20 // of any formula, once it is multiplied out
	maxValues  = 1 << 25 // the bounds, weights and indices that multiplying out may make
)

// Read reads a VNN-LIB file, gzipped or not, about a network of this size. It also returns the file's SHA-256.
func Read(path string, inputs, outputs int) (p *Property, digest string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer file.Close() //nolint:errcheck // it is only read
	hash := sha256.New()
	text, err := readText(io.TeeReader(file, hash))
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", path, err)
	}
	p, err = Parse(path, text, inputs, outputs)
	return p, hex.EncodeToString(hash.Sum(nil)), err
}

func readText(file io.Reader) ([]byte, error) {
	text, err := readAll(file)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(text, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(bytes.NewReader(text))
		if err == nil {
			text, err = readAll(unzipped)
		}
		if err != nil {
			return nil, fmt.Errorf("gunzip: %w", err)
		}
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}

func readAll(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if len(text) > maxBytes {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", maxBytes>>20)
	}
	return text, err
}

// Parse reads VNN-LIB text about a network of this size. Its errors start with the name and, where there is one, the line.
func Parse(name string, text []byte, inputs, outputs int) (*Property, error) {
	p := parser{
		scanner: scanner{text: text, line: 1}, sizes: [2]int{inputs, outputs},
		scalars: map[string]variable{}, tensors: map[string]tensor{}, known: map[conditionKey]int{}, weights: map[string][]float64{},
	}
	var all conjunction
	for p.err == nil && p.peek() != 0 {
		p.command(&all)
	}
	p.checkSizes()
	property := p.regions(all)
	switch {
	case p.err == nil:
		return property, nil
	case p.errLine == 0:
		return nil, fmt.Errorf("%s: %w", name, p.err)
	}
	return nil, fmt.Errorf("%s, line %d: %w", name, p.errLine, p.err)
}
