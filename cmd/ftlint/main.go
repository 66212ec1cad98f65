// Command ftlint proves which neuron and connection faults a network tolerates.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ftnet/configs"
	"ftnet/internal/plain"
	"ftnet/internal/program"
	"ftnet/internal/progress"
	"ftnet/internal/version"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/lint/report"
)

func main() { os.Exit(run(program.Context(), os.Args[1:], os.Environ(), os.Stdout, os.Stderr)) }

// A command returns one of these when it has already said what is wrong. Any other error is
// printed, and gives status 2.
var (
	errFailed    = errors.New("a requirement is not certified, or a finding is an error") // status 1
	errCannotRun = errors.New("could not run")                                            // status 2
	errOneShard  = errors.New("one shard has no verdict")
)

// statusOfShard is not 0, so that a gate which lacks its merge fails.
const statusOfShard = 3

// app is what the commands share.
type app struct {
	env    []string
	stdout *program.Output
	stderr io.Writer
	source *configs.LintSource // of a command that has called configs.AddLintFlags

	heading     audit.Heading // of a command that has called settleHeading
	dateIsFixed bool
}

// run is the whole program, and gives its exit status.
func run(ctx context.Context, arguments, env []string, stdout, stderr io.Writer) int {
	a := &app{env: env, stdout: &program.Output{Writer: stdout}, stderr: stderr}
	root := a.lintCommand()
	root.AddCommand(
		a.evalCommand(),
		a.explainCommand(),
		a.hardenCommand(),
		a.injectCommand(),
		a.mergeProofsCommand(),
		a.verifyCommand(),
	)
	addCompletions(root)
	root.Version, root.SilenceErrors, root.SilenceUsage = version.Number, true, true
	root.SetVersionTemplate("ftlint {{.Version}}\n")
	root.PersistentPreRunE = a.readSettings
	root.SetFlagErrorFunc(flagError)
	root.SetArgs(append([]string{}, arguments...)) // cobra takes nil to mean the process's own
	root.SetOut(a.stdout)
	root.SetErr(stderr)
	switch err := a.stdout.Outcome(root.ExecuteContext(ctx), errFailed, errCannotRun, errOneShard); {
	case err == nil:
		return 0
	case errors.Is(err, errFailed):
		return 1
	case errors.Is(err, errOneShard):
		return statusOfShard
	case !errors.Is(err, errCannotRun):
		a.complain(err)
	}
	return 2
}

// complain gives each of several joined errors a line.
func (a *app) complain(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && err.Error() == errors.Join(joined.Unwrap()...).Error() {
		for _, part := range joined.Unwrap() {
			a.complain(part)
		}
		return
	}
	fmt.Fprintln(a.stderr, "ftlint:", plain.Line(err.Error()))
}

func (a *app) readSettings(cmd *cobra.Command, _ []string) (err error) {
	if cmd.Flags().Lookup("config") == nil {
		return nil
	}
	a.source, err = configs.NewLintSource(cmd.Flags(), a.env)
	if err != nil {
		return err
	}
	return a.source.Fill("trials", "exhaustive", "extra-neurons", "clip")
}

// proofProgress shows a prover's progress on standard error. Call done when the proof ends.
func (a *app) proofProgress(label string) (show func(prove.Progress), done func()) {
	line := progress.New(a.stderr, label)
	return func(p prove.Progress) { line.Update(p.Done, p.Status) }, line.Clear
}

// screen is the options for a report on standard output. It has colour only on a terminal.
func (a *app) screen() report.Options {
	refused := slices.ContainsFunc(a.env, func(variable string) bool {
		value, isNoColor := strings.CutPrefix(variable, "NO_COLOR=")
		return isNoColor && value != "" || variable == "TERM=dumb"
	})
	options := a.file()
	options.Colour = !refused && progress.EnableColour(a.stdout.Writer)
	return options
}
