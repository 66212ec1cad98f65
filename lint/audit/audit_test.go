package audit

import (
	"testing"

	"ftnet/models"
)

func TestFindPrefersThePathToTheFileName(t *testing.T) {
	report := Report{Models: []*Result{{Path: `a\m.pt`}, {Path: "b/m.pt"}, {Path: "c/n.pt"}}}
	for path, want := range map[string]*Result{"./a/m.pt": report.Models[0], "d/n.pt": report.Models[2], "d/m.pt": nil, "o.pt": nil} {
		if got := append(report.Find(path, ""), nil)[0]; got != want {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}

func TestAFewLongRangesAreShownOneByOne(t *testing.T) {
	terms := Terms{BoxSource: Measured, Box: models.Box{
		{Lo: 250.02850024110155, Hi: 399.9252028385541}, {Lo: 90001.23456789012, Hi: 109987.6543210987}, {Lo: 0.01234567890123, Hi: 0.5},
	}}
	if got, want := terms.DescribeBox(), "of about 250:399.9, 90000:110000, 0.01235:0.5 (the data's extent)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
