package dataset

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"ftnet/models"
)

// sampleSize is the most hashes in [models.TrainingRows.Sample].
const sampleSize = 128

// Training describes a file that is about to be trained on, but for the share that Split holds out.
func (s *Set) Training(holdout float64, seed uint64) *models.TrainingRows {
	hashes := s.hashes()
	t := &models.TrainingRows{}
	t.Ordered, t.Unordered = digests(hashes)
	train, held := splitRows(len(hashes), holdout, seed)
	if held != nil {
		t.Holdout, t.Seed = holdout, seed
	}
	counts := map[uint64]int{}
	for _, row := range train {
		counts[hashes[row]]++
	}
	twins := 0
	for hash, count := range counts {
		t.Sample = append(t.Sample, uint32(hash))
		if count > 1 {
			twins += count
		}
	}
	t.Sample, t.Repeats = smallest(t.Sample), float64(twins)/float64(len(train))
	return t
}

// TrainingAfter is [Set.Training] for a model that goes on from another. Rows that the first has
// seen stay seen, so the result has no holdout if the first was trained on some of it.
func (s *Set) TrainingAfter(first models.Record, holdout float64, seed uint64) *models.TrainingRows {
	t := s.Training(holdout, seed)
	// With one seed, a smaller holdout is a part of a larger one.
	if before := s.UseBy(first); before.Trained && (before.Seed != seed || before.Holdout < holdout) {
		t.Holdout, t.Seed = 0, 0
	}
	if first.Data != nil && first.Data.Training != nil {
		t.Sample = smallest(append(t.Sample, first.Data.Training.Sample...))
		t.Repeats = max(t.Repeats, first.Data.Training.Repeats)
	}
	return t
}

func smallest(hashes []uint32) []uint32 {
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	return slices.Clone(hashes[:min(len(hashes), sampleSize)])
}

// Use is what a model's training did with a file's rows.
type Use struct {
	Trained bool // on some of them, at least
	// Holdout and Seed give the rows that it has not seen, by [Set.Split]. Holdout is 0 if there
	// are none, or if they cannot be told.
	Holdout float64
	Seed    uint64
}

// UseBy tells what a record shows about the rows, which must be all of their file.
func (s *Set) UseBy(record models.Record) Use {
	if record.Data == nil || record.Data.Training == nil {
		return s.useByFileHash(record)
	}
	t, hashes := record.Data.Training, s.hashes()
	ordered, unordered := digests(hashes)
	if ordered == t.Ordered {
		return Use{true, t.Holdout, t.Seed}
	}
	return Use{Trained: unordered == t.Unordered || overlaps(hashes, t)}
}

// useByFileHash reads a record that knows only the bytes of the training file.
func (s *Set) useByFileHash(record models.Record) Use {
	// The sets of one .npz share its hash, so only their names tell them apart.
	name := strings.ToLower(s.array)
	unseen := strings.Contains(name, "test") || strings.Contains(name, "val")
	if judged := record.Data; judged != nil && judged.SHA256 == s.SHA256 && judged.Holdout > 0 {
		if _, array := splitName(judged.Source); array == s.array || !unseen && (array == "" || s.array == "") {
			return Use{true, judged.Holdout, judged.Seed}
		}
	}
	return Use{Trained: !unseen && record.Provenance != nil && record.Provenance.Notes[models.TrainingHashNote] == s.SHA256}
}

// overlaps reports whether clearly more rows were trained on than fresh rows would repeat by chance.
// The sample can speak only for rows whose hashes are as small as its own.
func overlaps(hashes []uint64, t *models.TrainingRows) bool {
	const harmlessShare, deviations = 0.05, 3
	limit := uint32(math.MaxUint32)
	if len(t.Sample) >= sampleSize {
		limit = slices.Max(t.Sample)
	}
	tried, found := map[uint32]bool{}, 0.0
	for _, hash := range hashes {
		if short := uint32(hash); short <= limit && !tried[short] {
			tried[short] = true
			if _, trained := slices.BinarySearch(t.Sample, short); trained {
				found++
			}
		}
	}
	n := float64(len(tried))
	return found >= 2 && found > n*(t.Repeats+harmlessShare)+deviations*math.Sqrt(n*t.Repeats*(1-t.Repeats))
}

// hashes has one for each row's inputs. Models record them, so the function is fixed.
func (s *Set) hashes() []uint64 {
	const dropped = 8 // bits of each value, since some programs parse the last digit wrongly
	hashes := make([]uint64, s.Inputs.Rows)
	eachRow(s.Inputs, func(row int, values []float64) bool {
		var hash uint64
		for _, value := range values {
			if value == 0 {
				value = 0 // not −0
			}
			hash = stir(hash + (math.Float64bits(value)+1<<(dropped-1))>>dropped)
		}
		hashes[row] = hash
		return true
	})
	return hashes
}

// stir makes each bit of the result depend on every bit of x.
func stir(x uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15 // 2⁶⁴ over the golden ratio
	for range 3 {
		x = (x ^ x>>32 + 1) * odd
	}
	return x ^ x>>32
}

func digests(hashes []uint64) (ordered, unordered string) {
	var chain, sum uint64
	for _, hash := range hashes {
		chain, sum = stir(chain+hash), sum+hash
	}
	return fmt.Sprintf("%016x", chain), fmt.Sprintf("%016x", sum)
}
