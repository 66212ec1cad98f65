package job

import (
	"fmt"
	"os"
	"path/filepath"

	"ftnet/configs"
	"ftnet/models/modelfile"
)

// checkPaths finds, before any long work, a result that could not be written or that would
// replace another file of the run.
func (j *job) checkPaths() error {
	cfg := j.Config
	if err := modelfile.CheckWritable(cfg.Output); err != nil {
		return err
	}
	type file struct{ key, path string }
	files := []file{
		{"data.labels", cfg.Data.Labels}, {"model.from", cfg.Model.From},
		{"data.test.source", cfg.Data.Test.Source}, {"data.test.labels", cfg.Data.Test.Labels},
	}
	if cfg.Data.Source != configs.HermiteSource {
		files = append(files, file{"data.source", cfg.Data.Source})
	}
	for _, written := range []file{{"output", cfg.Output}, {"train.checkpoint", cfg.Train.Checkpoint}, {"train.metrics", cfg.Train.Metrics}} {
		for _, other := range files {
			if written.path != "" && other.path != "" && sameFile(written.path, other.path) {
				return fmt.Errorf("%s would overwrite %s, which is %s: choose another path", written.key, other.path, other.key)
			}
		}
		files = append(files, written)
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return os.SameFile(first, second)
	}
	a, errA = filepath.Abs(a)
	b, errB = filepath.Abs(b)
	return errA == nil && errB == nil && a == b
}
