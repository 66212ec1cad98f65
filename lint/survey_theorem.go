package lint

import (
	"context"
	"math"

	"ftnet/lint/prove"
)

// survey proves nothing, which is sound. It stands in until package prove has a Survey.
func survey(_ context.Context, q prove.Question, _ prove.Limits, _ bool) (*prove.Findings, error) { //nolint:unparam // as prove.Survey
	open := prove.Bracket{Proved: math.Inf(1)}
	found := &prove.Findings{Effort: prove.Effort{Stopped: prove.Finished}}
	for range q.Model.Sites(q.Network) {
		found.Layers = append(found.Layers, prove.Layer{OneFault: open})
	}
	if q.Count != nil {
		found.Requirement = &prove.Answer{Bracket: open}
		if q.Budget != nil || q.MinAccuracy != nil {
			found.Requirement.Verdict = prove.Unknown
		}
	}
	return found, nil
}
