package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ftnet/internal/plain"
	"ftnet/lint/rules"
)

func (a *app) explainCommand() *cobra.Command {
	var folder string
	cmd := &cobra.Command{
		Use:   "explain [RULE]",
		Short: "List the rules, or explain one",
		Example: `  ftlint explain
  ftlint explain FT003
  ftlint explain dead-neurons --fixture demo     write a small model that the rule reports`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, keys []string) error {
			if len(keys) == 0 && folder != "" {
				return errors.New("--fixture needs a rule, as in: ftlint explain FT003 --fixture demo")
			}
			if len(keys) == 0 {
				listRules(a.stdout)
				return nil
			}
			rule, err := rules.Find(keys[0])
			if err != nil {
				return err
			}
			return explainRule(a.stdout, rule, folder)
		},
	}
	for _, rule := range rules.All() {
		cmd.ValidArgs = append(cmd.ValidArgs, cobra.CompletionWithDesc(rule.ID, rule.Summary))
	}
	cmd.Flags().StringVar(&folder, "fixture", "", "write the rule's example into a new `FOLDER`")
	return cmd
}

func listRules(w io.Writer) {
	for _, rule := range rules.All() {
		fmt.Fprintf(w, "%s  %-24s %-8s %s\n", rule.ID, rule.Name, rule.Severity, rule.Summary)
	}
	fmt.Fprintln(w, "\nftlint explain RULE gives the reason and the fix.")
}

func explainRule(w io.Writer, rule *rules.Rule, folder string) error {
	const width = 96
	try := fmt.Sprintf("ftlint explain %s --fixture demo && cd demo", rule.ID)
	if folder != "" {
		if files, _ := os.ReadDir(folder); len(files) > 0 {
			return fmt.Errorf("--fixture: %s is not empty: name a new folder", folder)
		}
		if err := rule.Fixture.Write(folder); err != nil {
			return err
		}
		try = plain.Line(plain.Command("cd", folder))
	}
	fmt.Fprintf(w, "%s %s (%s): %s\n", rule.ID, rule.Name, rule.Severity, rule.Summary)
	for _, part := range [][2]string{{"Why", rule.Reason}, {"Fix", rule.Fix}, {"Example", rule.Fixture.About}} {
		fmt.Fprintf(w, "\n%s\n  %s\n", part[0], strings.Join(plain.Wrap(part[1], width), "\n  "))
	}
	fmt.Fprintf(w, "\n    %s\n    %s\n", try, rule.Fixture.Command())
	return nil
}
