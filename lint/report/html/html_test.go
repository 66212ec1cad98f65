package html_test

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/prove"
	"ftnet/lint/report"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

const markup = `<img src=x onerror="document.title='ran'">`

// assess lints a random network. Its file and its data's columns have markup for names.
func assess(t *testing.T, widths []int, rows string, flags ...string) *audit.Result {
	t.Helper()
	folder := t.TempDir()
	path := filepath.Join(folder, markup+"\u202e.safetensors")
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), widths...)
	if err := modelfile.Write(path, net, models.Record{InputNames: []string{markup, "b"}}); err != nil {
		t.Fatal(err)
	}
	values := map[string]string{"input-range": "-1:1", "work-limit": "20"}
	if rows != "" {
		values["data"] = filepath.Join(folder, "rows.csv")
		if err := os.WriteFile(values["data"], []byte(rows), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		values[name] = value
	}
	settings, err := configs.ParseLint(values)
	if err != nil {
		t.Fatal(err)
	}
	result, err := lint.Run(t.Context(), path, settings, lint.Options{Charts: true})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func passing(t *testing.T) *audit.Result {
	return assess(t, []int{2, 16, 1}, "", "faults=2", "epsilon=5", "fault-rate=0.01", "failure-rate=1e-7", "accepted-risk=1e-4")
}

func failing(t *testing.T) *audit.Result {
	return assess(t, []int{2, 16, 1}, "", "faults=2", "epsilon=0.01", "fault-model=synapse-byzantine")
}

func classifier(t *testing.T) *audit.Result {
	return assess(t, []int{2, 8, 8, 3}, "0.1,0.5,0\n-0.7,0.2,1\n0.9,-0.9,2\n-1,-1,0\n1,1,1\n-0.5,1,2\n", "faults=1", "min-certified-accuracy=0.9")
}

func deep(t *testing.T) *audit.Result {
	return assess(t, []int{2, 6, 7, 6, 7, 6, 7, 6, 7, 6, 7, 6, 7, 2}, "", "faults=1", "epsilon=1", "fault-rate=0.02")
}

func render(t *testing.T, results ...*audit.Result) string {
	t.Helper()
	var page strings.Builder
	if err := report.Write(&page, report.HTML, results, report.Options{}); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func mustHold(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("the report lacks %q", part)
		}
	}
}

func TestTheReportStandsAlone(t *testing.T) {
	page := render(t, passing(t), failing(t), classifier(t), deep(t), lint.Unread(markup, os.ErrNotExist))
	for _, tag := range regexp.MustCompile(`<(script|img|link|iframe|object)|<[^>]* (src|href)="[^#]|url\(|@import`).FindAllString(page, -1) {
		t.Errorf("the page runs or loads something: %s", tag)
	}
	for _, slip := range []string{"\u202e", "<nil>", "&lt;nil&gt;", "ZgotmplZ", "NaN", "%!", `\t`} {
		if strings.Contains(page, slip) {
			t.Errorf("the page holds %q", slip)
		}
	}
	mustHold(t, page, "5 models", "Could not run", "Nothing is claimed", "Accuracy against the number of faults", "Critical connections",
		"Error against the fault rate", "Exact expectation", "Sampled mean")
}

func TestOnlyACertifiedModelThatPassesIsGreen(t *testing.T) {
	result := passing(t)
	mustHold(t, render(t, result), `class="verdict passed"`, "is proved to hold")
	result.Findings = []audit.Finding{{Rule: rules.All()[0].ID, Severity: audit.Error}}
	mustHold(t, render(t, result), `class="verdict failed"`)
	result.Findings = nil
	for verdict, tone := range map[prove.Verdict]string{prove.Violated: "failed", prove.Unknown: "open"} {
		result.Requirement.Verdict = &verdict
		page := render(t, result)
		mustHold(t, page, `class="verdict `+tone)
		if strings.Contains(page, "is proved to hold") {
			t.Errorf("%s reads as proved", verdict)
		}
	}
	mustHold(t, render(t, assess(t, []int{2, 4, 1}, "")), `class="verdict neutral"`, "nothing is certified")
}

func TestFiguresAreRoundedToTheSafeSide(t *testing.T) {
	result := passing(t)
	q := result.Requirement
	q.ProvedBound, q.Witness, q.Budget = 0.123441, &audit.Witness{Error: 0.123399}, models.PerOutput{0.123449}
	result.Layers[0].ProvedBound, result.Layers[0].WitnessError, result.Layers[0].TheoremBound = 0.55551, new(0.44449), audit.Bound(math.Inf(1))
	mustHold(t, render(t, result), `"value">0.123441<`, `"value">0.1233<`, `"value">0.123449<`,
		`<td>unbounded</td><td class="proved">0.5556</td><td class="witnessed">0.4444</td>`)
}

func TestADeepGraphIsCutIntoPagesWithItsWeakLayerMarked(t *testing.T) {
	result := assess(t, append(slices.Repeat([]int{2}, 41), 1), "", "time-limit=0s")
	for i := range result.Layers {
		result.Layers[i].WitnessError = new(1.0)
	}
	result.Layers[36].WitnessError = new(2.0)
	result.Graph[38].From = []int{3, 38}
	page := render(t, result)
	marked := regexp.MustCompile(`<g class="layer worst".*?y="15">(\d+)<`).FindAllStringSubmatch(page, -1)
	if strings.Count(page, `<svg class="diagram"`) != 2 || strings.Count(page, `<g class="layer`) != 41 || len(marked) != 1 || marked[0][1] != "37" {
		t.Errorf("the diagram is not two sheets of 41 layers, with only layer 37 marked: %v", marked)
	}
	if skips := regexp.MustCompile(`M70 \d+H[\d.]+V\d+H66`).FindAllString(page, -1); len(skips) != 2 {
		t.Errorf("one skip should cross both sheets: %q", skips)
	}
}
