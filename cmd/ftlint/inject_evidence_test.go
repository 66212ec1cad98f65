package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type evidence struct {
	SDC       float64    `json:"sdc_rate"`
	SDCCI     [2]float64 `json:"sdc_rate_ci"`
	NonFinite float64    `json:"non_finite_rate"`
	Accuracy  float64
	Squared   float64 `json:"mean_squared_deviation"`
	Chips     struct {
		Share float64
		Worst struct {
			Accuracy float64
			Replay   string
		}
	}
}

func evidenceOf(t *testing.T, flags string) (e evidence) {
	t.Helper()
	if err := json.Unmarshal([]byte(injected(t, flags+" --format json")), &e); err != nil {
		t.Fatal(err)
	}
	return e
}

func readLog(t *testing.T, path string) [][]string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(strings.NewReader(string(content))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestALogHasTheChipsAndRunsAgainAsAList(t *testing.T) {
	writeClassifier(t)
	for _, c := range []struct{ shared, drawn string }{
		{"", "--fault-rate 0.05"},
		{"--number-format int8", "--fault-source weight-noise,noise=20%,layer=2 --fault-source weight-stuck-at,faults=9,stuck-at=min,max"},
		{"--fault-source sum-noise,noise=5%", "--fault-source weight-bit-flip,faults=30,bits=sign"},
	} {
		shared := c.shared + " --min-accuracy 32.5% "
		drawn := evidenceOf(t, shared+c.drawn+" --trials 60 --trial-log log.csv")
		if listed := evidenceOf(t, shared+"--fault-list log.csv --trial-log again.csv"); listed.SDC != drawn.SDC || listed.Squared != drawn.Squared || drawn.SDC == 0 {
			t.Errorf("%s gives %+v, and its log %+v", c.drawn, drawn, listed)
		}
		log, good, least := readLog(t, "log.csv"), 0.0, 1.0
		for _, record := range log[1:] {
			accuracy, _ := strconv.ParseFloat(record[slices.Index(log[0], "accuracy")], 64)
			if accuracy >= 0.325 {
				good++
			}
			least = min(least, accuracy)
		}
		if good/60 != drawn.Chips.Share || least != drawn.Chips.Worst.Accuracy || !slices.EqualFunc(log, readLog(t, "again.csv"), slices.Equal) {
			t.Errorf("%s: the log has %v good chips and a worst of %v, and the result %+v", c.drawn, good, least, drawn.Chips)
		}
		if _, _, stderr := inShell(t, drawn.Chips.Worst.Replay); !strings.Contains(stderr, fmt.Sprintf("accuracy: %v,", least)) {
			t.Errorf("the worst chip has %v, and replays as %s", least, stderr)
		}
	}
}

func TestALogIsTheSameOnAnyCoresAndInShards(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	writeClassifier(t)
	for _, flags := range []string{"--trials 300 --fault-rate 1e-7,0.1", "--trials 5 --per-row --faults 2"} {
		runtime.GOMAXPROCS(1)
		injected(t, flags+" --trial-log whole.csv")
		runtime.GOMAXPROCS(3)
		injected(t, flags+" --trial-log cores.csv")
		whole, parts := readLog(t, "whole.csv"), [][]string{}
		for i := range 2 {
			injected(t, fmt.Sprintf("%s --shard %d/2 --trial-log part.csv", flags, i))
			parts = append(parts, readLog(t, "part.csv")[i:]...)
		}
		same := slices.EqualFunc(whole, readLog(t, "cores.csv"), slices.Equal)
		slices.SortFunc(whole, slices.Compare)
		slices.SortFunc(parts, slices.Compare)
		if !same || len(whole) < 200 || !slices.EqualFunc(whole, parts, slices.Equal) {
			t.Errorf("%s: the logs differ", flags)
		}
	}
}

func TestTheGateHoldsTheUpperEndAndCountsNaN(t *testing.T) {
	writeClassifier(t)
	expect := func(want int, limit float64, flags string) {
		t.Helper()
		arguments := append([]string{"inject", injectedModel, "--data", injectedRows}, strings.Fields(flags)...)
		if strings.HasPrefix(flags, "merge") {
			arguments = strings.Fields("inject " + flags)
		}
		if limit >= 0 {
			arguments = append(arguments, "--max-sdc-rate", fmt.Sprint(limit))
		}
		if status, _, stderr := runFtlint(t.Context(), arguments...); status != want {
			t.Errorf("%v: status %d, want %d: %s", arguments, status, want, stderr)
		}
	}
	for flags, upper := range map[string]float64{
		"--faults 2": evidenceOf(t, "--faults 2").SDCCI[1], "--exhaustive": evidenceOf(t, "--exhaustive").SDC,
		"--fault-rate 4e-8": evidenceOf(t, "--fault-rate 4e-8").SDCCI[1], "--fault-rate 0.01,0.3,0.02": evidenceOf(t, "--fault-rate 0.3").SDCCI[1],
	} {
		expect(0, upper, flags)
		expect(1, 0.999*upper, flags)
		expect(3, 0.999*upper, flags+" --shard 1/2 -o 1.json")
		expect(0, -1, flags+" --shard 2/2 -o 2.json")
		expect(1, -1, "merge 2.json 1.json")
		expect(0, upper, "merge 2.json 1.json")
	}
	const overflows = "--fault-model bit-flip --bits 30 --exhaustive"
	e := evidenceOf(t, overflows)
	expect(1, e.SDC+e.NonFinite/2, overflows)
	expect(0, e.SDC+e.NonFinite, overflows)
}

func TestProtectingBiasesGivesTheCampaignOfTheWeightsAlone(t *testing.T) {
	writeClassifier(t)
	const flags = "--fault-model weight-stuck-at --stuck-at 3 --faults 2 "
	if all, protected := evidenceOf(t, flags), evidenceOf(t, flags+"--protect biases"); protected != evidenceOf(t, flags+"--sites weights") || protected == all {
		t.Errorf("with biases protected: %+v, and without: %+v", protected, all)
	}
}
