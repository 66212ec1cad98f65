package plain

import "testing"

func TestLineSpellsOutControls(t *testing.T) {
	if got, want := Line("ε \x1b[31m\n\u202e'"), `ε \x1b[31m\n\u202e'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := Lines("a\r\nb"), "a\\r\nb"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommandQuotesOnlyWhatAShellWouldRead(t *testing.T) {
	got := Command("ftlint", "it's $(x).pt", "--input-range=-1:1,0:2", "")
	if want := `ftlint 'it'\''s $(x).pt' --input-range=-1:1,0:2 ''`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
