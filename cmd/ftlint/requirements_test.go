package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

const caseConfig = `title: The case
author: Ann
work-limit: 30
task: classification
trials: 60
models:
  - path: model.pt
    data: rows.csv
    input-range: -1:1
    protect: [biases]
    bits: 0-3
    inputs: [speed (m/s), {name: angle, unit: rad, count: 2}]
    requirements:
      - {id: R-1, title: Crashes, faults: 1, epsilon: 50, scope: domain}
      - {id: R-2, upset-rate: 1e-12, scrub-interval: 1h, max-fit: 1000}
      - {id: R-3, title: Flips, trials: 6e1, fault-model: weight-bit-flip, max-sdc-rate: 50%}
      - {id: R-4, campaign: yes, fault-source: [weight-noise noise=5%], min-accuracy: 10%}
`

func writeCase(t *testing.T, more string) {
	writeSharded(t)
	writeFile(t, ".ftlint.yaml", caseConfig+more)
}

func readReport(t *testing.T, path string) *audit.Report {
	t.Helper()
	report, err := audit.ReadReport(path)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func verdictsIn(t *testing.T, path string) (text string) {
	t.Helper()
	for _, line := range readReport(t, path).Requirements {
		text += fmt.Sprintf("%s %s; ", line.ID, line.Verdict)
	}
	return text
}

const passingCase = "R-1 certified; R-2 certified; R-3 met; R-4 measured; "

func runWithEnv(t *testing.T, variable, command string) (int, string) {
	var out strings.Builder
	status := run(t.Context(), strings.Fields(command), []string{variable}, &out, &out)
	return status, out.String()
}

func TestEveryFormatCarriesEachRequirement(t *testing.T) {
	writeCase(t, "      - {id: R-5, faults: 8, max-sdc-rate: 0}\n")
	expect(t, 1, "5 requirements: 3 passed, 1 failed, 1 only measured", "-o r.json -o r.html -o r.md -o r.sarif -o r.xml")
	if got := verdictsIn(t, "r.json"); got != passingCase+"R-5 not met; " {
		t.Error(got)
	}
	for file, parts := range map[string][]string{
		"r.html":  {"R-5 does not pass", "R-1: Crashes", ">Not met<", ">Met<", "Ann", "m/s", "Harm by layer and bit", "Protected memory", "Failure rate", readReport(t, "r.json").Digest},
		"r.md":    {"| R-1 | Crashes | ✅ certified |", "| R-5 | - | ❌ not met", "| Author | Ann |", "| 1 to 2 | angle | rad |"},
		"r.sarif": {`"id": "R-3"`, `"verdict": "met"`, `"ruleId": "max-sdc-rate"`, "R-5 (not met): "},
		"r.xml":   {`name="R-1: Crashes"`, `name="verdict of R-2" value="certified"`, `failures="1"`, `message="not met: `},
	} {
		for _, part := range parts {
			if !strings.Contains(readFile(t, file), part) {
				t.Errorf("%s lacks %q", file, part)
			}
		}
	}
	expect(t, 0, "R-5: not met", "verify r.json model.pt --config .ftlint.yaml")
	expect(t, 0, "not judged: R-2, R-4 and R-5", "--requirement r-1,R-3 -o part.json")
	expect(t, 0, "which the report's run left out", "verify part.json model.pt")
	expect(t, 1, "lacks the config's requirement R-2", "verify part.json model.pt --config .ftlint.yaml")

	// A campaign's own command gives its figures, in formats that never speak of a certificate.
	for _, entry := range readReport(t, "r.json").Models[2:] {
		_ = exec.Command("sh", "-c", entry.Command+" -o c.json -o c.html -o c.md -o c.sarif -o c.xml").Run()
		expect(t, 0, entry.Claim, "verify c.json model.pt")
		for _, file := range []string{"c.html", "c.md", "c.sarif", "c.xml"} {
			if text := strings.ToLower(readFile(t, file)); strings.Contains(text, "certified") || !strings.Contains(text, "at 95% confidence") {
				t.Errorf("%s of %s", file, entry.ID)
			}
		}
	}
	writeFile(t, "c.json", strings.Replace(readFile(t, "c.json"), `"not met"`, `"met"`, 1))
	expect(t, 1, "verdict is met in the report", "verify c.json model.pt")
}

func TestNothingWeakensOrDropsARequirement(t *testing.T) {
	writeCase(t, "")
	for _, flags := range []string{"--faults 0", "--epsilon 99", "--protect weights", "--input-range=0:0", "--precision exact"} {
		expect(t, 2, "would change it", flags)
	}
	for _, variable := range []string{"FTLINT_FAULTS=0", "FTLINT_TRIALS=1", "FTLINT_MAX_SDC_RATE=1"} {
		if status, text := runWithEnv(t, variable, ""); status != 2 || !strings.Contains(text, "would change it") {
			t.Errorf("%s: status %d: %s", variable, status, text)
		}
	}
	expect(t, 0, "R-1: certified", "--requirement R-1 --faults 1 --epsilon 5e1 --work-limit 9")
	expect(t, 1, "violated", "--requirement none --epsilon 1e-9")
	expect(t, 2, "but R-1, R-2, R-3 and R-4", "--requirement R-1,R-9")
	expect(t, 2, "needs a value", "--requirement=")
	expect(t, 0, "is met", "inject model.pt --requirement R-3")
	expect(t, 2, "would change it", "inject model.pt --requirement R-3 --trials 5")
	expect(t, 2, "is a proof", "inject model.pt --requirement R-1")
	expect(t, 0, "plays no part", "inject model.pt")
	expect(t, 2, "is a campaign", "harden model.pt --requirement R-3 -o h.pt")
	expect(t, 0, "certified", "harden model.pt --requirement R-1 -o h.pt")

	// What the model had to meet without a list, it still has to.
	writeFile(t, ".ftlint.yaml", "epsilon: 1e-9\n"+caseConfig)
	expect(t, 1, "default: violated", "")
	writeFile(t, ".ftlint.yaml", caseConfig)
	record := models.Record{Requirement: &models.Requirement{Faults: []int{3}, Epsilon: models.PerOutput{1e-9}, NominalError: models.PerOutput{0.5}}}
	if err := modelfile.Write(shardedModel, testnet.MLP(testnet.Rand(2), models.NewActivation(models.ReLU), 3, 20, 12, 3), record); err != nil {
		t.Fatal(err)
	}
	expect(t, 1, "", "-o r.json")
	if got := verdictsIn(t, "r.json"); got != "default violated; "+passingCase {
		t.Error(got)
	}
	expect(t, 0, "Verified", "verify r.json model.pt --config .ftlint.yaml")
	listed := readReport(t, "r.json").Models[1]
	if again, _ := exec.Command("sh", "-c", listed.Command+" --format json").Output(); listed.Terms.Budget[0] != 49.5 || !strings.Contains(string(again), listed.Claim) {
		t.Errorf("the budget is %v, and %s gives %s", listed.Terms.Budget, listed.Command, again)
	}
}

func TestSlipsInAListAreErrors(t *testing.T) {
	writeSharded(t)
	for more, says := range map[string]string{
		"      - {id: r-1, epsilon: 1}":                                 `:18: models.0.requirements.4.id: "r-1" is the ID of an earlier`,
		"  - {path: '*.pt', requirements: [{id: R-2, epsilon: 1}]}":     "is the ID of an earlier",
		"requirements: [{id: R-3, epsilon: 1}]":                         "is the ID of an earlier",
		"      - {epsilon: 1}":                                          "give the requirement an ID",
		"      - {id: default, epsilon: 1}":                             "for itself",
		"      - {id: 'a,b', epsilon: 1}":                               "no comma",
		"      - {id: X, epsilonn: 1}":                                  "did you mean",
		"      - {id: X, faults: 2}":                                    "no threshold",
		"      - {id: X, min-accuracy: 0.9}":                            "this is for a campaign",
		"      - {id: X, campaign: no, epsilon: 1, max-sdc-rate: 0.1}":  "this is for a campaign",
		"      - {id: X, max-sdc-rate: 0.1, min-certified-accuracy: 1}": "this is for a proof",
		"      - {id: X, max-sdc-rate: 0.1, trials: many}":              ":18: models.0.requirements.4.trials",
		"      - {id: X, epsilon: 1, stuck-at: max}":                    "has no effect",
		"    outputs: [a, b]":                                           "names 2 outputs, and the model has 3",
	} {
		writeFile(t, ".ftlint.yaml", caseConfig+more+"\n")
		expect(t, 2, says, "--time-limit 0")
	}
}

func TestNoEditOfACasePasses(t *testing.T) {
	writeCase(t, "")
	expect(t, 0, "", "-o r.json -o r.html")
	for says, edit := range map[string]func(m []*audit.Result) []*audit.Result{
		"should hold the requirements": func(m []*audit.Result) []*audit.Result { return m[1:] },
		"in that order": func(m []*audit.Result) []*audit.Result {
			m[0].ID, m[1].ID = m[1].ID, m[0].ID
			return m
		},
		"the config lists": func(m []*audit.Result) []*audit.Result {
			for _, r := range m {
				r.Listed = r.Listed[:3]
			}
			return m[:3]
		},
		"another question": func(m []*audit.Result) []*audit.Result {
			m[0].Listing, m[1].Listing = m[1].Listing, m[0].Listing
			return []*audit.Result{m[1], m[0], m[2], m[3]}
		},
		"another question: campaign.": func(m []*audit.Result) []*audit.Result {
			m[2].Listing, m[3].Listing = m[3].Listing, m[2].Listing
			return []*audit.Result{m[0], m[1], m[3], m[2]}
		},
	} {
		forge(t, edit(readReport(t, "r.json").Models))
		expect(t, 1, says, "verify forged.json model.pt --config .ftlint.yaml")
	}
	for _, c := range []struct {
		entry int
		says  string
		edit  func(r *audit.Result)
	}{
		{0, "another title", func(r *audit.Result) { r.Title = "Anything" }},
		{0, "other names or units", func(r *audit.Result) { r.Inputs.List[0].Unit = "mph" }},
		{0, "graph[0].kind", func(r *audit.Result) { r.Graph[0].Kind = "conv" }},
		{1, "reliability.fit_bound", func(r *audit.Result) { r.Reliability.FITBound += 1e-3 }},
		{1, "accuracy_at_least", func(r *audit.Result) { *r.Data.Sampled.AccuracyAtLeast += 0.001 }},
		{1, "harm.cells[0].max_deviation", func(r *audit.Result) { r.Harm.Cells[0].Largest = 1 }},
		{1, "protected.tensors[0].bits", func(r *audit.Result) { r.Terms.Protected.Tensors[0].Bits++ }},
		{2, "runs[0].sdc_rate_ci", func(r *audit.Result) { r.Campaign.Runs[0].SDCCI.Hi /= 2 }},
		{2, "harm_at_most", func(r *audit.Result) { *r.Campaign.Runs[0].Population.HarmAtMost /= 2 }},
		{2, "harm.cells[0].flips", func(r *audit.Result) { r.Harm.Cells[0].Flips++ }},
		{3, "campaign.verdict", func(r *audit.Result) { r.Campaign.Verdict = audit.Met }},
		{3, "campaign.runs[0]", func(r *audit.Result) { r.Campaign.Runs = nil }},
	} {
		entries := readReport(t, "r.json").Models
		c.edit(entries[c.entry])
		forge(t, entries)
		expect(t, 1, c.says, "verify forged.json model.pt --config .ftlint.yaml --requirement "+entries[c.entry].ID)
	}
	for _, edit := range [][2]string{{"The case", "Another"}, {`"verdict": "measured"`, `"verdict": "certified"`}} {
		writeFile(t, "forged.json", strings.Replace(readFile(t, "r.json"), edit[0], edit[1], 1))
		expect(t, 1, "digest", "verify forged.json model.pt --requirement R-4")
	}
}

// forge gives edited entries a table and a digest that fit.
func forge(t *testing.T, entries []*audit.Result) {
	report, err := audit.NewReport(audit.Heading{}, entries)
	text, marshalErr := json.Marshal(report)
	if err != nil || marshalErr != nil {
		t.Fatal(err, marshalErr)
	}
	writeFile(t, "forged.json", string(text))
}

func TestOnlyAFixedDateEntersReproducibleJSON(t *testing.T) {
	writeCase(t, "")
	const command = "--requirement R-1,R-3 -o r.json -o r.md"
	expect(t, 0, "", command)
	if date := readReport(t, "r.json").Date; date != "" || !strings.Contains(readFile(t, "r.md"), "Made on 20") {
		t.Errorf("the JSON has the date %q, or the page has none", date)
	}
	runWithEnv(t, "SOURCE_DATE_EPOCH=86400", command)
	if date := readReport(t, "r.json").Date; date != "1970-01-02" || !strings.Contains(readFile(t, "r.md"), date) {
		t.Errorf("the date is %q", date)
	}
	if status, text := runWithEnv(t, "SOURCE_DATE_EPOCH=2026-01-01", command); status != 2 || !strings.Contains(text, "whole number of seconds") {
		t.Errorf("status %d: %s", status, text)
	}
}

func TestABaselineGoesByID(t *testing.T) {
	writeCase(t, "")
	expect(t, 0, "", "-o base.json")
	expect(t, 0, "", "--baseline base.json")
	writeFile(t, ".ftlint.yaml", strings.Replace(caseConfig, "R-4", "R-9", 1))
	expect(t, 1, "no longer has: R-4", "--baseline base.json")
	expect(t, 1, "has no campaign for this requirement", "--baseline base.json --requirement R-9")
	writeFile(t, ".ftlint.yaml", strings.Replace(caseConfig, "noise=5%", "noise=6%", 1))
	expect(t, 1, "other faults", "--baseline base.json --requirement R-4")

	writeFile(t, ".ftlint.yaml", caseConfig+"      - {id: R-5, faults: 8, campaign: true}\n")
	expect(t, 0, "", "-o base.json --requirement R-5")
	entries := readReport(t, "base.json").Models
	entries[0].Campaign.Runs[0].SDCCI.Hi = 1e-6
	forge(t, entries)
	expect(t, 1, "another class rose", "--baseline forged.json --requirement R-5")
}

func TestShardsKeepTheWholeList(t *testing.T) {
	writeCase(t, "")
	expect(t, 0, "", "merge -o r.json"+writeShards(t, "", 2))
	if got := verdictsIn(t, "r.json"); got != passingCase {
		t.Error(got)
	}
	expect(t, 0, "Verified", "verify r.json model.pt --config .ftlint.yaml")

	const inject = "inject model.pt --requirement R-3 "
	expect(t, 0, "", inject+"-o one.html")
	expect(t, 3, "", inject+"--shard 1/2 -o a.json")
	expect(t, 3, "", inject+"--shard 2/2 -o b.json")
	expect(t, 0, "", "inject merge a.json b.json -o all.html -o all.json")
	expect(t, 2, "would change the requirement", "inject merge a.json b.json --max-sdc-rate 1")
	undated := func(path string) []string {
		return slices.DeleteFunc(strings.Split(readFile(t, path), "\n"), func(line string) bool { return strings.Contains(line, "Made on") || strings.Contains(line, "byline") })
	}
	if !slices.Equal(undated("one.html"), undated("all.html")) {
		t.Error("the merged campaign's page is not that of one run")
	}
	expect(t, 0, "harm by layer and bit", "verify all.json model.pt")
	if err := os.Remove(shardedRows); err != nil {
		t.Fatal(err)
	}
	expect(t, 2, "are not here", "verify all.json model.pt")
}

func TestAPropertysBreachIsShownByName(t *testing.T) {
	writeCase(t, "      - {id: P, spec: unsafe.vnnlib, faults: 1}\n    outputs: [thrust (N), b, c]\n")
	writeFile(t, "unsafe.vnnlib", strings.Replace(shardedSpec, "50", "-50", 1))
	expect(t, 1, "P: violated", "--requirement P -o r.html -o r.md -o r.json")
	value := fmt.Sprintf("%.7g", *readReport(t, "r.json").Models[0].Safety().Closest.Outputs[0])
	if text := readFile(t, "r.md"); !strings.Contains(text, `| Y\_0 | thrust | `+value+" | N |") {
		t.Error(text)
	}
	if text := readFile(t, "r.html"); !strings.Contains(text, "The breach.") || !strings.Contains(text, ">"+value+"<") || !strings.Contains(text, "angle[1]") {
		t.Error("the page lacks the breach")
	}
	expect(t, 0, "the property's hash", "verify r.json model.pt --config .ftlint.yaml --requirement P")
	writeFile(t, "safe.vnnlib", shardedSpec)
	writeFile(t, ".ftlint.yaml", strings.Replace(readFile(t, ".ftlint.yaml"), "unsafe", "safe", 1))
	expect(t, 1, "another question: terms.spec", "verify r.json model.pt --config .ftlint.yaml --requirement P")
}
