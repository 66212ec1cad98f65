package main

import (
	"strings"
	"testing"

	"ftnet/internal/testnet"
	"ftnet/models"
	"ftnet/models/modelfile"
)

func TestExtraNeuronsAreSpentThoughTheRecordedRequirementIsMet(t *testing.T) {
	t.Chdir(t.TempDir())
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), 1, 6, 1)
	record := models.Record{Box: models.Box{{Lo: -1, Hi: 1}}, Requirement: &models.Requirement{Faults: []int{1}, Epsilon: models.PerOutput{100.0}}}
	if err := modelfile.Write("model.pt", net, record); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{"": "1 → 11 → 1", " --epsilon 100": "1 → 6 → 1"} {
		status, stdout, stderr := runFtlint(t.Context(), strings.Fields("harden model.pt --output hard.pt --extra-neurons 5"+flags)...)
		if status != 0 || !strings.Contains(stdout, want) {
			t.Errorf("with %q: status %d, and no %s in\n%s%s", flags, status, want, stdout, stderr)
		}
	}
}
