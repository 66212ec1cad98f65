package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

func init() {
	groups = append(groups, group{"properties", "Safety properties", func(s *harness) {
		s.compare("ACAS Xu, the 186 instances of VNN-COMP 2021, a process for each", acasXuInstances)
	}})
}

// acasXuInstances fails unless every instance gets its published answer. The peer's time is the published one too.
func acasXuInstances() (t timing, err error) {
	list, err := shared("acasxu", "instances.csv")
	if err != nil {
		return t, err
	}
	ftlint, err := built("ftlint")
	if err != nil {
		return t, err
	}
	file, err := os.Open(list)
	if err != nil {
		return t, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	instances, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return t, err
	}
	t.peerName = "nnenum, on the competition's machine"
	for _, instance := range instances[1:] {
		network, spec := filepath.Join(filepath.Dir(list), instance[0]), filepath.Join(filepath.Dir(list), instance[1])
		peer, err := strconv.ParseFloat(instance[3], 64)
		if err != nil {
			return t, err
		}
		started := time.Now()
		printed, _ := exec.Command(ftlint, network, "--spec", spec, "--faults", "0", "--time-limit", "116s", "--format", "json").Output() // a breach gives status 1
		t.peer, t.ours = t.peer+peer, t.ours+time.Since(started).Seconds()
		var report struct {
			Models [1]struct{ Requirement struct{ Verdict string } }
		}
		if err := json.Unmarshal(printed, &report); err != nil {
			return t, fmt.Errorf("%s: %w", instance[:2], err)
		}
		if got := report.Models[0].Requirement.Verdict; got != map[string]string{"holds": "certified", "violated": "violated"}[instance[2]] {
			return t, fmt.Errorf("%s is %s, and the published answer is %q", instance[:2], got, instance[2])
		}
	}
	return t, nil
}
