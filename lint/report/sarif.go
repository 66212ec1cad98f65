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
	"ftnet/internal/lists"
	"ftnet/internal/plain"
	"ftnet/internal/version"
	"ftnet/lint/audit"
	"ftnet/lint/rules"
)

// object is a part of a SARIF 2.1.0 log. A library's types would bring a schema validator, and its
// start-up time, into the program. The tests validate the log.
type object = map[string]any

// gateRule is what a campaign breaks. It has no level to set, so it is not among the rules of a lint.
const gateRule = "max-sdc-rate"

func writeSARIF(w io.Writer, results []*audit.Result, options Options) error {
	artifacts, findings, problems, described := []object{}, []object{}, []object{}, sarifRules()
	if len(results) == 1 && results[0].Campaign != nil && len(results[0].Findings) == 0 {
		described = nil // they are about proofs
	}
	if slices.ContainsFunc(results, func(r *audit.Result) bool { return r.Campaign != nil }) {
		described = append(described, object{
			"id": gateRule, "name": "campaign-not-met", "defaultConfiguration": object{"level": audit.Error},
			"shortDescription": object{"text": "A fault campaign is over its limit"},
			"fullDescription":  object{"text": "The upper end of the measured share of rows with another class or a NaN is over max-sdc-rate. A campaign proves nothing."},
			"help":             object{"text": "If the rate seen is within the limit, run more trials. Otherwise protect, repair or retrain the layers that do most harm."},
		})
	}
	for _, group := range audit.ByModel(results) {
		file := object{"uri": uri(group[0].Path)}
		// A model has no lines, but code scanning shows only results that name one.
		locations := []object{{"physicalLocation": object{"artifactLocation": file, "region": object{"startLine": 1}}}}
		for _, r := range group {
			if r.Error != "" {
				problems = append(problems, object{"level": "error", "message": sarifText(withID(r, r.Error)), "locations": locations})
			}
			findings = append(findings, sarifResults(r, locations, described)...)
		}
		// SARIF forbids equal artifacts, which a full and a relative path to one model would give.
		if artifact := sarifArtifact(group, file); artifact != nil && !slices.ContainsFunc(artifacts, func(other object) bool { return reflect.DeepEqual(other, artifact) }) {
			artifacts = append(artifacts, artifact)
		}
	}
	return writeIndented(w, object{
		"$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":        object{"driver": object{"name": "ftlint", "semanticVersion": version.Number, "rules": described}},
			"invocations": []object{{"executionSuccessful": len(problems) == 0, "toolExecutionNotifications": problems}},
			"artifacts":   artifacts,
			"results":     findings,
			"properties":  options.stored(results),
		}},
	})
}

func withID(r *audit.Result, text string) string {
	if r.ID == "" {
		return text
	}
	return fmt.Sprintf("%s (%s): %s", r.ID, r.Outcome(), text)
}

// sarifArtifact carries the verdicts, since a result that passed would still raise an alert.
func sarifArtifact(group []*audit.Result, file object) object {
	verdictOf := func(r *audit.Result) object {
		verdict := object{"verdict": r.Outcome(), "evidence": r.Evidence(), "claim": r.Error + r.Claim}
		for _, l := range populationLines(r) {
			verdict["sampled"] = l.text
		}
		if r.ID != "" {
			verdict["id"], verdict["title"], verdict["passed"] = r.ID, r.Title, !r.Failed()
		}
		return verdict
	}
	model, artifact := described(group), object{"location": file, "properties": verdictOf(group[0])}
	if model.ID != "" {
		artifact["properties"] = object{"requirements": lists.Map(group, verdictOf), "left_out": append([]string{}, model.LeftOut...)}
	}
	if model.Error == "" {
		artifact["hashes"] = object{"sha-256": model.SHA256}
	} else if model.ID == "" {
		return nil
	}
	return artifact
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

func sarifResults(r *audit.Result, locations, described []object) (results []object) {
	seen, findings := map[string]int{}, r.Findings
	if r.Campaign != nil && r.Campaign.Verdict == audit.NotMet {
		findings = append([]audit.Finding{{Rule: gateRule, Severity: audit.Error, Message: r.Claim}}, findings...)
	}
	for _, f := range findings {
		text := withID(r, f.Message)
		if f.Command != "" {
			text += " To repair it: " + f.Command
		}
		seen[f.Rule]++
		// The fingerprint leaves out the figures, so that an alert lasts from one run to the next.
		fingerprint := sha256.Sum256(fmt.Append(nil, uri(r.Path), r.ID, f.Rule, seen[f.Rule]))
		results = append(results, object{
			"ruleId": f.Rule, "ruleIndex": slices.IndexFunc(described, func(rule object) bool { return rule["id"] == f.Rule }),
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
