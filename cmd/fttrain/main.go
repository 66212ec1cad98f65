// Command fttrain trains networks that tolerate neuron faults, and certifies what it saves.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"ftnet/internal/plain"
	"ftnet/internal/program"
)

// The exit statuses.
const (
	statusFine        = 0
	statusMissed      = 1
	statusCouldNotRun = 2
)

// errMissed ends a run whose model was saved, and whose report has said what it misses.
var errMissed = errors.New("the requirement is not certified")

func main() { os.Exit(run(program.Context(), os.Args[1:], os.Stdout, os.Stderr)) }

func run(ctx context.Context, arguments []string, stdout, stderr io.Writer) int {
	command := trainCommand()
	command.AddCommand(initCommand(), tuneCommand(), sweepCommand(), rbfStudyCommand())
	command.SetArgs(append([]string{}, arguments...)) // nil would mean os.Args
	output := &program.Output{Writer: stdout}
	command.SetOut(output)
	command.SetErr(stderr)
	switch err := output.Outcome(command.ExecuteContext(ctx), errMissed); {
	case err == nil:
		return statusFine
	case errors.Is(err, errMissed):
		return statusMissed
	default:
		fmt.Fprintln(stderr, "fttrain:", plain.Lines(err.Error()))
		return statusCouldNotRun
	}
}
