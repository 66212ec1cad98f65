package audit

import (
	"regexp"
	"strings"
)

// alternative begins each route of [Advice.Next] after the first.
var alternative = regexp.MustCompile(`\. (?:Or|Otherwise) (\w)`)

// Steps parts the one step to take from its alternatives.
func (a Advice) Steps() (next, alternatives string) {
	at := alternative.FindStringSubmatchIndex(a.Next)
	if at == nil {
		return a.Next, ""
	}
	return a.Next[:at[0]+1], strings.ToUpper(a.Next[at[2]:at[3]]) + a.Next[at[3]:]
}

// HardenCommand is the command that would cure a finding, or else the advice's. It may be empty.
func (r *Result) HardenCommand() string {
	command := r.Advice.Harden
	for _, f := range r.Findings {
		if f.Command != "" {
			command = f.Command
		}
	}
	return command
}
