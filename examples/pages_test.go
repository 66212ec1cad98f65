package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// pages gives the text of the manual's pages by their paths.
func pages() map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"../*.md", "../docs/*.md", "../examples/*.md", "../configs/data/*.md"} {
		for _, path := range must(filepath.Glob(pattern)) {
			texts[path] = string(must(os.ReadFile(path)))
		}
	}
	return texts
}

var (
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
	link        = regexp.MustCompile(`(?:\]\(|src=")([^)"#\s]*)(?:#([^)]*))?[)"]`)
	longFlag    = regexp.MustCompile(`--[a-z][a-z0-9-]*`)
)

// anchors names a page's headings as GitHub does.
func anchors(page string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	all := pages()
	for path, page := range all {
		for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
			file, anchor, target := match[1], match[2], path
			if strings.HasPrefix(file, "https://") {
				continue
			}
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !slices.Contains(anchors(all[target]), anchor) {
				t.Errorf("%s links to %s#%s, which does not exist", path, file, anchor)
			}
		}
	}
}

func TestThePagesNameOnlyFlagsThatExist(t *testing.T) {
	// These are Chromium's and Slurm's.
	known := strings.Fields("--headless --no-pdf-header-footer --print-to-pdf --array --dependency --kill-on-invalid-dep --parsable --requeue --time --wait --wrap")
	for _, command := range []string{
		"ftlint", "ftlint eval", "ftlint verify", "ftlint merge", "ftlint explain", "ftlint inject", "ftlint inject merge", "ftlint harden",
		"fttrain", "fttrain init", "fttrain tune", "fttrain sweep", "fttrain rbf-study",
	} {
		arguments := strings.Fields(command + " --help")
		help := must(exec.CommandContext(t.Context(), filepath.Join(programs, arguments[0]), arguments[1:]...).Output())
		known = append(known, longFlag.FindAllString(string(help), -1)...)
	}
	for path, page := range pages() {
		for _, flag := range longFlag.FindAllString(page, -1) {
			if !slices.Contains(known, flag) {
				t.Errorf("%s names %s, which no command's help lists", path, flag)
			}
		}
	}
}
