package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"ftnet/internal/plain"
	"ftnet/trainer/study"
)

func sweepCommand() *cobra.Command {
	var (
		config  configFlags
		options study.SweepOptions
	)
	command := &cobra.Command{
		Use:   "sweep --vary KEY=A,B,...",
		Short: "Train at several settings, and chart accuracy against certified tolerance",
		Long: `sweep trains and lints a model for every combination of the varied settings. It saves the models,
sweep.csv and sweep.svg. The exit status is 2 if a point could not run, and else 0.`,
		Example: `  fttrain sweep --config configs/robust.yaml --vary model.hidden=64,128,256,512
  fttrain sweep --vary model.k=0.25,1,4 --vary 'model.hidden=[32,32],[64,64]'
  fttrain sweep --vary loss.certified=0,0.3,0.7,1 --vary seed=1,2,3`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			options.Config, err = config.file()
			if err != nil {
				return err
			}
			options.Set = config.set
			return saved(command, options.Folder, study.Sweep(command.Context(), options, command.OutOrStdout(), command.ErrOrStderr()))
		},
	}
	config.addTo(command)
	command.Flags().StringArrayVar(&options.Vary, "vary", nil, "a setting and its values, as `KEY=A,B,...`; may be repeated")
	command.Flags().StringVarP(&options.Folder, "output", "o", "sweep", "the `FOLDER` for the results")
	return command
}

func rbfStudyCommand() *cobra.Command {
	var options study.RBFOptions
	command := &cobra.Command{
		Use:   "rbf-study",
		Short: "Compare ways to fit an RBF network whose nodes crash at random",
		Long: `rbf-study runs the experiments of Sum's paper on the Hermite function: error against fault rate for
the multi-node objective, the pseudo-inverse, weight decay, Tipping's regulariser and Chen's; the
cost of a wrong rate; and the regularisers' eigenvalues. It saves them as CSV and SVG files.`,
		Example: "  fttrain rbf-study\n  fttrain rbf-study --rows 500 --noise-variance 0.01 --output quiet",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return saved(command, options.Folder, study.RBF(command.Context(), options, command.OutOrStdout()))
		},
	}
	flags := command.Flags()
	flags.IntSliceVar(&options.Rows, "rows", []int{200, 1000}, "the `SIZES` of training set")
	flags.IntVar(&options.Seeds, "seeds", 20, "take medians over `N` training sets of each size")
	flags.Float64Var(&options.NoiseVariance, "noise-variance", 0.04, "the `VARIANCE` of the noise on the targets")
	flags.StringVarP(&options.Folder, "output", "o", "rbf-study", "the `FOLDER` for the results")
	return command
}

// saved says where the results are, unless the study failed.
func saved(command *cobra.Command, folder string, err error) error {
	if err == nil {
		fmt.Fprintln(command.OutOrStdout(), "Tables and charts are in", plain.Line(folder))
	}
	return err
}
