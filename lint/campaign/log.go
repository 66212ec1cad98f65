package campaign

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"ftnet/internal/atomicfile"
	"ftnet/internal/shard"
	"ftnet/lint/inject"
)

// markBytes is the room at the start of a log's working file for the mark that ties it to a checkpoint.
const markBytes = 64

// Log keeps what each trial of a study did until the study ends, in a working file that outlasts an interruption.
type Log struct {
	file      *os.File
	temporary bool // no later run would find it
	subject   *inject.Subject
	journals  []*inject.Journal // by campaign
}

// OpenLog keeps the working file beside the log at a path. An empty path gives nil, which keeps nothing.
func OpenLog(path string) (l *Log, err error) {
	if path == "" {
		return nil, nil
	}
	l = &Log{temporary: atomicfile.IsStream(path)}
	if l.temporary {
		l.file, err = os.CreateTemp("", "ftnet-trials-")
	} else {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
		if err == nil {
			l.file, err = os.OpenFile(path+".ftnet-trials", os.O_RDWR|os.O_CREATE, 0o666)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("--trial-log: %w", err)
	}
	return l, nil
}

// Close deletes the working file, unless a checkpoint may yet resume from it.
func (l *Log) Close(resumable bool) {
	if l == nil {
		return
	}
	if info, err := l.file.Stat(); err == nil && l.journals == nil { // this run was refused, and an earlier one's trials may be there
		resumable = info.Size() > markBytes
	}
	_ = l.file.Close() // what matters was synced with the checkpoint
	if !resumable || l.temporary {
		_ = os.Remove(l.file.Name()) // the next run would take it over
	}
}

// continues reports whether the working file is the one that a checkpoint has the mark of.
func (l *Log) continues(mark string) bool {
	found := make([]byte, min(len(mark), markBytes))
	_, err := l.file.ReadAt(found, 0)
	return err == nil && mark != "" && string(found) == mark
}

// restart empties the working file, and gives its new mark.
func (l *Log) restart() (string, error) {
	mark, err := rand.Text(), l.file.Truncate(0)
	if err == nil {
		_, err = l.file.WriteAt([]byte(mark), 0)
	}
	if err != nil {
		return "", fmt.Errorf("--trial-log: %w", err)
	}
	return mark, nil
}

// sync must succeed before a checkpoint calls any trial done.
func (l *Log) sync() error {
	if l == nil {
		return nil
	}
	for _, journal := range l.journals {
		if err := journal.Err(); err != nil {
			return err
		}
	}
	return l.file.Sync()
}

// next makes the journal of the campaign that follows those done.
func (l *Log) next(subject *inject.Subject, plan *inject.Plan, part shard.Shard, done []*inject.Totals) *inject.Journal {
	if l == nil {
		return nil
	}
	start := int64(markBytes)
	if last := len(done) - 1; last >= 0 {
		start = l.journals[last].End(done[last])
	}
	l.subject, l.journals = subject, append(l.journals, inject.NewJournal(l.file, start, plan, part, subject.Rows.Rows))
	return l.journals[len(done)]
}

// Read visits in order the fault sets of a campaign of the study that the log was kept for.
func (l *Log) Read(ctx context.Context, study *Study, campaign int, visit func(*inject.Logged) error) error {
	return l.journals[campaign].Read(ctx, l.subject, study.Campaigns[campaign], visit)
}
