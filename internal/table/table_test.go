package table

import "testing"

func TestColumnsLineUp(t *testing.T) {
	rows := [][]string{{"fc1", "5"}, {"output", "120"}}
	for want, table := range map[string]Table{
		"  layer   n\n───────────\n    fc1   5\n output 120\n": {Header: []string{"layer", "n"}, Rows: rows},
		" fc1       5\n output  120\n":                         {Rows: rows, Left: []int{0}, Roomy: true},
	} {
		if got, err := table.Draw(); got != want || err != nil {
			t.Errorf("got\n%s%v, want\n%s", got, err, want)
		}
	}
}
