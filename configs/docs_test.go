package configs

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func TestEveryTrainingKeyIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../docs/fttrain.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range dottedKeys("", fieldsOf(reflect.TypeFor[Train]())) {
		if !strings.Contains(string(manual), "`"+key+"`") && !strings.Contains(string(manual), "`"+key+".") {
			t.Errorf("docs/fttrain.md lacks %s", key)
		}
	}
}
