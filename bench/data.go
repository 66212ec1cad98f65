package main

import (
	"fmt"
	"path/filepath"

	"ftnet/models/dataset"
)

func init() {
	groups = append(groups, group{"data", "Loading a 100 MB CSV file", func(s *harness) {
		for _, file := range [][2]string{
			{"full", "21 columns at full precision"},
			{"short", "21 columns with six decimals"},
			{"quoted", "21 columns, every cell in quotes"},
			{"pixels", "785 columns of pixels"},
			{"named", "4 short columns and a class name"},
		} {
			s.compare(file[1], func() (timing, error) { return timeLoading(s, file[0]) })
		}
	}})
}

// timeLoading counts our hashing and checking of the file too, which pandas does not do.
func timeLoading(s *harness, kind string) (timing, error) {
	path := filepath.Join(s.folder, "rows.csv")
	var peer struct {
		Seconds float64
		Rows    int
		Version string
	}
	if err := s.python("data.py", []string{kind, path}, &peer); err != nil {
		return timing{}, err
	}
	ours, err := fastest(func() error {
		set, err := dataset.Load(path, dataset.Options{})
		if err == nil && set.Inputs.Rows != peer.Rows {
			return fmt.Errorf("read %d rows of %d", set.Inputs.Rows, peer.Rows)
		}
		return err
	})
	return timing{"pandas " + peer.Version + ", `read_csv`", peer.Seconds, ours}, err
}
