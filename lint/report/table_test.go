package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

func TestTheFirstScreenHoldsTheVerdictOneStepAndThirtyLayers(t *testing.T) {
	t.Chdir(t.TempDir())
	widths := append(slices.Repeat([]int{4}, 31), 1)
	must(t, modelfile.Write("deep.pt", testnet.MLP(testnet.Rand(1), models.NewActivation(models.Sigmoid), widths...), models.Record{}))
	var page strings.Builder
	result := linted(t, "deep.pt", "--input-range=-1:1 --faults 1 --epsilon 0.001 --work-limit 200")
	must(t, Write(&page, Table, []*audit.Result{result}, Options{}))
	lines := strings.Split(page.String(), "\n")
	screen := strings.Join(lines[:30], "\n")
	if !strings.HasPrefix(lines[1], "Verdict   violated") || strings.Count(screen, "\nNext ") != 1 || strings.Count(screen, "deep.pt --input-range") != 1 {
		t.Errorf("the first screen lacks the verdict, or has not one step:\n%s", screen)
	}
	for layer := 1; layer <= 30; layer++ {
		if !regexp.MustCompile(fmt.Sprintf(`(?m)(^ +|   )%d +[\d.]+ +[\d.]+ `, layer)).MatchString(screen) {
			t.Fatalf("the first screen lacks layer %d:\n%s", layer, screen)
		}
	}
	var both strings.Builder
	must(t, Write(&both, Table, []*audit.Result{result, result}, Options{}))
	if !strings.HasPrefix(both.String(), "2 models: 0 passed, 2 failed\n  deep.pt: violated\n") {
		t.Errorf("a long page of two models begins with %.80q", both.String())
	}
	if !strings.Contains(screen, "Tolerates") || !strings.HasSuffix(page.String(), "\ndeep.pt: violated\n") {
		t.Errorf("the page lacks the tolerances, or its last line:\n%s", page.String())
	}
}
