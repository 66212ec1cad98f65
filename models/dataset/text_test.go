package dataset

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"ftnet/models"
	"ftnet/models/testnet"
)

func save(tb testing.TB, name, content string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, content string, options Options) *Set {
	t.Helper()
	set, err := Load(save(t, "rows", content), options)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func wantError(t *testing.T, content string, options Options, parts ...string) {
	t.Helper()
	_, err := Load(save(t, "rows", content), options)
	if err == nil {
		t.Fatalf("%q was accepted", content)
	}
	for _, part := range append(parts, "rows") {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func want[T comparable](t *testing.T, what string, got []T, expected ...T) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Errorf("%s: got %v, want %v", what, got, expected)
	}
}

func gzipped(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(content))
	_ = w.Close()
	return packed.String()
}

const clean = "a,b,y\n1.5,-2,1234.5\n0.25,3,7\n4,1e-3,-0.5\n"

func spellings() map[string]string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	_, body, _ := strings.Cut(clean, "\n")
	european := strings.NewReplacer(",", ";", ".", ",").Replace(clean)
	return map[string]string{
		"clean":               clean,
		"no last newline":     strings.TrimSpace(clean),
		"gzip":                gzipped(clean),
		"BOM and CRLF":        "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 with tabs":    utf16,
		"decimal commas":      european,
		"grouped":             strings.Replace(european, "1234,5", "1.234,5", 1),
		"grouped by spaces":   strings.Replace(european, "1234,5", "1\u00a0234,5", 1),
		"grouped in quotes":   strings.Replace(clean, "1234.5", `"1,234.5"`, 1),
		"quoted commas":       "a,b,y\n\"1,5\",-2,\"1234,5\"\n\"0,25\",3,7\n4,\"0,001\",\"-0,5\"\n",
		"semicolons, points":  strings.ReplaceAll(clean, ",", ";"),
		"bars":                strings.ReplaceAll(clean, ",", "|"),
		"padded":              strings.ReplaceAll(clean, ",", " , "),
		"typographic minus":   strings.Replace(clean, "-2", "−2", 1),
		"sep line":            "sep=;\r\n" + european,
		"titles":              "Run 7,,\nExported,2026,\n,,\n" + clean,
		"bare titles":         "Run 7; second try\n\n" + clean,
		"wide title":          "Bench, left, morning\n\n" + clean,
		"empty rows":          "\n" + strings.ReplaceAll(clean, "\n", "\n,,\n\n"),
		"empty columns":       ",a,,b,y,\n,1.5,,-2,1234.5,\n,0.25,,3,7,\n,4,,1e-3,-0.5,\n",
		"pandas index":        ",a,b,y\n5,1.5,-2,1234.5\n2,0.25,3,7\n9,4,1e-3,-0.5\n",
		"pandas index twice":  ",Unnamed: 0,a,b,y\n0,5,1.5,-2,1234.5\n1,2,0.25,3,7\n2,9,4,1e-3,-0.5\n",
		"pandas numbers":      "0,1,2\n1.5,-2.0,1234.5\n0.25,3.0,7.0\n4.0,0.001,-0.5\n",
		"numbers and index":   ",0,1,2\n0,1.5,-2,1234.5\n1,0.25,3,7\n2,4,1e-3,-0.5\n",
		"numbers and target":  "0,1,y\n" + body,
		"years and target":    "2019,2020,target\n" + body,
		"two gzip members":    gzipped(clean[:30]) + gzipped(clean[30:]),
		"mostly padding":      gzipped(clean + strings.Repeat("\n", 1<<16)),
		"a number for a name": "a,2020,y\n" + body,
		"R":                   "\"a\" \"b\" \"y\"\n\"1\" 1.5 -2 1234.5\n\"2\" 0.25 3 7\n\"3\" 4 1e-3 -0.5\n",
		"savetxt":             "# made today\n# a b y\n" + strings.ReplaceAll(body, ",", "  "),
		"awkward names":       "\"a, \"\"left\"\"\",\"b\n(mm)\",y\n" + body,
		"no header":           body,
		"title, no header":    "Run 7\n" + body,
		"comments":            "# one, two\n" + strings.Replace(clean, "7\n", "7\n# \"note\n", 1),
	}
}

func TestEverySpellingGivesTheSameRows(t *testing.T) {
	for name, content := range spellings() {
		t.Run(name, func(t *testing.T) {
			set := mustLoad(t, content, Options{Task: models.Regression})
			want(t, "inputs", set.Inputs.Values, 1.5, -2, 0.25, 3, 4, 0.001)
			want(t, "targets", set.Targets.Values, 1234.5, 7, -0.5)
		})
	}
}

func TestBadTextNamesThePlace(t *testing.T) {
	for _, c := range [][]string{
		{"", "no rows"},
		{"x,y\n", "no rows"},
		{"x,y\n1,2\n\n3\n4,5\n", "line 4 has 1 column", "header on line 1 has 2"},
		{"x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 columns"},
		{"x,y\n1,2,3\n4,5,6\n", "line 2 has 3 columns"},
		{"1,2\n3,4,5\n6,7,8\n", "line 1 has 2 columns"},
		{"1,2,3\n4,5\n6,7\n8,9\n", "line 1 has 3 columns"},
		{"x,y\n1,2\nabc,4\n5,6\n", `line 3, column 1 ("x")`, `"abc" is not a number`},
		{"x,y\nabc,def\n1,2\n3,4\n", `line 2`},
		{"x,y\n1,2\n3,abc\n5,6\n", `line 3, column 2 ("y")`},
		{"1,abc,3\n4,5,6\n7,8,9\n", "line 1, column 2"},
		{"0,abc\n4,5\n7,8\n", "line 1, column 2"},
		{"1,2,3,x\n3,4,5,6\n3,4,5,7\n", "line 1, column 4"},
		{"abc,2\n4,5\n7,8\n", "line 1, column 1"},
		{"1,\n4,5\n7,8\n", "line 1, column 2", "empty"},
		{"NaN,NaN\n4,5\n7,8\n", "line 1", "missing"},
		{",x,y\n0,1,2\n1,NaN,4\n", `line 3, column 2 ("x")`, "missing"},
		{"x,y\n1,2\n1e999,4\n", "line 3", "infinite"},
		{"x,y\n1,2\n#N/A,4\n", "line 3", "missing"},
		{"x,y\n0x10,2\n1_0,4\n", "line 2"},
		{"x,y\n\"1,2\n3,4\n5,6\n", "line 2"},
		{"x;y\n1,5;2\n2.5;3\n", "line 3", `"2.5"`},
		{"x;y\n1,234;2\n5;3\n", "line 2", "thousands"},
		{"x\n1,5\n2,25\n", "decimal commas"},
		{"Gr\xf6\xdfe,y\n1,2\n", "UTF-8"},
		{"x\n1\n2\n", "needs inputs"},
		{"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
		{"PAR1\x00", "Parquet"},
		{gzipped(clean)[:30], "cut off"},
		{strings.Repeat("x,", 5000) + "y\n" + strings.Repeat("1,2\n", 5000), "line 2 has 2 columns"},
		{strings.Repeat("1,", MaxColumns) + "1\n", "limit"},
	} {
		t.Run(c[1], func(t *testing.T) { wantError(t, c[0], Options{}, c[1:]...) })
	}
	if _, err := Load("absent.csv", Options{}); err == nil || !strings.Contains(err.Error(), "cannot read absent.csv") {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestAFirstRowThatCountsIsDataInANarrowTable(t *testing.T) {
	set := mustLoad(t, "0,1\n0.5,0.88\n0.7,0.76\n", Options{})
	want(t, "inputs", set.Inputs.Values, 0, 0.5, 0.7)
	if len(set.Assumptions) != 1 {
		t.Errorf("assumptions: %q", set.Assumptions)
	}
}

func TestNumbersAreRoundedAsStrconvRoundsThem(t *testing.T) {
	rng := testnet.Rand(1)
	texts := []string{"-0", "+.5", "5.", "1E+22", "1e23", "9007199254740993", "18446744073709551617", "9007199254740993.0", "9007199254740993.001", "0e-25", "9999999999999999999e-27", "4.9e-324", "1e-400", "1e18446744073709551617"}
	for range 100000 {
		value := rng.NormFloat64() * math.Pow(10, float64(rng.IntN(60)-30))
		texts = append(texts, strconv.FormatFloat(value, "efg"[rng.IntN(3)], rng.IntN(22)-1, 64))
	}
	for _, text := range texts {
		expected, _ := strconv.ParseFloat(text, 64)
		for _, mark := range []byte(".,") {
			got, ok := parseCell([]byte(strings.Replace(text, ".", string(mark), 1)), mark)
			if !ok || math.Float64bits(got) != math.Float64bits(expected) {
				t.Fatalf("%s with %c: got %v, want %v", text, mark, got, expected)
			}
		}
	}
}

func TestLongFilesKeepTheirOrderAndReportTheFirstFault(t *testing.T) {
	lines := []string{"x,y"}
	for row := range 60000 {
		lines = append(lines, fmt.Sprintf("%d,\"class\n%d\"", row, row%3))
	}
	set := mustLoad(t, strings.Join(lines, "\n"), Options{})
	for row := range 60000 {
		if set.Inputs.Values[row] != float64(row) || set.Labels[row] != row%3 {
			t.Fatalf("row %d is %v with class %d", row, set.Inputs.Row(row), set.Labels[row])
		}
	}
	lines[20001], lines[50001] = "1", "1"
	wantError(t, strings.Join(lines, "\n"), Options{}, "line 40002 ")
}

func FuzzLoad(f *testing.F) {
	for _, content := range spellings() {
		f.Add([]byte(content), uint8(0))
	}
	f.Add([]byte(npy("<f4", false, "2, 2", make([]float32, 4))), uint8(1))
	f.Add([]byte(npy("<U1", true, "1, 2, 1", []rune("a1"))), uint8(1))
	f.Add([]byte("\x00\x00\x08\x02\x00\x00\x00\x01\x00\x00\x00\x02ab"), uint8(2))
	f.Fuzz(func(t *testing.T, content []byte, widths uint8) {
		options := Options{Inputs: int(widths % 4), Outputs: int(widths / 4 % 4)}
		data, targets, err := (&file{name: "rows", content: content}).dataTables(&options)
		set := &Set{}
		if err != nil || set.fill(data, targets, options) != nil {
			return
		}
		if set.Inputs.Rows == 0 || len(set.Inputs.Values) != set.Inputs.Rows*set.Inputs.Cols || options.Inputs > 0 && set.Inputs.Cols != options.Inputs {
			t.Fatalf("inputs of %d × %d", set.Inputs.Rows, set.Inputs.Cols)
		}
		if slices.ContainsFunc(slices.Concat(set.Inputs.Values, set.Targets.Values), func(v float64) bool { return !models.Finite(v) }) {
			t.Fatal("a value is not finite")
		}
		if slices.ContainsFunc(set.Labels, func(class int) bool { return class < 0 || class >= len(set.ClassNames) }) {
			t.Fatal("a label has no class")
		}
	})
}
