package campaign

import (
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"ftnet/internal/bounded"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

// The words of a log of trials that a fault list understands.
const (
	FaultsColumn  = "faults"
	RowColumn     = "only_row"
	NoFaults      = "none"
	TooManyFaults = "too many to list"
)

// mostListBytes keeps a list's faults within a few gigabytes of memory.
const mostListBytes = 256 << 20

// ReadList reads fault sets: one on each line, or in the column "faults" of a table.
func ReadList(path string, net *models.Network) (*inject.List, error) {
	tooLong := fmt.Errorf("%s: a fault list has at most %d MB: cut it into several", path, mostListBytes>>20)
	content, err := bounded.Limit{Bytes: mostListBytes, Exceeded: tooLong}.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--fault-list: %w", err)
	}
	sets, err := parseList(content, fault.NewAtlas(net))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	list := inject.NewList(net, sets)
	list.Path, list.SHA256 = path, bounded.Hash(content)
	return list, nil
}

func parseList(content []byte, a *fault.Atlas) (sets []fault.Set, err error) {
	content, err = bounded.Text(content)
	if err != nil {
		return nil, err
	}
	if slices.Contains(content, 0) {
		return nil, errors.New(`this is not text: save it as "CSV UTF-8"`)
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "−", "-", "\x1a", "").Replace(norm.NFKC.String(string(content))), "\n")
	t, err := findTable(lines)
	if err != nil {
		return nil, err
	}
	for i := t.first; i < len(lines); i++ {
		text, err := t.faults(lines[i])
		if err == nil && text == "" {
			continue
		}
		var set fault.Set
		if err == nil {
			set, err = parseListed(text, a)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		sets = append(sets, set)
	}
	if sets == nil {
		return nil, errors.New("it lists no faults: write one set on each line, such as 1:5,w2:0:7^6")
	}
	return sets, nil
}

// listTable says where a list has its faults. With no header, they are all of each line.
type listTable struct {
	first, column int // the line after the header, and the place of the faults
	separator     rune
	header        []string
}

func (t listTable) cells(line string) ([]string, error) {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = t.separator, true, t.separator != '\t'
	cells, err := reader.Read()
	for i := range cells {
		cells[i] = strings.ToLower(strings.TrimSpace(cells[i]))
	}
	return cells, err
}

// findTable looks for a header before the first fault. Lines above it are a title.
func findTable(lines []string) (listTable, error) {
	for i, line := range lines {
		line, _, _ = strings.Cut(line, "#")
		if _, err := fault.ParseSet(listedWords(line)); err == nil && listedWords(line) != "" {
			break
		}
		for _, separator := range ",;\t|" {
			t := listTable{first: i + 1, separator: separator}
			t.header, _ = t.cells(line) // a line that is no row is no header
			t.column = slices.IndexFunc(t.header, func(name string) bool { return name == FaultsColumn || name+"s" == FaultsColumn })
			if t.column >= 0 && slices.Contains(t.header, RowColumn) {
				return t, fmt.Errorf("line %d: this is the log of a --per-row campaign, whose sets struck one row each: to run them on every row, delete the column %s", i+1, RowColumn)
			} else if t.column >= 0 {
				return t, nil
			}
		}
	}
	return listTable{}, nil
}

// faults gives a line's faults with commas between, or nothing if it is no trial.
func (t listTable) faults(line string) (string, error) {
	if bare, _, _ := strings.Cut(line, "#"); listedWords(bare) == "" || len(t.header) <= 1 {
		return listedWords(bare), nil
	}
	cells, err := t.cells(line)
	switch {
	case err != nil:
		return "", err
	case slices.Equal(cells, t.header): // as where the logs of shards are joined
		return "", nil
	case len(cells) > len(t.header) && strings.Join(cells[len(t.header):], "") != "":
		return "", fmt.Errorf("it has %d cells, and the header %d: put quotes round a set of several faults", len(cells), len(t.header))
	case t.column >= len(cells) || listedWords(cells[t.column]) == "":
		return "", fmt.Errorf("it has no faults: write %s for a trial with none", NoFaults)
	case cells[t.column] == TooManyFaults:
		return "", errors.New("the log does not list this trial's faults, since it had too many: run its campaign again, with the same seed")
	}
	return listedWords(cells[t.column]), nil
}

var (
	spacedSign = regexp.MustCompile(`\s*(\+=|[:=^~])\s*`)
	clockTime  = regexp.MustCompile(`(^|,)(\d+:)*0\d(:\d+)*(,|$)`)
)

// listedWords leaves single commas between the faults, whatever parted or enclosed them.
func listedWords(text string) string {
	if strings.ContainsAny(text, " \t") {
		text = spacedSign.ReplaceAllString(text, "$1")
	}
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;| \t\"'“”‘’[]\u200b\ufeff", r) }), ",")
}

func parseListed(text string, a *fault.Atlas) (fault.Set, error) {
	if strings.EqualFold(text, NoFaults) {
		return fault.Set{}, nil
	}
	if clockTime.MatchString(text) {
		return nil, fmt.Errorf("%.80q looks like a time, which a spreadsheet makes of a fault such as 1:5: write 1:5=0, with no leading zeros", text)
	}
	set, err := fault.ParseSet(text)
	if err != nil {
		return nil, err
	}
	return set, a.Validate(set)
}
