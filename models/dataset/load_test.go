package dataset

import (
	"math"
	"slices"
	"testing"

	"ftnet/internal/bounded"
	"ftnet/models"
	"ftnet/models/testnet"
)

// linting gives the options with which a model trained on the set reads other files.
func linting(trained *Set) Options {
	return Options{
		InputNames: trained.InputNames, TargetNames: trained.TargetNames, ClassNames: trained.ClassNames,
		Inputs: trained.Inputs.Cols, Outputs: max(len(trained.ClassNames), trained.Targets.Cols), Task: trained.Task,
	}
}

func TestColumnsAreMatchedByName(t *testing.T) {
	model := linting(mustLoad(t, "y,a,b\n0.5,1,2\n", Options{Targets: []string{"Y"}}))
	set := mustLoad(t, "note,B,y, a\nfine,2,0.5,1\n", model)
	want(t, "inputs", set.Inputs.Values, 1, 2)
	want(t, "targets", set.Targets.Values, 0.5)
	want(t, "assumptions", set.Assumptions)

	set = mustLoad(t, "id,b,a\n7,2,1\n", model)
	if set.Targets.Cols != 0 || len(set.Assumptions) != 1 {
		t.Errorf("an id became a target, or was dropped unsaid: %+v", set)
	}
	wantError(t, "a,c,y\n1,2,3\n", model, `no column "b"`)
	wantError(t, "a,b,b\n1,2,3\n", model, "more than one")
	model.Targets = []string{"a"}
	wantError(t, "a,b,y\n1,2,3\n", model, "is an input")
}

func TestATargetChosenByNumberIsChosenAgain(t *testing.T) {
	model := linting(mustLoad(t, "0.5,1,2\n", Options{Targets: []string{"1"}}))
	set := mustLoad(t, "0.5,3,4\n", model)
	want(t, "inputs", set.Inputs.Values, 3, 4)
	want(t, "targets", set.Targets.Values, 0.5)
	want(t, "inputs alone", mustLoad(t, "3,4\n", model).Inputs.Values, 3, 4)
}

func TestColumnsAfterTheInputsAreTargets(t *testing.T) {
	if set := mustLoad(t, "1,2\n3,4\n", Options{Inputs: 2, Outputs: 1}); set.Task != "" || set.Targets.Cols != 0 || set.Labels != nil {
		t.Errorf("found targets: %+v", set)
	}
	want(t, "targets", mustLoad(t, "1,2,3\n", Options{Inputs: 1, Outputs: 2}).Targets.Values, 2, 3)
	wantError(t, "1,2\n", Options{Inputs: 3, Outputs: 1}, "takes 3 inputs")
	wantError(t, "1,2,3,4\n", Options{Inputs: 1, Outputs: 2}, "4 columns")
	wantError(t, "label,p0,p1\n1,0,0\n", Options{Inputs: 2, Outputs: 2}, `called "label"`, "--target")
	wantError(t, "a,b\n1,2\n", Options{Targets: []string{"c"}}, `only "a", "b"`)
}

func TestAFileThatLacksAClassKeepsTheOthersInPlace(t *testing.T) {
	for _, c := range []struct {
		training, other string
		classes         []string
		labels          []int
	}{
		{"x,y\n1,10\n1,2\n1,-1\n", "x,y\n1,10.0\n1,2\n", []string{"-1", "2", "10"}, []int{2, 1}},
		{"x,y\n1,1\n1,2\n1,3\n", "x,y\n1,2\n1,1\n", []string{"1", "2", "3"}, []int{1, 0}},
		{"x,y\n1,0\n1,3\n1,1\n", "x,y\n1,2\n1,3\n", []string{"0", "1", "2", "3"}, []int{2, 3}},
		{"x,y\n1,dog\n1,cat\n1,émeu\n", "y,x\ne\u0301meu,1\nDog,1\n", []string{"cat", "dog", "émeu"}, []int{2, 1}},
		{"x,y\n1,True\n1,False\n", "x,y\n1,1\n", []string{"0", "1"}, []int{1}},
	} {
		trained := mustLoad(t, c.training, Options{Task: models.Classification})
		want(t, "classes", trained.ClassNames, c.classes...)
		want(t, "labels", mustLoad(t, c.other, linting(trained)).Labels, c.labels...)
		wantError(t, "x,y\n1,77\n", linting(trained), "line 2", "not one of the model's classes")
	}
}

func TestLabelsForAModelThatNamesNoClasses(t *testing.T) {
	three := Options{Inputs: 1, Outputs: 3}
	set := mustLoad(t, "5,2\n5,1\n", three)
	want(t, "numbers of outputs", set.Labels, 2, 1)
	want(t, "assumptions", set.Assumptions)
	for _, content := range []string{"5,3\n5,1\n5,2\n", "5,c\n5,a\n5,b\n"} {
		set = mustLoad(t, content, three)
		want(t, "sorted", set.Labels, 2, 0, 1)
		if len(set.Assumptions) != 1 {
			t.Errorf("the order was assumed unsaid: %q", set.Assumptions)
		}
	}
	wantError(t, "5,3\n5,1\n", three, "cannot tell which output")
	wantError(t, "5,a\n5,c\n", three, "cannot tell which output")
	want(t, "binary", mustLoad(t, "5,1\n5,-1\n", Options{Inputs: 1, Outputs: 1, Task: models.Classification}).Labels, 1, 0)
}

func TestBadLabels(t *testing.T) {
	classes := Options{Task: models.Classification}
	wantError(t, "x,y\n1,cat\n1,\n", classes, "line 3", "missing")
	wantError(t, "x,y\n1,cat\n1,Cat\n", classes, "line 3", "differ only")
	wantError(t, "x,y\n1,0\n1,1\n1,l\n", classes, "line 4")
	wantError(t, "x,y\n1,0\n1,0.37\n", classes, "line 3", "regression")
	wantError(t, "x,y\n1,cat\n2,cat\n", classes, "two classes")
	wantError(t, "x,y\n1,cat\n2,dog\n", Options{Task: models.Regression}, "not a number")
}

func TestOneHotLabels(t *testing.T) {
	trained := mustLoad(t, "x,dog,cat\n5,1,0\n6,0,1\n", Options{Targets: []string{"dog", "cat"}, Task: models.Classification})
	want(t, "classes", trained.ClassNames, "dog", "cat")
	want(t, "labels", trained.Labels, 0, 1)
	want(t, "reordered", mustLoad(t, "cat,x,dog\n1,5,0\n", linting(trained)).Labels, 1)
	want(t, "by class name", mustLoad(t, "x,cat,dog\n5,1,0\n", Options{Inputs: 1, Outputs: 2, ClassNames: trained.ClassNames}).Labels, 1)
	named := linting(mustLoad(t, "x,y\n1,cat\n1,dog\n", Options{}))
	want(t, "for a model trained on names", mustLoad(t, "x,dog,cat\n5,1,0\n", named).Labels, 1)
	want(t, "names for a model trained on them", mustLoad(t, "x,y\n5,cat\n", linting(trained)).Labels, 1)
	wantError(t, "x,dog,cat\n5,1,1\n", linting(trained), "line 2", "one 1")
	wantError(t, "x,dog,cat\n5,0,0\n", linting(trained), "line 2", "one 1")
}

func TestAnOpenTaskGivesEachReadingThatWorks(t *testing.T) {
	for content, task := range map[string]models.Task{"5,0.5\n6,1\n": models.Regression, "5,no\n6,yes\n": models.Classification, "5,0\n6,1\n": ""} {
		set := mustLoad(t, content, Options{Inputs: 1, Outputs: 1})
		if set.Task != task || (set.Labels != nil) != (task != models.Regression) || (set.Targets.Cols > 0) != (task != models.Classification) {
			t.Errorf("%q gave %+v", content, set)
		}
	}
}

func TestLabelsInAFileOfTheirOwn(t *testing.T) {
	for _, labels := range []string{
		"1\n0\n", "y\n1\n0\n", "dog\ncat\n", "kind\ndog\ncat\n", "big dog\nbig cat\n", "0,1\n1,0\n", ",kind\n0,dog\n1,cat\n",
		",0\n0,1\n1,0\n", "0\n1\n0\n", "0\ndog\ncat\n", "Id,kind\n7,dog\n8,cat\n",
		"\x00\x00\x08\x01\x00\x00\x00\x02\x01\x00", npy("<U3", false, "2,", []rune("dogcat")),
	} {
		set := mustLoad(t, "1,2\n3,4\n", Options{Labels: save(t, "labels", labels), Task: models.Classification})
		want(t, labels, set.Labels, 1, 0)
		if set.Inputs.Cols != 2 || set.LabelsSHA256 != bounded.Hash([]byte(labels)) {
			t.Errorf("%q gave %+v", labels, set)
		}
	}
	wantError(t, "1,2\n3,4\n", Options{Labels: save(t, "labels", "1\n0\n1\n")}, "has 2 rows", "has 3")
}

func TestTheHashIsOfTheStoredFile(t *testing.T) {
	// From sha256sum.
	if got := mustLoad(t, "1,2\n", Options{}).SHA256; got != "52186c933993da4082b3cdc7c40bb4bf735b391ff54a2ef78c037dda6c38a680" {
		t.Errorf("got %s", got)
	}
	if packed := gzipped(clean); mustLoad(t, packed, Options{}).SHA256 != bounded.Hash([]byte(packed)) {
		t.Error("the hash is not that of the compressed file")
	}
}

func TestSplit(t *testing.T) {
	set := Hermite(HermiteOptions{From: 0, To: 9, Rows: 10, Grid: true})
	set.Labels = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	train, held := set.Split(0.3, 1)
	// Models record their holdout by its seed, so this choice must never change.
	want(t, "held", held.Labels, 2, 3, 4)
	want(t, "all", slices.Sorted(slices.Values(slices.Concat(train.Labels, held.Labels))), set.Labels...)
	for i, row := range train.Labels {
		if train.Inputs.Values[i] != set.Inputs.Values[row] || train.Targets.Values[i] != set.Targets.Values[row] {
			t.Errorf("row %d came apart", row)
		}
	}
	train, held = set.Split(0.999, 1)
	if train.Inputs.Rows != 1 || held.Inputs.Rows != 9 {
		t.Error("nothing is left to train on")
	}
	train, held = set.Split(0, 1)
	if train != set || held != nil {
		t.Error("rows were held out")
	}
}

func TestHermite(t *testing.T) {
	for _, span := range [][2]float64{{-4, 4}, {0, 4}, {2, 3}} {
		set := Hermite(HermiteOptions{From: span[0], To: span[1], Rows: 20001, Grid: true, Normalize: true})
		if peak := slices.Max(set.Targets.Values); peak > 1 || peak < 1-1e-7 || set.Inputs.Extent()[0] != (models.Interval{Lo: span[0], Hi: span[1]}) {
			t.Errorf("on %v the peak is %v and the extent %v", span, peak, set.Inputs.Extent())
		}
	}
	set := Hermite(HermiteOptions{From: -10, To: 10, Rows: 20000, NoiseVariance: 0.04, Seed: 3})
	variance := 0.0
	for i, x := range set.Inputs.Values {
		variance += math.Pow(set.Targets.Values[i]-1.1*(1-x+2*x*x)*math.Exp(-x*x/2), 2) / 20000
	}
	if math.Abs(variance-0.04) > 0.002 {
		t.Errorf("the noise has variance %v", variance)
	}
}

func TestPublishedDigits(t *testing.T) {
	set, err := Load(testnet.Shared(t, "networks", "mnist_1000.csv.gz"), Options{Inputs: 784, Outputs: 10})
	if err != nil {
		t.Fatal(err)
	}
	if set.Task != models.Classification || len(set.Labels) != 1000 || set.Labels[0] != 4 || slices.Max(set.Inputs.Values) != 1 {
		t.Errorf("got %d labels for %q, the first %d", len(set.Labels), set.Task, set.Labels[0])
	}
}

func TestTheHeaderOfTwoJoinedFrames(t *testing.T) {
	set := mustLoad(t, "0,1,2,0\n0.5,2,3,1\n1.5,5,6,0\n", Options{Inputs: 3, Outputs: 2})
	want(t, "labels", set.Labels, 1, 0)
	want(t, "a short row is data", mustLoad(t, "0,1,0\n0.5,2,1\n1.5,5,0\n", Options{Inputs: 2, Outputs: 2}).Labels, 0, 1, 0)
}

func TestAnIdentifierIsNoInput(t *testing.T) {
	for content, options := range map[string]Options{
		"Id,a,y\n1,5,0.5\n2,6,0.7\n":          {},
		"sample_id,a,y\nS1,5,0.5\nS2,6,0.7\n": {Inputs: 1, Outputs: 1},
		"PassengerId,y,a\n1,0,5\n2,1,6\n":     {Inputs: 1, Outputs: 1, Targets: []string{"y"}},
		"ID,a\n1,5\n2,6\n":                    {Inputs: 1, Outputs: 1},
		"id,y\n5,0.5\n6,0.7\n":                {}, // the only input
	} {
		want(t, content, mustLoad(t, content, options).Inputs.Values, 5, 6)
	}
	want(t, "it repeats", mustLoad(t, "id,a,y\n1,5,0\n1,6,1\n", Options{}).InputNames, "id", "a")
	want(t, "it is measured", mustLoad(t, "id,iq,y\n1.5,5,0\n2,6,1\n", Options{}).InputNames, "id", "iq")
	want(t, "the model needs it", mustLoad(t, "id,a\n1,5\n2,6\n", Options{Inputs: 2, Outputs: 1}).InputNames, "id", "a")
}

func TestLabelsInTheFirstColumnAskForTheTarget(t *testing.T) {
	wantError(t, "Class,a,b\n1,0.5,0.25\n", Options{Inputs: 2, Outputs: 1}, "--target")
	wantError(t, "kind,a,b\n1,0.5,0.25\n", Options{Inputs: 2, Outputs: 3}, "--target")
}
