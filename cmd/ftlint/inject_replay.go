package main

import (
	"github.com/spf13/cobra"

	"ftnet/lint"
	"ftnet/lint/campaign"
	"ftnet/models"
)

// trialFlags lets eval replay any trial of a campaign, with its weight faults and bit flips.
type trialFlags struct {
	campaign string
	number   int64
}

func (t *trialFlags) define(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.campaign, "campaign", "", "the `PLAN` of a campaign, as ftlint inject prints it, to replay a --trial of")
	cmd.Flags().Int64Var(&t.number, "trial", 0, "apply the faults of that campaign's trial `N`")
	cmd.MarkFlagsRequiredTogether("campaign", "trial")
	for _, other := range []string{"input", "crash", "fault"} {
		cmd.MarkFlagsMutuallyExclusive("campaign", other)
	}
}

func (t *trialFlags) given() bool { return t.campaign != "" }

// replay gives the trial's outputs on count rows of the job's data.
func (t *trialFlags) replay(job *lint.Job, first, count int) (models.Matrix, error) {
	return campaign.Replay(job, t.campaign, t.number, first, first+count)
}
