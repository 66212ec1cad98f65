package scripts

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// packageRows gives, for each row of the table in docs/layout.md, the packages that it names.
func packageRows(t *testing.T, tree fs.FS) (rows [][]string) {
	page, err := fs.ReadFile(tree, "docs/layout.md")
	if err != nil {
		t.Fatal(err)
	}
	table, _, _ := strings.Cut(string(page), "\n## ")
	for _, row := range regexp.MustCompile("(?m)^\\| `([^|]*)` \\|").FindAllStringSubmatch(table, -1) {
		rows = append(rows, strings.Split(row[1], "`, `"))
	}
	return rows
}

func TestImportsRunDownTheTableOfPackages(t *testing.T) {
	tree := os.DirFS("..")
	rows := packageRows(t, tree)
	rowOf := func(folder string) int {
		return slices.IndexFunc(rows, func(row []string) bool {
			return slices.ContainsFunc(row, func(name string) bool {
				above, all := strings.CutSuffix(name, "…")
				return name == folder || all && strings.HasPrefix(folder+"/", above)
			})
		})
	}
	for _, name := range slices.Concat(rows...) {
		if _, err := fs.Stat(tree, strings.TrimSuffix(name, "/…")); err != nil {
			t.Errorf("docs/layout.md lists a package that is gone: %v", err)
		}
	}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")) {
			return fs.SkipDir // as the go command does
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		own := rowOf(path.Dir(name))
		if own < 0 {
			t.Errorf("docs/layout.md lacks the package of %s", name)
		}
		file, err := parser.ParseFile(token.NewFileSet(), path.Join("..", name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, imported := range file.Imports {
			if folder, ours := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), "ftnet/"); ours && rowOf(folder) < own {
				t.Errorf("%s imports %s, which is not in its row of docs/layout.md or below", name, folder)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
