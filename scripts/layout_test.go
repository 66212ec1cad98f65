package scripts

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// folders is the order of docs/layout.md: each imports only itself and later ones.
var folders = []string{"bench", "cmd", "trainer", "constraint", "lint", "configs", "models", "internal"}

func TestImportsRunOneWay(t *testing.T) {
	for i, folder := range folders {
		err := filepath.WalkDir(filepath.Join("..", folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, imported := range file.Imports {
				parts := strings.Split(strings.Trim(imported.Path.Value, `"`), "/")
				if parts[0] == "ftnet" && !slices.Contains(folders[i:], parts[1]) {
					t.Errorf("%s imports %s, which is above it", path, imported.Path.Value)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
