package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"ftnet/configs"
	"ftnet/internal/version"
	"ftnet/lint"
	"ftnet/lint/harden"
	"ftnet/lint/prove"
	"ftnet/lint/report"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
)

type hardenFlags struct {
	output, format string
	extraNeurons   *int
}

func (a *app) hardenCommand() *cobra.Command {
	var f hardenFlags
	var extra int
	cmd := &cobra.Command{
		Use:   "harden MODEL --output FILE",
		Short: "Write a network with the same function that tolerates more faults",
		Long: `harden splits the neurons that matter into copies that share their outgoing weights, and removes neurons
that are proved constant. It needs no retraining. The copies must fail independently of one another.

With --epsilon or --min-certified-accuracy it adds as few neurons as it can to certify the requirement.
With --extra-neurons alone it gets the most from that many. The default is one fault.
The verdict and the exit status come from linting the written file.`,
		Example: `  ftlint harden net.onnx --output hard.onnx --data rows.csv --extra-neurons 50
  ftlint harden net.pt --output hard.pt --input-range=-1:1 --faults 2 --epsilon 0.1`,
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
	flags.StringVarP(&f.output, "output", "o", "", "write the network to `FILE`, ending in .pt, .safetensors or .onnx")
	flags.StringVar(&f.format, "format", "table", "`FORMAT` of the summary: table or json")
	flags.IntVar(&extra, "extra-neurons", -1, "add at most `N` neurons in all")
	flags.Lookup("extra-neurons").DefValue = "0" // so that the help shows no default
	configs.AddLintFlags(flags, configs.ModelFlags|configs.DataFlags|configs.FaultFlags|configs.RequirementFlags|configs.LimitFlags)
	return cmd
}

func (a *app) harden(ctx context.Context, path string, f hardenFlags) error {
	format, err := report.ParseFormat(f.format)
	if err != nil || format != report.Table && format != report.JSON {
		return fmt.Errorf("--format %s: harden prints table or json; lint the written file for other reports", f.format)
	}
	if f.output == "" {
		return errors.New("name the file to write, as in: --output hardened.onnx")
	}
	job, err := a.load(path)
	if err != nil {
		return err
	}
	if err := errors.Join(a.checkOutputs([]output{{path: f.output}}, job.Settings, path), modelfile.CheckWritable(f.output)); err != nil {
		return err
	}
	if job.Terms.Faults == nil {
		job.Settings.Faults, job.Terms.Faults = fault.Count{1}, fault.Count{1}
	}
	show, done := a.proofProgress(filepath.Base(path))
	summary, err := hardenJob(ctx, job, f, show)
	if done(); errors.Is(err, harden.ErrCannotHelp) {
		a.complain(fmt.Errorf("%s: %w", path, err))
		return errFailed
	} else if err != nil {
		return err
	}
	return a.finish([]*lint.Result{summary.After.Result}, report.WriteHardening(a.stdout, format, summary, a.screen()))
}

func hardenJob(ctx context.Context, job *lint.Job, f hardenFlags, show func(prove.Progress)) (*report.Hardening, error) {
	// Each proof on the way gets half of the limit, so that linting the result proves it again with ease.
	limits := job.Limits()
	if limits.Work, limits.Progress = (limits.Work+1)/2, show; limits.Time > 0 {
		limits.Time /= 2
	}
	request := harden.Request{Question: job.Question(), ConstantOver: constantOver(job.Terms), ExtraNeurons: f.extraNeurons, Limits: limits}
	if f.extraNeurons != nil && job.Settings.Epsilon == nil && job.Settings.MinCertifiedAccuracy == nil {
		// The user asked for neurons. A threshold that is only in the record may well be met with none.
		request.Budget, request.MinAccuracy = nil, nil
	}
	repair, err := harden.Harden(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := modelfile.Write(f.output, repair.Network, hardenedRecord(job, repair, request.ConstantOver)); err != nil {
		return nil, err
	}

	summary, written := &report.Hardening{Repair: repair}, job.Settings
	written.Activations, written.Select, written.LayerOrder = nil, "", nil // the new file records them
	if summary.Before, err = assess(ctx, job.Path, job.Settings, repair.HeldOut, show); err == nil {
		summary.After, err = assess(ctx, f.output, written, repair.HeldOut, show)
	}
	return summary, err
}

// constantOver is the box on which a neuron must be constant to go. A data set's extent only
// samples the inputs, so it is widened: a neuron that is merely silent on the data stays.
func constantOver(terms lint.Terms) models.Box {
	if terms.BoxSource != lint.Measured {
		return terms.Box
	}
	margin, box := 0.0, make(models.Box, len(terms.Box))
	for _, v := range terms.Box {
		margin = max(margin, 2*v.Width(), v.Magnitude())
	}
	for j, v := range terms.Box {
		box[j] = models.Interval{Lo: v.Lo - margin, Hi: v.Hi + margin}
	}
	return box
}

func hardenedRecord(job *lint.Job, repair *harden.Repair, box models.Box) models.Record {
	record, notes := job.Model.Record, map[string]string{}
	if len(repair.Removed) > 0 && job.Terms.BoxSource == lint.Given {
		record.Box = box // outside it, the removed neurons may not be constant
	}
	if nominal := record.Nominal; nominal != nil && nominal.Fits(job.Model.Network) {
		record.Nominal = &models.Nominal{Error: models.PerOutput{slices.Max(nominal.Error) + repair.Change}, MeasuredOn: nominal.MeasuredOn, Network: repair.Network.Digest()}
	}
	if record.Provenance != nil {
		maps.Copy(notes, record.Provenance.Notes)
	}
	notes["hardened_from_sha256"] = job.Model.SHA256
	record.Provenance = &models.Provenance{Tool: "ftlint harden", Version: version.Number, Notes: notes}
	return record
}

// assess lints a file, and proves its accuracy on the rows that were held out.
func assess(ctx context.Context, path string, settings configs.Lint, heldOut []int, show func(prove.Progress)) (report.Assessed, error) {
	job, err := lint.Load(path, settings)
	if err != nil {
		return report.Assessed{}, err
	}
	assessed := report.Assessed{Neurons: job.Model.Network.Neurons(), MultiplyAdds: job.Model.Network.MultiplyAdds()}
	if assessed.Result, err = job.Run(ctx, lint.Options{Progress: show}); err != nil || heldOut == nil {
		return assessed, err
	}
	q := job.Question()
	labels := q.Labels
	q.Rows, q.Labels, q.Budget, q.MinAccuracy = q.Rows.Pick(heldOut), nil, nil, nil
	for _, row := range heldOut {
		q.Labels = append(q.Labels, labels[row])
	}
	answer, _, err := prove.Decide(ctx, q, job.Limits())
	if err == nil {
		assessed.HeldOutCertified = new(float64(answer.Rows.Certified) / float64(len(heldOut)))
	}
	return assessed, err
}
