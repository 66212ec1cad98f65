package fault

import (
	"strings"
	"testing"
)

func TestProofsRefuseOnlyNoise(t *testing.T) {
	for _, m := range Models() {
		read, err := ParseModel(strings.ToUpper(m.String()))
		if refused := m.CheckProvable() != nil; read != m || err != nil || refused != strings.HasSuffix(m.String(), "noise") {
			t.Errorf("%s is read as %s, %v; refused: %v", m, read, err, refused)
		}
	}
}
