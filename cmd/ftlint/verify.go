package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ftnet/configs"
	"ftnet/internal/plain"
	"ftnet/lint/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	options := verify.Options{Expect: map[string]string{}}
	question := pflag.NewFlagSet("question", pflag.ContinueOnError)
	cmd := &cobra.Command{
		Use:   "verify REPORT.json MODEL",
		Short: "Check a stored report against a model",
		Long: `verify takes only the question from a JSON report. It checks the hashes, works out the facts and
the verdict again, replays each witness and proves each bound again. It runs campaigns again from their
seeds, those of ftlint inject too.

It needs none of the flags that made the report. Any that you give, such as --activation, --faults or
--epsilon, must ask the report's own question, so that a true report on an easier one does not pass.
With --config, the report must hold just the requirements that the config gives the model.

Exit status: 0 the report is true of the model, whatever its verdict; 1 it is not; 2 could not run.`,
		Example: `  ftlint model.pt --output report.json
  ftlint verify report.json model.pt
  ftlint verify report.json model.pt --faults 2 --epsilon 0.1
  ftlint verify report.json model.pt --config .ftlint.yaml
  ftlint verify report.json model.pt --data moved/test.csv`,
		Args:             arguments(2),
		PersistentPreRun: func(*cobra.Command, []string) {}, // it reads no config unasked, and no variable
		RunE: func(cmd *cobra.Command, paths []string) error {
			if options.Work < 0 {
				return errors.New("--work-limit: it must be more than 0")
			}
			question.VisitAll(func(flag *pflag.Flag) {
				if flag.Changed {
					options.Expect[flag.Name] = flag.Value.String()
				}
			})
			if err := a.meantRequirements(cmd.Flags(), paths[1], &options); err != nil {
				return err
			}
			show, done := a.proofProgress("verify")
			options.Progress = show
			verification, err := verify.Report(cmd.Context(), paths[0], paths[1], options)
			done()
			if err != nil {
				return err
			}
			return a.printVerification(verification, paths[0], paths[1])
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Data, "data", "", "the report's data `FILE`, if it has moved")
	flags.StringVar(&options.Labels, "labels", "", "the report's labels `FILE`, if it has moved")
	flags.Int64Var(&options.Work, "work-limit", 0, "the `WORK` for proving each claim again (default: over four times the report's)")
	flags.String("config", "", "the config `FILE` whose requirements the report must hold")
	configs.AddRequirementFlag(flags, "check only the requirements with these `IDS`")
	configs.AddLintFlags(question, configs.AllFlags&^configs.ReportFlags)
	flags.AddFlag(question.Lookup("spec"))
	flags.Lookup("spec").Usage = "the VNN-LIB `FILE` that the report must be about, wherever it is now"
	question.VisitAll(func(flag *pflag.Flag) {
		if flags.Lookup(flag.Name) == nil {
			flag.Hidden = true // ftlint --help lists them
			flags.AddFlag(flag)
		}
	})
	return cmd
}

// meantRequirements reads what --requirement and --config ask for.
func (a *app) meantRequirements(flags *pflag.FlagSet, path string, options *verify.Options) (err error) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.AddFlag(flags.Lookup(configs.RequirementFlag))
	config := flags.Lookup("config").Value.String()
	own.String("config", "", "")
	if err := own.Set("config", config); err != nil {
		return err
	}
	a.source, err = configs.NewLintSource(own, nil)
	if err != nil {
		return err
	}
	if !a.source.SetsListAside() {
		options.Only = a.source.Picked()
	}
	switch {
	case config == "" && flags.Changed("config"):
		return errors.New("--config: it needs a value")
	case config == "":
		return nil
	case len(options.Expect) > 0:
		return errors.New("say what the report must ask with --config or with flags, but not both")
	}
	options.Meant, err = a.requirementsOf(path)
	if err == nil && options.Meant == nil {
		err = a.noSuchRequirement(strings.Join(options.Only, ","), path)
	}
	return err
}

func (a *app) printVerification(v *verify.Verification, reportPath, modelPath string) error {
	list := func(label string, lines []string) {
		most := 20 * max(len(v.Entries), 1)
		for _, line := range lines[:min(len(lines), most)] {
			fmt.Fprintf(a.stdout, "%-9s%s\n", label, plain.Line(line))
		}
		if len(lines) > most {
			fmt.Fprintf(a.stdout, "%-9sand %d more\n", label, len(lines)-most)
		}
	}
	list("ok", v.Checked)
	list("skipped", v.Skipped)
	list("FAILED", v.Problems)
	if v.Problems != nil {
		fmt.Fprintf(a.stdout, "\nNot verified: %s does not hold for %s.\n", plain.Line(reportPath), plain.Line(modelPath))
		return errFailed
	}
	fmt.Fprintf(a.stdout, "\nVerified: %s holds for %s.", plain.Line(reportPath), plain.Line(modelPath))
	for _, entry := range v.Entries {
		verdict := string(entry.Stored.Verdict())
		if entry.Stored.Campaign != nil || entry.Stored.Error != "" {
			verdict = entry.Stored.Outcome()
		}
		opening := " Its verdict"
		if entry.Stored.ID != "" {
			opening = "\n" + plain.Line(entry.Stored.ID)
		}
		fmt.Fprintf(a.stdout, "%s: %s.\n%s\n", opening, cmp.Or(verdict, "none"), plain.Line(entry.Claim))
	}
	return nil
}
