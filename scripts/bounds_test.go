package scripts

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheBoundsPageNamesMethodsThatExist(t *testing.T) {
	methods, declaration := map[string]bool{}, regexp.MustCompile(`(?m)^func \(\w+ \*?(\w+)(?:\[\w+\])?\) (\w+)`)
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range declaration.FindAllStringSubmatch(string(source), -1) {
			methods[match[1]+"."+match[2]] = true
		}
		return err
	})
	page, readErr := os.ReadFile("../docs/bounds.md")
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	named := regexp.MustCompile("`([A-Za-z]+\\.[A-Za-z]+)`").FindAllStringSubmatch(string(page), -1)
	for _, name := range named {
		if !methods[name[1]] && !strings.HasPrefix(name[1], "fold.") {
			t.Errorf("there is no method %s", name[1])
		}
	}
	if len(named) < 30 {
		t.Errorf("the page names only %d methods", len(named))
	}
}
