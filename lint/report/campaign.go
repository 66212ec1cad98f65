package report

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/lint/campaign"
)

// CSV is a format for campaigns only.
const CSV Format = "csv"

// StudyFormats lists the names of the formats that campaigns have.
func StudyFormats() []string { return []string{string(Table), string(JSON), string(CSV)} }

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
	format, known := map[string]Format{".json": JSON, ".csv": CSV, ".txt": Table}[strings.ToLower(filepath.Ext(path))]
	if !known {
		return "", fmt.Errorf("--output %s: end it in .json, .csv or .txt, or add --format", path)
	}
	return format, nil
}

// WriteStudy writes fault-injection campaigns in one of [StudyFormats].
func WriteStudy(w io.Writer, format Format, s *campaign.Study) error {
	switch results := s.Results(); format {
	case JSON:
		return writeStudyJSON(w, s, results)
	case CSV:
		return writeStudyCSV(w, s, results)
	default:
		return writeStudyTable(w, s, results)
	}
}
