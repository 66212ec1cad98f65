package html_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"ftnet/internal/plain"
	"ftnet/lint/audit"
)

func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, arguments...).Output()
	if err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	return string(output)
}

// browse opens a page in headless Chromium.
func browse(t *testing.T, page string, flags ...string) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "ftnet-browser") // Chromium's helpers may outlive it, which would fail t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(folder) //nolint:errcheck // as above
	path := filepath.Join(folder, "report.html")
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		t.Fatal(err)
	}
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir="+filepath.Join(folder, "profile"))
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return run(t, "chromium", append(flags, path)...)
}

func TestThePrintedReportHoldsTheWholeClaim(t *testing.T) {
	results := []*audit.Result{passing(t), failing(t), classifier(t), deep(t)}
	pdf := filepath.Join(t.TempDir(), "report.pdf")
	browse(t, render(t, results...), "--print-to-pdf="+pdf, "--no-pdf-header-footer")
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	printed := squeeze(regexp.MustCompile(`Fault-tolerance report\s*Digest \w+\s*Page \d+ of \d+`).ReplaceAllString(run(t, "pdftotext", "-raw", pdf, "-"), ""))
	for _, r := range results {
		wanted := append([]string{r.Path, r.Claim, r.SHA256, r.Command, "ftlint " + r.Version}, r.Assumptions...)
		if r.ServiceLife != nil {
			wanted = append(wanted, r.ServiceLife.Statement)
		}
		if witness := r.Requirement.Witness; witness != nil {
			wanted = append(wanted, witness.Replay)
		}
		for _, text := range wanted {
			mustHold(t, printed, squeeze(plain.Line(text)))
		}
	}
	mustHold(t, printed, squeeze("Error against the number of faults"), squeeze("Into layer 12"))
}

// measure reports through the title. The page's own policy would block it, so the test takes that
// out, which also shows that names stay text without the policy's help.
const measure = `<script>addEventListener("load", () => {
	const all = selector => [...document.querySelectorAll(selector)];
	const spills = all("html, article, .scroll, pre, dd").filter(e => e.scrollWidth > e.clientWidth + 1);
	const flat = all("svg").filter(e => e.getBoundingClientRect().height < 40);
	document.title = "ran=" + (document.title == "ran") + " images=" + all("img").length + " spills=" + spills.length + " flat=" + flat.length;
})</script>`

func TestOnScreenNothingSpillsAndNamesStayText(t *testing.T) {
	results := []*audit.Result{passing(t), failing(t), classifier(t), deep(t)}
	results[3].Layers[0].Name = markup + strings.Repeat("encoder.block", 8)
	page := regexp.MustCompile(`<meta http-equiv[^>]*>`).ReplaceAllLiteralString(render(t, results...), measure)
	title := regexp.MustCompile(`<title>(.*?)</title>`).FindStringSubmatch(browse(t, page, "--dump-dom", "--window-size=1100,800"))
	if title == nil || title[1] != "ran=false images=0 spills=0 flat=0" {
		t.Errorf("measured %q", title)
	}
}
