// Package program holds what ftlint and fttrain do alike as processes.
package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
)

// Context ends at Ctrl-C or SIGTERM, and a second one ends the process at once. From this call on,
// a closed pipe fails a write instead of killing the process, so the other results are still saved.
func Context() context.Context {
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

// Output is standard output. It remembers a failed write, so that no command has to check its own.
type Output struct {
	io.Writer
	failure error
}

func (o *Output) Write(text []byte) (int, error) {
	if o.failure != nil {
		return 0, o.failure
	}
	written, err := o.Writer.Write(text)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		o.failure = fmt.Errorf("cannot write to standard output: %w", err)
	}
	return written, o.failure
}

// Outcome is a command's error together with any failed write. The verdicts are the errors that
// the command has explained in its output, and a failed write takes their place.
func (o *Output) Outcome(err error, verdicts ...error) error {
	if o.failure == nil || errors.Is(err, o.failure) {
		return err
	}
	for _, verdict := range verdicts {
		if errors.Is(err, verdict) {
			return o.failure
		}
	}
	return errors.Join(err, o.failure)
}
