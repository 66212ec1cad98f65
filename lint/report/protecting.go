package report

import (
	"io"
	"slices"
	"strings"

	"ftnet/internal/plain"
	"ftnet/lint"
	"ftnet/lint/advice"
	"ftnet/lint/protect"
	"ftnet/lint/prove"
)

// Protecting is the memory that harden found to protect, and the lint under that protection.
type Protecting struct {
	Advice *protect.Advice // nil if nothing is added
	Result *lint.Result
	// List is the file that has the bits. Unwritten is one that was asked for, and is no list.
	List, Unwritten string
}

// WriteProtecting writes it as JSON, or else as the lint's table followed by what to protect.
func WriteProtecting(w io.Writer, format Format, s *Protecting, options Options) error {
	if format == JSON {
		return writeIndented(w, map[string]any{
			"schema": 1, "protect": s.Advice, "list": s.List, "verdict": s.Result.Requirement.Verdict, "after": map[string]any{"lint": s.Result},
		})
	}
	p := &page{Options: options}
	if err := p.result(s.Result); err != nil {
		return err
	}
	p.lines(slices.DeleteFunc(s.notes(), func(l line) bool { return l.text == "" }))
	_, err := io.WriteString(w, p.String())
	return err
}

func (s *Protecting) notes() []line {
	notes := []line{{label: "Protect", text: "Nothing was found to add: raise --time-limit, or ask for less."}}
	if s.Advice != nil {
		notes = []line{
			{label: "Protect", text: "The least found is " + s.Advice.String() + ". No model is written."},
			{label: "Bits", text: plain.Line(plain.Command("--protect", strings.Join(s.Advice.What, ","))), code: true},
			{label: "Chosen", text: advice.Evidence(s.Advice, s.Result.Terms.Scope)},
		}
		if s.Result.Verdict() != prove.Certified {
			notes[0].text = "The best found is " + s.Advice.String() + ", which is not proved to be enough. No model is written."
		}
	} else if s.Result.Verdict() == prove.Certified {
		notes[0].text = "The requirement is met with nothing more protected. No model is written."
	}
	list := "Add --output FILE.csv for each bit's place in the model's file."
	if s.List != "" {
		list = plain.Line(s.List) + " has each protected bit's place in the model's file, and --protect takes it."
	}
	return append(notes, line{label: "List", text: list}, line{label: "Lint", text: s.Result.Command, code: true})
}
