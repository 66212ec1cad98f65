// Package progress keeps one line on a terminal that says how far a long job has come.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"ftnet/internal/plain"
)

const (
	delay    = 300 * time.Millisecond // a job shorter than this shows nothing
	interval = 100 * time.Millisecond // between two drawings on a terminal
	logEvery = 15 * time.Second       // between two lines in a log
	barWidth = 20
)

// Line shows one job's progress. On a terminal it redraws a bar in place. In a log, such as a CI
// job's, it writes a plain line now and then. A nil Line shows nothing. It is for one goroutine.
type Line struct {
	w       io.Writer
	label   string
	columns int // 0 in a log
	now     func() time.Time
	start   time.Time
	next    time.Time // nothing is drawn before this
	drawn   int       // columns that the bar now covers
}

// New starts the clock for a job. The writer is normally standard error.
func New(w io.Writer, label string) *Line { return newLine(w, label, Columns(w), time.Now) }

func newLine(w io.Writer, label string, columns int, now func() time.Time) *Line {
	line := &Line{w: w, label: label, columns: columns, now: now, start: now()}
	line.next = line.start.Add(logEvery)
	if columns > 0 {
		line.next = line.start.Add(delay)
	}
	return line
}

// Columns is the width of the terminal that w writes to, or 0 if it is not a terminal.
func Columns(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
		return columns
	}
	return 80
}

// EnableColour readies the terminal that w writes to for colour codes, and reports whether there
// is one that takes them. A [Line] uses no codes.
func EnableColour(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && Columns(file) > 0 && enableEscapes(file)
}

// Due reports whether [Line.Update] would draw now, so that a hot loop can skip making a status.
func (l *Line) Due() bool { return l != nil && !l.now().Before(l.next) }

// Update reports the share of the job that is done, from 0 to 1, and a few words about it.
func (l *Line) Update(done float64, status string) {
	if !l.Due() {
		return
	}
	if !(done > 0) {
		done = 0
	}
	done = min(done, 1)
	now := l.now()
	figures := fmt.Sprintf("%3d%% %s  %s", int(100*done), now.Sub(l.start).Round(time.Second), status)
	if l.columns == 0 {
		l.next = now.Add(logEvery)
		fmt.Fprintln(l.w, plain.Line(l.label+": "+figures))
		return
	}
	l.next = now.Add(interval)
	filled := int(done * barWidth)
	l.draw(fmt.Sprintf("%s [%s%s] %s", l.label, strings.Repeat("=", filled), strings.Repeat(" ", barWidth-filled), figures))
}

// Clear takes the bar off the terminal. Call it before any other output, and when the job ends.
func (l *Line) Clear() {
	if l != nil && l.drawn > 0 {
		l.draw("")
		fmt.Fprint(l.w, "\r")
	}
}

// draw pads with spaces where an escape sequence would need a terminal that knows it.
func (l *Line) draw(text string) {
	runes := []rune(plain.Line(text))
	runes = runes[:min(len(runes), l.columns-1)]
	fmt.Fprintf(l.w, "\r%-*s", l.drawn, string(runes))
	l.drawn = len(runes)
}
