package inject

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"sync/atomic"

	"ftnet/internal/shard"
	"ftnet/models/changes"
	"ftnet/models/fault"
)

// Journal keeps what each fault set of a campaign did, in a file. A set has a fixed place there, so
// trials may end in any order, or be run again after an interruption, and memory does not grow.
type Journal struct {
	file  *os.File
	start int64
	shard shard.Shard
	sets  int // in a trial

	failure atomic.Pointer[error]
}

// recordBytes holds a set's figures, its largest deviation, and a mark that it was written.
const recordBytes = 8*figureCount + 8 + 1

// NewJournal uses the file from an offset on, for a shard of a plan on so many rows.
func NewJournal(file *os.File, start int64, plan *Plan, part shard.Shard, rows int) *Journal {
	j := &Journal{file: file, start: start, shard: part, sets: 1}
	if plan.PerRow {
		j.sets = rows
	}
	return j
}

// End is the offset after the journal of a campaign that has run.
func (j *Journal) End(t *Totals) int64 { return j.start + t.Tally.All.Sets*recordBytes }

// Err is the first failure to write.
func (j *Journal) Err() error {
	if j == nil || j.failure.Load() == nil {
		return nil
	}
	return *j.failure.Load()
}

func (j *Journal) note(o *outcome) {
	if j != nil {
		j.write(o)
	}
}

func (j *Journal) write(o *outcome) {
	record := make([]byte, 0, recordBytes)
	for _, x := range o.figures {
		record = binary.LittleEndian.AppendUint64(record, math.Float64bits(x))
	}
	record = append(binary.LittleEndian.AppendUint64(record, math.Float64bits(o.largest)), 1)
	first, step, _ := trialsOf(j.shard, 0)
	place := (o.trial-first)/step*int64(j.sets) + int64(o.row%j.sets)
	if _, err := j.file.WriteAt(record, j.start+place*recordBytes); err != nil {
		j.failure.CompareAndSwap(nil, new(err))
	}
}

// Logged is one fault set and what it did. Its figures are exact, and so have no intervals.
type Logged struct {
	Trial              int64
	Row                int // the only one, if each row has faults of its own
	Faults             fault.Set
	Changed, NonFinite int // rows
	Figures
}

// Read visits the fault sets of a campaign that has run, in the order of trials and rows.
func (j *Journal) Read(ctx context.Context, subject *Subject, t *Totals, visit func(*Logged) error) error {
	s, err := newSampler(subject.Network, subject.Rows, t.Plan)
	if err != nil {
		return err
	}
	records, d := bufio.NewReaderSize(io.NewSectionReader(j.file, j.start, j.End(t)-j.start), 1<<16), s.drawer()
	first, step, _ := trialsOf(j.shard, 0)
	var hits []changes.Hit
	var record [recordBytes]byte
	for place := range t.Tally.All.Sets {
		if _, err := io.ReadFull(records, record[:]); err != nil || record[recordBytes-1] == 0 {
			return cmp.Or(j.Err(), errors.New("some trials are missing from "+j.file.Name()+": delete it, and run the campaign again"))
		}
		at := func(i int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(record[8*i:])) }
		l := Logged{Trial: first + place/int64(j.sets)*step, Row: int(place % int64(j.sets)), Changed: int(at(changedRows)), NonFinite: int(at(brokenRows))}
		hits = d.draw(hits, l.Trial, l.Row)
		l.Faults = s.setOf(hits)
		l.Figures = t.figuresOfOne(at)
		if err := cmp.Or(ctx.Err(), visit(&l)); err != nil {
			return err
		}
	}
	return nil
}

// figuresOfOne takes a record's numbers by their place. A set of one row has no accuracy or error.
func (t *Totals) figuresOfOne(at func(int) float64) Figures {
	rows := float64(t.rowsPerSet())
	f := Figures{Sets: 1, MaxDeviation: at(figureCount), NonFiniteRate: Estimate{Value: at(brokenRows) / rows}}
	if t.Classifier {
		f.SDCRate = &Estimate{Value: at(changedRows) / rows}
	}
	if t.HasLabels && !t.Plan.PerRow {
		f.Accuracy = &Estimate{Value: t.accuracy(int(at(lostRows)))}
	}
	if values := (rows - at(brokenRows)) * float64(t.Outputs); values > 0 {
		f.MeanSquaredDeviation, f.MeanDeviation = &Estimate{Value: at(squaredDeviation) / values}, &Estimate{Value: at(absoluteDeviation) / values}
		if t.HasTargets && !t.Plan.PerRow {
			f.MSE = &Estimate{Value: max(0, t.healthyMSE()+at(addedError)/values)}
		}
	}
	return f
}
