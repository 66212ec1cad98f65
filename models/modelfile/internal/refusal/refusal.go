// Package refusal lets a reader give up on a file from deep inside a parser or an interpreter.
// A refusal unwinds the stack as far as [Catch], and never leaves package modelfile.
package refusal

import (
	"fmt"
	"strings"
)

// ExportCure is the advice for a file that does not say what its model computes.
const ExportCure = "save the model with its graph instead, by torch.export.save, torch.jit.script or torch.onnx.export"

type raised struct{ err error }

// Raise gives up with a message formatted as by [fmt.Errorf].
func Raise(format string, args ...any) {
	panic(raised{fmt.Errorf(format, args...)})
}

// Damaged gives up on a file that breaks the rules of its own format.
func Damaged(format string, args ...any) {
	Raise("the file is truncated or damaged: %w; copy or save it again", fmt.Errorf(format, args...))
}

// Check gives up on a file that could not be read or decoded.
func Check(err error) {
	if err != nil {
		Damaged("%w", err)
	}
}

// Catch runs work and returns the refusal that it raised, if any.
func Catch(work func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case raised:
			err = r.err
		default:
			panic(r)
		}
	}()
	work()
	return nil
}

// Within runs work, and names the place in any refusal that it raises.
func Within(place string, work func()) {
	if err := Catch(work); err != nil {
		Raise("%s: %w", place, err)
	}
}

// List quotes the first few names, for a message.
func List(names []string) string {
	const most = 12
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
