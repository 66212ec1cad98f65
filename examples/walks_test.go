// Package examples holds the files of the manual's walks, and tests the manual against the programs.
package examples

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// programs is the folder that holds ftlint and fttrain, as built for these tests.
var programs string

func TestMain(m *testing.M) {
	programs = must(os.MkdirTemp("", "ftnet-walks"))
	defer func() { must(0, os.RemoveAll(programs)) }()
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", programs, "../cmd/...").CombinedOutput()
	if err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A step is a command of a console block, with the status and the output that the page gives it.
type step struct {
	command string
	status  int
	shown   string
}

var (
	consoleBlock  = regexp.MustCompile("(?s)```console\n(.*?)```")
	promptedLine  = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
	statusComment = regexp.MustCompile(`# status (\d)`)
	number        = regexp.MustCompile(`\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?`)
)

func stepsOf(section string) (steps []step) {
	for _, block := range consoleBlock.FindAllStringSubmatch(section, -1) {
		shown := promptedLine.Split(block[1], -1)[1:]
		for i, line := range promptedLine.FindAllStringSubmatch(block[1], -1) {
			next := step{command: line[1], shown: shown[i]}
			if comment := statusComment.FindStringSubmatch(next.command); comment != nil {
				next.status = must(strconv.Atoi(comment[1]))
			}
			steps = append(steps, next)
		}
	}
	return steps
}

// Each page's console blocks are one session at the root of a fresh checkout.
func TestThePagesCommandsDoWhatTheyShow(t *testing.T) {
	// go test keeps a pass until a file that the test has looked at changes, and it cannot see what go build reads.
	for _, folder := range []string{"cmd", "trainer", "constraint", "lint", "models", "internal"} {
		must(0, filepath.WalkDir("../"+folder, func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	sessions := 0
	for path, page := range pages() {
		if steps := stepsOf(page); len(steps) > 0 {
			sessions++
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Parallel()
				follow(t, steps)
			})
		}
	}
	if sessions < 4 {
		t.Errorf("%d pages have commands to run, want the README and the three walks at least", sessions)
	}
}

func follow(t *testing.T, steps []step) {
	folder := t.TempDir()
	for _, name := range []string{"examples", "configs"} {
		must(0, os.CopyFS(filepath.Join(folder, name), os.DirFS("../"+name)))
	}
	home, python := t.TempDir(), os.Getenv("FTNET_PYTHON")
	for _, s := range steps {
		if strings.HasPrefix(s.command, "python ") && python == "" {
			t.Logf("FTNET_PYTHON is not set, so this is left out: %s", s.command)
			continue
		}
		// The shell's last folder is where the next command starts.
		shell := exec.CommandContext(t.Context(), "sh", "-c", `python() { "$PYTHON" "$@"; }; trap 'pwd >"$HOME/folder"' EXIT; `+s.command)
		shell.Dir = folder
		shell.Env = append(os.Environ(), "PATH="+programs+":"+os.Getenv("PATH"), "HOME="+home, "XDG_CACHE_HOME="+home, "PYTHON="+python)
		output, err := shell.CombinedOutput()
		if status := shell.ProcessState.ExitCode(); status != s.status {
			t.Fatalf("%s\nends with status %d (%v), and the page says %d:\n%s", s.command, status, err, s.status, output)
		}
		if lacking := firstLacking(s.shown, string(output)); lacking != "" {
			t.Errorf("%s\ndoes not print\n%s\nIt prints:\n%s", s.command, lacking, output)
		}
		folder = strings.TrimSpace(string(must(os.ReadFile(filepath.Join(home, "folder")))))
	}
}

// firstLacking gives the first passage of what is shown that the output lacks. Passages are parted by "…", and come in order.
func firstLacking(shown, output string) string {
	rest := words(output)
	for passage := range strings.SplitSeq(shown, "…") {
		want := words(passage)
		for len(rest) >= len(want) && !alike(want, rest) {
			rest = rest[1:]
		}
		if len(rest) < len(want) {
			return strings.TrimSpace(passage)
		}
		rest = rest[len(want):]
	}
	return ""
}

// words leaves out the layout, which moves with the widths of the numbers.
func words(text string) []string { return strings.Fields(strings.ReplaceAll(text, "─", "")) }

// alike lets figures differ by a tenth, since training rounds differently on each kind of processor.
func alike(want, got []string) bool {
	value := func(figure string) float64 { return must(strconv.ParseFloat(strings.ReplaceAll(figure, ",", ""), 64)) }
	for i, word := range want {
		if number.ReplaceAllString(word, "0") != number.ReplaceAllString(got[i], "0") {
			return false
		}
		figures := number.FindAllString(got[i], -1)
		for j, figure := range number.FindAllString(word, -1) {
			if math.Abs(value(figures[j])-value(figure)) > value(figure)/10 {
				return false
			}
		}
	}
	return true
}

func TestOutputThatDiffersFromThePageIsNoticed(t *testing.T) {
	const output = "Verdict   certified\nBits      2,118 are\n          critical\nRate      290 FIT\n"
	for shown, lacking := range map[string]string{
		"Verdict certified\n…\nRate 291.5 FIT": "",
		"Bits 2,118 are critical":              "",
		"Verdict violated":                     "Verdict violated",
		"Rate 200 FIT":                         "Rate 200 FIT",
		"Verdict certified\nRate":              "Verdict certified\nRate",
		"Rate 290 FIT\n…\nVerdict":             "Verdict",
	} {
		if got := firstLacking(shown, output); got != lacking {
			t.Errorf("of %q, %q is lacking, want %q", shown, got, lacking)
		}
	}
}
