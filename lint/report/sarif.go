package report

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/plain"
	"ftnet/internal/version"
	"ftnet/lint/audit"
	"ftnet/lint/rules"
)

// object is a part of a SARIF 2.1.0 log. A library's types would bring a schema validator, and its
// start-up time, into the program. The tests validate the log.
type object = map[string]any

func writeSARIF(w io.Writer, results []*audit.Result, _ Options) error {
	artifacts, findings, problems := []object{}, []object{}, []object{}
	for _, r := range results {
		file := object{"uri": uri(r.Path)}
		// A model has no lines, but code scanning shows only results that name one.
		locations := []object{{"physicalLocation": object{"artifactLocation": file, "region": object{"startLine": 1}}}}
		if r.Error != "" {
			problems = append(problems, object{"level": "error", "message": sarifText(r.Error), "locations": locations})
			continue
		}
		artifact := object{"location": file, "hashes": object{"sha-256": r.SHA256}, "properties": object{"verdict": outcome(r), "claim": r.Claim}}
		// SARIF forbids equal artifacts, which a full and a relative path to one model would give.
		if !slices.ContainsFunc(artifacts, func(other object) bool { return reflect.DeepEqual(other, artifact) }) {
			artifacts = append(artifacts, artifact)
		}
		findings = append(findings, sarifResults(r, locations)...)
	}
	return writeIndented(w, object{
		"$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":        object{"driver": object{"name": "ftlint", "semanticVersion": version.Number, "rules": sarifRules()}},
			"invocations": []object{{"executionSuccessful": len(problems) == 0, "toolExecutionNotifications": problems}},
			"artifacts":   artifacts,
			"results":     findings,
		}},
	})
}

func sarifRules() (described []object) {
	for _, rule := range rules.All() {
		byDefault := object{"level": rule.Severity}
		if rule.Severity == configs.RuleOff {
			byDefault = object{"enabled": false}
		}
		described = append(described, object{
			"id": rule.ID, "name": rule.Name, "defaultConfiguration": byDefault,
			"shortDescription": object{"text": rule.Summary}, "fullDescription": object{"text": rule.Reason},
			"help": object{"text": rule.Fix, "markdown": rule.Reason + "\n\n" + rule.Fix},
		})
	}
	return described
}

func sarifResults(r *audit.Result, locations []object) (results []object) {
	seen := map[string]int{}
	for _, f := range r.Findings {
		text := f.Message
		if f.Command != "" {
			text += " To repair it: " + f.Command
		}
		seen[f.Rule]++
		// The fingerprint leaves out the figures, so that an alert lasts from one run to the next.
		fingerprint := sha256.Sum256(fmt.Append(nil, uri(r.Path), f.Rule, seen[f.Rule]))
		results = append(results, object{
			"ruleId": f.Rule, "ruleIndex": slices.IndexFunc(rules.All(), func(rule *rules.Rule) bool { return rule.ID == f.Rule }),
			"level": f.Severity, "message": sarifText(text), "locations": locations,
			"partialFingerprints": object{
				"ftlint/v1": fmt.Sprintf("%x", fingerprint[:16]),
				// GitHub reads only this one. Without it, it hashes the model's first bytes.
				"primaryLocationLineHash": fmt.Sprintf("%x:1", fingerprint[:8]),
			},
		})
	}
	return results
}

// sarifText escapes the square brackets that would make a link in a plain message.
func sarifText(text string) object {
	return object{"text": strings.NewReplacer("[", `\[`, "]", `\]`).Replace(plain.Line(text))}
}

// uri is relative for a file under the working folder, which is where a CI job checks a repository out.
func uri(path string) string {
	if folder, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(relative) {
			path = relative
		}
	}
	location := url.URL{Path: filepath.ToSlash(filepath.Clean(path))}
	if filepath.IsAbs(path) {
		location.Scheme, location.Path = "file", "/"+strings.TrimPrefix(location.Path, "/")
	}
	return location.String()
}
