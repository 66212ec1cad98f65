package shard

import (
	"fmt"
	"strings"
	"testing"
)

func slurm(id, count, first, last, step int) string {
	return fmt.Sprintf("SLURM_ARRAY_TASK_ID=%d SLURM_ARRAY_TASK_COUNT=%d SLURM_ARRAY_TASK_MIN=%d SLURM_ARRAY_TASK_MAX=%d SLURM_ARRAY_TASK_STEP=%d", id, count, first, last, step)
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ text, environment, want string }{
		{"3/8", slurm(1, 2, 1, 2, 1), "3/8"},
		{"0/8", "", "8/8"},
		{"9/8", "", "write I/N"},
		{"-1/8", "", "write I/N"},
		{"0/0", "", "write I/N"},
		{"", slurm(1, 2, 1, 2, 1), "write I/N"},
		{"auto/0", "JOB_COMPLETION_INDEX=0", "write I/N"},
		{"auto/", "JOB_COMPLETION_INDEX=0", "write I/N"},
		{"auto", "CI_NODE_TOTAL=1", "no task of a job array"},
		{"auto", slurm(3, 8, 0, 7, 1), "3/8"},
		{"auto", slurm(8, 8, 1, 8, 1), "8/8"},
		{"auto", slurm(4, 3, 1, 9, 1), "not evenly spaced"},
		{"auto/8", slurm(7, 2, 3, 7, 4), "7/8"},
		{"auto/8", slurm(9, 1, 9, 9, 1), "no such shard"},
		{"auto", "JOB_COMPLETION_INDEX=2", "write auto/N"},
		{"auto/4", "JOB_COMPLETION_INDEX=0", "4/4"},
		{"auto/4", "JOB_COMPLETION_INDEX=two", "whole number"},
		{"auto", "CI_NODE_INDEX=2 CI_NODE_TOTAL=5", "2/5"},
		{"auto", "CI_NODE_INDEX=0 CI_NODE_TOTAL=0", "no such shard"},
		{"auto", "CIRCLE_NODE_INDEX=0 CIRCLE_NODE_TOTAL=3", "3/3"},
		{"auto", "BUILDKITE_PARALLEL_JOB=1 BUILDKITE_PARALLEL_JOB_COUNT=3", "1/3"},
		{"auto", "CI_NODE_INDEX=2 CI_NODE_TOTAL=5 " + slurm(3, 8, 0, 7, 1), "give the number that you mean"},
	} {
		s, err := Parse(c.text, strings.Fields(c.environment))
		if err == nil && s.String() != c.want || err != nil && (len(c.want) <= 3 || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q with %q gives %v, %v; want %s", c.text, c.environment, s, err, c.want)
		}
	}
}

func TestEveryEvenSlurmArrayHasEachShardOnce(t *testing.T) {
	for _, array := range [][3]int{{0, 8, 1}, {1, 8, 1}, {100, 5, 1}, {1, 4, 2}, {10, 6, 15}, {7, 1, 1}} {
		first, count, step := array[0], array[1], array[2]
		var shards []Shard
		for i := range count {
			s, _ := Parse("auto", strings.Fields(slurm(first+i*step, count, first, first+(count-1)*step, step)))
			shards = append(shards, s)
		}
		if err := CheckAll(shards); err != nil {
			t.Errorf("array %v: %v", array, err)
		}
	}
}

func TestEachItemHasOneOwnerAndPeriodsEvenOut(t *testing.T) {
	for count := 1; count <= 10; count++ {
		firsts := make([]int, count) // of the items that begin a round
		for item := range 400 * count {
			owners := 0
			for i := range count {
				if (Shard{i + 1, count}).Owns(item) {
					owners++
					if item%count == 0 {
						firsts[i]++
					}
				}
			}
			if owners != 1 {
				t.Fatalf("item %d has %d owners among %d", item, owners, count)
			}
		}
		for _, n := range firsts {
			if n > 2*400/count {
				t.Errorf("one of %d shards gets %d of 400 periodic items", count, n)
			}
		}
	}
}

func TestCheckAll(t *testing.T) {
	for want, shards := range map[string][]Shard{
		"no shards":                   nil,
		"shard 2/3 is missing":        {{3, 3}, {1, 3}},
		"shards 1/3, 3/3 are missing": {{2, 3}},
		"and 999999989 more":          {{1, mostShards}},
		"given twice":                 {{1, 2}, {1, 2}},
		"the same N":                  {{1, 2}, {2, 3}},
		"no shard 0/0":                {{}},
	} {
		if err := CheckAll(shards); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", shards, err, want)
		}
	}
}
