package verify

import (
	"cmp"
	"context"
	"math"

	"ftnet/lint/prove"
	"ftnet/lint/reliability"
)

// claimedCensus is what the report's failure rate is worked out from, or nil.
func (v *verifier) claimedCensus() *reliability.Census {
	if v.Stored.Reliability == nil {
		return nil
	}
	return &v.Stored.Reliability.Census
}

// censusFits reports whether there is a census just where one is asked for, with counts that can be computed with.
func (v *verifier) censusFits() bool {
	c := v.claimedCensus()
	if c == nil || v.job.Terms.UpsetRate == 0 {
		return c == nil && v.job.Terms.UpsetRate == 0
	}
	return 0 <= c.WitnessedBits && c.WitnessedBits <= c.CriticalBits && c.CriticalBits <= c.Bits && c.Bits > 0 &&
		c.BrokenRows >= 0 && c.CertifiedFlips >= 0 && c.CertifiedFlips <= math.MaxInt32
}

// countAgain takes the census again, with a little more work than the report's had.
func (v *verifier) countAgain(ctx context.Context) error {
	claimed := v.claimedCensus()
	if claimed == nil {
		return nil
	}
	const leastWork = 2000
	spent := min(max(claimed.Work, 0), math.MaxInt64/2)
	work := cmp.Or(v.options.Work, spent+spent/4+leastWork)
	fresh, err := v.job.TakeCensus(ctx, prove.Limits{Time: prove.NoTimeLimit, Work: work, Progress: v.options.Progress})
	switch {
	case ctx.Err() != nil:
		return errInterrupted
	case err != nil:
		return err
	case fresh.Supports(*claimed, v.job.Question().Rows.Rows):
		v.Checked = append(v.Checked, "the critical bits behind the failure rate, counted again")
	default:
		v.problem("reliability: its counts are not borne out with a --work-limit of %d: of %d bits, from %d to %d are critical, they break %d rows, and %d flips are certified",
			work, fresh.Bits, fresh.WitnessedBits, fresh.CriticalBits, fresh.BrokenRows, fresh.CertifiedFlips)
	}
	return nil
}
