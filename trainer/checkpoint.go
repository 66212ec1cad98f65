package trainer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"

	"ftnet/internal/atomicfile"
	"ftnet/models"
	"ftnet/models/dataset"
)

// A checkpoint file is this line, a [checkpoint] in gob, and the SHA-256 of the gob.
const (
	checkpointLine    = "ftnet checkpoint %d\n"
	checkpointVersion = 2
)

// Unless the config says otherwise, a run saves this often, or less if saving is slow.
const (
	usualInterval = 2 * time.Second
	runPerSave    = 50
)

type checkpoint struct {
	Settings, Data [sha256.Size]byte
	State          state
	Tensors        [][]float32
}

// saver keeps a run's checkpoint. Without a path it does nothing.
type saver struct {
	run            *run
	path           string
	settings, data [sha256.Size]byte
	due            time.Time
}

func (r *run) newSaver() *saver {
	s := &saver{run: r, path: r.loop.Checkpoint}
	if s.path != "" {
		s.settings, s.data = r.hashSettings(), hashRows(r.data.Train, r.data.Holdout)
	}
	s.wait(0)
	return s
}

func hashRows(sets ...*dataset.Set) [sha256.Size]byte {
	hash := sha256.New()
	for _, set := range sets {
		if set == nil {
			continue
		}
		fmt.Fprintln(hash, set.Inputs.Rows, set.Labels)
		hashNumbers(hash, set.Inputs.Values, set.Targets.Values)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

func hashNumbers(hash io.Writer, lists ...[]float64) {
	for _, list := range lists {
		for chunk := range slices.Chunk(list, 4096) {
			_ = binary.Write(hash, binary.LittleEndian, chunk) // a hash never fails
		}
	}
}

// hashSettings names each setting, so that a checkpoint outlives changes to the structs.
func (r *run) hashSettings() [sha256.Size]byte {
	hash := sha256.New()
	fmt.Fprintln(hash, r.Seed, r.Epochs, r.StepsPerEpoch, r.Optimizer, r.Schedule, r.Rate, r.Decay, r.Noise, cmp.Or(r.Epsilon.String(), "0"), r.MaxWeight)
	if r.NominalError != nil {
		fmt.Fprintln(hash, r.NominalError)
	}
	fmt.Fprintln(hash, r.Faults.Model, r.Faults.Capacity, r.Faults.Count, r.Faults.Rate, r.Faults.Box, r.Faults.WholeBox)
	if f := r.Faults; !f.Model.Paper() {
		fmt.Fprintln(hash, f.Drift, f.StuckAt, f.Bits, f.Protect)
	}
	fmt.Fprintln(hash, r.Mix.MultiNode, r.Mix.Certified, r.Mix.Dropout, r.Theorem.Auto, r.Theorem.Value)
	if r.keeping != nil {
		fmt.Fprintln(hash, "keeping", r.keeping.minAccuracy)
	}
	if r.Int8 || r.before != nil || r.outputsApart {
		fmt.Fprintln(hash, r.Int8, r.before != nil, r.outputsApart)
	}
	fmt.Fprintln(hash, r.LearnCenters, r.LearnSigma, r.LearnBias, r.RandomStart, r.start.Widths())
	for _, node := range r.start.Nodes {
		fmt.Fprintln(hash, node.Activation, node.Gain)
	}
	if given := r.options.Start; given != nil {
		for _, node := range given.Nodes {
			for _, p := range node.Op.Parameters() {
				hashNumbers(hash, p.Values)
			}
		}
		if head := given.Head; r.data.Train.Labels == nil && !head.None() {
			fmt.Fprintln(hash, head.Name(), head.Scale, head.Shift)
		}
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

func (s *saver) wait(saving time.Duration) {
	interval := s.run.loop.CheckpointEvery
	if interval == 0 {
		interval = max(usualInterval, runPerSave*saving)
	}
	s.due = time.Now().Add(interval)
}

func (s *saver) saveIfDue() error {
	if s.path == "" || time.Now().Before(s.due) {
		return nil
	}
	began := time.Now()
	err := s.save()
	s.wait(time.Since(began))
	return err
}

func (s *saver) interrupt() error {
	if s.path == "" {
		return ErrInterrupted
	}
	if err := s.save(); err != nil {
		return fmt.Errorf("training was interrupted, and its progress is lost: %w", err)
	}
	return fmt.Errorf("%w at step %d of %d, and saved in %s: go on with --resume", ErrInterrupted, s.run.Step, s.run.steps(), s.path)
}

func (s *saver) save() error {
	return atomicfile.Write(s.path, func(w io.Writer) error {
		fmt.Fprintf(w, checkpointLine, checkpointVersion)
		hash := sha256.New()
		stored := checkpoint{s.settings, s.data, s.run.state, copyOut(s.run.optimizer.state())}
		if err := gob.NewEncoder(io.MultiWriter(w, hash)).Encode(stored); err != nil {
			return err
		}
		_, err := w.Write(hash.Sum(nil))
		return err
	})
}

// restore puts the run where its checkpoint is. With no checkpoint it leaves it at the start.
func (s *saver) restore() error {
	content, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = s.load(content)
	}
	if err != nil {
		return fmt.Errorf("cannot resume from %s: %w; leave out --resume to start again", s.path, err)
	}
	return nil
}

func (s *saver) load(content []byte) error {
	var version int
	if _, err := fmt.Fscanf(bytes.NewReader(content), checkpointLine, &version); err != nil {
		return errors.New("it is not an fttrain checkpoint")
	}
	if version > checkpointVersion {
		return fmt.Errorf("it has version %d, from a newer fttrain, and this one reads up to version %d", version, checkpointVersion)
	}
	_, body, _ := bytes.Cut(content, []byte("\n"))
	end := len(body) - sha256.Size
	var stored checkpoint
	if end < 0 || sha256.Sum256(body[:end]) != [sha256.Size]byte(body[end:]) ||
		gob.NewDecoder(bytes.NewReader(body[:end])).Decode(&stored) != nil || version == 1 && stored.State.migrate(body[:end]) != nil {
		return errors.New("it is damaged or cut short")
	}
	switch {
	case stored.Data != s.data:
		return errors.New("it was saved with other data, or another seed or holdout")
	case stored.Settings != s.settings:
		return errors.New("it was saved with other settings")
	}
	s.run.state = stored.State
	copyIn(s.run.optimizer.state(), stored.Tensors)
	return nil
}

// migrate reads what version 1 stored as one figure for all outputs, or as NaN for none.
func (s *state) migrate(encoded []byte) error {
	type metrics struct{ LargestError, Deviation, TheoremBound float64 }
	var old struct {
		State struct {
			Auto         struct{ LeastError float64 }
			Latest, Best metrics
		}
	}
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&old); err != nil {
		return err
	}
	list := func(figure float64) models.PerOutput {
		if math.IsNaN(figure) {
			return nil
		}
		return models.PerOutput{figure}
	}
	for m, was := range map[*Metrics]metrics{s.Latest: old.State.Latest, s.Best: old.State.Best} {
		if m != nil {
			m.Errors, m.Deviations, m.TheoremBounds = list(was.LargestError), list(was.Deviation), list(was.TheoremBound)
		}
	}
	s.Auto.LeastErrors = list(old.State.Auto.LeastError)
	return nil
}
