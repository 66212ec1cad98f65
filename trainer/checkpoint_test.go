package trainer

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"ftnet/configs"
	"ftnet/models"
)

func stopAt(t *testing.T, step int, cfg *configs.Train, data Data) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Train(ctx, cfg, data, Options{Resume: true, Progress: func(p Progress) {
		if p.Step == step {
			cancel()
		}
	}})
	if !errors.Is(err, ErrInterrupted) {
		t.Fatalf("cancelling gave %v", err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestResumingEndsAsAnUnbrokenRunDoes(t *testing.T) {
	data, folder := surface(320), t.TempDir()
	cfg := settings(t, "model.hidden=[8,8]", "faults.count=1", "faults.rate=0.1", "faults.epsilon=20", "train.epochs=20",
		"loss.certified=0.3", "loss.multi_node=0.3", "loss.theorem2=auto", "loss.max_weight=5", "train.dropout=0.1", "train.input_noise=0.1")
	unlogged := train(t, cfg, data, Options{}).Network
	cfg.Train.Metrics = filepath.Join(folder, "log.csv")
	whole, wholeLog := train(t, cfg, data, Options{}).Network, read(t, cfg.Train.Metrics)
	if lines := bytes.Count(wholeLog, []byte("\n")); lines != 21 || !reflect.DeepEqual(whole, unlogged) {
		t.Fatalf("the log has %d lines for 20 epochs, or it changed the weights", lines)
	}

	cfg.Train.Checkpoint, cfg.Train.CheckpointEvery = filepath.Join(folder, "run.checkpoint"), time.Hour
	stopAt(t, 77, cfg, data)
	beforeKill := read(t, cfg.Train.Checkpoint)
	stopAt(t, 120, cfg, data)
	write(t, cfg.Train.Checkpoint, beforeKill) // a kill leaves the log ahead of the checkpoint
	resumed := train(t, cfg, data, Options{Resume: true})
	if resumed.ResumedAt != 77 || !reflect.DeepEqual(resumed.Network, whole) || !bytes.Equal(read(t, cfg.Train.Metrics), wholeLog) {
		t.Errorf("resumed at step %d, with other weights or another log", resumed.ResumedAt)
	}
}

func TestWeightsFollowFromTheSeedAndNotTheCores(t *testing.T) {
	data := blobs(640, 100)
	run := func(seed, threads string) *Outcome {
		return train(t, settings(t, "model.hidden=[256,256]", "train.batch_size=256", "train.epochs=3",
			"faults.count=2", "loss.certified=0.5", "train.dropout=0.1", "seed="+seed, "train.threads="+threads), data, Options{})
	}
	one := run("1", "1")
	if !reflect.DeepEqual(one.Network, run("1", "4").Network) || reflect.DeepEqual(one.Network, run("2", "1").Network) {
		t.Error("the weights depend on the number of threads, or not on the seed")
	}
}

func TestForeignCheckpointsAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.checkpoint")
	stopAt(t, 5, settings(t, "train.checkpoint="+path), surface(320))
	good := read(t, path)
	for want, c := range map[string]struct {
		content  []byte
		override string
		rows     int
	}{
		"other settings":            {good, "train.learning_rate=0.1", 320},
		"other data":                {good, "seed=1", 321},
		"cut short":                 {good[:len(good)-9], "seed=1", 320},
		"from a newer fttrain":      {bytes.Replace(good, []byte("point 2"), []byte("point 3"), 1), "seed=1", 320},
		"not an fttrain checkpoint": {[]byte("PK"), "seed=1", 320},
	} {
		write(t, path, c.content)
		_, err := Train(t.Context(), settings(t, "train.checkpoint="+path, c.override), surface(c.rows), Options{Resume: true})
		if err == nil || !strings.Contains(err.Error(), want) || !bytes.Equal(read(t, path), c.content) {
			t.Errorf("got %v, want %q and the file untouched", err, want)
		}
	}
}

func TestAVersionOneCheckpointStillResumes(t *testing.T) {
	data := surface(20)
	for _, values := range [][]float64{data.Train.Inputs.Values, data.Train.Targets.Values} {
		for i := range values {
			values[i] = float64(i * i % 7) // the same on every processor
		}
	}
	data.Holdout, data.Box = nil, nil
	cfg := settings(t, "model.hidden=3", "train.checkpoint_every=1h")
	cfg.Train.Checkpoint = filepath.Join("testdata", "version1.checkpoint")
	if outcome := train(t, cfg, data, Options{Resume: true}); outcome.ResumedAt != 30 {
		t.Errorf("resumed at step %d, want 30", outcome.ResumedAt)
	}
}

func TestVersionOneFiguresStandForEveryOutput(t *testing.T) {
	type metrics struct{ LargestError, Deviation, TheoremBound float64 }
	type auto struct{ Weight, LeastError float64 }
	type oldState struct {
		Auto         auto
		Latest, Best *metrics
	}
	var encoded bytes.Buffer
	old := struct{ State oldState }{oldState{auto{1, 2}, &metrics{3, 4, 5}, &metrics{6, 7, math.NaN()}}}
	if err := gob.NewEncoder(&encoded).Encode(old); err != nil {
		t.Fatal(err)
	}
	s := state{Latest: &Metrics{}, Best: &Metrics{}}
	err := s.migrate(encoded.Bytes())
	got := []models.PerOutput{s.Auto.LeastErrors, s.Latest.Errors, s.Latest.Deviations, s.Latest.TheoremBounds, s.Best.Errors, s.Best.Deviations, s.Best.TheoremBounds}
	if want := []models.PerOutput{{2}, {3}, {4}, {5}, {6}, {7}, nil}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
