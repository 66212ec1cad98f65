package trainer

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"ftnet/internal/atomicfile"
	"ftnet/models"
)

const logHeader = "epoch,step,learning_rate,train_loss,holdout_loss,accuracy,certified_accuracy,mse,largest_error,deviation,theorem_bound\n"

// metricsLog is a CSV file with a row for each epoch, which can be read as it grows. A nil log
// writes nothing.
type metricsLog struct {
	file *os.File
	size int64
}

// openLog keeps the first bytes of the file, which are the rows that a checkpoint covers.
func openLog(path string, keep int64) (*metricsLog, error) {
	if path == "" {
		return nil, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, fmt.Errorf("train.metrics: %w", err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() < keep {
		keep = 0
	} else if !atomicfile.IsStream(path) {
		if err := os.Truncate(path, keep); err != nil {
			return nil, fmt.Errorf("train.metrics: %w", err)
		}
	}
	file, err := atomicfile.Append(path)
	if err != nil {
		return nil, fmt.Errorf("train.metrics: %w", err)
	}
	return &metricsLog{file, keep}, nil
}

// add writes an epoch's row, and returns the size of the file.
func (l *metricsLog) add(step int, rate, loss float64, m *Metrics) (int64, error) {
	if l == nil {
		return 0, nil
	}
	var row []byte
	if l.size == 0 {
		row = []byte(logHeader)
	}
	row = fmt.Appendf(row, "%d,%d,%.6g,%.6g", m.Epoch, step, rate, loss)
	for _, value := range []float64{m.Loss, m.Accuracy, m.CertifiedAccuracy, m.MSE, largest(m.Errors), largest(m.Deviations), largest(m.TheoremBounds)} {
		row = append(row, ',')
		if !math.IsNaN(value) {
			row = strconv.AppendFloat(row, value, 'g', 6, 64)
		}
	}
	written, err := l.file.Write(append(row, '\n'))
	l.size += int64(written)
	return l.size, err
}

func largest(figures models.PerOutput) float64 {
	if figures == nil {
		return math.NaN()
	}
	return slices.Max(figures)
}

func (l *metricsLog) close() error {
	if l == nil {
		return nil
	}
	return l.file.Close()
}
