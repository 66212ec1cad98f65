package report

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/lint/audit"
	"ftnet/lint/campaign"
)

// CSV is a format for campaigns only.
const CSV Format = "csv"

// StudyFormats lists the names of the formats that campaigns have.
func StudyFormats() []string { return append(Formats(), string(CSV)) }

// ParseStudyFormat reads one of [StudyFormats], in any letter case.
func ParseStudyFormat(text string) (Format, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(StudyFormats(), name) {
		return "", fmt.Errorf("--format %s: a campaign is written as %s", text, strings.Join(StudyFormats(), ", "))
	}
	return Format(name), nil
}

// StudyFormatOf gives the format that a file's ending stands for.
func StudyFormatOf(path string) (Format, error) {
	if strings.EqualFold(filepath.Ext(path), ".csv") {
		return CSV, nil
	}
	format, err := FormatOf(path)
	if err != nil {
		return "", fmt.Errorf("--output %s: end it in .json, .csv, .txt, .html, .md, .sarif or .xml, or add --format", path)
	}
	return format, nil
}

// WriteStudy writes fault-injection campaigns in one of [StudyFormats]. The table, JSON and CSV have every
// figure, in layouts of their own. The other formats are those of lint results.
func WriteStudy(w io.Writer, format Format, s *campaign.Study, options Options) error {
	switch format {
	case JSON:
		d := s.Document()
		if d.Shard != nil { // a shard is for machines, and indenting would triple it
			return json.NewEncoder(w).Encode(d)
		}
		return writeIndented(w, d)
	case CSV:
		return writeStudyCSV(w, s, s.Results())
	case Table:
		return writeStudyTable(w, s, s.Results())
	}
	options.ofStudy = true
	return Write(w, format, []*audit.Result{s.Entry(true)}, options)
}
