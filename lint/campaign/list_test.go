package campaign

import (
	"fmt"
	"strings"
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func TestListsAreReadAsPeopleWriteThem(t *testing.T) {
	a := fault.NewAtlas(testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), 2, 6, 2))
	const sets = "[1:5  w2:0:3^7,b1:2=-0.5]"
	for text, want := range map[string]string{
		"1:5\nnone\nw2:0:3^7,b1:2=-0.5": sets,
		"\ufeff# faults\r\n\r\n 1 : 5 # first\r\nNone\r\nW2:0:3^7;\u00a0B1:2 = −0.5,\r\n":   sets,
		"Beam test\n\nTrial;Faults;note\n0;1:5=0;\n;;\n1;none;#1\n2;w2:0:3^7,b1:2=-0.5;x\n": sets,
		"trial,faults\n0,1:5\ntrial,faults\n1,none\n2,\"w2:0:3^7,b1:2=-0.5\"\n":             sets,
		"1:5\n\n1:6":                   "line 3: fault 1:6: layer 1 has neurons 0 to 5",
		"1:5\n1:2=0,5":                 `line 2: "5" is not a fault`,
		"1:05:00":                      "line 1: \"1:05:00\" looks like a time",
		"trial,faults\n0,1:2,1:3":      "line 2: it has 3 cells",
		"trial,faults\n0,":             "line 2: it has no faults",
		"trial,only_row,faults\n":      "--per-row",
		"# nothing\n":                  "it lists no faults",
		"a,faults\n1,too many to list": "line 2: the log does not list",
	} {
		read, err := parseList([]byte(text), a)
		if got := fmt.Sprint(read, err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
