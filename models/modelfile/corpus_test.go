package modelfile

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/fold"
	"ftnet/models/testnet"
)

// entry is one file of a corpus, with what reading it must give.
type entry struct {
	File, Expect, Activation, Select string
	Order                            []string
	InputShape                       []int
	Widths                           []int
	Inputs, Outputs                  [][]float64
	Returned                         [][]float64 // with the head
	Head                             string
	Formats                          []string // of each layer's sums and activation
	Doubt                            *bool
	Classes                          []string
	Tolerance                        float64
	Mention                          []string // a refusal has one of these
	Assumes                          []string // the assumptions have all of these
}

func manifest(folder string) (entries []entry) {
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "manifest.json"))), &entries); err != nil {
		panic(err)
	}
	return entries
}

func (e entry) options() Options {
	options := Options{Select: e.Select, Order: e.Order, InputShape: e.InputShape}
	if e.Activation != "" {
		options.Activations = must(models.ParseActivations(e.Activation))
	}
	return options
}

func checkCorpus(t *testing.T, folder string) {
	for _, e := range manifest(folder) {
		t.Run(e.File, func(t *testing.T) {
			path := filepath.Join(folder, e.File)
			model, err := Read(path, e.options())
			if e.Expect == "refuse" && e.Outputs == nil { // the shared corpus gives outputs for graphs that are no chains
				checkRefusal(t, path, err, e.Mention...)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if e.Expect == "refuse" {
				e.Tolerance = 1e-5 // those outputs were computed in float32
			}
			e.check(t, model)
			if want := fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile(path)))); model.SHA256 != want {
				t.Errorf("hash %s, want %s", model.SHA256, want)
			}
			if e.Activation != "" {
				_, err := Read(path, Options{Select: e.Select, Order: e.Order})
				if missing, ok := errors.AsType[*MissingActivationsError](err); !ok || !slices.Equal(missing.Model.Network.Widths(), e.Widths) {
					t.Errorf("without activations: %v", err)
				}
			}
		})
	}
}

// checkRefusal looks for the words outside the file's name, which could hold them by chance.
func checkRefusal(t *testing.T, path string, err error, mentions ...string) {
	t.Helper()
	if err == nil {
		t.Fatal("it was read")
	}
	_, reason, named := strings.Cut(err.Error(), path)
	if !named || strings.Contains(reason, "a bug in ftnet") ||
		!slices.ContainsFunc(mentions, func(word string) bool { return strings.Contains(strings.ToLower(reason), strings.ToLower(word)) }) {
		t.Errorf("the message lacks the path or all of %q: %v", mentions, err)
	}
	t.Log(reason)
}

func (e entry) check(t *testing.T, model *Model) {
	net := model.Network
	if err := net.Validate(); err != nil {
		t.Fatal(err)
	}
	if e.Widths != nil && !slices.Equal(net.Widths(), e.Widths) || net.Head.Name() != e.Head || !slices.Equal(model.Record.ClassNames, e.Classes) {
		t.Fatalf("widths %v, head %q and classes %q; want %v, %q and %q", net.Widths(), net.Head.Name(), model.Record.ClassNames, e.Widths, e.Head, e.Classes)
	}
	for i, outputs := range e.Outputs {
		for j, got := range net.Eval(e.Inputs[i]) {
			if want := outputs[j]; !(math.Abs(got-want) <= max(e.Tolerance, 1e-6)) {
				t.Fatalf("row %d, output %d is %v, want %v", i, j, got, want)
			}
		}
	}
	for i, want := range e.Returned {
		got := withHead(net, e.Inputs[i])
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= max(e.Tolerance, 1e-6) }) {
			t.Fatalf("row %d returns %v, want %v", i, got, want)
		}
	}
	for i, want := range e.Formats {
		if file := fold.Network(net, false).Nodes[i].File; string(file.Sums+" "+file.Activation) != want {
			t.Errorf("layer %d is computed in %s and %s, want %s", i+1, file.Sums, file.Activation, want)
		}
	}
	if e.Doubt != nil && *e.Doubt != (model.Doubt != "") {
		t.Errorf("the doubt is %q", model.Doubt)
	}
	for _, words := range e.Assumes {
		if !strings.Contains(strings.Join(model.Assumptions, "\n"), words) {
			t.Errorf("no assumption says %q: %q", words, model.Assumptions)
		}
	}
	t.Logf("%s %q", model.Format, model.Assumptions)
}

func TestSharedCorpus(t *testing.T) { checkCorpus(t, testnet.Shared(t, "corpus")) }

// ownCorpus unpacks the files that testdata/maker wrote, and returns their folders.
func ownCorpus(tb testing.TB) []string { return unpacked(tb, "testdata/corpus.zip") }

func unpacked(tb testing.TB, path string) []string {
	archive, folder := must(zip.OpenReader(path)), tb.TempDir()
	if err := errors.Join(os.CopyFS(folder, archive), archive.Close()); err != nil {
		tb.Fatal(err)
	}
	return must(filepath.Glob(filepath.Join(folder, "*")))
}

func TestOwnCorpus(t *testing.T) {
	for _, folder := range ownCorpus(t) {
		t.Run(filepath.Base(folder), func(t *testing.T) { checkCorpus(t, folder) })
	}
}

func TestPyTorchGraphs(t *testing.T) { checkCorpus(t, unpacked(t, "testdata/spatial.zip")[0]) }

func TestPolicies(t *testing.T) { checkCorpus(t, unpacked(t, "testdata/policies.zip")[0]) }

func TestGotchVarStore(t *testing.T) { checkCorpus(t, "testdata/gotch") }
