package property

import (
	"errors"
	"fmt"
	"io/fs"

	"ftnet/internal/bounded"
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
	limit := bounded.Limit{Bytes: maxBytes, Exceeded: fmt.Errorf("the file is over the limit of %d MiB", maxBytes>>20)}
	stored, err := limit.ReadFile(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	var text []byte
	if err == nil {
		text, err = limit.Gunzip(stored)
	}
	if err == nil {
		text, err = bounded.Text(text)
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot read %s: %w", path, err)
	}
	p, err = Parse(path, text, inputs, outputs)
	return p, bounded.Hash(stored), err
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
