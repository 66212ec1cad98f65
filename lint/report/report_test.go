package report

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/campaign"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// linted lints a model in the working folder. The flags come in pairs of name and value.
func linted(t *testing.T, path, flags string) *audit.Result {
	t.Helper()
	values, words := map[string]string{"work-limit": "5"}, strings.Fields(strings.ReplaceAll(flags, "range=", "range "))
	for i := 0; i < len(words); i += 2 {
		values[strings.TrimPrefix(words[i], "--")] = words[i+1]
	}
	settings, err := configs.ParseLint(values)
	must(t, err)
	result, err := lint.Run(t.Context(), path, settings, lint.Options{Charts: settings.FaultRates != nil || settings.FailureRate > 0})
	must(t, err)
	return result
}

func TestTheErrorLineShowsTheLargestWitnessOfAnyOutput(t *testing.T) {
	q := &audit.Requirement{Witness: &audit.Witness{Error: 0.125}, Outputs: []audit.Output{{WitnessError: new(4.0)}, {}}}
	if text := figures(&audit.Result{Requirement: q})[0].text; !strings.HasSuffix(text, "witness 4") {
		t.Error(text)
	}
}

// samples holds a result of every kind.
func samples(t *testing.T) []*audit.Result {
	t.Chdir(t.TempDir())
	var results []*audit.Result
	for _, rule := range rules.All() {
		must(t, rule.Fixture.Write("."))
		results = append(results, linted(t, rules.FixtureModel, rule.Fixture.Flags))
	}
	rng := testnet.Rand(1)
	deep := testnet.MLP(rng, models.Activation{Kind: models.LeakyReLU, Alpha: 0.25}, 1, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 3)
	must(t, modelfile.Write("deep.pt", deep, models.Record{}))
	must(t, os.WriteFile("classes.csv", []byte("0,0\n1,1\n-1,2\n0.5,0\n0.5,1\n0.5,2\n"), 0o666))
	must(t, modelfile.Write("residual.onnx", linttest.Residual(), models.Record{}))
	deep.Node(1).Activation = models.Activation{}
	return append(append(results, listedCase(t, "deep.pt", "R", "A title")...),
		linted(t, "deep.pt", "--input-range=-1:1 --fault-model synapse-byzantine --capacity 1 --faults 1 --epsilon 1e4 --fault-rate 0.01"),
		linted(t, "deep.pt", "--data classes.csv --faults 2 --min-certified-accuracy 0.1 --failure-rate 1e-6 --accepted-risk 0.01"),
		linted(t, "residual.onnx", "--input-range=0:1 --fault-unit channel --faults 1 --epsilon 0.1"),
		linted(t, "residual.onnx", "--input-range=0:1 --drift 1% --epsilon 0.1"),
		linted(t, "residual.onnx", "--input-range=0:1 --drift 1% --stuck-at min,max --protect biases --epsilon 0.1"),
		linted(t, "deep.pt", "--data classes.csv --task classification --bits 0,30 --upset-rate 1e-9 --scrub-interval 1h --max-fit 10"),
		lint.Unread("bare.pth", &modelfile.MissingActivationsError{Model: &modelfile.Model{Network: deep}}),
		lint.Unread("gone.pt", errors.New("no such file")),
	)
}

// listedCase is a model's list: a proof with charts, a campaign that is met and one that is not, and one that cannot run.
func listedCase(t *testing.T, path, id, title string) (results []*audit.Result) {
	ids := []string{id + "1", id + "2", id + "3", id + "4"}
	for i, own := range []map[string]string{
		{"min-certified-accuracy": "0", "work-limit": "5"}, {"trials": "40", "max-sdc-rate": "1"}, {"fault-rate": "0.01,0.5", "trials": "20", "max-sdc-rate": "0"}, {"trials": "9", "layer": "99"},
	} {
		maps.Copy(own, map[string]string{"data": "classes.csv", "task": "classification", "fault-model": "weight-bit-flip", "protect": "biases,w2^sign", "bits": "0-1,31"})
		settings, err := configs.ParseCampaign(own, nil)
		must(t, err)
		settings.Listing = configs.Listing{ID: ids[i], Title: title, Listed: append(ids, id+"5"), LeftOut: []string{id + "5"}, Config: title}
		settings.Signals = configs.Signals{Inputs: []configs.Signal{{Name: title, Unit: title, Count: 1}}, Outputs: []configs.Signal{{Name: title, Unit: title, Count: 3}}}
		if i > 0 {
			results = append(results, campaign.Judge(t.Context(), path, settings, campaign.Options{Charts: true}))
			continue
		}
		result, err := lint.Run(t.Context(), path, settings, lint.Options{Charts: true})
		must(t, err)
		results = append(results, result)
	}
	return results
}

func TestTitlesNamesAndIDsStayText(t *testing.T) {
	t.Chdir(t.TempDir())
	const text = "a|b <img src=x> [c](d) ```\x1b[2J\n# e ]]> \u202e"
	must(t, modelfile.Write("m.pt", testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 1, 4, 4, 3), models.Record{}))
	must(t, os.WriteFile("classes.csv", []byte("0,0\n1,1\n-1,2\n"), 0o666))
	results := listedCase(t, "m.pt", text, text)
	for _, format := range Formats() {
		var page strings.Builder
		must(t, Write(&page, Format(format), results, Options{Heading: audit.Heading{Title: text, Author: text}}))
		slips := []string{"\x1b", "\n# e"}
		switch Format(format) {
		case Markdown:
			slips = append(slips, " <img", "a|b", "[c]", "\u202e")
		case HTML:
			slips = append(slips[:1], "<img", "\u202e", "ZgotmplZ", "<nil>", "%!")
		case JUnit:
			must(t, xml.Unmarshal([]byte(page.String()), &junitRun{}))
		}
		for _, slip := range slips {
			if strings.Contains(page.String(), slip) {
				t.Errorf("%s lets %q through", format, slip)
			}
		}
	}
}

func written(t *testing.T, format Format, results ...*audit.Result) string {
	t.Helper()
	var text strings.Builder
	must(t, Write(&text, format, results, Options{}))
	return text.String()
}

// closed forbids keys that the schema does not describe, so that it cannot fall behind.
func closed(schema any) {
	if object, ok := schema.(map[string]any); ok {
		for _, member := range object {
			closed(member)
		}
		if object["properties"] != nil {
			object["additionalProperties"] = false
		}
	}
}

func parsed(t *testing.T, text string) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	must(t, err)
	return value
}

func validate(t *testing.T, schema any, text string) {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must(t, compiler.AddResource("schema.json", schema))
	compiled, err := compiler.Compile("schema.json")
	must(t, err)
	must(t, compiled.Validate(parsed(t, text)))
}

// sarifSchema takes OASIS's schema from go-sarif's source. That package can validate only what
// it has marshalled itself, and not our bytes.
func sarifSchema(t *testing.T) any {
	t.Helper()
	folder, err := exec.Command("go", "list", "-f", "{{.Dir}}", reflect.TypeFor[sarif.Report]().PkgPath()).Output()
	must(t, err)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "schema.go"))
	must(t, err)
	return parsed(t, strings.Split(string(source), "`")[1])
}

func TestFormats(t *testing.T) {
	published, err := os.ReadFile("../../docs/report.schema.json")
	must(t, err)
	standard, results := sarifSchema(t), samples(t)

	t.Run("JSON follows the published schema", func(t *testing.T) {
		schema := parsed(t, string(published))
		closed(schema)
		validate(t, schema, written(t, JSON, results...))
	})
	t.Run("SARIF validates", func(t *testing.T) {
		text := written(t, SARIF, results...)
		validate(t, standard, text)
		if run := readSARIF(t, text).Runs[0]; len(run.Results) < len(rules.All()) || len(run.Invocations[0].ToolExecutionNotifications) != 3 {
			t.Errorf("%d results, and the invocation %+v", len(run.Results), run.Invocations[0])
		}
	})
	t.Run("JUnit fails what the exit status fails", func(t *testing.T) {
		var run junitRun
		must(t, xml.Unmarshal([]byte(written(t, JUnit, results...)), &run))
		for i, suite := range run.Suites {
			if failed := suite.Failures+suite.Errors > 0; failed != slices.ContainsFunc(audit.ByModel(results)[i], (*audit.Result).Failed) || suite.Tests != len(suite.Cases) {
				t.Errorf("suite %d: %+v", i, suite.junitCounts)
			}
		}
	})
	t.Run("the table fits the page", func(t *testing.T) {
		for line := range strings.Lines(written(t, Table, results...)) {
			if isCode := strings.Contains(line, "ftlint ") || strings.Contains(line, "fttrain ") || strings.Contains(line, ": {"); widest(line) > pageWidth && !isCode || strings.Contains(line, "\x1b") {
				t.Errorf("%q", line)
			}
		}
	})
}

func readSARIF(t *testing.T, text string) (log sarif.Report) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	must(t, decoder.Decode(&log))
	return log
}

func TestNamesStayText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows allows no such file name")
	}
	t.Chdir(t.TempDir())
	const name = "a|b <img src=x> [c](d) ```\x1b[2J\n# e%.pt"
	must(t, rules.All()[0].Fixture.Write("."))
	must(t, os.Rename(rules.FixtureModel, name))
	result := linted(t, name, rules.All()[0].Fixture.Flags)
	results := []*audit.Result{result, lint.Unread(name, errors.New("cannot read "+name))}

	for _, format := range []Format{Table, JSON, SARIF, JUnit, Markdown} {
		if text := written(t, format, results...); strings.Contains(text, "\x1b") || strings.Contains(text, "\n# e") {
			t.Errorf("%s lets control characters through:\n%s", format, text)
		}
	}
	for line := range strings.Lines(written(t, Markdown, results...)) {
		if isCode := strings.HasPrefix(line, "      "); !isCode && (strings.Contains(line, " <img") || strings.Contains(line, "a|b") || strings.Contains(line, "[c]")) {
			t.Errorf("markup in %q", line)
		}
	}
	must(t, xml.Unmarshal([]byte(written(t, JUnit, results...)), &junitRun{}))
	location, err := url.Parse(*readSARIF(t, written(t, SARIF, results...)).Runs[0].Artifacts[0].Location.URI)
	if err != nil || location.Path != name {
		t.Errorf("the SARIF location is %v: %v", location, err)
	}
}

func TestColourMarksTheVerdict(t *testing.T) {
	var text strings.Builder
	results := []*audit.Result{lint.Unread("a.pt", errors.New("cut off")), lint.Unread("b.pt", errors.New("empty"))}
	must(t, Write(&text, Table, results, Options{Colour: true}))
	if !strings.Contains(text.String(), "\x1b[1;31mcould not run\x1b[0m") {
		t.Errorf("got %q", text.String())
	}
}

func TestLongNamesKeepThePartWhereTheyDiffer(t *testing.T) {
	const prefix, ending = "network/with/a/long/prefix/of/modules/", "/Cast/ReadVariableOp:0"
	got := shortNames([]audit.Layer{{Name: prefix + "hidden" + ending}, {}, {Name: "out" + ending}})
	if want := []string{"…ong/prefix/of/modules/hidden…", none, "out" + ending}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
