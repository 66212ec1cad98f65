package tensor

import (
	"bytes"
	"io"

	"ftnet/models/modelfile/internal/refusal"
)

const (
	freeNumbers    = 1 << 22 // that any file may load or compute
	numbersPerByte = 3
	freeInflation  = 256 << 20 // bytes that any file may decompress to
	inflationRatio = 128
)

// Budget ties the work that a file can ask for to the bytes that it really holds. Views, shared
// storage and broadcasting would otherwise let a few bytes claim gigabytes.
type Budget struct {
	File *io.SectionReader // the model's, in which tensors have their places

	numbers, inflation int64

	kept int       // numbers that were allocated for the network
	slab []float64 // the unused rest of the latest slab
}

// NewBudget returns the budget of a file of this many bytes.
func NewBudget(size int64) *Budget {
	b := &Budget{numbers: freeNumbers, inflation: max(freeInflation, inflationRatio*size)}
	b.Earn(size)
	return b
}

// Earn widens the budget for bytes that turned out to belong to the model.
func (b *Budget) Earn(size int64) { b.numbers += numbersPerByte * size }

// Spend pays for numbers that are about to be loaded or computed.
func (b *Budget) Spend(numbers int) {
	b.numbers -= int64(numbers)
	if b.numbers < 0 {
		refusal.Raise("the file claims more numbers than it holds: the limit is %d, and %d more for each of its bytes",
			freeNumbers, numbersPerByte)
	}
}

// allocate pays for an array and makes it. Once a network has proved large, its smaller matrices
// are cut from slabs, which can have huge pages as the large ones do.
func (b *Budget) allocate(count int, kept bool) []float64 {
	const slabNumbers = 8 << 20
	b.Spend(count)
	if kept {
		b.kept += count
	}
	if !kept || b.kept < slabNumbers/4 || count > slabNumbers/2 {
		return hugeArray(count)
	}
	if len(b.slab) < count {
		b.slab = hugeArray(slabNumbers)
	}
	values := b.slab[:count:count]
	b.slab = b.slab[count:]
	return values
}

func hugeArray(count int) []float64 {
	values := make([]float64, count)
	adviseHugePages(values)
	return values
}

// Inflate reads a decompressor to its end.
func (b *Budget) Inflate(r io.Reader) *io.SectionReader {
	content, err := io.ReadAll(io.LimitReader(r, b.inflation+1))
	refusal.Check(err)
	size := int64(len(content))
	b.inflation -= size
	if b.inflation < 0 {
		refusal.Raise("the file decompresses past the limit of %d MiB or %d times its size: unpack it, or save it uncompressed",
			freeInflation>>20, inflationRatio)
	}
	b.Earn(max(min(size, 32<<20), size/4)) // enough to load it, but a small file buys little work on it
	return Section(content)
}

// Section presents bytes in memory as a part of a file.
func Section(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

// ReadAll returns a part of a file that may have at most limit bytes.
func ReadAll(part *io.SectionReader, what string, limit int64) []byte {
	if part.Size() > limit {
		refusal.Raise("%s has %d bytes, and the limit is %d MiB", what, part.Size(), limit>>20)
	}
	content := make([]byte, part.Size())
	_, err := io.ReadFull(io.NewSectionReader(part, 0, part.Size()), content)
	refusal.Check(err)
	return content
}
