package property

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"ftnet/models"
)

const declarations = "(declare-const X_0 Real) (declare-const X_1 Real)\n(declare-const Y_0 Real) (declare-const Y_1 Real)\n"

func parsed(t *testing.T, text string) *Property {
	t.Helper()
	p, err := Parse("p", []byte(text), 2, 2)
	if err == nil {
		err = p.Validate(2, 2)
	}
	if err != nil {
		t.Fatal(text, err)
	}
	return p
}

func reaches(p *Property, x, y []float64) bool {
	return slices.ContainsFunc(p.Regions, func(r Region) bool {
		return r.Box[0].Lo <= x[0] && x[0] <= r.Box[0].Hi && r.Box[1].Lo <= x[1] && x[1] <= r.Box[1].Hi && r.Unsafe.Contains(y)
	})
}

// randomFormula gives a formula's text, and its truth at X_0, X_1, Y_0, Y_1.
func randomFormula(random *rand.Rand, depth int) (string, func(v []float64) bool) {
	if depth > 0 {
		a, holdsA := randomFormula(random, depth-1)
		b, holdsB := randomFormula(random, random.IntN(depth))
		switch random.IntN(4) {
		case 0:
			return "(not " + a + ")", func(v []float64) bool { return !holdsA(v) }
		case 1:
			return "(and " + a + "\n" + b + ")", func(v []float64) bool { return holdsA(v) && holdsB(v) }
		case 2:
			return "(=> " + a + " " + b + ")", func(v []float64) bool { return !holdsA(v) || holdsB(v) }
		}
		return "(or " + a + " ; or\n" + b + ")", func(v []float64) bool { return holdsA(v) || holdsB(v) }
	}
	k := float64(random.IntN(3))
	terms := []struct {
		left, right string
		difference  func(v []float64) float64
	}{
		{"X_0", fmt.Sprint(k), func(v []float64) float64 { return v[0] - k }},
		{fmt.Sprintf("(- %.1e)", k), "X_1", func(v []float64) float64 { return -k - v[1] }},
		{"(* -2 (+ X_1 1))", fmt.Sprint(k), func(v []float64) float64 { return -2*(v[1]+1) - k }},
		{"Y_0", "Y_1", func(v []float64) float64 { return v[2] - v[3] }},
		{fmt.Sprint(-k), "Y_1", func(v []float64) float64 { return -k - v[3] }},
		{"(- (* Y_0 0.1) (/ Y_1 5) (- Y_0))", fmt.Sprintf("(+ Y_0 (* 0.1 %v))", 5*k), func(v []float64) float64 { return v[2] - 2*v[3] - 5*k }},
	}
	term, name := terms[random.IntN(len(terms))], []string{"<=", "<", ">=", ">", "=", "!="}[random.IntN(6)]
	return fmt.Sprintf("(%s %s %s)", name, term.left, term.right), func(v []float64) bool {
		d := term.difference(v)
		return map[string]bool{"<=": d <= 0, "<": d < 0, ">=": d >= 0, ">": d > 0, "=": d == 0, "!=": d != 0}[name]
	}
}

func TestRandomFormulasKeepTheirTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		text, holds := randomFormula(random, random.IntN(5))
		p, err := Parse("p", []byte(declarations+"(assert "+text+")(assert (<= -9 Y_0 9))"), 2, 2)
		if err != nil && !strings.Contains(err.Error(), "any network") {
			t.Fatal(text, err)
		}
		for range 60 {
			v := make([]float64, 4)
			for k := range v {
				v[k] = float64(random.IntN(11)-5) / 2
			}
			if got := err == nil && reaches(p, v[:2], v[2:]); got != holds(v) {
				t.Fatalf("%s at %v: got %v", text, v, got)
			}
		}
	}
}

func TestRegionsShareAndMerge(t *testing.T) {
	p := parsed(t, declarations+`(assert (or (<= Y_0 0) (<= Y_1 0))) (assert (or (<= X_0 0) (>= X_0 1) (<= 3 X_0 2)))`)
	if len(p.Regions) != 2 || p.Regions[0].Unsafe != p.Regions[1].Unsafe || p.Regions[0].Box[1] != models.Everything() {
		t.Errorf("got %+v", p)
	}
	p = parsed(t, declarations+`(assert (or (and (<= X_0 0) (<= Y_0 0)) (and (>= X_0 1) (<= Y_0 0)) (and (<= X_0 0) (>= Y_0 5))))`)
	if len(p.Regions) != 2 || len(p.Regions[0].Unsafe.Clauses) != 2 || len(p.Regions[1].Unsafe.Conditions) != 1 {
		t.Errorf("got %+v", p)
	}
}

func TestRoundingNeverShrinksTheUnsafeSet(t *testing.T) {
	p := parsed(t, declarations+`(assert (>= X_0 (- 1.1 1))) (assert (> X_1 0.1)) (assert (>= (- Y_0 Y_1) (- 1000000.1 1000000)))`)
	region := p.Regions[0]
	if region.Box[0].Lo != 0.1 || region.Box[1].Lo != 0.1 { // the float64 0.1 is over a tenth
		t.Errorf("the box is %v", region.Box)
	}
	if limit := region.Unsafe.Conditions[0].Limit; new(big.Rat).SetFloat64(limit).Cmp(big.NewRat(1, 10)) > 0 || limit != math.Nextafter(0.1, 0) {
		t.Errorf("the limit is %v", limit)
	}
	p = parsed(t, declarations+`(assert (>= (+ (* 0.12345678901234567 Y_0) (* (- 0.7) Y_1) 1) (+ 1 1)))`)
	if got := p.Regions[0].Unsafe.Conditions[0]; !slices.Equal(got.Weights, []float64{0.12345678901234567, -0.7}) || got.Limit != 1 {
		t.Errorf("got %v", got)
	}
}

func TestEveryFormOfAFileReadsTheSame(t *testing.T) {
	text := declarations + "; a comment (\n(assert (<= X_1 1e-1))\n(assert (<= Y_0 Y_1))\n"
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	fmt.Fprint(writer, text)
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	for _, form := range []string{
		zipped.String(), "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"),
		"(set-info :source |a ) b|)" + strings.ReplaceAll(strings.ReplaceAll(text, "-const", "-fun"), "Real", "() Real") + "(check-sat)",
		`(vnnlib-version <2.0>) (declare-network f (declare-input A float32 [1, 2] "in") (declare-output B Real [2]))
		(assert (<= A[0,1] 0.1)) (assert (<= B[0] B [1]))`,
	} {
		path := filepath.Join(t.TempDir(), "p")
		if err := os.WriteFile(path, []byte(form), 0o600); err != nil {
			t.Fatal(err)
		}
		got, digest, err := Read(path, 2, 2)
		if !reflect.DeepEqual(got, parsed(t, text)) || digest != fmt.Sprintf("%x", sha256.Sum256([]byte(form))) {
			t.Errorf("%q: got %v, %s, %v", form, got, digest, err)
		}
	}
}

var refused = map[string]string{
	"(assert (<= X_0 X_1))":                                             "line 3: this condition couples inputs 0 and 1",
	"\n(assert (<= Y_0 (+ X_1 1)))":                                     "line 4: this condition couples input 1 with output 0",
	"(assert (<= (* Y_0 Y_1) 1))":                                       "not linear",
	"(assert (<= (/ Y_0 0) 1))":                                         "division by zero",
	"(assert (<= (abs Y_0) 1))":                                         `"abs" is not supported`,
	"(assert (<= Y_2 1))":                                               `"Y_2" is not declared`,
	"(declare-const Y_2 Real)":                                          "the model's last output is Y_1",
	"(declare-const Y_1 Real)":                                          "declared twice",
	"(declare-const Z Real)":                                            "neither an input",
	"(assert (<= Y_0 1e999))":                                           "not a finite number",
	"(assert (<= Y_0 1,5))":                                             `found ","`,
	"(assert (< Y_0 1e-99999999))":                                      "of a size",
	"(assert (<= Y_0))":                                                 "expected a number",
	"(assert (<= Y_0 1)\n\n":                                            `line 3: this "(" is never closed`,
	"(assert (<= Y_0 1) (<= Y_1 1))":                                    `expected ")"`,
	"(assert (or))":                                                     "no conditions",
	"(assert (<= X_0 1))":                                               "p: a region has no condition on the outputs",
	"(assert (or (<= Y_0 1)\n(<= X_0 1)))":                              "line 4: a region has no condition",
	"(assert (<= 2 X_0 1)) (assert (<= Y_0 1))":                         "input 0 must be at least 2 and at most 1",
	"(assert (< Y_0 Y_0))":                                              "every region is empty",
	"(assert (<= (* 0.7654321098765 (* 0.123456789012 Y_0)) Y_1))":      "cannot be held exactly",
	"(assert " + strings.Repeat("(not ", 300):                           "nested past",
	"(assert (<= Y_0 (* " + strings.Repeat("1e300 ", 30) + ")))":        "bits",
	"(assert (= X_0 0))(assert (or (< X_0 0) (> X_0 0)))":               "every region is empty",
	strings.Repeat("(assert (or (<= Y_0 1) (<= Y_1 1) (= Y_0 2)))", 40): "over the limit",
}

func TestRefusals(t *testing.T) {
	for text, want := range refused {
		if _, err := Parse("p", []byte(declarations+text), 2, 2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
	if _, err := Parse("p", []byte(declarations), 3, 2); err == nil || !strings.Contains(err.Error(), "2 of the model's 3 inputs") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for text := range refused {
		if len(text) < 100 {
			f.Add(declarations + text)
		}
	}
	f.Add("(declare-network f (declare-input A Real [1,2]) (declare-output B Real [2]))(assert (=> (> A[0,1] 1) (!= B[0] 2)))")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Parse("p", []byte(text), 2, 2); err == nil && p.Validate(2, 2) != nil {
			t.Fatal(p.Validate(2, 2))
		}
	})
}

// BenchmarkParse reads a file shaped as the largest of the nn4sys benchmark are.
func BenchmarkParse(b *testing.B) {
	const inputs = 300
	text := []byte("(declare-const Y_0 Real)")
	for j := range inputs {
		text = fmt.Appendf(text, "(declare-const X_%d Real)\n", j)
	}
	text = append(text, "(assert (or\n"...)
	for region := range 3000 {
		text = append(text, "(and"...)
		for j := range inputs {
			text = fmt.Appendf(text, " (>= X_%d 0.%07d) (<= X_%[1]d 1.0)", j, region)
		}
		text = fmt.Appendf(text, " (<= Y_0 %d))\n", region)
	}
	text = append(text, "))"...)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := Parse("p", text, inputs, 1); err != nil {
			b.Fatal(err)
		}
	}
}

func TestPropertiesInWords(t *testing.T) {
	for text, want := range map[string]string{
		"(assert (<= Y_0 Y_1)) (assert (> Y_1 -2))":                           "unsafe where Y_0 ≤ Y_1 and Y_1 > -2",
		"(assert (or (< (* 2 Y_0) (- Y_1 1)) (<= Y_0 0) (<= 3 (+ Y_0 Y_1))))": "unsafe where 2·Y_0 < Y_1 − 1, or Y_0 ≤ 0, or Y_0 + Y_1 ≥ 3",
		"(assert (or (< X_0 0) (> X_0 1))) (assert (<= Y_0 1 Y_1 2 Y_0 3))":   "in each of 2 regions, unsafe where Y_0 ≤ 1 and Y_1 ≥ 1 and Y_1 ≤ 2 and 2 more",
	} {
		if got := parsed(t, declarations+text).String(); got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}
