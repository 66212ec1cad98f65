package table

import "testing"

func TestColumnsLineUp(t *testing.T) {
	check := func(table Table, want string) {
		t.Helper()
		table.Rows = [][]string{{"fc1", "5"}, {"output", "120"}}
		if got, err := table.Draw(); got != want || err != nil {
			t.Errorf("got\n%s%v, want\n%s", got, err, want)
		}
	}
	check(Table{Header: []string{"layer", "n"}}, "  layer   n\n───────────\n    fc1   5\n output 120\n")
	check(Table{Left: []int{0}, Roomy: true}, " fc1       5\n output  120\n")
}
