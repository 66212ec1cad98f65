package byrow

import (
	"slices"

	"ftnet/models/kernel"
	"ftnet/models/op"
)

// wordCells is the most channels that one call of [kernel.Scatter] takes, and wordBlocks their blocks.
const (
	wordCells  = 64
	wordBlocks = wordCells / blockCells
)

// scatter is a product in which each cell that is not 0 adds to all the sums that read it.
type scatter[T kernel.Cell] struct {
	words []word
	reach reach
	// flat says that the output has one place. The source then counts as one place too, with its
	// cells for channels, and cellOfTap has the first cell that each tap reads, or −1.
	flat      bool
	cellOfTap []int
	taps      int
	blocks    int // of weights
}

// word is up to 64 channels of the source.
type word struct {
	channels int
	from, to int // the blocks of filters that read them
	passes   []pass
	slots    []slot // by tap and then by block of filters, from the first that reads them
}

// pass is one call of the kernel: some targets, whose weights stay in cache while all places go by.
type pass struct {
	*chunk
	weights int // its first block
}

// slot finds a block of weights: that of the word's channel c is first + c·step, unless channels share them.
type slot struct{ first, step int32 }

// target is a tap and a block of filters.
type target struct{ tap, block int }

// chunk is some targets, and their jobs at the places of the source that the taps read.
type chunk struct {
	targets []target
	jobs    []int32
	before  []int32 // by place, where its job would start
}

func newScatter[T kernel.Cell](s *stage, c *op.Conv) *scatter[T] {
	source, window := s.from[0].shape, &c.Window
	p := &scatter[T]{flat: s.places == 1 && c.Groups == 1}
	if p.flat {
		for _, place := range windows(window) {
			p.cellOfTap = append(p.cellOfTap, max(place*source.stride(), -1))
		}
		source, window = shape{1, source.size() * blockCells}, inPlace(1)
	}
	p.reach, p.taps = newReach(window), area(window.Kernel)
	chunks := map[[2]int][]*chunk{}
	for first := 0; first < source.channels; first += wordCells {
		own := word{channels: min(wordCells, source.channels-first)}
		channels, filters := source.channels/c.Groups, c.Filters/c.Groups
		own.from, own.to = first/channels*filters/blockCells, (((first+own.channels-1)/channels+1)*filters-1)/blockCells+1
		key := [2]int{own.from, own.to}
		if chunks[key] == nil {
			chunks[key] = newChunks(window, source, s.shape, own.from, own.to)
		}
		own.slots = make([]slot, p.taps*(own.to-own.from))
		for _, part := range chunks[key] {
			for k, t := range part.targets {
				own.slots[t.tap*(own.to-own.from)+t.block-own.from] = slot{int32(p.blocks + k), int32(len(part.targets))}
			}
			own.passes = append(own.passes, pass{part, p.blocks})
			p.blocks += ((own.channels-1)/kernel.Sharing[T]() + 1) * len(part.targets)
		}
		p.words = append(p.words, own)
	}
	return p
}

// newChunks serves the blocks of filters from…to−1. With a stride, a place of the source meets only
// the taps of its phase, so each phase has chunks of its own.
func newChunks(w *op.Window, source, out shape, from, to int) (chunks []*chunk) {
	taps := area(w.Kernel)
	readers := make([]int, source.places*taps) // by place and tap, from 1
	for k, place := range windows(w) {
		if place >= 0 {
			readers[place*taps+k%taps] = k/taps + 1
		}
	}
	phaseOf := func(y, x int) [2]int { return [2]int{y % w.Stride[0], x % w.Stride[1]} }
	var phases [][2]int
	targets := map[[2]int][]target{}
	for block := from; block < to; block++ {
		for tap := range taps {
			phase := phaseOf(tap/w.Kernel[1]*w.Dilation[0], tap%w.Kernel[1]*w.Dilation[1])
			if targets[phase] == nil {
				phases = append(phases, phase)
			}
			targets[phase] = append(targets[phase], target{tap, block})
		}
	}
	for _, phase := range phases {
		for all := targets[phase]; len(all) > 0; {
			n := chunkSize(len(all), kernel.TargetCounts())
			c := &chunk{targets: all[:n], before: make([]int32, 1, source.places+1)}
			for place := range source.places {
				if phaseOf(place/w.Map[1]+w.Before[0], place%w.Map[1]+w.Before[1]) == phase {
					c.addJob(place*source.blocks(), readers[place*taps:], out)
				}
				c.before = append(c.before, int32(len(c.jobs)))
			}
			chunks, all = append(chunks, c), all[len(c.targets):]
		}
	}
	return chunks
}

// chunkSize is the largest of the counts that fits, unless the next one leaves no rest.
func chunkSize(targets int, counts []int) int {
	k := slices.IndexFunc(counts, func(n int) bool { return n <= targets })
	if targets%counts[k] != 0 && counts[k+1] >= 8 && targets%counts[k+1] == 0 && targets <= 4*counts[k+1] {
		k++
	}
	return counts[k]
}

// addJob drops what falls beyond the map's edge into the last block.
func (c *chunk) addJob(source int, readers []int, out shape) {
	c.jobs = append(c.jobs, int32(source))
	for _, t := range c.targets {
		to := out.size() + out.blocks()
		if reader := readers[t.tap]; reader > 0 {
			to = (reader-1)*out.blocks() + t.block
		}
		c.jobs = append(c.jobs, int32(to))
	}
}

func (p *scatter[T]) Size(*stage) int { return p.blocks }

func (p *scatter[T]) Set(weights []kernel.Block[T], filter, channel, tap int, weight T) {
	if p.flat {
		if p.cellOfTap[tap] < 0 {
			return
		}
		channel, tap = p.cellOfTap[tap]+channel, 0
	}
	own := &p.words[channel/wordCells]
	at := own.slots[tap*(own.to-own.from)+filter/blockCells-own.from]
	kernel.SetWeight(&weights[int(at.first)+channel%wordCells/kernel.Sharing[T]()*int(at.step)][filter%blockCells], channel, weight)
}

func (p *scatter[T]) Add(sums, signal *kernel.Sparse[T], weights []kernel.Block[T]) int64 {
	extents, products := sums.Extents, 0
	for k := range p.words {
		own, first, places := &p.words[k], k*wordBlocks, kernel.Nowhere()
		if !p.flat {
			for _, extent := range signal.Extents[first:min(first+wordBlocks, len(signal.Extents))] {
				places = places.Hull(extent)
			}
		} else if signal.Word(first) != 0 {
			places = at(0)
		}
		reached := p.reach.of(places)
		if reached.Empty() {
			continue
		}
		for _, pass := range own.passes {
			jobs, targets := pass.jobs[pass.before[places.From]:pass.before[places.To]], len(pass.targets)
			products += targets * kernel.Scatter(sums.Blocks, signal, first, own.channels, weights[pass.weights:], jobs, targets)
		}
		for b := own.from; b < own.to; b++ {
			extents[b] = extents[b].Hull(reached)
		}
	}
	return int64(products) * blockCells
}
