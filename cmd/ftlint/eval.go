package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ftnet/configs"
	"ftnet/internal/atomicfile"
	"ftnet/internal/figure"
	"ftnet/lint"
	"ftnet/lint/report"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
)

type evalFlags struct {
	input                 []float64
	row                   int
	hasRow, hasData, head bool
	crashes, faults       []string
	trial                 trialFlags
	output                string
}

func (a *app) evalCommand() *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use:   "eval MODEL",
		Short: "Print a model's outputs, with or without faults",
		Long: `eval prints the outputs as CSV, in float64 and full precision: before the head, or after it with --head.
With faults, it also says on standard error how far they moved. Layers count from 1; neurons, channels, inputs and rows from 0.`,
		Example: `  ftlint eval model.pt --data rows.csv
  ftlint eval model.pt --data rows.csv --row 12 --crash 1:17,2:3
  ftlint eval cnn.onnx --data rows.npz --crash 1:c3           a whole channel
  ftlint eval model.pt --input=0.5,-1 --fault 1:17=-0.8       a Byzantine neuron
  ftlint eval model.pt --input=0.5,-1 --fault 2:0:17          the connection from 1:17 to 2:0 is cut
  ftlint eval model.tflite --data rows.npz --fault 'w2:0:17^7'     bit 7 of that connection's weight is flipped
  ftlint eval model.tflite --data rows.npz --fault - < faults.txt`,
		Args: arguments(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			f.hasRow, f.hasData = cmd.Flags().Changed("row"), cmd.Flags().Changed("data")
			if err := f.readFaults(cmd.InOrStdin()); err != nil {
				return err
			}
			return a.eval(paths[0], f)
		},
	}
	flags := cmd.Flags()
	flags.Float64SliceVar(&f.input, "input", nil, "one input's `VALUES`, in place of --data")
	flags.IntVar(&f.row, "row", 0, "only row `N` of the data")
	flags.StringArrayVar(&f.crashes, "crash", nil, "neurons that output 0: a `LIST` of LAYER:NEURON or LAYER:cCHANNEL")
	flags.StringArrayVar(&f.faults, "fault", nil, "any faults: a `LIST` of LAYER:NEURON, LAYER:NEURON:FROM (a connection), wLAYER:NEURON:FROM (a weight)\n"+
		"or bLAYER:NEURON (a bias), each with =VALUE or ^BIT; or drift, as ftlint prints it; or - to read standard input")
	flags.BoolVar(&f.head, "head", false, "print what the model returns, after its head and any scaling")
	flags.StringVarP(&f.output, "output", "o", standardOutput, "write the CSV to `FILE`")
	f.trial.define(cmd)
	configs.AddLintFlags(flags, configs.ModelFlags|configs.FormatFlags|configs.DataFlags)
	configs.AddRequirementFlag(flags, "read the model and the rows as the config's requirement with this `ID` does")
	return cmd
}

func (a *app) eval(path string, f evalFlags) error {
	settings, err := a.oneRequirement(path)
	if err != nil {
		return err
	}
	if f.input != nil && (f.hasRow || f.hasData && settings.NumberFormat != models.Int8) { // int8 sets its scales on the data
		return errors.New("give --input, or --data and --row, but not both")
	}
	job, err := lint.Open(path, settings)
	if err != nil {
		return err
	}
	if err := a.checkOutputs([]output{{path: f.output}}, settings, path); err != nil {
		return err
	}
	rows, err := f.rows(job)
	if err != nil {
		return err
	}
	net := job.Model.Network
	faults, err := f.faultSet(net)
	if err != nil {
		return err
	}
	outputs := evaluate(net, rows, faults)
	if f.trial.given() {
		outputs, err = f.trial.replay(job, f.row, rows.Rows)
		if err != nil {
			return err
		}
	}
	var head models.Head
	if f.head {
		head = net.Head
	}
	if f.output == standardOutput {
		err = report.WriteOutputs(a.stdout, head.Returned(outputs))
	} else {
		err = atomicfile.Write(f.output, func(w io.Writer) error { return report.WriteOutputs(w, head.Returned(outputs)) })
	}
	if err != nil {
		return err
	}
	if len(faults) > 0 || f.trial.given() {
		healthy := evaluate(net, rows, nil)
		fmt.Fprintln(a.stderr, report.DescribeChange(healthy, outputs, head, job.Classifies()))
		if f.input == nil && !f.hasRow && job.Classifies() && job.Data.Labels != nil {
			fmt.Fprintln(a.stderr, report.DescribeAccuracies(healthy, outputs, job.Data.Labels))
		}
	}
	return nil
}

// readFaults puts the faults on standard input, with commas or blanks between them, in the place of a "-".
func (f *evalFlags) readFaults(stdin io.Reader) error {
	const mostBytes = 64 << 20
	at := slices.Index(f.faults, "-")
	if at < 0 {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(stdin, mostBytes+1))
	faults := strings.Fields(strings.ReplaceAll(string(text), ",", " "))
	switch {
	case err != nil:
		return fmt.Errorf("--fault -: %w", err)
	case len(text) > mostBytes:
		return errors.New("--fault -: standard input is over the limit of 64 MB")
	case len(faults) == 0:
		return errors.New("--fault -: standard input holds no fault")
	}
	f.faults[at] = strings.Join(faults, ",")
	return nil
}

func (f evalFlags) faultSet(net *models.Network) (fault.Set, error) {
	crashes, err := fault.ParseSet(strings.Join(f.crashes, ","))
	if err != nil {
		return nil, fmt.Errorf("--crash: %w", err)
	}
	if slices.ContainsFunc(crashes, func(f fault.Fault) bool { return f != f.Site() }) {
		return nil, errors.New("--crash: a crashed signal is 0; give other values with --fault")
	}
	others, err := fault.ParseSet(strings.Join(f.faults, ","))
	if err != nil {
		return nil, fmt.Errorf("--fault: %w", err)
	}
	faults := slices.Concat(crashes, others)
	return faults, faults.Validate(net)
}

func (f evalFlags) rows(job *lint.Job) (models.Matrix, error) {
	if f.input == nil || job.Settings.NumberFormat != "" {
		if err := job.ReadInputs(); err != nil {
			return models.Matrix{}, err
		}
	}
	if inputs := job.Model.Network.Inputs(); f.input != nil {
		if len(f.input) != inputs || slices.ContainsFunc(f.input, func(x float64) bool { return !models.Finite(x) }) {
			return models.Matrix{}, fmt.Errorf("--input has %s, and %s takes %s", figure.Count(len(f.input), "value"), job.Path, figure.Count(inputs, "finite number"))
		}
		return models.Matrix{Rows: 1, Cols: inputs, Values: f.input}, nil
	}
	switch {
	case job.Data == nil:
		return models.Matrix{}, errors.New("there is nothing to evaluate: add --data FILE or --input=VALUES")
	case !f.hasRow:
		return job.Data.Inputs, nil
	case f.row < 0 || f.row >= job.Data.Inputs.Rows:
		return models.Matrix{}, fmt.Errorf("--row %d: the data has rows 0 to %d", f.row, job.Data.Inputs.Rows-1)
	}
	return job.Data.Inputs.Slice(f.row, f.row+1), nil
}

// evaluate gives a single row to the reference that witnesses are stated in, to agree to the last bit.
func evaluate(net *models.Network, rows models.Matrix, faults fault.Set) models.Matrix {
	if rows.Rows == 1 {
		return models.Matrix{Rows: 1, Cols: net.Outputs(), Values: faults.Eval(net, rows.Row(0))}
	}
	return batch.Outputs(net, rows, faults)
}
