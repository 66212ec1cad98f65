package harden

import (
	"slices"
	"strings"
	"testing"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func TestCopiesStopWhereTheyOnlySlowTheProof(t *testing.T) {
	rng := testnet.Rand(1)
	q := prove.Question{Network: testnet.MLP(rng, models.NewActivation(models.ReLU), 8, 32, 32, 32, 32, 1), Box: slices.Repeat(models.Box{{Lo: -1, Hi: 1}}, 8)}
	q.Count = fault.Count{1}
	q.Budget = models.PerOutput{0.9 * testnet.Worst(q.Network, q.Box, q.Behaviour, q.Count, testnet.Rows(rng, q.Box, 50))}
	repair := mustHarden(t, Request{Question: q})
	if repair.Added > defaultPlacesForAnyNetwork/2 || !strings.Contains(repair.Shortfall, "only slowed it: raise --work-limit") {
		t.Errorf("%d neurons were added. %s", repair.Added, repair.Shortfall)
	}
}
