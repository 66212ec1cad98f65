package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"ftnet/configs"
	"ftnet/internal/atomicfile"
	"ftnet/lint"
	"ftnet/lint/harden"
	"ftnet/lint/repair"
	"ftnet/lint/report"
	"ftnet/models/modelfile"
)

type hardenFlags struct {
	output, format string
	extraNeurons   *int
	clip           bool
}

func (a *app) hardenCommand() *cobra.Command {
	var f hardenFlags
	var extra int
	cmd := &cobra.Command{
		Use:   "harden MODEL --output FILE",
		Short: "Write a network with the same function that tolerates more faults",
		Long: `harden splits the neurons or channels that matter into copies that share their outgoing weights, and removes
those that are proved constant. It needs no retraining. The copies must fail independently of one another.

With --epsilon, --min-certified-accuracy or --spec it adds as few neurons as it can to certify the requirement.
With --extra-neurons alone it gets the most from that many. The default is one fault.
Against exponent flips in a float model, --clip first limits each neuron to the range that it was seen or proved to have.
The verdict and the exit status come from linting the written file.

For a quantised model under weight-bit-flip, it gives the least memory to protect that it can find, and writes no model.`,
		Example: `  ftlint harden net.onnx --output hard.onnx --data rows.csv --extra-neurons 50
  ftlint harden controller.onnx --output hard.onnx --spec never-climb.vnnlib
  ftlint harden net.pt --output hard.pt --input-range=-1:1 --faults 2 --epsilon 0.1
  ftlint harden net.onnx --output hard.onnx --data rows.csv --extra-neurons 256 --clip --fault-model weight-bit-flip --protect output-layer`,
		Args: arguments(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if extra < -1 || extra == -1 && cmd.Flags().Changed("extra-neurons") {
				return fmt.Errorf("--extra-neurons %d: give a number from 0 up", extra)
			}
			if extra >= 0 {
				f.extraNeurons = &extra
			}
			return a.harden(cmd.Context(), paths[0], f)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "write the network to `FILE`, ending in .onnx or, for a plain chain, .pt or .safetensors; for a quantised model, the bits to protect to a .csv")
	flags.StringVar(&f.format, "format", "table", "`FORMAT` of the summary: table or json")
	flags.IntVar(&extra, "extra-neurons", -1, "add at most `N` neurons in all")
	flags.Lookup("extra-neurons").DefValue = "0" // so that the help shows no default
	flags.BoolVar(&f.clip, "clip", false, "may clip activations, which changes the function outside the ranges seen")
	configs.AddLintFlags(flags, configs.ModelFlags|configs.DataFlags|configs.FaultFlags|configs.HardwareFlags|configs.RequirementFlags|configs.LimitFlags)
	configs.AddRequirementFlag(flags, "repair for the requirement that the config lists under this `ID`")
	flags.Lookup("time-limit").Usage = "the `TIME` for the whole command (default " + repair.DefaultTime.String() + ")"
	return cmd
}

func (a *app) loadToHarden(path string) (*lint.Job, error) {
	settings, err := a.oneRequirement(path)
	if err != nil {
		return nil, err
	}
	if settings.Campaign != nil {
		return nil, fmt.Errorf("%s is a campaign, and harden repairs a model for a proof: name another requirement", settings.Listing.ID)
	}
	a.noteList(path)
	return repair.Load(path, settings)
}

func (a *app) harden(ctx context.Context, path string, f hardenFlags) error {
	format, err := report.ParseFormat(f.format)
	if err != nil || format != report.Table && format != report.JSON {
		return fmt.Errorf("--format %s: harden prints table or json; lint the written file for other reports", f.format)
	}
	started := time.Now()
	job, err := a.loadToHarden(path)
	if err != nil {
		return err
	}
	if err := a.checkHardenOutput(f.output, job); err != nil {
		return err
	}
	show, done := a.proofProgress(filepath.Base(path))
	options := repair.Options{Output: f.output, ExtraNeurons: f.extraNeurons, Clip: f.clip, Progress: show}
	if job.Model.Network.Coded() {
		summary, err := repair.Protect(ctx, job, started, options)
		done()
		if err != nil {
			return a.hardenFailed(path, err)
		}
		err = a.finish([]*lint.Result{summary.Result}, report.WriteProtecting(a.stdout, format, summary, a.screen()))
		if summary.Unwritten != "" {
			a.complain(fmt.Errorf("%s is not written, as a quantised model stays as it is: name a .csv for the list of bits", summary.Unwritten))
			return cmp.Or(err, errFailed)
		}
		return err
	}
	summary, err := repair.Run(ctx, job, started, options)
	done()
	if err != nil {
		return a.hardenFailed(path, err)
	}
	return a.finish([]*lint.Result{summary.After.Result}, report.WriteHardening(a.stdout, format, summary, a.screen()))
}

// checkHardenOutput lets a quantised model, which gets only a list, go without one.
func (a *app) checkHardenOutput(path string, job *lint.Job) error {
	writable := modelfile.CheckWritable
	switch coded := job.Model.Network.Coded(); {
	case path == "" && coded:
		return nil
	case path == "":
		return errors.New("name the file to write, as in: --output hardened.onnx")
	case coded:
		writable = atomicfile.CheckWritable
	}
	return errors.Join(a.checkOutputs([]output{{path: path}}, job.Settings, job.Path), writable(path))
}

// hardenFailed gives a requirement that cannot be met the status of one that is missed.
func (a *app) hardenFailed(path string, err error) error {
	err = fmt.Errorf("%s: %w", path, err)
	if errors.Is(err, harden.ErrCannotHelp) || errors.Is(err, repair.ErrProtectionCannotHelp) {
		a.complain(err)
		return errFailed
	}
	return err
}
